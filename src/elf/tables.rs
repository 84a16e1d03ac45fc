//! Reads the symbol, relocation and version tables.

use std::borrow::Cow;

use goblin::elf::dynamic::*;
use goblin::elf::{reloc, sym};
use indexmap::IndexSet;

use super::arch::Arch;
use super::bytes::{ReadError, Result, short_string_at};
use super::dynamic::Dynamic;
use super::layout::Layout;
use super::symbols::{HIDDEN, PackedImport, SymbolVersion, Symbols, TlsUse, WEAK, hash};
use crate::base::text::{Name, decode};

const LONGEST_NAME: usize = 1 << 16;
/// A large C++ library calls tens of thousands of its own functions, and their names would fill the memory.
const MOST_SAMPLES: usize = 32;
const LONGEST_SAMPLE: usize = 100;

/// One relocation that names a symbol.
pub struct Reference {
    pub address: u64,
    pub symbol: usize,
    lazy: bool,
    copy: bool,
}

/// Index, name, needed file and weakness.
type RawVersion = (u16, u32, Option<u32>, bool);

/// A file's raw tables, while it is being read.
pub struct Tables<'a> {
    arch: Arch,
    names: &'a [u8],
    symbols: Cow<'a, [u8]>,
    versyms: Cow<'a, [u8]>,
    versions: Vec<RawVersion>,
    pub references: Vec<Reference>,
    /// The symbol of each thread-local reference that may take static TLS, and whether it is a descriptor.
    tls_references: IndexSet<(usize, bool)>,
}

struct Symbol<'a> {
    name: &'a [u8],
    address: u64,
    binding: u8,
    defined: bool,
    visible: bool,
    /// A function that a file earlier in scope can stand in for.
    is_interposable: bool,
}

impl<'a> Tables<'a> {
    pub fn read(layout: &Layout<'a>, dynamic: &Dynamic, names: &'a [u8]) -> Result<Self> {
        let mut tls_references = IndexSet::new();
        let references = references(layout, dynamic, &mut tls_references)?;
        // A GNU hash table counts only exports, so a file without any would lose its imports.
        let referenced = references
            .iter()
            .map(|reference| reference.symbol as u64 + 1)
            .max()
            .unwrap_or(0);
        let count = hashed_symbols(layout, dynamic)?.max(referenced);
        let table = |tag, size: usize| match dynamic.get(tag) {
            Some(address) => layout.at(address, count.saturating_mul(size as u64)),
            None => Ok(Cow::Borrowed(&[][..])),
        };
        let (symbols, versyms) = (
            table(DT_SYMTAB, symbol_size(layout.arch))?,
            table(DT_VERSYM, 2)?,
        );
        Ok(Self {
            arch: layout.arch,
            names,
            symbols,
            versyms,
            versions: versions(layout, dynamic)?,
            references,
            tls_references,
        })
    }

