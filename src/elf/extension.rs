//! What a compiled Python module says of the modules that it imports.

use std::borrow::Cow;

use indexmap::IndexMap;
use memchr::memmem;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::bytes::{Result, short_string_at};
use super::layout::{Layout, SMALL};
use super::tables::SymbolTables;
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
    /// One that is merely possible may be relative to the module's package, or name no module at all.
    pub name: String,
    pub certainty: ImportCertainty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImportCertainty {
    /// The name stands in the module's data.
    Possible,
    /// The module imports it, and may do without it.
    Made,
    /// The init function imports it, and fails without it.
    Needed,
}

/// The module that an exported symbol initialises, as the symbol spells it.
pub fn initialised_by(symbol: &[u8]) -> Option<&[u8]> {
    let hooks = ["PyInit_", "PyInitU_", "PyModExport_", "PyModExportU_"];
    hooks
        .iter()
        .find_map(|hook| symbol.strip_prefix(hook.as_bytes()))
}

/// A section of read-only data, and the address that it is mapped at.
struct MappedData<'a> {
    address: u64,
    bytes: Cow<'a, [u8]>,
}

pub(super) fn read(layout: &Layout, tables: &SymbolTables, module: &str) -> Result<Extension> {
    if layout.bytes.size() > SMALL {
        return Ok(Extension::default());
    }
    let mut sections = Vec::new();
    for range in layout.read_only_data()? {
        let bytes = layout.bytes.get(range.start, range.end - range.start)?;
        if let Some(address) = layout.address_of(range.start) {
            sections.push(MappedData { address, bytes });
        }
    }
    let is_cython = sections
        .iter()
        .any(|section| memmem::find(&section.bytes, CYTHON_MARK).is_some());
    let imported = import_calls(layout, tables, &sections)?;

    let mut packed = Vec::new();
    if is_cython {
        for section in &sections {
            packed.extend(cython::names(&section.bytes, layout.arch));
        }
    }
    // Where Cython has packed its strings into a table, the plain identifiers are those of C.
    let has_plain_identifiers = is_cython && packed.is_empty();
    let plain = sections
        .iter()
        .flat_map(|section| section.bytes.split(|byte| *byte == 0))
        .filter_map(module_name)
        .filter(|name| name.contains('.') || has_plain_identifiers);
    let strings: Vec<&str> = packed
        .iter()
        .filter_map(|name| module_name(name.as_bytes()))
        .chain(plain)
        .collect();
    let names: Vec<&str> = imported.iter().map(|call| call.name).collect();
    let mut imports = choose(&names, &strings, module, is_cython);
    for call in &imported {
        let is_needed = if is_cython {
            call.is_cimport
        } else {
            call.is_in_strict_init
        };
        if is_needed
            && !is_only_tried(call.name, &names)
            && let Some(import) = imports.iter_mut().find(|import| import.name == call.name)
        {
            import.certainty = ImportCertainty::Needed;
        }
    }
    Ok(Extension { is_cython, imports })
}

/// A call of one of Python's import functions.
struct ImportCall<'s> {
    name: &'s str,
    /// The name is at once passed on again, as Cython does to take a type from the module.
    is_cimport: bool,
    /// The call stands in an init function that handles no exception.
    is_in_strict_init: bool,
}

fn import_calls<'s>(
    layout: &Layout,
    tables: &SymbolTables,
    sections: &'s [MappedData],
) -> Result<Vec<ImportCall<'s>>> {
    let arguments = sites::first_arguments(layout, tables, &is_import_function, &|address| {
        module_name_at(sections, address).is_some()
    })?;
    let mut strict_inits = Vec::new();
    for (_, symbol) in tables.exports() {
        let code = symbol.address..symbol.address.saturating_add(symbol.size);
        if !arguments.is_empty()
            && initialised_by(symbol.name).is_some()
            && !sites::calls_any(layout, tables, code.clone(), &handles_exception)?
        {
            strict_inits.push(code);
        }
    }
    let calls = arguments.into_iter().filter_map(|argument| {
        Some(ImportCall {
            name: module_name_at(sections, argument.string)?,
            is_cimport: argument.is_used_again,
            is_in_strict_init: strict_inits
                .iter()
                .any(|code| code.contains(&argument.call)),
        })
    });
    Ok(calls.collect())
}

fn handles_exception(function: &[u8]) -> bool {
    let handlers = [
        "Clear",
        "ExceptionMatches",
        "Fetch",
        "GetRaisedException",
        "Print",
        "WriteUnraisable",
    ];
    let action = function.strip_prefix(b"PyErr_").unwrap_or_default();
    handlers
        .iter()
        .any(|handler| action.starts_with(handler.as_bytes()))
}

