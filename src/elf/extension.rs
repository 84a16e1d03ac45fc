//! What a compiled Python module says of the modules that it imports.

use indexmap::IndexMap;
use memchr::memmem;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::bytes::{Result, short_string_at};
use super::layout::{Layout, SMALL};
use super::tables::Tables;
use super::{cython, sites};

/// The lower-case identifiers of all but the very largest Cython modules fit.
const MOST_IMPORTS: usize = 600;
const LONGEST_NAME: usize = 128;
/// The module that the init function of every Cython module registers.
const CYTHON_MARK: &[u8] = b"cython_runtime\0";
/// What Cython's support code imports only when it is needed, or does without.
const CYTHON_TRIES: [&str; 7] = [
    "asyncio",
    "asyncio.coroutines",
    "backports_abc",
    "collections.abc",
    "inspect",
    "pickle",
    "types",
];
/// How it names its own types and functions.
const CYTHON_PREFIXES: [&str; 2] = ["_cython_", "View.MemoryView."];
/// Dotted strings that end so are names of source files.
const SOURCE_SUFFIXES: [&str; 10] = [
    "c", "cc", "cpp", "h", "hpp", "pxd", "pxi", "py", "pyx", "so",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Extension {
    pub is_cython: bool,
    /// Best evidence first. Empty for a file that is too large to be held whole.
    pub imports: Vec<ModuleImport>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleImport {
    /// Absolute where it is certain. Any other may be relative to the module's package, or name no module at all.
    pub name: String,
    /// The init function imports it, and fails with it.
    pub is_certain: bool,
}

/// The module that an exported symbol initialises, as the symbol spells it.
pub fn initialised_by(symbol: &[u8]) -> Option<&[u8]> {
    let hooks = ["PyInit_", "PyInitU_", "PyModExport_", "PyModExportU_"];
    hooks
        .iter()
        .find_map(|hook| symbol.strip_prefix(hook.as_bytes()))
}

pub(super) fn read(layout: &Layout, tables: &Tables, own_name: &str) -> Result<Extension> {
    if layout.bytes.size() > SMALL {
        return Ok(Extension::default());
    }
    let mut sections = Vec::new();
    for range in layout.read_only_data()? {
        let data = layout.bytes.get(range.start, range.end - range.start)?;
        sections.extend(
            layout
                .address_of(range.start)
                .map(|address| (address, data)),
        );
    }
    let is_cython = sections
        .iter()
        .any(|(_, data)| memmem::find(data, CYTHON_MARK).is_some());
    let name_at = |address: u64| {
        let (start, data) = &sections[sections
            .partition_point(|(start, _)| *start <= address)
            .checked_sub(1)?];
        module_name(short_string_at(data, address - start, LONGEST_NAME + 1))
    };
    let is_import = |function: &[u8]| {
        matches!(
            function,
            b"PyImport_ImportModule" | b"PyImport_ImportModuleLevel"
        )
    };
    let imported = sites::first_arguments(layout, tables, &is_import, &|address| {
        name_at(address).is_some()
    })?;
    let imported: Vec<&str> = imported.into_iter().filter_map(name_at).collect();

    let packed: Vec<String> = sections
        .iter()
        .filter(|_| is_cython)
        .flat_map(|(_, data)| cython::names(data, layout.arch))
        .collect();
    let plain = sections
        .iter()
        .flat_map(|(_, data)| data.split(|byte| *byte == 0))
        .filter_map(module_name);
    // Where there is a table, the plain identifiers are those of C.
    let plain = plain.filter(|name| name.contains('.') || (is_cython && packed.is_empty()));
    let strings: Vec<&str> = packed
        .iter()
        .filter_map(|name| module_name(name.as_bytes()))
        .chain(plain)
        .collect();
    Ok(Extension {
        is_cython,
        imports: choose(&imported, &strings, own_name, is_cython),
    })
}

/// `text`, if it has the form of a module's name.
fn module_name(text: &[u8]) -> Option<&str> {
    let is_identifier = |part: &[u8]| {
        part.first().is_some_and(|first| !first.is_ascii_digit())
            && part
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
    };
    let fits = (2..=LONGEST_NAME).contains(&text.len())
        && text.split(|byte| *byte == b'.').all(is_identifier);
    fits.then(|| str::from_utf8(text).ok())?
}

fn choose(
    imported: &[&str],
    strings: &[&str],
    own_name: &str,
    is_cython: bool,
) -> Vec<ModuleImport> {
    // Tracebacks need the full name of each function, so the module's own is the commonest start of a dotted string.
    let (mut starts, inner) = (FxHashMap::<&str, usize>::default(), format!(".{own_name}."));
    for string in strings {
        let ends = string.match_indices(&inner).map(|(at, _)| at + inner.len());
        ends.for_each(|end| *starts.entry(&string[..end]).or_default() += 1);
    }
    let own = starts
        .into_iter()
        .max_by_key(|(start, count)| (*count, *start))
        .map(|(start, _)| start);
    let members = strings
        .iter()
        .filter_map(|string| string.strip_prefix(own?));
    let members: FxHashSet<&str> = members.flat_map(|member| member.split('.')).collect();
    let is_candidate = |name: &&str| match name.rsplit_once('.') {
        Some((_, last)) => {
            let is_method = |(class, _): (&str, &str)| {
                class.contains(char::is_uppercase) && members.contains(class)
            };
            let is_own = own.is_some_and(|own| name.starts_with(own))
                || name.split_once('.').is_some_and(is_method);
            let is_support = CYTHON_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix));
            !is_own && !is_support && !last.starts_with("__") && !SOURCE_SUFFIXES.contains(&last)
        }
        None => {
            !members.contains(name) && !name.starts_with("__") && !name.contains(char::is_uppercase)
        }
    };
    let mut candidates: Vec<&str> = strings.iter().copied().filter(is_candidate).collect();
    // Names of modules have few words, unlike those of functions and variables.
    candidates.sort_by_key(|name| (!name.contains('.'), name.matches('_').count()));

    // Cython calls the import function with a C string for each cimport. Its own support code, and that of the
    // libraries which it wraps, tries names in turn, of which two spell the same module.
    let has_twin = |name: &str| {
        let letters = |name: &str| name.replace('_', "");
        imported
            .iter()
            .take(MOST_IMPORTS)
            .any(|other| *other != name && letters(other) == letters(name))
    };
    let is_certain = |name: &str| is_cython && !CYTHON_TRIES.contains(&name) && !has_twin(name);
    let mut all = IndexMap::<&str, bool, FxBuildHasher>::default();
    for name in imported.iter().take(MOST_IMPORTS) {
        all.entry(name).or_insert_with(|| is_certain(name));
    }
    candidates
        .into_iter()
        .for_each(|name| _ = all.entry(name).or_insert(false));
    let import = |(name, is_certain): (&str, bool)| ModuleImport {
        name: name.to_owned(),
        is_certain,
    };
    all.into_iter().take(MOST_IMPORTS).map(import).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_modules_own_functions_and_sources_are_no_imports() {
        let strings = [
            "geo._fast.area",
            "geo._fast.Ring.close",
            "area",
            "_fast.pyx",
            "geo.io",
            "yaml",
            "Ring",
            "__doc__",
        ];
        let imported = [
            "geo._base",
            "lib._core.api",
            "lib.core.api",
            "backports_abc",
        ];
        let found = choose(&imported, &strings, "_fast", true);
        let names = |is_certain| {
            found
                .iter()
                .filter(move |i| i.is_certain == is_certain)
                .map(|i| i.name.as_str())
        };
        assert_eq!(names(true).collect::<Vec<_>>(), ["geo._base"]);
        assert_eq!(
            names(false).collect::<Vec<_>>(),
            [
                "lib._core.api",
                "lib.core.api",
                "backports_abc",
                "geo.io",
                "yaml"
            ]
        );
    }
}
