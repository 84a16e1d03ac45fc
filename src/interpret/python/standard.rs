//! The standard library: its modules, the native code that each loads, and the models that stand for some of them.

use std::ops::RangeInclusive;
use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use crate::python::Version;
use crate::python::ir::Module;

/// Python source that is run in the place of a standard module.
struct ModelSource {
    module: &'static str,
    source: &'static str,
}

macro_rules! models {
    ($($module:literal => $file:literal,)*) => {
        [$(ModelSource { module: $module, source: include_str!(concat!("stdlib/", $file, ".py")) },)*]
    };
}

/// A module that is not here gives unknown values. No two of these import each other as they start.
const MODELS: &[ModelSource] = &models! {
    "abc" => "abc",
    "atexit" => "atexit",
    "builtins" => "builtins",
    "collections" => "collections",
    "collections.abc" => "collections_abc",
    "contextlib" => "contextlib",
    "copy" => "copy",
    "ctypes" => "ctypes",
    "ctypes.util" => "ctypes_util",
    "dataclasses" => "dataclasses",
    "enum" => "enum",
    "fnmatch" => "fnmatch",
    "functools" => "functools",
    "glob" => "glob",
    "importlib" => "importlib",
    "importlib.abc" => "importlib_abc",
    "importlib.machinery" => "importlib_machinery",
    "importlib.metadata" => "importlib_metadata",
    "importlib.resources" => "importlib_resources",
    "importlib.util" => "importlib_util",
    "inspect" => "inspect",
    "io" => "io",
    "itertools" => "itertools",
    "operator" => "operator",
    "os" => "os",
    "os.path" => "posixpath",
    "pathlib" => "pathlib",
    "pkgutil" => "pkgutil",
    "platform" => "platform",
    "re" => "re",
    "runpy" => "runpy",
    "shutil" => "shutil",
    "site" => "site",
    "struct" => "struct",
    "subprocess" => "subprocess",
    "sys" => "sys",
    "sysconfig" => "sysconfig",
    "threading" => "threading",
    "types" => "types",
    "typing" => "typing",
};

/// Other names for a model.
const ALIASES: [(&str, &str); 4] = [
    ("posixpath", "os.path"),
    ("_collections_abc", "collections.abc"),
    ("importlib._bootstrap", "importlib.util"),
    ("importlib._bootstrap_external", "importlib.machinery"),
];

/// Modules whose functions neither fail nor decide anything that an import loads.
const INERT: [&str; 6] = [
    "__future__",
    "gettext",
    "logging",
    "textwrap",
    "traceback",
    "warnings",
];

/// Functions of modules without a model, which neither change their arguments nor call them during an import.
const READERS: [(&str, &str); 12] = [
    ("argparse", "ArgumentParser"),
    ("codecs", "register register_error CodecInfo"),
    ("contextvars", "ContextVar"),
    ("copyreg", "pickle constructor"),
    ("json", "dumps"),
    ("multiprocessing.reduction", "register"),
    ("multiprocessing.util", "register_after_fork Finalize"),
    ("pickle", "dumps"),
    ("pprint", "pformat pprint"),
    ("random", "choice choices sample"),
    ("signal", "signal"),
    ("weakref", "ref proxy finalize WeakMethod"),
];

pub fn readers(module: &str) -> impl Iterator<Item = &'static str> {
    let listed = READERS.iter().find(|(name, _)| *name == module);
    listed
        .map_or("", |(_, functions)| functions)
        .split_whitespace()
}

pub fn is_modelled(name: &str) -> bool {
    model(name).is_some() || readers(name).next().is_some()
}

pub fn model(name: &str) -> Option<&'static Module> {
    static PARSED: [OnceLock<Module>; MODELS.len()] = [const { OnceLock::new() }; MODELS.len()];
    let index = MODELS.iter().position(|model| model.module == name)?;
    Some(
        PARSED[index]
            .get_or_init(|| crate::python::parse(MODELS[index].source).unwrap_or_default()),
    )
}

pub fn alias(name: &str) -> Option<&'static str> {
    ALIASES
        .iter()
        .find(|(alias, _)| *alias == name)
        .map(|(_, module)| *module)
}

pub fn is_inert(name: &str) -> bool {
    INERT.contains(&name.split('.').next().unwrap_or(name))
}

/// Every standard module, with its native parts as `standard.txt` lists them.
static MODULES: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let mut modules = FxHashMap::default();
    for line in include_str!("standard.txt").lines() {
        if !line.starts_with('#')
            && let Some((parts, names)) = line.split_once(':')
        {
            modules.extend(names.split_whitespace().map(|name| (name, parts)));
        }
    }
    modules
});

/// Whether the dotted name lies in the standard library.
pub fn is_standard(name: &str) -> bool {
    MODULES.contains_key(name.split('.').next().unwrap_or(name))
}

/// The minor versions that have a module, for the modules that not every release has.
static RELEASES: LazyLock<FxHashMap<&str, RangeInclusive<u32>>> = LazyLock::new(|| {
    let mut modules = FxHashMap::default();
    for line in include_str!("releases.txt").lines() {
        if !line.starts_with('#')
            && let Some((range, names)) = line.split_once(':')
            && let Some((first, last)) = range.split_once('-')
        {
            let minors = first.parse().unwrap_or(0)..=last.parse().unwrap_or(u32::MAX);
            modules.extend(names.split_whitespace().map(|name| (name, minors.clone())));
        }
    }
    modules
});

/// Whether the dotted name lies in the standard library of this release.
pub fn is_in_release(name: &str, version: Version) -> bool {
    let top = name.split('.').next().unwrap_or(name);
    let mut limits = [top, name]
        .into_iter()
        .filter_map(|name| RELEASES.get(name));
    is_standard(name) && limits.all(|minors| minors.contains(&version.minor))
}

/// An extension module that a standard module imports, and that needs another library.
#[derive(PartialEq)]
pub struct NativePart {
    pub module: &'static str,
    /// If false, the standard module goes on without it.
    pub is_required: bool,
}

pub fn native_parts(name: &str) -> impl Iterator<Item = NativePart> {
    let parts = MODULES.get(name).copied().unwrap_or_default();
    parts.split_whitespace().map(|part| NativePart {
        module: part.trim_end_matches('?'),
        is_required: !part.ends_with('?'),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_model_parses_with_all_its_functions() {
        for super::ModelSource {
            module: name,
            source,
        } in super::MODELS
        {
            let errors = ruff_python_parser::parse_module(source).err();
            assert!(
                errors.is_none() && super::is_standard(name),
                "{name}: {errors:?}"
            );
        }
    }

    #[test]
    fn required_native_parts_are_told_from_optional_ones() {
        use super::NativePart;
        assert!(super::native_parts("ssl").any(|part| part
            == NativePart {
                module: "_ssl",
                is_required: true
            }));
        assert!(super::native_parts("hashlib").any(|part| part
            == NativePart {
                module: "_hashlib",
                is_required: false
            }));
        assert_eq!(super::native_parts("os").count(), 0);
    }
}
