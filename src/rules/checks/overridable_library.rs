//! Members of a family that find each other through a RUNPATH, which any LD_LIBRARY_PATH outranks.

use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Effect;
use crate::loader::{LoadId, Stage};
use crate::model::Target;
use crate::rules::FindingBuilder;
use crate::simulate::{Step, Trace, family_of};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for trace in &diagnosis.traces {
        for (load_id, _, step) in trace.own_loads() {
            parts.extend(finding(diagnosis.target, trace, step, load_id));
        }
    }
    parts
}

fn finding(target: &Target, trace: &Trace, step: &Step, load_id: LoadId) -> Option<FindingBuilder> {
    let load = &trace.loads[load_id];
    let Some((id, Stage::Runpath(_))) = load.found else {
        return None;
    };
    let asker = &trace.objects[load.from];
    let library = &trace.objects[id];
    let family = family_of(target, asker)?;
    if !std::ptr::eq(family, family_of(target, library)?) || !target.is_reviewed(&asker.path) {
        return None;
    }
    let name = library.name();
    let message = format!(
        "a user's LD_LIBRARY_PATH could give {} the {name} of another release",
        paths::file_name(&asker.path)
    );
    let part = FindingBuilder::of_step(step, Effect::Latent, &asker.path, message)?
        .at_load(target, trace, load_id)
        .name(name)
        .detail(
            "risk",
            format!("the parts of {} must be of one release", family.name),
        );
    Some(part)
}
