//! Reads the relocations that name a symbol or take thread-local storage.

use goblin::elf::dynamic::*;
use goblin::elf::reloc;
use indexmap::IndexSet;

use super::arch::Arch;
use super::bytes::Result;
use super::dynamic::Dynamic;
use super::layout::Layout;

/// One relocation that names a symbol.
pub struct SymbolReference {
    pub address: u64,
    pub symbol: usize,
    /// A call through the PLT, which lazy binding can put off.
    pub lazy: bool,
    /// It copies a library's variable into the program, which therefore both defines and imports the symbol.
    pub copy: bool,
}

/// A reference to a thread-local variable that may take static TLS.
#[derive(PartialEq, Eq, Hash)]
pub struct TlsReference {
    pub symbol: usize,
    pub is_descriptor: bool,
}

#[derive(Default)]
pub struct Relocations {
    pub references: Vec<SymbolReference>,
    pub tls_references: IndexSet<TlsReference>,
}

/// Where a table of relocations lies.
struct RelocationTable {
    address: u64,
    size: u64,
    /// How many relative relocations come first. They name no symbol, and are most of the table.
    relative: u64,
    words_per_entry: usize,
}

/// An architecture's numbers for the relocation types that matter here.
struct RelocationTypes {
    tls_descriptor: u32,
    initial_exec: u32,
    jump_slot: u32,
    copy: u32,
}

const X86_64_TYPES: RelocationTypes = RelocationTypes {
    tls_descriptor: reloc::R_X86_64_TLSDESC,
    initial_exec: reloc::R_X86_64_TPOFF64,
    jump_slot: reloc::R_X86_64_JUMP_SLOT,
    copy: reloc::R_X86_64_COPY,
};
const AARCH64_TYPES: RelocationTypes = RelocationTypes {
    tls_descriptor: reloc::R_AARCH64_TLSDESC,
    initial_exec: reloc::R_AARCH64_TLS_TPREL,
    jump_slot: reloc::R_AARCH64_JUMP_SLOT,
    copy: reloc::R_AARCH64_COPY,
};

pub fn read(layout: &Layout, dynamic: &Dynamic) -> Result<Relocations> {
    let value = |tag| dynamic.get(tag).unwrap_or(0);
    let rela = RelocationTable {
        address: value(DT_RELA),
        size: value(DT_RELASZ),
        relative: value(DT_RELACOUNT),
        words_per_entry: 3,
    };
    let rel = RelocationTable {
        address: value(DT_REL),
        size: value(DT_RELSZ),
        relative: value(DT_RELCOUNT),
        words_per_entry: 2,
    };
    let plt = RelocationTable {
        address: value(DT_JMPREL),
        size: value(DT_PLTRELSZ),
        relative: 0,
        words_per_entry: if value(DT_PLTREL) == DT_RELA { 3 } else { 2 },
    };
    let mut relocations = Relocations::default();
    for table in [&rela, &rel, &plt] {
        relocations.add(layout, table, &plt)?;
    }
    Ok(relocations)
}

impl Relocations {
    fn add(
        &mut self,
        layout: &Layout,
        table: &RelocationTable,
        plt: &RelocationTable,
    ) -> Result<()> {
        let arch = layout.arch;
        let types = if arch == Arch::AARCH64 {
            AARCH64_TYPES
        } else {
            X86_64_TYPES
        };
        // Another table may overlap the PLT's, so an entry's address tells whether it is one of those.
        let plt_range = plt.address..plt.address.saturating_add(plt.size);
        let entry_size = table.words_per_entry * arch.word_size();
        let skip = table
            .relative
            .saturating_mul(entry_size as u64)
            .min(table.size);
        let start = table.address.saturating_add(skip);
        let entries = layout.at(start, table.size - skip)?;
        for (index, entry) in entries.chunks_exact(entry_size).enumerate() {
            let info = arch.word(entry, 1);
            let (symbol, kind) = if arch.wide {
                ((info >> 32) as usize, info as u32)
            } else {
                ((info >> 8) as usize, info as u32 & 0xff)
            };
            let is_descriptor = kind == types.tls_descriptor;
            if is_descriptor || kind == types.initial_exec {
                self.tls_references.insert(TlsReference {
                    symbol,
                    is_descriptor,
                });
            }
            if symbol != 0 {
                let entry_address = start.saturating_add((index * entry_size) as u64);
                self.references.push(SymbolReference {
                    address: arch.word(entry, 0),
                    symbol,
                    lazy: plt_range.contains(&entry_address) && kind == types.jump_slot,
                    copy: kind == types.copy,
                });
            }
        }
        Ok(())
    }
}
