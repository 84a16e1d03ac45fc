//! The files of a package that its import does not load.

use std::cmp::Reverse;

use super::host::PythonHost;
use super::outcome;
use crate::base::paths;
use crate::interpret::python::{PythonInstallation, Session};
use crate::loader::{Failure, Mode, ObjectId, Outcome, Process};
use crate::model::Target;
use crate::simulate::entry::{EntryPoint, Purpose};
use crate::simulate::plugins::Explorer;
use crate::simulate::recorder::{Dlopen, Mark, Recorder};
use crate::simulate::trace::{Action, Context, Role, Step};

/// The modules, and the functions of each, that are followed in search of the one that imports an extension.
const MOST_IMPORTERS: usize = 4;
const MOST_FUNCTIONS: usize = 32;

/// Opens one of the entry point's files, and unloads it again.
///
/// The file is first tried alone. Where it fails for something that a preload could bring, it is opened the way that
/// its package would open it: after the catalog's preloads, or else through the module that imports it.
pub fn open(
    host: &mut PythonHost,
    explorer: &mut Explorer,
    session: &Session,
    python: &PythonInstallation,
    entry: &EntryPoint,
    index: usize,
) {
    let open = &entry.opens[index];
    if host.recorder.process.loaded(&open.path).is_some() {
        return;
    }
    let before = host.recorder.mark();
    let trial = host.recorder.open_file(entry, index);
    let trial = &host.recorder.steps[trial];
    let needs_preload = preload_could_help(&host.recorder.process, trial);
    let preloads = known_preloads(&host.recorder.process, trial, entry);
    host.recorder.erase(before);

    if needs_preload
        && preloads.is_empty()
        && let Some(module) = &open.module
    {
        host.purpose = open.purpose;
        let search = ImporterSearch {
            session,
            python,
            module,
            path: &open.path,
            start: before,
        };
        if search.reach_module(host) {
            explorer.explore(host.recorder, before.process.first_object);
            host.recorder.process.rewind(before.process);
            return;
        }
    }
    for library in preloads {
        host.recorder.dlopen(Dlopen {
            action: Action::Open,
            context: Context::followed(Role::Required, Purpose::LeadsToModule),
            caller: ObjectId::PROGRAM,
            names: &[library],
            mode: Mode::default(),
            goes_on: true,
        });
    }
    explorer.open_alone(host.recorder, entry, index);
    host.recorder.process.rewind(before.process);
}

fn preload_could_help(process: &Process, step: &Step) -> bool {
    let mut failures = step.outcomes.iter().flat_map(|outcome| &outcome.failures);
    failures.any(|failure| match failure {
        Failure::Load(load) => {
            let name = paths::file_name(&process.loads[*load].name);
            !process.target.binaries.named(name).is_empty()
        }
        Failure::Versions { .. } | Failure::Symbols { .. } => true,
        Failure::ExecutableStack(_) | Failure::StaticTls { .. } => false,
    })
}

/// The files beside an extension that it lacks, and that the catalog says are opened before it is imported.
fn known_preloads(process: &Process, step: &Step, entry: &EntryPoint) -> Vec<String> {
    let target = process.target;
    let Some(extension) = step.names.first() else {
        return Vec::new();
    };
    let packages = target.catalog.packages.iter();
    let packages: Vec<_> = packages
        .filter(|package| {
            entry
                .imports
                .iter()
                .any(|name| package.module.matches(name))
        })
        .collect();
    let mut preloads = Vec::new();
    for id in step.outcomes.iter().flat_map(Outcome::load_ids) {
        let load = &process.loads[id];
        if load.found.is_none()
            && packages
                .iter()
                .any(|package| package.preloads.matches(&load.name))
        {
            let beside = paths::join(paths::parent(extension), &load.name);
            preloads.extend(target.tree.real_path(&beside));
        }
    }
    preloads
}

/// The search for the Python code that imports an extension module.
struct ImporterSearch<'a, 'p> {
    /// The interpreter's state after the entry point's imports.
    session: &'a Session,
    python: &'a PythonInstallation<'p>,
    module: &'a str,
    path: &'a str,
    /// The recorder's state before the search.
    start: Mark,
}

