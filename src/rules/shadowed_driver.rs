use super::{FindingBuilder, Remedy, describe};
use crate::base::glob::Globs;
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::{DriverCopy, Facts};
use crate::loader::Stage;
use crate::model::TargetKind;

/// Requests for a GPU driver library that a file of the target answers, ahead of the host's.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    for trace in &diagnosis.traces {
        for (at, load, _) in trace.own_loads() {
            let Some((id, stage)) = load
                .found
                .filter(|(_, stage)| !matches!(stage, Stage::Loaded | Stage::Path))
            else {
                continue;
            };
            let object = &trace.objects[id];
            let plain = paths::without_hash(&load.name);
            if object.file().is_none() || target.catalog.driver_of(&plain).is_none() {
                continue;
            }
            let (known, as_found) = (
                &target.catalog.nvidia.driver,
                paths::join(&object.origin, &load.name),
            );
            let is_among =
                |places: &Globs| places.matches(&object.path) || places.matches(&as_found);
            // A machine's own driver is where it belongs.
            let is_shipped = target.kind == TargetKind::Image
                || (target.scope.root != "/"
                    && paths::below(&object.path, &target.scope.root).is_some());
            let (what, copy, effect) = match () {
                () if is_among(&known.stubs) => (
                    "a link-time stub",
                    DriverCopy::Stub,
                    "every CUDA call fails, as if there were no GPU",
                ),
                () if is_among(&known.compat) => (
                    "a compat library",
                    DriverCopy::Compat,
                    "on a newer driver, CUDA fails with error 803",
                ),
                () if is_shipped => (
                    "a baked-in copy",
                    DriverCopy::BakedIn,
                    "it works only where the host's kernel module has the very same version",
                ),
                () => continue,
            };
            let is_renamed = plain != *load.name;
            let facts = Facts::DriverShadowed { copy, is_renamed };
            if is_renamed {
                let message = format!(
                    "{} is a bundled copy of the host's driver library",
                    load.name
                );
                let part =
                    FindingBuilder::new(facts, &object.path, message).at_load(target, trace, at);
                let advice = format!(
                    "repair the wheel with --exclude '{}.so*'",
                    paths::stem(&plain)
                );
                parts.push(
                    part.name(&load.name)
                        .detail("then", effect.to_owned())
                        .advise(advice),
                );
                continue;
            }
            let part = FindingBuilder::new(
                facts,
                &object.path,
                format!("{what} outranks the host's {}", load.name),
            )
            .at_load(target, trace, at);
            let cause = format!(
                "{} finds it through {}",
                paths::file_name(&trace.objects[load.from].path),
                describe::stage_name(trace, load.from, stage)
            );
            parts.push(
                part.name(&load.name)
                    .detail("cause", cause)
                    .detail("then", effect.to_owned())
                    .remedy(Remedy::Unshadow {
                        folder: object.origin.to_string(),
                        asker: None,
                    }),
            );
        }
    }
    parts
}
