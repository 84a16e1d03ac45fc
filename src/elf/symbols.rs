//! Dynamic symbols and their versions, reduced to what decides whether a reference binds.

use std::borrow::Cow;
use std::hash::Hasher;

use goblin::elf::dynamic::*;
use goblin::elf::{reloc, sym};
use serde::{Deserialize, Serialize};

use super::arch::Arch;
use super::bytes::{ReadError, Result, short_string_at};
use super::dynamic::Dynamic;
use super::layout::Layout;
use crate::text::{Name, decode};

const HIDDEN: u16 = 0x8000;
/// The low bits of a packed export hold its DT_VERSYM entry, and the rest the hash of its name.
const VERSYM: u64 = 0xffff;
const LONGEST_NAME: usize = 1 << 16;

/// Exports are kept as hashes, a tenth of their size. Weak imports without a version can never fail, and are left out.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Symbols {
    exports: Vec<u64>,
    imports: Vec<PackedImport>,
    import_names: String,
    /// Sorted by index.
    versions: Vec<Version>,
    pub has_version_table: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct PackedImport {
    name_end: u32,
    version: u16,
    lazy: bool,
    weak: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Version {
    index: u16,
    pub name: Name,
    /// The library that must define it; `None` where this file defines it.
    pub file: Option<Name>,
    pub weak: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    pub name: &'a str,
    pub version: Option<&'a Version>,
    /// Used only for calls through the PLT, so that lazy binding can put it off.
    pub lazy: bool,
    pub weak: bool,
    hash: u64,
}

fn hash(name: &[u8]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    hasher.write(name);
    hasher.finish() & !VERSYM
}

impl Symbols {
    pub fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        (0..self.imports.len()).filter_map(|index| self.import(index))
    }

    pub fn import(&self, index: usize) -> Option<Import<'_>> {
        let packed = self.imports.get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.imports[before].name_end);
        let name = self.import_names.get(start as usize..packed.name_end as usize)?;
        Some(Import {
            name,
            version: self.version(packed.version),
            lazy: packed.lazy,
            weak: packed.weak,
            hash: hash(name.as_bytes()),
        })
    }

    fn version(&self, versym: u16) -> Option<&Version> {
        let at = self.versions.binary_search_by_key(&(versym & !HIDDEN), |version| version.index).ok()?;
        self.versions.get(at)
    }

    /// Each needed version, with the library that must define it.
    pub fn needed_versions(&self) -> impl Iterator<Item = (&Name, &Version)> {
        self.versions.iter().filter_map(|version| Some((version.file.as_ref()?, version)))
    }

    pub fn defined_versions(&self) -> impl Iterator<Item = &Name> {
        self.versions.iter().filter(|version| version.file.is_none()).map(|version| &version.name)
    }

    fn versyms(&self, hash: u64) -> impl Iterator<Item = u16> {
        let first = self.exports.partition_point(|export| *export < hash);
        self.exports[first..].iter().take_while(move |export| *export & !VERSYM == hash).map(|export| *export as u16)
    }

    /// glibc: a versioned reference takes that version or an unversioned definition; an unversioned one takes the
    /// base or oldest version, else the default.
    pub fn defines(&self, import: &Import) -> bool {
        self.versyms(import.hash).any(|versym| match (import.version, self.version(versym)) {
            (Some(wanted), Some(defined)) => wanted.name == defined.name,
            (Some(_), None) => versym & HIDDEN == 0,
            (None, _) => versym & HIDDEN == 0 || versym & !HIDDEN <= 2,
        })
    }

    /// musl: versions are ignored, and only default definitions are seen.
    pub fn defines_by_default(&self, import: &Import) -> bool {
        self.versyms(import.hash).any(|versym| versym & HIDDEN == 0)
    }

    pub fn exports(&self, name: &str) -> bool {
        self.versyms(hash(name.as_bytes())).next().is_some()
    }

    /// How many unversioned names both files export.
    pub fn clashes_with(&self, other: &Self) -> usize {
        let unversioned = |export: &&u64| self.version(**export as u16).is_none();
        self.exports
            .iter()
            .filter(unversioned)
            .filter(|export| other.versyms(*export & !VERSYM).next().is_some())
            .count()
    }

    /// Whether both files export the same names.
    pub fn same_exports(&self, other: &Self) -> bool {
        self.exports == other.exports
    }
}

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
}

