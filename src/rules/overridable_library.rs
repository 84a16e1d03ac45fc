use super::Draft;
use crate::finding::Severity;
use crate::loader::Stage;
use crate::paths;
use crate::scenario::{Analysis, family_of};

/// Members of a family that find each other through a RUNPATH, which any LD_LIBRARY_PATH outranks.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let (target, mut drafts) = (analysis.target, Vec::new());
    for run in &analysis.runs {
        for (at, load, _) in run.own_loads() {
            let Some((id, Stage::Runpath(_))) = load.found else { continue };
            let asker = &run.objects[load.from];
            if let (Some(own), Some(other)) = (family_of(target, asker), family_of(target, &run.objects[id]))
                && std::ptr::eq(own, other)
                && target.is_reviewed(&asker.path)
            {
                let name = run.objects[id].name();
                let message = format!(
                    "a user's LD_LIBRARY_PATH could give {} the {name} of another release",
                    paths::file_name(&asker.path)
                );
                let draft = Draft::new(Severity::Note, &asker.path, message).at_load(target, run, at).name(name);
                drafts.push(draft.detail("risk", format!("the parts of {} must be of one release", own.name)));
            }
        }
    }
    drafts
}
