//! The standard library: its modules, the native code that each loads, and the models that stand for some of them.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use crate::python::ir::Module;

macro_rules! models {
    ($($module:literal => $file:literal,)*) => {
        [$(($module, include_str!(concat!("stdlib/", $file, ".py"))),)*]
    };
}

/// A module that is not here gives unknown values. No two of these import each other as they start.
const MODELS: &[(&str, &str)] = &models! {
    "abc" => "abc",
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
    "shutil" => "shutil",
    "site" => "site",
    "struct" => "struct",
    "subprocess" => "subprocess",
    "sys" => "sys",
    "sysconfig" => "sysconfig",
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
const INERT: [&str; 8] = [
    "__future__",
    "atexit",
    "gettext",
    "logging",
    "textwrap",
    "threading",
    "traceback",
    "warnings",
];

pub fn model(name: &str) -> Option<&'static Module> {
    static PARSED: [OnceLock<Module>; MODELS.len()] = [const { OnceLock::new() }; MODELS.len()];
    let place = MODELS.iter().position(|(own, _)| *own == name)?;
    Some(PARSED[place].get_or_init(|| crate::python::parse(MODELS[place].1).unwrap_or_default()))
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

/// By module, its native parts.
static MODULES: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("standard.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    lines
        .filter_map(|line| line.split_once(':'))
        .flat_map(|(parts, names)| names.split_whitespace().map(move |name| (name, parts)))
        .collect()
});

/// Whether the dotted name lies in the standard library.
pub fn is_standard(name: &str) -> bool {
    MODULES.contains_key(name.split('.').next().unwrap_or(name))
}

/// The extension modules that importing it loads and that need another library, and whether it fails without each.
pub fn native_parts(name: &str) -> impl Iterator<Item = (&'static str, bool)> {
    let parts = MODULES
        .get(name)
        .copied()
        .unwrap_or_default()
        .split_whitespace();
    parts.map(|part| {
        part.strip_suffix('?')
            .map_or((part, true), |optional| (optional, false))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_model_parses_with_all_its_functions() {
        for (name, source) in super::MODELS {
            let errors = ruff_python_parser::parse_module(source).err();
            assert!(
                errors.is_none() && super::is_standard(name),
                "{name}: {errors:?}"
            );
        }
    }

    #[test]
    fn a_module_tells_what_it_needs_from_what_it_tries() {
        assert!(super::native_parts("ssl").any(|part| part == ("_ssl", true)));
        assert!(super::native_parts("hashlib").any(|part| part == ("_hashlib", false)));
        assert_eq!(super::native_parts("os").count(), 0);
    }
}