struct Symbol<'a> {
    name: &'a [u8],
    address: u64,
    binding: u8,
    defined: bool,
    visible: bool,
}

impl<'a> Tables<'a> {
    pub fn read(layout: &Layout<'a>, dynamic: &Dynamic, names: &'a [u8]) -> Result<Self> {
        let references = references(layout, dynamic)?;
        // A GNU hash table counts only exports, so a file without any would lose its imports.
        let referenced = references.iter().map(|reference| reference.symbol as u64 + 1).max().unwrap_or(0);
        let count = hashed_symbols(layout, dynamic)?.max(referenced);
        let table = |tag, size: usize| match dynamic.get(tag) {
            Some(address) => layout.at(address, count.saturating_mul(size as u64)),
            None => Ok(Cow::Borrowed(&[][..])),
        };
        let (symbols, versyms) = (table(DT_SYMTAB, symbol_size(layout.arch))?, table(DT_VERSYM, 2)?);
        Ok(Self { arch: layout.arch, names, symbols, versyms, versions: versions(layout, dynamic)?, references })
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
            visible: matches!(sym::st_visibility(entry[info + 1]), sym::STV_DEFAULT | sym::STV_PROTECTED),
        })
    }

    fn exports(&self) -> impl Iterator<Item = (usize, Symbol<'a>)> {
        let all = (0..).map_while(|index| Some((index, self.symbol(index)?)));
        all.filter(|(_, symbol)| symbol.defined && symbol.visible && symbol.binding != sym::STB_LOCAL)
    }

    /// The name and address of each export.
    pub fn definitions(&self) -> impl Iterator<Item = (&'a [u8], u64)> {
        self.exports().map(|(_, symbol)| (symbol.name, symbol.address))
    }

    /// The first 64 bytes of the symbol's name, if another file defines it.
    pub fn imported_name(&self, index: usize) -> Option<&'a [u8]> {
        self.symbol_cut_to(index, 64).filter(|symbol| !symbol.defined).map(|symbol| symbol.name)
    }

    pub fn imports_dlopen(&self) -> bool {
        self.references.iter().any(|reference| self.imported_name(reference.symbol).is_some_and(is_dlopen))
    }

    pub fn summarize(&self) -> Result<Symbols> {
        let versym = |index: usize| self.arch.u16(&self.versyms, index * 2);
        let (mut exports, mut hashed) = (Vec::new(), 0);
        for (index, symbol) in self.exports() {
            hashed += symbol.name.len();
            if hashed > 512 << 20 {
                return Err(ReadError::Malformed("the names of its exports take over 512 MiB"));
            }
            exports.push(hash(symbol.name) | u64::from(versym(index)));
        }
        exports.sort_unstable();
        exports.shrink_to_fit();

        let mut used: Vec<_> = self.references.iter().map(|r| (r.symbol, r.lazy, !r.copy)).collect();
        used.sort_unstable();
        used.dedup_by_key(|(symbol, ..)| *symbol);
        let (mut imports, mut import_names) = (Vec::new(), String::new());
        for (index, lazy, in_place) in used {
            let Some(symbol) = self.symbol(index) else { continue };
            let weak = symbol.binding == sym::STB_WEAK;
            if (symbol.binding == sym::STB_GLOBAL || (weak && versym(index) > 1)) && !(symbol.defined && in_place) {
                import_names.push_str(&decode(symbol.name));
                if import_names.len() > 64 << 20 {
                    return Err(ReadError::Malformed("the names of its imports take over 64 MiB"));
                }
                imports.push(PackedImport { name_end: import_names.len() as u32, version: versym(index), lazy, weak });
            }
        }
        imports.shrink_to_fit();
        import_names.shrink_to_fit();

        let name = |offset: u32| Name::from(decode(short_string_at(self.names, offset.into(), 1024)));
        let version =
            |&(index, own, file, weak): &RawVersion| Version { index, name: name(own), file: file.map(name), weak };
        let mut versions: Vec<_> = self.versions.iter().map(version).collect();
        versions.sort_by_key(|version| version.index);
        Ok(Symbols { has_version_table: !versions.is_empty(), exports, imports, import_names, versions })
    }
}