    fn symbol(&self, index: usize) -> Option<Symbol<'a>> {
        self.symbol_cut_to(index, LONGEST_NAME)
    }

    fn symbol_cut_to(&self, index: usize, longest: usize) -> Option<Symbol<'a>> {
        let size = symbol_size(self.arch);
        let entry = self.symbols.get(index * size..(index + 1) * size)?;
        let info = if self.arch.wide { 4 } else { 12 };
        Some(Symbol {
            name: short_string_at(self.names, self.arch.u32(entry, 0).into(), longest),
            address: self.arch.word(entry, 1),
            binding: sym::st_bind(entry[info]),
            defined: self.arch.u16(entry, info + 2) != 0,
            is_interposable: sym::st_type(entry[info]) == sym::STT_FUNC
                && sym::st_visibility(entry[info + 1]) == sym::STV_DEFAULT,
            visible: matches!(
                sym::st_visibility(entry[info + 1]),
                sym::STV_DEFAULT | sym::STV_PROTECTED
            ),
        })
    }

    fn exports(&self) -> impl Iterator<Item = (usize, Symbol<'a>)> {
        let all = (0..).map_while(|index| Some((index, self.symbol(index)?)));
        all.filter(|(_, symbol)| {
            symbol.defined && symbol.visible && symbol.binding != sym::STB_LOCAL
        })
    }

    /// The name and address of each export.
    pub fn definitions(&self) -> impl Iterator<Item = (&'a [u8], u64)> {
        self.exports()
            .map(|(_, symbol)| (symbol.name, symbol.address))
    }

    /// The first 64 bytes of the symbol's name, if another file defines it.
    pub fn imported_name(&self, index: usize) -> Option<&'a [u8]> {
        self.symbol_cut_to(index, 64)
            .filter(|symbol| !symbol.defined)
            .map(|symbol| symbol.name)
    }

    pub fn imports_dlopen(&self) -> bool {
        self.references
            .iter()
            .any(|reference| self.imported_name(reference.symbol).is_some_and(is_dlopen))
    }

    /// With `is_symbolic`, the file answers its own references first.
    pub fn summarize(&self, is_symbolic: bool) -> Result<Symbols> {
        let versym = |index: usize| self.arch.u16(&self.versyms, index * 2);
        let (mut exports, mut hashed) = (Vec::new(), 0);
        for (index, symbol) in self.exports() {
            hashed += symbol.name.len();
            if hashed > 512 << 20 {
                return Err(ReadError::Malformed(
                    "the names of its exports take over 512 MiB",
                ));
            }
            exports.push(
                hash(symbol.name)
                    | u64::from(versym(index))
                    | if symbol.binding == sym::STB_GLOBAL {
                        0
                    } else {
                        WEAK
                    },
            );
        }
        exports.sort_unstable();
        exports.shrink_to_fit();

        let mut used: Vec<_> = self
            .references
            .iter()
            .map(|r| (r.symbol, r.lazy, !r.copy))
            .collect();
        used.sort_unstable();
        used.dedup_by_key(|(symbol, ..)| *symbol);
        let (mut imports, mut import_names) = (Vec::new(), String::new());
        let (mut imported, mut own_calls) = (Vec::new(), Vec::new());
        for (index, lazy, in_place) in used {
            let Some(symbol) = self.symbol(index) else {
                continue;
            };
            if symbol.defined
                && symbol.is_interposable
                && symbol.binding == sym::STB_GLOBAL
                && !is_symbolic
                && !is_replaceable(symbol.name)
            {
                own_calls.push((hash(symbol.name) | u64::from(versym(index)), symbol.name));
            }
            let weak = symbol.binding == sym::STB_WEAK;
            if (symbol.binding == sym::STB_GLOBAL || (weak && versym(index) > 1))
                && !(symbol.defined && in_place)
            {
                import_names.push_str(&decode(symbol.name));
                if import_names.len() > 64 << 20 {
                    return Err(ReadError::Malformed(
                        "the names of its imports take over 64 MiB",
                    ));
                }
                imported.push(index);
                imports.push(PackedImport {
                    name_end: import_names.len() as u32,
                    version: versym(index),
                    lazy,
                    weak,
                });
            }
        }
        imports.shrink_to_fit();
        import_names.shrink_to_fit();

        let name =
            |offset: u32| Name::from(decode(short_string_at(self.names, offset.into(), 1024)));
        let version = |&(index, own, file, weak): &RawVersion| SymbolVersion {
            index,
            name: name(own),
            file: file.map(name),
            weak,
        };
        let mut versions: Vec<_> = self.versions.iter().map(version).collect();
        versions.sort_by_key(|version| version.index);
        let tls_use = |&(index, is_descriptor): &(usize, bool)| {
            let is_own = index == 0 || self.symbol(index)?.defined;
            Some(TlsUse {
                import: if is_own {
                    None
                } else {
                    Some(imported.binary_search(&index).ok()? as u32)
                },
                is_descriptor,
            })
        };
        let tls_uses = self
            .tls_references
            .iter()
            .filter_map(tls_use)
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect();
        // In the order of their hashes, the first are a fair sample.
        own_calls.sort_unstable();
        let named = own_calls
            .iter()
            .filter(|(_, name)| name.len() <= LONGEST_SAMPLE)
            .take(MOST_SAMPLES);
        let own_call_names = named.map(|(_, name)| decode(name).into()).collect();
        let (own_calls, has_version_table) = (
            own_calls.iter().map(|(packed, _)| *packed).collect(),
            !versions.is_empty(),
        );
        Ok(Symbols {
            exports,
            own_calls,
            own_call_names,
            imports,
            import_names,
            versions,
            has_version_table,
            tls_uses,
        })
    }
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
    ALLOCATOR.iter().any(|own| own.as_bytes() == name)
        || STARTS
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
}

pub fn is_dlopen(name: &[u8]) -> bool {
    matches!(
        name,
        b"dlopen" | b"dlmopen" | b"g_module_open" | b"lt_dlopen" | b"SDL_LoadObject"
    )
}

fn symbol_size(arch: Arch) -> usize {
    if arch.wide { 24 } else { 16 }
}

