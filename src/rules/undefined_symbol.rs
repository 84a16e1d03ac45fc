use super::{FindingBuilder, Remedy, cxx, describe, other_pythons};
use crate::base::footprint::{self, Fact};
use crate::base::{paths, text};
use crate::catalog::PythonApi;
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::judge::Effect;
use crate::loader::{Object, ObjectId};
use crate::model::{Manager, Target};
use crate::python::{Version, module_of_extension};
use crate::simulate::{Host, ImportFailure};

/// A few symbols tell the cause as well as thousands.
const MOST_EXAMINED: usize = 16;

/// Imports that nothing in scope defines, here or on another Python that the wheel admits.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let parts = diagnosis.own_problems().filter_map(|problem| {
        let ProblemKind::Symbols {
            symbols,
            provider,
            deferred,
        } = &problem.kind
        else {
            return None;
        };
        let provider = provider.map(|id| &problem.trace.objects[id]);
        let part = of_python(diagnosis, problem, symbols)
            .unwrap_or_else(|| of_library(diagnosis, problem, symbols, provider));
        let then =
            deferred.then(|| "it loads, and the process dies at the first such call".to_owned());
        Some(part.names(symbols).detail("then", then))
    });
    parts
        .chain(asked_by_python(diagnosis))
        .chain(on_other_pythons(diagnosis))
        .collect()
}

/// Functions that Python code looks up in a library.
fn asked_by_python(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let parts = diagnosis.own_problems().filter_map(|problem| {
        let ProblemKind::Import(ImportFailure::NoFunction { library, .. }) = &problem.kind else {
            return None;
        };
        let (name, file) = (problem.name.to_string(), paths::file_name(library));
        let (message, _) = words(
            &problem.path,
            std::slice::from_ref(&name),
            &format!("{file} lacks"),
        );
        let part = diagnosis
            .finding(problem, message)
            .name(&name)
            .detail("found", describe::file(diagnosis.target, library));
        Some(part.advise(format!("install a release of {file} that has it")))
    });
    parts.collect()
}

/// "X needs Y, which ...", and the symbols where there are several.
fn words(path: &str, symbols: &[String], lack: &str) -> (String, Option<String>) {
    const SHOWN: usize = 3;
    let readable = |(at, symbol): (usize, &String)| {
        if at < SHOWN {
            cxx::readable(symbol)
        } else {
            String::new()
        }
    };
    let names: Vec<String> = symbols.iter().enumerate().map(readable).collect();
    let wanted = if let [only] = &names[..] {
        only.clone()
    } else {
        text::count(names.len(), "symbol")
    };
    let message = format!("{} needs {wanted}, which {lack}", paths::file_name(path));
    (
        message,
        (names.len() > 1).then(|| text::list(&names, SHOWN)),
    )
}

/// Where all the symbols are of Python's C API.
fn of_python(
    diagnosis: &Diagnosis,
    problem: &Problem,
    symbols: &[String],
) -> Option<FindingBuilder> {
    let Host::Python(python) = problem.trace.entry.host else {
        return None;
    };
    let (python, exporters) = (
        diagnosis.target.pythons[python].version,
        common_exporters(symbols)?,
    );
    let (message, lacks) = words(&problem.path, symbols, &format!("Python {python} lacks"));
    let cause = match exporters.contains(&python) {
        true => format!("this is Python's C API, which other builds of {python} export"),
        false => api_cause(&exporters),
    };
    Some(
        diagnosis
            .finding(problem, message)
            .detail("lacks", lacks)
            .detail("cause", cause),
    )
}

fn common_exporters(symbols: &[String]) -> Option<Vec<Version>> {
    let api = PythonApi::get();
    let each: Vec<&[Version]> = symbols
        .iter()
        .map(|symbol| api.exporters(symbol))
        .collect::<Option<_>>()?;
    Some(
        api.releases()
            .iter()
            .copied()
            .filter(|python| each.iter().all(|own| own.contains(python)))
            .collect(),
    )
}