impl ImporterSearch<'_, '_> {
    /// Follows likely importers until one imports the module, and keeps the record of that one alone.
    fn reach_module(&self, host: &mut PythonHost) -> bool {
        let importers = likely_importers(host.platform.target, self.path, self.module);
        for importer in importers.iter().map(String::as_str).chain([self.module]) {
            if self.follow(host, importer) {
                // The importer's other loads are made only on the way to the module.
                for step in host.recorder.steps[self.start.first_step..].iter_mut() {
                    if !self.imports_module(step) {
                        step.context.caller = Purpose::LeadsToModule;
                    }
                }
                return true;
            }
            host.recorder.erase(self.start);
        }
        false
    }

    /// Returns whether the importer, or one of its functions, imports the module.
    fn follow(&self, host: &mut PythonHost, importer: &str) -> bool {
        let mut session = self.session.clone();
        outcome::record(host, &mut session, |host, session| {
            self.import(host, session, importer)
        });
        if self.is_reached(host.recorder) {
            return true;
        }
        // An import may wait in a function until it is needed.
        let functions = session.plain_functions(importer);
        for function in functions.into_iter().take(MOST_FUNCTIONS) {
            let before = host.recorder.mark();
            outcome::record(host, &mut session.clone(), |host, session| {
                session.call(host, self.python, importer, function)
            });
            if self.is_reached(host.recorder) {
                return true;
            }
            host.recorder.erase(before);
        }
        false
    }

    fn import(&self, host: &mut PythonHost, session: &mut Session, importer: &str) {
        // A package may import its modules only when they are asked for, as `from package import name` does.
        if importer == self.module
            && let Some((package, name)) = importer.rsplit_once('.')
        {
            session.import_from(host, self.python, package, name);
        } else {
            session.import(host, self.python, importer);
        }
    }

    fn is_reached(&self, recorder: &Recorder) -> bool {
        recorder.steps[self.start.first_step..]
            .iter()
            .any(|step| self.imports_module(step))
    }

    fn imports_module(&self, step: &Step) -> bool {
        matches!(step.action, Action::Import(_)) && step.names.iter().any(|name| name == self.path)
    }
}

/// A source file that names an extension module. The least is the likeliest to import it, so the fields are in order
/// of weight.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NamingSource {
    /// No line that has the name has `import` too.
    is_mere_mention: bool,
    /// How many leading components its path shares with the extension's.
    shared_depth: Reverse<usize>,
    depth: usize,
    path: String,
}

impl NamingSource {
    /// `None` where the source at `path` does not have `name` as a word.
    fn read(target: &Target, path: String, name: &str, extension: &str) -> Option<Self> {
        let source = target.tree.file(&path)?.script()?.source().ok()?;
        let naming_lines = source.lines().filter(|line| has_word(line, name));
        let is_mere_mention = naming_lines.map(|line| !line.contains("import")).min()?;
        let pairs = paths::components(&path).zip(paths::components(extension));
        let shared_depth = Reverse(pairs.take_while(|(a, b)| a == b).count());
        let depth = paths::components(&path).count();
        Some(Self {
            is_mere_mention,
            shared_depth,
            depth,
            path,
        })
    }

    fn module(&self, site: &str) -> Option<String> {
        let relative = paths::below(&self.path, site)?.strip_suffix(".py")?;
        Some(relative.trim_end_matches("/__init__").replace('/', "."))
    }
}

fn has_word(line: &str, wanted: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    // The plain search is much faster, and rules out nearly every line.
    line.contains(wanted) && words.any(|word| word == wanted)
}

/// The modules of an extension's top-level package that name it. Following them tells whether they import it.
fn likely_importers(target: &Target, extension: &str, module: &str) -> Vec<String> {
    let Some((top_package, _)) = module.split_once('.') else {
        return Vec::new();
    };
    let name = module.rsplit('.').next().unwrap_or_default();
    // Each part of the module's name is one component of its path below the site.
    let site = module
        .split('.')
        .fold(extension, |path, _| paths::parent(path));
    let files = target.tree.glob(&format!("{site}/{top_package}/**/*.py"));
    let mut sources: Vec<NamingSource> = files
        .into_iter()
        .filter_map(|path| NamingSource::read(target, path, name, extension))
        .collect();
    sources.sort();
    sources
        .iter()
        .filter_map(|source| source.module(site))
        .take(MOST_IMPORTERS)
        .collect()
}
