//! Where a file's functions start, and what they are called.

use goblin::elf::program_header::PT_GNU_EH_FRAME;
use goblin::elf::section_header::SHT_SYMTAB;
use goblin::elf::sym;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::text::decode;
use crate::elf::bytes::short_string_at;
use crate::elf::layout::Layout;
use crate::elf::tables::SymbolTables;

const LONGEST_NAME: usize = 512;
/// A larger symbol table is not read for the sake of a name.
const LARGEST_SYMBOL_TABLE: u64 = 32 << 20;

/// Their addresses, in order. Even a stripped file lists them for the unwinder.
#[derive(Default)]
pub struct Functions(pub Vec<u64>);

impl Functions {
    pub fn read(layout: &Layout) -> Self {
        /// The version, and the encodings that every linker uses: the table has 32-bit offsets from the header.
        const HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
        const TABLE: usize = 12;
        let Some(segment) = layout.segments(PT_GNU_EH_FRAME).next() else {
            return Self::from_frames(layout).unwrap_or_default();
        };
        let bytes = layout.contents(segment).unwrap_or_default();
        if !bytes.starts_with(&HEADER) {
            return Self::default();
        }
        let entries = bytes.get(TABLE..).unwrap_or_default().chunks_exact(8);
        let offsets = entries.map(|entry| layout.arch.u32(entry, 0) as i32);
        let mut starts: Vec<u64> = offsets
            .map(|offset| segment.p_vaddr.wrapping_add_signed(offset.into()))
            .collect();
        starts.sort_unstable();
        Self(starts)
    }

    /// GCC links static programs without the sorted table, which leaves the records that it would point to.
    fn from_frames(layout: &Layout) -> Option<Self> {
        let sections = layout.sections().ok()?;
        let (_, section) = sections.iter().find(|(name, _)| name == ".eh_frame")?;
        let bytes = layout.bytes.get(section.sh_offset, section.sh_size).ok()?;
        let mut starts = Vec::new();
        let mut at = 0;
        // A record has its length, a number that is zero unless it is a function's, and the distance to that function.
        while let length @ 1.. = layout.arch.u32(&bytes, at) {
            if layout.arch.u32(&bytes, at + 4) != 0 {
                let field = section.sh_addr.wrapping_add(at as u64 + 8);
                let distance = layout.arch.u32(&bytes, at + 8) as i32;
                starts.push(field.wrapping_add_signed(distance.into()));
            }
            at = at.checked_add(4)?.checked_add(length as usize)?;
        }
        starts.sort_unstable();
        Some(Self(starts))
    }

    pub fn starts_at(&self, address: u64) -> bool {
        self.0.binary_search(&address).is_ok()
    }

    /// The start of the next function.
    pub fn after(&self, address: u64) -> Option<u64> {
        self.0
            .get(self.0.partition_point(|start| *start <= address))
            .copied()
    }
}

#[derive(Default)]
pub struct Names(FxHashMap<u64, String>);

impl Names {
    pub fn of(&self, address: u64) -> String {
        self.0
            .get(&address)
            .cloned()
            .unwrap_or_else(|| format!("{address:#x}"))
    }
}

/// The symbols of the functions at these addresses, as far as the file has any.
pub fn names(layout: &Layout, tables: &SymbolTables, wanted: FxHashSet<u64>) -> Names {
    let mut names = Names::default();
    if wanted.is_empty() {
        return names;
    }
    add_local_names(layout, &wanted, &mut names);
    for (name, address) in tables.definitions() {
        if wanted.contains(&address) {
            names
                .0
                .insert(address, decode(&name[..name.len().min(LONGEST_NAME)]));
        }
    }
    names
}

/// From the symbol table that stripping removes.
fn add_local_names(layout: &Layout, wanted: &FxHashSet<u64>, names: &mut Names) -> Option<()> {
    let sections = layout.sections().ok()?;
    let (_, table) = sections
        .iter()
        .find(|(_, section)| section.sh_type == SHT_SYMTAB)?;
    let (_, strings) = sections.get(table.sh_link as usize)?;
    if table.sh_size.max(strings.sh_size) > LARGEST_SYMBOL_TABLE {
        return None;
    }
    let symbols = layout.bytes.get(table.sh_offset, table.sh_size).ok()?;
    let strings = layout.bytes.get(strings.sh_offset, strings.sh_size).ok()?;
    for entry in symbols.chunks_exact(24) {
        let address = layout.arch.word(entry, 1);
        if sym::st_type(entry[4]) == sym::STT_FUNC && wanted.contains(&address) {
            let name = short_string_at(&strings, layout.arch.u32(entry, 0).into(), LONGEST_NAME);
            names.0.insert(address, decode(name));
        }
    }
    Some(())
}
