//! The files of a package that its import does not load.

use super::host::Running;
use super::outcome;
use crate::interpret::python::{Installation, Session};
use crate::loader::Failure;
use crate::model::Target;
use crate::paths;
use crate::simulate::entry::Entry;
use crate::simulate::plugins::Explorer;
use crate::simulate::trace::{Action, Reliance, Step};

/// The modules that are followed in search of the one that imports an extension, nearest first.
const MOST_IMPORTERS: usize = 4;

/// Opens the file on its own. Where that fails for something that a preload could bring, it is judged after the module
/// that imports it instead.
pub fn open(host: &mut Running, explorer: &mut Explorer, session: &Session, python: &Installation, entry: &Entry, index: usize) {
    let (open, before) = (&entry.opens[index], host.recorder.mark());
    if host.recorder.process.loaded(&open.path).is_some() {
        return;
    }
    let needs_preload = open.module.is_some() && {
        let step = host.recorder.open_file(entry, index);
        could_be_mended(host, &host.recorder.steps[step])
    };
    host.recorder.erase(before);
    if let Some(module) = open.module.as_deref().filter(|_| needs_preload) {
        host.reliance = if open.is_product { Reliance::Full } else { Reliance::Partial };
        let is_own = |step: &Step| matches!(step.action, Action::Import(_)) && step.names.iter().any(|name| **name == *open.path);
        for importer in importers(&host.simulator.target, &open.path, module).iter().map(String::as_str).chain([module]) {
            outcome::record(host, &mut session.clone(), |host, session| session.import(host, python, importer));
            if host.recorder.steps[before.first_step..].iter().any(is_own) {
                // The importer's other loads are optional, like the importer.
                for step in host.recorder.steps[before.first_step..].iter_mut().filter(|step| !is_own(step)) {
                    step.context.caller = Reliance::Partial;
                }
                explorer.explore(host.recorder, before.process.first_object);
                return host.recorder.process.rewind(before.process);
            }
            host.recorder.erase(before);
        }
    }
    explorer.open_alone(host.recorder, entry, index);
}

fn could_be_mended(host: &Running, step: &Step) -> bool {
    let process = &host.recorder.process;
    step.outcomes.iter().flat_map(|outcome| &outcome.failures).any(|failure| match failure {
        Failure::Load(load) => !process.target.binaries.named(paths::file_name(&process.loads[*load].name)).is_empty(),
        Failure::Versions { .. } | Failure::Symbols { .. } => true,
        Failure::ExecutableStack(_) => false,
    })
}

/// The modules of its top-level package that name it. Following them tells whether they import it.
fn importers(target: &Target, file: &str, module: &str) -> Vec<String> {
    let Some((top, name)) = module.split_once('.').map(|(top, _)| top).zip(module.rsplit('.').next()) else { return Vec::new() };
    let site = module.split('.').fold(file, |path, _| paths::parent(path));
    let names_it = |path: &String| {
        let source = target.tree.file(path).and_then(|file| file.script()?.source().ok()).unwrap_or_default();
        let mut lines = source.lines().filter(|line| line.contains(name) && line.contains("import"));
        lines.any(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name))
    };
    let mut sources = target.tree.glob(&format!("{site}/{top}/**/*.py"));
    let shared = |path: &str| paths::components(path).zip(paths::components(file)).take_while(|(a, b)| a == b).count();
    sources.sort_by_key(|path| (std::cmp::Reverse(shared(path)), paths::components(path).count()));
    let module_of = |path: String| Some(paths::below(&path, site)?.strip_suffix(".py")?.trim_end_matches("/__init__").replace('/', "."));
    sources.into_iter().filter(names_it).filter_map(module_of).take(MOST_IMPORTERS).collect()
}