fn api_cause(exporters: &[Version]) -> String {
    let releases = PythonApi::get().releases();
    match exporters.first() {
        None => "this is Python's C API, and no one release has all of it".to_owned(),
        Some(first) if releases.ends_with(exporters) => {
            format!("this is Python's C API from {first} on")
        }
        Some(_) => format!(
            "this is the C API of Python {}",
            other_pythons::list(exporters)
        ),
    }
}

fn on_other_pythons(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let api = PythonApi::get();
    let parts = other_pythons::loaded(diagnosis).into_iter().filter_map(|loaded| {
        let (object, file) = (loaded.object(), paths::file_name(&loaded.object().path));
        let meets_it = |python: &&Version| !object.elf.python_module || module_of_extension(file, **python).is_some();
        // Of builds for several Pythons side by side, the code may pick another there.
        let is_picked = !is_one_of_several(diagnosis.target, object);
        let pythons: Vec<Version> = loaded.pythons.iter().filter(meets_it).copied().filter(|_| is_picked).collect();
        let libraries = loaded.trace.objects.iter().skip(1).map(|other| &other.elf.symbols);
        // What no release exports is lacking in the process itself, and reported there.
        let is_lacking =
            |name: &&str| api.exporters(name).is_some() && pythons.iter().any(|python| api.lacks(*python, name));
        let imports = object.elf.symbols.imports().filter(|import| !import.weak).map(|import| import.name);
        let lacking = imports.filter(is_lacking).filter(|name| !libraries.clone().any(|other| other.exports(name)));
        let mut symbols: Vec<String> = lacking.map(str::to_owned).collect();
        symbols.sort();
        let exporters = common_exporters(&symbols).filter(|_| !symbols.is_empty())?;
        let failing: Vec<Version> = pythons.iter().copied().filter(|python| !exporters.contains(python)).collect();
        let failing = other_pythons::list(&failing);
        let (message, lacks) = words(&object.path, &symbols, &format!("cannot be had on Python {failing}"));
        let part = loaded.finding(Effect::Broken, format!("{message}, where the wheel installs"))?.names(&symbols);
        let part = part.detail("lacks", lacks).detail("cause", api_cause(&exporters));
        Some(
            part.advise(format!(
                "keep the wheel from Python {failing} by its tag or Requires-Python, or avoid that API"
            )),
        )
    });
    parts.collect()
}

/// Whether its package has another file of the same name.
fn is_one_of_several(target: &Target, object: &Object) -> bool {
    let mut namesakes = target.binaries.named(paths::file_name(&object.path)).iter();
    namesakes.any(|other| **other != *object.path && target.same_owner(other, &object.path))
}

fn of_library(
    diagnosis: &Diagnosis,
    problem: &Problem,
    symbols: &[String],
    provider: Option<&Object>,
) -> FindingBuilder {
    let target = diagnosis.target;
    if let Some((file, module)) = provider
        .is_none()
        .then(|| unloaded_definer(target, problem, symbols))
        .flatten()
    {
        let (message, lacks) = words(&problem.path, symbols, "nothing that is loaded defines");
        let remedy = |source: &text::Name| Remedy::Import {
            module,
            source: source.to_string(),
            file: file.to_owned(),
        };
        let part = diagnosis
            .finding(problem, message)
            .detail("lacks", lacks)
            .detail("found", describe::file(target, file));
        return part.remedy(problem.trace.sources.first().map(remedy));
    }
    if provider.is_none() && symbols.iter().all(|symbol| PythonApi::is_reserved(symbol)) {
        let (message, lacks) = words(&problem.path, symbols, "nothing defines");
        let releases = other_pythons::list(PythonApi::get().releases());
        let cause =
            format!("it is named like Python's C API, and none of {releases} exports it all");
        return diagnosis
            .finding(problem, message)
            .detail("lacks", lacks)
            .detail("cause", cause);
    }
    let likely = provider.or_else(|| likely_provider(target, problem, symbols));
    let lack = provider.map_or_else(
        || "nothing defines".to_owned(),
        |provider| format!("its {} lacks", provider.name()),
    );
    let (message, lacks) = words(&problem.path, symbols, &lack);
    let part = diagnosis.finding(problem, message).detail("lacks", lacks);
    let Some(likely) = likely else { return part };
    let part = part.detail("gets", describe::file(target, &likely.path));
    let package = |path: &str| {
        target
            .owner(path)
            .map_or_else(|| paths::file_name(path).to_owned(), ToString::to_string)
    };
    let is_apart = !target.same_owner(&problem.path, &likely.path);
    let [user, host] = [&problem.path, &likely.path].map(|path| {
        if is_apart {
            package(path)
        } else {
            paths::file_name(path).to_owned()
        }
    });
    if let Some(symbol) = symbols
        .iter()
        .take(MOST_EXAMINED)
        .find(|symbol| cxx::differs_by_string_abi(symbol, &likely.elf.symbols))
    {
        let [own, theirs] = [cxx::is_cxx11(symbol), !cxx::is_cxx11(symbol)].map(u8::from);
        let cause =
            format!("{user} is built with _GLIBCXX_USE_CXX11_ABI={own}, and {host} with {theirs}");
        return part.detail("cause", cause).advise(format!(
            "build {user} with -D_GLIBCXX_USE_CXX11_ABI={theirs}"
        ));
    }
    match target
        .owner(&likely.path)
        .filter(|_| is_apart && provider.is_none())
    {
        Some(owner) => part
            .detail(
                "cause",
                format!(
                    "{user} is built for another {} than {}",
                    owner.name, owner.version
                ),
            )
            .advise(format!(
                "install the {} that {user} is built for, or build it against {host}",
                owner.name
            )),
        None => part,
    }
}

