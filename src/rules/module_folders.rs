//! Libraries that a wheel bundles without the folder of their modules. `missing-plugin` reports them.

use super::FindingBuilder;
use crate::base::paths;
use crate::catalog::ModuleFolder;
use crate::diagnose::Diagnosis;
use crate::judge::{Effect, Facts, StepFacts};
use crate::loader::ObjectId;
use crate::model::{Manager, Target};
use crate::simulate::{Context, Purpose, Role, Trace};

pub fn left_behind(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for known in &target.catalog.module_folders {
        for trace in &diagnosis.traces {
            for id in trace.objects.indices() {
                parts.extend(finding(target, known, trace, id));
            }
        }
    }
    parts
}

fn finding(
    target: &Target,
    known: &ModuleFolder,
    trace: &Trace,
    id: ObjectId,
) -> Option<FindingBuilder> {
    let library = &trace.objects[id];
    // This runs for every object of every process, so the cheap test comes first.
    if !library.name().starts_with(&known.library) {
        return None;
    }
    let name = paths::without_hash(library.name());
    // A distribution may put each module into a package of its own, for users to choose from.
    if paths::stem(&name) != known.library || target.owner(&library.path)?.manager != Manager::Pip {
        return None;
    }
    let step = trace.step_loading(library)?;
    if !step.counts() || step.load_failed() || target.variables.get(&known.variable).is_some() {
        return None;
    }
    let modules = paths::join(
        &target.tree.as_real_as_possible(&library.origin),
        &known.modules,
    );
    if !target.tree.glob(&modules).is_empty() {
        return None;
    }
    let context = Context::followed(Role::Configured, Purpose::Plugin(step.context.reliance()));
    let facts = Facts::Step(StepFacts::new(context, Effect::Absent));
    let message = format!("{name} is bundled without {}'s modules", known.name);
    let folder = paths::parent(&modules);
    let part = FindingBuilder::new(facts, &library.path, message)
        .at_object(trace, id)
        .name(&name)
        .split_by(&known.name)
        .detail("cause", format!("no file matches {}", target.show(&modules)))
        .detail("then", known.then.clone())
        .advise(format!(
            "copy the modules into {} and link them with the bundled libraries, or leave {} out of the wheel",
            target.show(folder),
            known.name
        ));
    Some(part)
}
