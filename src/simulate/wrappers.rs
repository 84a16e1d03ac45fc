//! Programs that are not meant to be started but by their wrapper: a shell script, or a Python launcher.

use std::sync::Arc;

use super::entry::{EntryPoint, Host, Setting};
use super::simulator::Simulator;
use super::trace::{MetGap, Risk, Trace};
use super::{command, python};
use crate::base::footprint::{self, Fact, Memo};
use crate::base::paths;
use crate::gap::{Gap, GapKind, Subject};
use crate::loader::Failure;
use crate::model::{LIBRARY_PATH, Target};

/// A program that some script starts with another LD_LIBRARY_PATH.
pub struct WrappedProgram {
    real_path: String,
    setting: Arc<Setting>,
}

pub type Wrapped = Memo<(), Arc<[WrappedProgram]>>;

fn wrapped_programs(target: &Target) -> Arc<[WrappedProgram]> {
    let mut programs = Vec::new();
    for script in target.binaries.scripts.iter() {
        for launch in command::run_script(target, script).launches {
            if let Some(real_path) = target.tree.real_path(&launch.program)
                && let Some(setting) = command::setting(target, &launch)
                && setting.variables.contains_key(LIBRARY_PATH)
            {
                programs.push(WrappedProgram { real_path, setting });
            }
        }
    }
    programs.into()
}

/// Runs the entry point as it is, and if it then lacks something that is installed, as its wrapper would.
pub fn run(simulator: &Simulator, known: &Wrapped, entry: &Arc<EntryPoint>) -> Trace {
    let target = &simulator.target;
    let mut alone = simulator.run(entry);
    let may_need_wrapper = wrapper_may_help(target, &alone);
    let Host::Program(path) = &entry.host else {
        return alone;
    };
    if !may_need_wrapper || entry.is_command {
        return alone;
    }

    footprint::note(Fact::Binaries);
    let mut settings: Vec<Arc<Setting>> = known
        .get_or(&(), || wrapped_programs(target))
        .iter()
        .filter(|wrapped| *wrapped.real_path == **path)
        .map(|wrapped| wrapped.setting.clone())
        .collect();
    match python::launchers_library_path(simulator.platform(), path) {
        Some(Some(list)) => settings.push(Arc::new(Setting {
            variables: [(LIBRARY_PATH.to_owned(), list)].into(),
            ..Setting::default()
        })),
        // A launcher sets the variable, to a value that cannot be worked out.
        Some(None) => alone.gaps.push(MetGap {
            gap: Gap::new(GapKind::UnknownLibraryPath, Subject::file(path)),
            risk: Risk::ANY_LOAD,
        }),
        None => {}
    }
    for setting in settings {
        let wrapped = simulator.run(&Arc::new(EntryPoint {
            setting: Some(setting),
            ..EntryPoint::clone(entry)
        }));
        if wrapped.failure_count() < alone.failure_count() {
            return wrapped;
        }
    }
    alone
}

/// Whether the process fails to start, and for another reason than libraries that are nowhere in the target.
fn wrapper_may_help(target: &Target, trace: &Trace) -> bool {
    let Some(start) = trace.steps.first().filter(|start| start.failed()) else {
        return false;
    };
    let mut failures = start.outcomes.iter().flat_map(|outcome| &outcome.failures);
    failures.any(|failure| match failure {
        Failure::Load(load) => {
            let name = paths::file_name(&trace.loads[*load].name);
            !target.binaries.named(name).is_empty()
        }
        _ => true,
    })
}
