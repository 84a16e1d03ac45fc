//! The files of a package that its import does not load.

use super::host::Running;
use super::outcome;
use crate::base::paths;
use crate::interpret::python::{PythonInstallation, Session};
use crate::loader::{Failure, Mode, ObjectId, Outcome};
use crate::model::Target;
use crate::simulate::entry::{EntryPoint, Purpose};
use crate::simulate::plugins::Explorer;
use crate::simulate::recorder::Dlopen;
use crate::simulate::trace::{Action, Context, Role, Step, StepId};

/// The modules, and the functions of each, that are followed in search of the one that imports an extension.
const MOST_IMPORTERS: usize = 4;
const MOST_FUNCTIONS: usize = 32;

/// Opens the file on its own. Where that fails for something that a preload could bring, it is judged after the module
/// that imports it instead.
pub fn open(
    host: &mut Running,
    explorer: &mut Explorer,
    session: &Session,
    python: &PythonInstallation,
    entry: &EntryPoint,
    index: usize,
) {
    let (open, before) = (&entry.opens[index], host.recorder.mark());
    if host.recorder.process.loaded(&open.path).is_some() {
        return;
    }
    let step = host.recorder.open_file(entry, index);
    let (needs_preload, preloads) = (
        could_be_mended(host, &host.recorder.steps[step]),
        known_preloads(host, step, entry),
    );
    host.recorder.erase(before);
    if let Some(module) = open
        .module
        .as_deref()
        .filter(|_| needs_preload && preloads.is_empty())
    {
        host.purpose = open.purpose;
        let is_own = |step: &Step| {
            matches!(step.action, Action::Import(_))
                && step.names.iter().any(|name| **name == *open.path)
        };
        let is_reached =
            |host: &Running| host.recorder.steps[before.first_step..].iter().any(is_own);
        for importer in importers(host.platform.target, &open.path, module)
            .iter()
            .map(String::as_str)
            .chain([module])
        {
            let mut session = session.clone();
            outcome::record(host, &mut session, |host, session| {
                match module.rsplit_once('.').filter(|_| importer == module) {
                    // A package may import its modules only when they are asked for.
                    Some((package, name)) => session.import_from(host, python, package, name),
                    None => session.import(host, python, importer),
                }
            });
            // An import may wait in a function until it is needed.
            for function in session
                .plain_functions(importer)
                .into_iter()
                .take(MOST_FUNCTIONS)
            {
                let (mark, was_reached) = (host.recorder.mark(), is_reached(host));
                if !was_reached {
                    outcome::record(host, &mut session.clone(), |host, session| {
                        session.call(host, python, importer, function)
                    });
                    (!is_reached(host)).then(|| host.recorder.erase(mark));
                }
            }
            if is_reached(host) {
                // The importer's other loads are optional, like the importer.
                for step in host.recorder.steps[before.first_step..]
                    .iter_mut()
                    .filter(|step| !is_own(step))
                {
                    step.context.caller = Purpose::LeadsToModule;
                }
                explorer.explore(host.recorder, before.process.first_object);
                return host.recorder.process.rewind(before.process);
            }
            host.recorder.erase(before);
        }
    }
    for library in preloads {
        let (context, mode) = (
            Context::followed(Role::Required, Purpose::LeadsToModule),
            Mode::default(),
        );
        host.recorder.dlopen(Dlopen {
            action: Action::Open,
            context,
            caller: ObjectId::PROGRAM,
            names: &[library],
            mode,
            goes_on: true,
        });
    }
    explorer.open_alone(host.recorder, entry, index);
    host.recorder.process.rewind(before.process);
}

/// The files beside an extension that it lacks, and that the catalog says are opened before it is imported.
fn known_preloads(host: &Running, step: StepId, entry: &EntryPoint) -> Vec<String> {
    let (target, step) = (host.platform.target, &host.recorder.steps[step]);
    let known: Vec<_> = target
        .catalog
        .packages
        .iter()
        .filter(|own| entry.imports.iter().any(|name| own.module.matches(name)))
        .collect();
    let loads = step
        .outcomes
        .iter()
        .flat_map(Outcome::load_ids)
        .map(|load| &host.recorder.process.loads[load]);
    let lacking = loads.filter(|load| {
        load.found.is_none() && known.iter().any(|own| own.preloads.matches(&load.name))
    });
    lacking
        .filter_map(|load| {
            target
                .tree
                .real_path(&paths::join(paths::parent(step.names.first()?), &load.name))
        })
        .collect()
}

fn could_be_mended(host: &Running, step: &Step) -> bool {
    let process = &host.recorder.process;
    step.outcomes
        .iter()
        .flat_map(|outcome| &outcome.failures)
        .any(|failure| match failure {
            Failure::Load(load) => !process
                .target
                .binaries
                .named(paths::file_name(&process.loads[*load].name))
                .is_empty(),
            Failure::Versions { .. } | Failure::Symbols { .. } => true,
            Failure::ExecutableStack(_) | Failure::StaticTls { .. } => false,
        })
}

/// The modules of its top-level package that name it. Following them tells whether they import it.
fn importers(target: &Target, file: &str, module: &str) -> Vec<String> {
    let Some((top, name)) = module
        .split_once('.')
        .map(|(top, _)| top)
        .zip(module.rsplit('.').next())
    else {
        return Vec::new();
    };
    let site = module.split('.').fold(file, |path, _| paths::parent(path));
    // Those that name it in an import statement come first, and of those the nearest.
    let rank = |path: String| {
        let source = target.tree.file(&path)?.script()?.source().ok()?;
        let has_word = |line: &&str| {
            line.contains(name)
                && line
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == name)
        };
        let is_mention = source
            .lines()
            .filter(has_word)
            .map(|line| !line.contains("import"))
            .min()?;
        let shared = paths::components(&path)
            .zip(paths::components(file))
            .take_while(|(a, b)| a == b)
            .count();
        Some((
            is_mention,
            std::cmp::Reverse(shared),
            paths::components(&path).count(),
            path,
        ))
    };
    let mut sources: Vec<_> = target
        .tree
        .glob(&format!("{site}/{top}/**/*.py"))
        .into_iter()
        .filter_map(rank)
        .collect();
    sources.sort();
    let module_of = |path: String| {
        Some(
            paths::below(&path, site)?
                .strip_suffix(".py")?
                .trim_end_matches("/__init__")
                .replace('/', "."),
        )
    };
    sources
        .into_iter()
        .filter_map(|(.., path)| module_of(path))
        .take(MOST_IMPORTERS)
        .collect()
}
