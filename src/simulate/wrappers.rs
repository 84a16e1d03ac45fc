//! Programs that are not meant to be started but by their wrapper: a shell script, or a Python launcher.

use std::sync::Arc;

use super::entry::{EntryPoint, Host, Setting};
use super::simulator::Simulator;
use super::trace::{MetGap, Risk, Trace};
use super::{command, launch, python};
use crate::base::footprint::{self, Fact, Memo};
use crate::base::paths;
use crate::gap::{Gap, GapKind, Subject};
use crate::loader::Failure;
use crate::model::{LIBRARY_PATH, Target};

/// The programs that some script starts with another LD_LIBRARY_PATH, by their real paths.
pub type Wrapped = Memo<(), Arc<[(String, Arc<Setting>)]>>;

fn wrapped(target: &Target) -> Arc<[(String, Arc<Setting>)]> {
    let launches = target
        .binaries
        .scripts
        .iter()
        .flat_map(|script| command::run_script(target, script).launches);
    let own = launches.filter_map(|launch| {
        Some((
            target.tree.real_path(&launch.program)?,
            launch::setting(target, &launch)?,
        ))
    });
    own.filter(|(_, setting)| setting.variables.contains_key(LIBRARY_PATH))
        .collect()
}

/// Runs the entry point as it is, and if it then lacks something that is installed, as its wrapper would.
pub fn run(simulator: &Simulator, known: &Wrapped, entry: &Arc<EntryPoint>) -> Trace {
    let (target, mut alone) = (&simulator.target, simulator.run(entry));
    let may_help = |failure: &Failure| match failure {
        Failure::Load(load) => !target
            .binaries
            .named(paths::file_name(&alone.loads[*load].name))
            .is_empty(),
        _ => true,
    };
    let fails = alone.steps.first().is_some_and(|start| {
        start.failed()
            && start
                .outcomes
                .iter()
                .flat_map(|own| &own.failures)
                .any(may_help)
    });
    let (Host::Program(path), true, false) = (&entry.host, fails, entry.is_command) else {
        return alone;
    };
    footprint::note(Fact::Binaries);
    let scripts = known.get_or(&(), || wrapped(target));
    let mut settings: Vec<Arc<Setting>> = scripts
        .iter()
        .filter(|(own, _)| **own == **path)
        .map(|(_, own)| own.clone())
        .collect();
    match python::launchers_library_path(simulator.platform(), path) {
        Some(Some(list)) => settings.push(Arc::new(Setting {
            variables: [(LIBRARY_PATH.to_owned(), list)].into(),
            ..Setting::default()
        })),
        Some(None) => {
            let gap = Gap::new(GapKind::UnknownLibraryPath, Subject::file(path));
            alone.gaps.push(MetGap {
                gap,
                risk: Risk::ANY_LOAD,
            });
        }
        None => {}
    }
    let mut trials = settings.into_iter().map(|own| {
        simulator.run(&Arc::new(EntryPoint {
            setting: Some(own),
            ..EntryPoint::clone(entry)
        }))
    });
    trials
        .find(|trial| trial.failure_count() < alone.failure_count())
        .unwrap_or(alone)
}