pub fn is_dlopen(name: &[u8]) -> bool {
    matches!(name, b"dlopen" | b"dlmopen" | b"g_module_open" | b"lt_dlopen" | b"SDL_LoadObject")
}

fn symbol_size(arch: Arch) -> usize {
    if arch.wide { 24 } else { 16 }
}

fn references(layout: &Layout, dynamic: &Dynamic) -> Result<Vec<Reference>> {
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
        for (at, entry) in layout.at(start, value(size) - skip)?.chunks_exact(entry_size).enumerate() {
            let info = arch.word(entry, 1);
            let (symbol, kind) = if arch.wide { (info >> 32, info as u32) } else { (info >> 8, info as u32 & 0xff) };
            let is = |x86_64, aarch64| kind == if arch == Arch::AARCH64 { aarch64 } else { x86_64 };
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
        return dynamic.get(DT_HASH).map_or(Ok(0), |table| Ok(arch.u32(&layout.at(table, 8)?, 4).into()));
    };
    let head = layout.at(table, 16)?;
    let [buckets, first, bloom] = [0, 4, 8].map(|at| u64::from(arch.u32(&head, at)));
    let start = table.saturating_add(16 + bloom * arch.word_size() as u64);
    let highest = layout.at(start, buckets * 4)?.chunks_exact(4).map(|bucket| arch.u32(bucket, 0)).max();
    let Some(chain) = highest.map(u64::from).filter(|last| *last >= first.max(1)) else { return Ok(0) };
    for last in chain..chain + (1 << 20) {
        if arch.u32(&layout.at(start.saturating_add((buckets + last - first) * 4), 4)?, 0) & 1 == 1 {
            return Ok(last + 1);
        }
    }
    Err(ReadError::Malformed("its hash table has no end"))
}

/// Each version in DT_VERDEF and DT_VERNEED.
fn versions(layout: &Layout, dynamic: &Dynamic) -> Result<Vec<RawVersion>> {
    const BASE: u16 = 1;
    const WEAK: u16 = 2;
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
            next = Some(arch.u32(&entry, size - 4)).filter(|step| *step != 0).map(|s| address.saturating_add(s.into()));
            entries.push((address, entry));
        }
        Ok(entries)
    };
    let mut found = Vec::new();
    for (address, definition) in chain(dynamic.get(DT_VERDEF), 20)? {
        if arch.u16(&definition, 2) & BASE == 0 {
            let name = layout.at(address.saturating_add(arch.u32(&definition, 12).into()), 4)?;
            found.push((arch.u16(&definition, 4) & !HIDDEN, arch.u32(&name, 0), None, false));
        }
    }
    for (address, need) in chain(dynamic.get(DT_VERNEED), 16)? {
        for (_, entry) in chain(Some(address.saturating_add(arch.u32(&need, 8).into())), 16)? {
            let weak = arch.u16(&entry, 4) & WEAK != 0;
            found.push((arch.u16(&entry, 6) & !HIDDEN, arch.u32(&entry, 8), Some(arch.u32(&need, 4)), weak));
        }
    }
    Ok(found)
}
