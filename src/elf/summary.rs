//! Reduces a file's raw tables to the [`Symbols`] that are kept of it.

use goblin::elf::dynamic::{DF_SYMBOLIC, DT_FLAGS, DT_SYMBOLIC};
use goblin::elf::sym;
use indexmap::IndexSet;

use super::bytes::{ReadError, Result, short_string_at};
use super::dynamic::Dynamic;
use super::symbols::{PackedImport, SymbolVersion, Symbols, TlsUse, WEAK, hash};
use super::tables::{RawSymbol, SymbolTables};
use crate::base::text::{Name, decode};

/// A large C++ library calls tens of thousands of its own functions, and their names would fill the memory.
const MOST_SAMPLES: usize = 32;
const LONGEST_SAMPLE: usize = 100;

/// A symbol that relocations name. Of several uses the one that sorts first counts, which asks most of the loader.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct UsedSymbol {
    index: usize,
    lazy: bool,
    /// It is not copied from another file, so a definition in this file satisfies it.
    in_place: bool,
}

/// A call from a file to a function that it exports itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SelfCall<'a> {
    packed: u64,
    name: &'a [u8],
}

/// The symbols that a file's relocations ask the loader for.
#[derive(Default)]
struct SymbolNeeds<'a> {
    imports: Vec<PackedImport>,
    import_names: String,
    /// The index of each import in the symbol table, in rising order.
    import_indexes: Vec<usize>,
    self_calls: Vec<SelfCall<'a>>,
}

pub fn summarize(tables: &SymbolTables, dynamic: &Dynamic) -> Result<Symbols> {
    let exports = packed_exports(tables)?;
    let SymbolNeeds {
        imports,
        import_names,
        import_indexes,
        mut self_calls,
    } = symbol_needs(tables, dynamic)?;
    let versions = versions(tables);
    // In the order of their hashes, the first are a fair sample.
    self_calls.sort_unstable();
    let sample = self_calls
        .iter()
        .filter(|call| call.name.len() <= LONGEST_SAMPLE)
        .take(MOST_SAMPLES);
    Ok(Symbols {
        exports,
        self_call_names: sample.map(|call| decode(call.name).into()).collect(),
        self_calls: self_calls.iter().map(|call| call.packed).collect(),
        imports,
        import_names,
        has_version_table: !versions.is_empty(),
        versions,
        tls_uses: tls_uses(tables, &import_indexes),
    })
}

fn packed_exports(tables: &SymbolTables) -> Result<Vec<u64>> {
    let mut exports = Vec::new();
    let mut name_bytes = 0;
    for (index, symbol) in tables.exports() {
        name_bytes += symbol.name.len();
        if name_bytes > 512 << 20 {
            return Err(ReadError::Malformed(
                "the names of its exports take over 512 MiB",
            ));
        }
        let weak = if symbol.binding == sym::STB_GLOBAL {
            0
        } else {
            WEAK
        };
        exports.push(hash(symbol.name) | u64::from(tables.versym(index)) | weak);
    }
    exports.sort_unstable();
    exports.shrink_to_fit();
    Ok(exports)
}

fn used_symbols(tables: &SymbolTables) -> Vec<UsedSymbol> {
    let mut used: Vec<_> = tables
        .references
        .iter()
        .map(|reference| UsedSymbol {
            index: reference.symbol,
            lazy: reference.lazy,
            in_place: !reference.copy,
        })
        .collect();
    used.sort_unstable();
    used.dedup_by_key(|symbol| symbol.index);
    used
}

fn symbol_needs<'a>(tables: &SymbolTables<'a>, dynamic: &Dynamic) -> Result<SymbolNeeds<'a>> {
    // A symbolic file answers its own references first.
    let is_symbolic = dynamic.get(DT_SYMBOLIC).is_some() || dynamic.has(DT_FLAGS, DF_SYMBOLIC);
    let mut found = SymbolNeeds::default();
    for used in used_symbols(tables) {
        let Some(symbol) = tables.symbol(used.index) else {
            continue;
        };
        let version = tables.versym(used.index);
        if !is_symbolic && may_be_interposed_by_accident(&symbol) {
            found.self_calls.push(SelfCall {
                packed: hash(symbol.name) | u64::from(version),
                name: symbol.name,
            });
        }
        let weak = symbol.binding == sym::STB_WEAK;
        let can_fail = symbol.binding == sym::STB_GLOBAL || (weak && version > 1);
        if !can_fail || (symbol.defined && used.in_place) {
            continue;
        }
        found.import_names.push_str(&decode(symbol.name));
        if found.import_names.len() > 64 << 20 {
            return Err(ReadError::Malformed(
                "the names of its imports take over 64 MiB",
            ));
        }
        found.import_indexes.push(used.index);
        found.imports.push(PackedImport {
            name_end: found.import_names.len() as u32,
            version,
            lazy: used.lazy,
            weak,
        });
    }
    found.imports.shrink_to_fit();
    found.import_names.shrink_to_fit();
    Ok(found)
}

fn may_be_interposed_by_accident(symbol: &RawSymbol) -> bool {
    symbol.defined
        && symbol.is_interposable
        && symbol.binding == sym::STB_GLOBAL
        && !is_replaceable(symbol.name)
}

fn versions(tables: &SymbolTables) -> Vec<SymbolVersion> {
    let mut versions: Vec<_> = tables
        .versions
        .iter()
        .map(|raw| SymbolVersion {
            index: raw.index,
            name: short_name(tables, raw.name),
            file: raw.file.map(|file| short_name(tables, file)),
            weak: raw.weak,
        })
        .collect();
    versions.sort_by_key(|version| version.index);
    versions
}

fn short_name(tables: &SymbolTables, offset: u32) -> Name {
    decode(short_string_at(tables.names, offset.into(), 1024)).into()
}

fn tls_uses(tables: &SymbolTables, import_indexes: &[usize]) -> Vec<TlsUse> {
    let mut uses = IndexSet::new();
    for reference in &tables.tls_references {
        let index = reference.symbol;
        let is_defined_here =
            index == 0 || tables.symbol(index).is_some_and(|symbol| symbol.defined);
        let import = if is_defined_here {
            None
        } else if let Ok(import) = import_indexes.binary_search(&index) {
            Some(import as u32)
        } else {
            continue;
        };
        uses.insert(TlsUse {
            import,
            is_descriptor: reference.is_descriptor,
        });
    }
    uses.into_iter().collect()
}

/// The allocator and the languages' own support code, of which any build is meant to serve all.
fn is_replaceable(name: &[u8]) -> bool {
    const ALLOCATOR: [&str; 12] = [
        "malloc",
        "calloc",
        "realloc",
        "reallocarray",
        "free",
        "cfree",
        "memalign",
        "posix_memalign",
        "aligned_alloc",
        "valloc",
        "pvalloc",
        "malloc_usable_size",
    ];
    const STARTS: [&str; 15] = [
        "_Znw",
        "_Zna",
        "_Zdl",
        "_Zda",
        "_ZS",
        "_ZNS",
        "_ZNKS",
        "_ZGT",
        "_ZN9__gnu_cxx",
        "_ZN10__cxxabiv1",
        "_ZNK10__cxxabiv1",
        "__",
        "_Unwind_",
        "_ITM_",
        "_gfortran",
    ];
    ALLOCATOR.iter().any(|function| function.as_bytes() == name)
        || STARTS
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
}