/// The direct dependency that an unversioned symbol was most likely linked from: the one that defines the import
/// whose name starts most like it.
fn likely_provider<'a>(
    target: &Target,
    problem: &'a Problem,
    symbols: &[String],
) -> Option<&'a Object> {
    /// More than the `_ZNK` that C++ methods share.
    const SHORTEST_KINSHIP: usize = 6;
    let (objects, symbol) = (&problem.trace.objects, symbols.first()?);
    let user = &objects[problem.object];
    let libraries = user
        .dependencies
        .iter()
        .filter(|id| **id != ObjectId::PROGRAM)
        .map(|id| &objects[*id]);
    let libraries: Vec<&Object> = libraries
        .filter(|library| library.file().is_some())
        .collect();
    let kinship = |library: &Object| {
        let bound = user
            .elf
            .symbols
            .imports()
            .filter(|import| import.version.is_none() && library.elf.symbols.defines(import));
        bound
            .map(|import| {
                import
                    .name
                    .bytes()
                    .zip(symbol.bytes())
                    .take_while(|(a, b)| a == b)
                    .count()
            })
            .max()
    };
    let closest = libraries
        .iter()
        .filter_map(|library| Some((kinship(library)?, *library)))
        .max_by_key(|(shared, _)| *shared);
    let is_foreign = |library: &&&Object| {
        target
            .owner(&library.path)
            .is_some_and(|own| own.manager == Manager::Pip)
            && !target.same_owner(&library.path, &user.path)
    };
    let only_foreign = || match libraries.iter().filter(is_foreign).collect::<Vec<_>>()[..] {
        [only] => Some(*only),
        _ => None,
    };
    closest
        .filter(|(shared, _)| *shared >= SHORTEST_KINSHIP)
        .map(|(_, library)| library)
        .or_else(only_foreign)
}

/// A library of another Python package that has the symbols, and the module that leads to it.
fn unloaded_definer<'a>(
    target: &'a Target,
    problem: &Problem,
    symbols: &[String],
) -> Option<(&'a str, String)> {
    let Host::Python(python) = problem.trace.entry.host else {
        return None;
    };
    let python = &target.pythons[python];
    let is_loaded = |path: &str| {
        problem
            .trace
            .objects
            .iter()
            .any(|object| *object.path == *path)
    };
    footprint::note(Fact::Binaries);
    let definers = target.binaries.all.iter().filter(|binary| {
        symbols
            .iter()
            .all(|symbol| binary.elf.symbols.exports(symbol))
    });
    let mut others = definers.filter(|binary| {
        !target.same_owner(&binary.path, &problem.path) && !is_loaded(&binary.path)
    });
    others.find_map(|binary| {
        Some((
            &*binary.path,
            python.import_root(&target.tree, python.site_of(&binary.path)?, &binary.path)?,
        ))
    })
}
