use super::FindingBuilder;
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Effect;
use crate::loader::Stage;
use crate::simulate::family_of;

/// Members of a family that find each other through a RUNPATH, which any LD_LIBRARY_PATH outranks.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    for trace in &diagnosis.traces {
        for (at, load, step) in trace.own_loads() {
            let Some((id, Stage::Runpath(_))) = load.found else {
                continue;
            };
            let asker = &trace.objects[load.from];
            if let (Some(own), Some(other)) = (
                family_of(target, asker),
                family_of(target, &trace.objects[id]),
            ) && std::ptr::eq(own, other)
                && target.is_reviewed(&asker.path)
            {
                let name = trace.objects[id].name();
                let message = format!(
                    "a user's LD_LIBRARY_PATH could give {} the {name} of another release",
                    paths::file_name(&asker.path)
                );
                let risk = format!("the parts of {} must be of one release", own.name);
                let part = FindingBuilder::of_step(step, Effect::Latent, &asker.path, message);
                parts.extend(part.map(|part| {
                    part.at_load(target, trace, at)
                        .name(name)
                        .detail("risk", risk)
                }));
            }
        }
    }
    parts
}
