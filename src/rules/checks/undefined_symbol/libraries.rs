//! Works out which library should have defined a symbol, and why it does not.

use super::wording;
use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::catalog::PythonApi;
use crate::diagnose::Problem;
use crate::loader::{Object, ObjectId};
use crate::model::{Manager, Target};
use crate::rules::{FindingBuilder, Remedy, cxx, describe, other_pythons};
use crate::simulate::Host;

/// A few symbols tell the cause as well as thousands.
const MOST_EXAMINED: usize = 16;
/// Two names are related if they share this many bytes, which is more than the `_ZNK` of any two C++ methods.
const SHORTEST_SHARED_PREFIX: usize = 6;

/// `provider` is known where the symbols' version names it.
pub fn finding(
    target: &Target,
    problem: &Problem,
    symbols: &[String],
    provider: Option<&Object>,
) -> FindingBuilder {
    if let Some(provider) = provider {
        let part = wording::finding(
            target,
            problem,
            symbols,
            &format!("its {} lacks", provider.name()),
        )
        .detail("gets", describe::file(target, &provider.path));
        return match string_abi_mismatch(target, problem, symbols, provider) {
            Some(explanation) => explanation.add_to(part),
            None => part,
        };
    }
    if let Some(part) = defined_by_unloaded_library(target, problem, symbols) {
        return part;
    }
    let part = wording::finding(target, problem, symbols, "nothing defines");
    if symbols.iter().all(|symbol| PythonApi::is_reserved(symbol)) {
        let releases = other_pythons::list(PythonApi::get().releases());
        let cause =
            format!("it is named like Python's C API, and none of {releases} exports it all");
        return part.detail("cause", cause);
    }
    let Some(likely) = likely_provider(target, problem, symbols) else {
        return part;
    };
    let part = part.detail("gets", describe::file(target, &likely.path));
    let explanation = string_abi_mismatch(target, problem, symbols, likely)
        .or_else(|| release_mismatch(target, problem, likely));
    match explanation {
        Some(explanation) => explanation.add_to(part),
        None => part,
    }
}

/// Why a library lacks symbols that its user was linked with.
struct BuildMismatch {
    cause: String,
    advice: String,
}

impl BuildMismatch {
    fn add_to(self, part: FindingBuilder) -> FindingBuilder {
        part.detail("cause", self.cause).advise(self.advice)
    }
}

fn string_abi_mismatch(
    target: &Target,
    problem: &Problem,
    symbols: &[String],
    provider: &Object,
) -> Option<BuildMismatch> {
    let mut examined = symbols.iter().take(MOST_EXAMINED);
    let symbol =
        examined.find(|symbol| cxx::differs_by_string_abi(symbol, &provider.elf.symbols))?;
    let user = name_beside(target, &problem.path, &provider.path);
    let provider = name_beside(target, &provider.path, &problem.path);
    let user_abi = u8::from(cxx::is_cxx11(symbol));
    let provider_abi = 1 - user_abi;
    Some(BuildMismatch {
        cause: format!(
            "{user} is built with _GLIBCXX_USE_CXX11_ABI={user_abi}, and {provider} with {provider_abi}"
        ),
        advice: format!("build {user} with -D_GLIBCXX_USE_CXX11_ABI={provider_abi}"),
    })
}

fn release_mismatch(
    target: &Target,
    problem: &Problem,
    provider: &Object,
) -> Option<BuildMismatch> {
    let package = target.owner(&provider.path)?;
    if target.same_owner(&problem.path, &provider.path) {
        return None;
    }
    let user = name_beside(target, &problem.path, &provider.path);
    let name = &package.name;
    Some(BuildMismatch {
        cause: format!(
            "{user} is built for another {name} than {}",
            package.version
        ),
        advice: format!(
            "install the {name} that {user} is built for, or build it against {package}"
        ),
    })
}

/// Names a file by its package, unless `other` is of the same one.
fn name_beside(target: &Target, path: &str, other: &str) -> String {
    match target.owner(path) {
        Some(package) if !target.same_owner(path, other) => package.to_string(),
        _ => paths::file_name(path).to_owned(),
    }
}

/// The direct dependency that an unversioned symbol was most likely linked from: the one that defines the import
/// whose name starts most like it, or else the only one from another wheel.
fn likely_provider<'a>(
    target: &Target,
    problem: &'a Problem,
    symbols: &[String],
) -> Option<&'a Object> {
    let symbol = symbols.first()?;
    let objects = &problem.trace.objects;
    let user = &objects[problem.object];
    let mut libraries = Vec::new();
    for &id in user.dependencies.iter() {
        if id != ObjectId::PROGRAM && objects[id].file().is_some() {
            libraries.push(&objects[id]);
        }
    }
    let mut closest = None;
    let mut longest = SHORTEST_SHARED_PREFIX;
    for &library in &libraries {
        let shared = longest_shared_prefix(user, library, symbol);
        if shared >= longest {
            closest = Some(library);
            longest = shared;
        }
    }
    if closest.is_some() {
        return closest;
    }
    libraries.retain(|library| is_from_other_wheel(target, library, user));
    match libraries[..] {
        [only] => Some(only),
        _ => None,
    }
}

/// How many bytes `symbol` shares with the start of any unversioned name that `user` gets from `library`.
fn longest_shared_prefix(user: &Object, library: &Object, symbol: &str) -> usize {
    let mut longest = 0;
    for import in user.elf.symbols.imports() {
        if import.version.is_none() && library.elf.symbols.defines(&import) {
            let pairs = import.name.bytes().zip(symbol.bytes());
            longest = longest.max(pairs.take_while(|(a, b)| a == b).count());
        }
    }
    longest
}

fn is_from_other_wheel(target: &Target, library: &Object, user: &Object) -> bool {
    let is_from_wheel = target
        .owner(&library.path)
        .is_some_and(|package| package.manager == Manager::Pip);
    is_from_wheel && !target.same_owner(&library.path, &user.path)
}

/// Where a library of another Python package has all the symbols, importing that package first may bring them.
fn defined_by_unloaded_library(
    target: &Target,
    problem: &Problem,
    symbols: &[String],
) -> Option<FindingBuilder> {
    let trace = &problem.trace;
    let Host::Python(python) = trace.entry.host else {
        return None;
    };
    let python = &target.pythons[python];
    footprint::note(Fact::Binaries);
    for binary in target.binaries.all.iter() {
        let path = &*binary.path;
        if symbols
            .iter()
            .all(|symbol| binary.elf.symbols.exports(symbol))
            && !target.same_owner(path, &problem.path)
            && !trace.objects.iter().any(|object| *object.path == *path)
            && let Some(site) = python.site_of(path)
            && let Some(module) = python.import_root(&target.tree, site, path)
        {
            let remedy = trace.sources.first().map(|source| Remedy::Import {
                module,
                source: source.to_string(),
                file: path.to_owned(),
            });
            let part = wording::finding(target, problem, symbols, "nothing that is loaded defines");
            return Some(
                part.detail("found", describe::file(target, path))
                    .remedy(remedy),
            );
        }
    }
    None
}
