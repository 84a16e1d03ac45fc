//! A file's dynamic symbol table, with the relocations and versions that refer to it.

use std::borrow::Cow;

use goblin::elf::dynamic::{DT_GNU_HASH, DT_HASH, DT_SYMTAB, DT_VERSYM};
use goblin::elf::sym;
use indexmap::IndexSet;

use super::arch::Arch;
use super::bytes::{ReadError, Result, short_string_at};
use super::dynamic::Dynamic;
use super::layout::Layout;
use super::relocations::{self, Relocations, SymbolReference, TlsReference};
use super::versions::{self, RawVersion};

const LONGEST_NAME: usize = 1 << 16;

/// A file's raw tables, while it is being read.
pub struct SymbolTables<'a> {
    arch: Arch,
    pub names: &'a [u8],
    symbols: Cow<'a, [u8]>,
    versyms: Cow<'a, [u8]>,
    pub versions: Vec<RawVersion>,
    pub references: Vec<SymbolReference>,
    pub tls_references: IndexSet<TlsReference>,
}

pub struct RawSymbol<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub size: u64,
    pub binding: u8,
    pub defined: bool,
    visible: bool,
    /// A function that a file earlier in scope can stand in for.
    pub is_interposable: bool,
    /// An IFUNC: its address is that of a function which picks the real one.
    pub is_indirect: bool,
}

impl<'a> SymbolTables<'a> {
    pub fn read(layout: &Layout<'a>, dynamic: &Dynamic, names: &'a [u8]) -> Result<Self> {
        let Relocations {
            references,
            tls_references,
        } = relocations::read(layout, dynamic)?;
        // A GNU hash table counts only exports, so a file without any would lose its imports.
        let referenced = references
            .iter()
            .map(|reference| reference.symbol as u64 + 1)
            .max()
            .unwrap_or(0);
        let count = hashed_symbols(layout, dynamic)?.max(referenced);
        let symbols_size = count.saturating_mul(symbol_size(layout.arch) as u64);
        Ok(Self {
            arch: layout.arch,
            names,
            symbols: table(layout, dynamic.get(DT_SYMTAB), symbols_size)?,
            versyms: table(layout, dynamic.get(DT_VERSYM), count.saturating_mul(2))?,
            versions: versions::read(layout, dynamic)?,
            references,
            tls_references,
        })
    }

    /// A symbol's DT_VERSYM entry.
    pub fn versym(&self, index: usize) -> u16 {
        self.arch.u16(&self.versyms, index * 2)
    }

    pub fn symbol(&self, index: usize) -> Option<RawSymbol<'a>> {
        self.symbol_cut_to(index, LONGEST_NAME)
    }

    fn symbol_cut_to(&self, index: usize, longest: usize) -> Option<RawSymbol<'a>> {
        let size = symbol_size(self.arch);
        let entry = self.symbols.get(index * size..(index + 1) * size)?;
        let info = if self.arch.wide { 4 } else { 12 };
        Some(RawSymbol {
            name: short_string_at(self.names, self.arch.u32(entry, 0).into(), longest),
            address: self.arch.word(entry, 1),
            size: self.arch.word(entry, 2),
            binding: sym::st_bind(entry[info]),
            defined: self.arch.u16(entry, info + 2) != 0,
            is_interposable: sym::st_type(entry[info]) == sym::STT_FUNC
                && sym::st_visibility(entry[info + 1]) == sym::STV_DEFAULT,
            is_indirect: sym::st_type(entry[info]) == sym::STT_GNU_IFUNC,
            visible: matches!(
                sym::st_visibility(entry[info + 1]),
                sym::STV_DEFAULT | sym::STV_PROTECTED
            ),
        })
    }

    pub fn exports(&self) -> impl Iterator<Item = (usize, RawSymbol<'a>)> {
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

/// Empty where the file has no such table.
fn table<'a>(layout: &Layout<'a>, address: Option<u64>, size: u64) -> Result<Cow<'a, [u8]>> {
    match address {
        Some(address) => layout.at(address, size),
        None => Ok(Cow::Borrowed(&[])),
    }
}

/// How many symbols the hash table covers.
fn hashed_symbols(layout: &Layout, dynamic: &Dynamic) -> Result<u64> {
    if let Some(table) = dynamic.get(DT_GNU_HASH) {
        return gnu_hashed_symbols(layout, table);
    }
    match dynamic.get(DT_HASH) {
        Some(table) => Ok(layout.arch.u32(&layout.at(table, 8)?, 4).into()),
        None => Ok(0),
    }
}

/// A GNU hash table states no count. Its last symbol ends the chain that starts highest, and has the lowest bit set.
fn gnu_hashed_symbols(layout: &Layout, table: u64) -> Result<u64> {
    const LONGEST_CHAIN: u64 = 1 << 20;
    let arch = layout.arch;
    let header = layout.at(table, 16)?;
    let bucket_count = u64::from(arch.u32(&header, 0));
    let first_hashed = u64::from(arch.u32(&header, 4));
    let bloom_words = u64::from(arch.u32(&header, 8));
    let buckets_address = table.saturating_add(16 + bloom_words * arch.word_size() as u64);
    let buckets = layout.at(buckets_address, bucket_count * 4)?;
    let highest = buckets
        .chunks_exact(4)
        .map(|bucket| arch.u32(bucket, 0))
        .max();
    let chain_start = u64::from(highest.unwrap_or(0));
    if chain_start < first_hashed.max(1) {
        return Ok(0);
    }
    for symbol in chain_start..chain_start + LONGEST_CHAIN {
        let address = buckets_address.saturating_add((bucket_count + symbol - first_hashed) * 4);
        if arch.u32(&layout.at(address, 4)?, 0) & 1 == 1 {
            return Ok(symbol + 1);
        }
    }
    Err(ReadError::Malformed("its hash table has no end"))
}
