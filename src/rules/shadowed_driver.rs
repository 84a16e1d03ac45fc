use super::{Draft, Want, describe};
use crate::finding::Severity;
use crate::loader::Stage;
use crate::model::Kind;
use crate::paths;
use crate::scenario::Analysis;

/// Requests for a GPU driver library that a file of the target answers, ahead of the host's.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let (target, mut drafts) = (analysis.target, Vec::new());
    for run in &analysis.runs {
        for (at, load, _) in run.own_loads() {
            let Some((id, stage)) = load.found.filter(|(_, stage)| !matches!(stage, Stage::Loaded | Stage::Path))
            else {
                continue;
            };
            let object = &run.objects[id];
            if object.file().is_none() || target.catalog.driver_of(&load.name).is_none() {
                continue;
            }
            let lies_in = |folder: &str| {
                [&object.path, &object.origin].iter().any(|path| paths::components(path).any(|part| part == folder))
            };
            // A machine's own driver is where it belongs.
            let is_shipped = target.kind == Kind::Image
                || (target.root != "/" && paths::below(&object.path, &target.root).is_some());
            let (what, severity, effect) = match () {
                () if lies_in("stubs") => {
                    ("a link-time stub", Severity::Error, "every CUDA call fails, as if there were no GPU")
                }
                () if lies_in("compat") || lies_in("cuda-compat") => {
                    ("a compat library", Severity::Warning, "on a newer driver, CUDA fails with error 803")
                }
                () if is_shipped => (
                    "a baked-in copy",
                    Severity::Warning,
                    "it works only where the host's kernel module has the very same version",
                ),
                () => continue,
            };
            let draft = Draft::new(severity, &object.path, format!("{what} outranks the host's {}", load.name))
                .at_load(target, run, at);
            let cause = format!(
                "{} finds it through {}",
                paths::file_name(&run.objects[load.from].path),
                describe::stage_name(run, load.from, stage)
            );
            drafts.push(
                draft
                    .name(&load.name)
                    .detail("cause", cause)
                    .detail("then", effect.to_owned())
                    .wants(Want::Unshadow { folder: object.origin.to_string(), asker: None }),
            );
        }
    }
    drafts
}