fn references(
    layout: &Layout,
    dynamic: &Dynamic,
    tls: &mut IndexSet<(usize, bool)>,
) -> Result<Vec<Reference>> {
    let arch = layout.arch;
    let value = |tag| dynamic.get(tag).unwrap_or(0);
    let plt_words = if value(DT_PLTREL) == DT_RELA { 3 } else { 2 };
    let plt = value(DT_JMPREL)..value(DT_JMPREL).saturating_add(value(DT_PLTRELSZ));
    let mut found = Vec::new();
    for (table, size, relative, words) in [
        (DT_RELA, DT_RELASZ, value(DT_RELACOUNT), 3),
        (DT_REL, DT_RELSZ, value(DT_RELCOUNT), 2),
        (DT_JMPREL, DT_PLTRELSZ, 0, plt_words),
    ] {
        // Relative relocations come first and name no symbol; they are most of the table.
        let entry_size = words * arch.word_size();
        let skip = relative.saturating_mul(entry_size as u64).min(value(size));
        let start = value(table).saturating_add(skip);
        for (at, entry) in layout
            .at(start, value(size) - skip)?
            .chunks_exact(entry_size)
            .enumerate()
        {
            let info = arch.word(entry, 1);
            let (symbol, kind) = if arch.wide {
                (info >> 32, info as u32)
            } else {
                (info >> 8, info as u32 & 0xff)
            };
            let is = |x86_64, aarch64| {
                kind == if arch == Arch::AARCH64 {
                    aarch64
                } else {
                    x86_64
                }
            };
            let is_descriptor = is(reloc::R_X86_64_TLSDESC, reloc::R_AARCH64_TLSDESC);
            if is_descriptor || is(reloc::R_X86_64_TPOFF64, reloc::R_AARCH64_TLS_TPREL) {
                tls.insert((symbol as usize, is_descriptor));
            }
            if symbol != 0 {
                found.push(Reference {
                    address: arch.word(entry, 0),
                    symbol: symbol as usize,
                    lazy: plt.contains(&start.saturating_add((at * entry_size) as u64))
                        && is(reloc::R_X86_64_JUMP_SLOT, reloc::R_AARCH64_JUMP_SLOT),
                    copy: is(reloc::R_X86_64_COPY, reloc::R_AARCH64_COPY),
                });
            }
        }
    }
    Ok(found)
}

/// How many symbols the hash table covers.
fn hashed_symbols(layout: &Layout, dynamic: &Dynamic) -> Result<u64> {
    let arch = layout.arch;
    let Some(table) = dynamic.get(DT_GNU_HASH) else {
        return dynamic
            .get(DT_HASH)
            .map_or(Ok(0), |table| Ok(arch.u32(&layout.at(table, 8)?, 4).into()));
    };
    let head = layout.at(table, 16)?;
    let [buckets, first, bloom] = [0, 4, 8].map(|at| u64::from(arch.u32(&head, at)));
    let start = table.saturating_add(16 + bloom * arch.word_size() as u64);
    let highest = layout
        .at(start, buckets * 4)?
        .chunks_exact(4)
        .map(|bucket| arch.u32(bucket, 0))
        .max();
    let Some(chain) = highest.map(u64::from).filter(|last| *last >= first.max(1)) else {
        return Ok(0);
    };
    for last in chain..chain + (1 << 20) {
        if arch.u32(
            &layout.at(start.saturating_add((buckets + last - first) * 4), 4)?,
            0,
        ) & 1
            == 1
        {
            return Ok(last + 1);
        }
    }
    Err(ReadError::Malformed("its hash table has no end"))
}

/// Each version in DT_VERDEF and DT_VERNEED.
fn versions(layout: &Layout, dynamic: &Dynamic) -> Result<Vec<RawVersion>> {
    const BASE: u16 = 1;
    const IS_WEAK: u16 = 2;
    let arch = layout.arch;
    let mut budget = 1 << 16;
    // The entries of a linked list whose last field is the distance to the next.
    let mut chain = |first: Option<u64>, size: usize| {
        let (mut entries, mut next) = (Vec::new(), first);
        while let Some(address) = next {
            budget -= 1;
            if budget < 0 {
                return Err(ReadError::Malformed("it has over 65,536 symbol versions"));
            }
            let entry = layout.at(address, size as u64)?;
            next = Some(arch.u32(&entry, size - 4))
                .filter(|step| *step != 0)
                .map(|s| address.saturating_add(s.into()));
            entries.push((address, entry));
        }
        Ok(entries)
    };
    let mut found = Vec::new();
    for (address, definition) in chain(dynamic.get(DT_VERDEF), 20)? {
        if arch.u16(&definition, 2) & BASE == 0 {
            let name = layout.at(address.saturating_add(arch.u32(&definition, 12).into()), 4)?;
            found.push((
                arch.u16(&definition, 4) & !HIDDEN,
                arch.u32(&name, 0),
                None,
                false,
            ));
        }
    }
    for (address, need) in chain(dynamic.get(DT_VERNEED), 16)? {
        for (_, entry) in chain(Some(address.saturating_add(arch.u32(&need, 8).into())), 16)? {
            let weak = arch.u16(&entry, 4) & IS_WEAK != 0;
            found.push((
                arch.u16(&entry, 6) & !HIDDEN,
                arch.u32(&entry, 8),
                Some(arch.u32(&need, 4)),
                weak,
            ));
        }
    }
    Ok(found)
}