fn is_import_function(name: &[u8]) -> bool {
    matches!(
        name,
        b"PyImport_ImportModule" | b"PyImport_ImportModuleLevel"
    )
}

fn module_name_at<'s>(sections: &'s [MappedData], address: u64) -> Option<&'s str> {
    let after = sections.partition_point(|section| section.address <= address);
    let section = &sections[after.checked_sub(1)?];
    module_name(short_string_at(
        &section.bytes,
        address - section.address,
        LONGEST_NAME + 1,
    ))
}

/// `text`, if it has the form of a module's name.
fn module_name(text: &[u8]) -> Option<&str> {
    if !(2..=LONGEST_NAME).contains(&text.len())
        || !text.split(|byte| *byte == b'.').all(is_identifier)
    {
        return None;
    }
    str::from_utf8(text).ok()
}

fn is_identifier(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}

/// The strings with which a module names itself and what it defines. None of them is an import.
struct DefinedNames<'a> {
    /// The module's full name, with a dot at its end.
    prefix: Option<&'a str>,
    /// Its classes, functions and methods.
    members: FxHashSet<&'a str>,
}

impl<'a> DefinedNames<'a> {
    /// Tracebacks need the full name of each function, so the module's is the commonest start of a dotted string.
    fn find(strings: &[&'a str], module: &str) -> Self {
        let infix = format!(".{module}.");
        let mut counts = FxHashMap::<&str, usize>::default();
        for string in strings {
            for (at, _) in string.match_indices(&infix) {
                *counts.entry(&string[..at + infix.len()]).or_default() += 1;
            }
        }
        let prefix = counts
            .into_iter()
            .max_by_key(|(prefix, count)| (*count, *prefix))
            .map(|(prefix, _)| prefix);
        let members = strings
            .iter()
            .filter_map(|string| string.strip_prefix(prefix?))
            .flat_map(|member| member.split('.'))
            .collect();
        Self { prefix, members }
    }

    /// Whether a dotted name starts with the module, or with one of its classes.
    fn includes(&self, dotted: &str) -> bool {
        if self.prefix.is_some_and(|prefix| dotted.starts_with(prefix)) {
            return true;
        }
        dotted.split_once('.').is_some_and(|(class, _)| {
            class.contains(char::is_uppercase) && self.members.contains(class)
        })
    }
}

fn may_be_import(name: &str, defined: &DefinedNames) -> bool {
    let Some((_, last)) = name.rsplit_once('.') else {
        return !defined.members.contains(name)
            && !name.starts_with("__")
            && !name.contains(char::is_uppercase);
    };
    let is_support_code = CYTHON_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix));
    !defined.includes(name)
        && !is_support_code
        && !last.starts_with("__")
        && !SOURCE_SUFFIXES.contains(&last)
}

/// Cython calls the import function with a C string for each cimport. But its support code, and that of the libraries
/// which it wraps, also tries names in turn, such as `numpy._core` and `numpy.core`, and needs only one of them.
fn is_only_tried(name: &str, imported: &[&str]) -> bool {
    CYTHON_TRIES.contains(&name)
        || imported
            .iter()
            .any(|other| *other != name && other.replace('_', "") == name.replace('_', ""))
}

/// Lists the names that are `imported` by a call, and then the other `strings` that may name a module.
fn choose(imported: &[&str], strings: &[&str], module: &str, is_cython: bool) -> Vec<ModuleImport> {
    let defined = DefinedNames::find(strings, module);
    let mut candidates: Vec<&str> = strings
        .iter()
        .copied()
        .filter(|name| may_be_import(name, &defined))
        .collect();
    // Names of modules have few words, unlike those of functions and variables.
    candidates.sort_by_key(|name| (!name.contains('.'), name.matches('_').count()));

    let imported = &imported[..imported.len().min(MOST_IMPORTS)];
    let mut certainty = IndexMap::<&str, bool, FxBuildHasher>::default();
    for name in imported {
        certainty
            .entry(name)
            .or_insert_with(|| is_cython && !is_only_tried(name, imported));
    }
    for name in candidates {
        certainty.entry(name).or_insert(false);
    }
    certainty
        .into_iter()
        .take(MOST_IMPORTS)
        .map(|(name, is_made)| ModuleImport {
            name: name.to_owned(),
            certainty: if is_made {
                ImportCertainty::Made
            } else {
                ImportCertainty::Possible
            },
        })
        .collect()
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
                .filter(move |i| (i.certainty == ImportCertainty::Made) == is_certain)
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
