//! A file's machine code: where it lies, its instructions, and the functions that its calls lead to.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use goblin::elf::program_header::PT_LOAD;
use rustc_hash::FxHashMap;

use super::arch::Arch;
use super::bytes::{ReadError, Result};
use super::decode::{Destination, Instruction, LONGEST_INSTRUCTION};
use super::layout::Layout;
use super::patterns::CodePiece;
use super::tables::SymbolTables;

/// The code of a large file lies in a temp file, from which so much is read at a time.
const PAGE: u64 = 4096;
/// A file has a few: `.init`, `.plt`, `.text` and their kin.
const MOST_REGIONS: usize = 32;

pub struct Code<'a> {
    pub arch: Arch,
    layout: &'a Layout<'a>,
    tables: &'a SymbolTables<'a>,
    /// The addresses of its executable sections or, without section headers, segments.
    pub regions: Vec<Range<u64>>,
    /// The symbol of each GOT slot.
    slots: FxHashMap<u64, usize>,
    /// The addresses of the GOT, if section headers tell them.
    got: Vec<Range<u64>>,
    /// What was read last, and its address.
    page: RefCell<(u64, Cow<'a, [u8]>)>,
}

/// What a call or a jump leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee<'a> {
    /// Code of the same file, at this address.
    Local(u64),
    /// A function that another file defines.
    Imported(&'a [u8]),
    Unknown,
}

impl<'a> Code<'a> {
    /// `None` for an architecture whose code is not read.
    pub fn of(layout: &'a Layout<'a>, tables: &'a SymbolTables<'a>) -> Result<Option<Self>> {
        if !layout.arch.is_simulated() {
            return Ok(None);
        }
        let references = tables.references.iter();
        Ok(Some(Self {
            arch: layout.arch,
            layout,
            tables,
            regions: regions(layout)?,
            slots: references
                .map(|reference| (reference.address, reference.symbol))
                .collect(),
            got: got(layout)?,
            page: RefCell::default(),
        }))
    }

    /// Whether it takes no symbol from another file.
    pub fn is_static(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn contains(&self, address: u64) -> bool {
        self.regions.iter().any(|region| region.contains(&address))
    }

    /// The bytes at these addresses. `None` where they were not kept, or are not in the file.
    pub fn bytes(&self, addresses: Range<u64>) -> Result<Option<Cow<'a, [u8]>>> {
        let length = addresses.end.saturating_sub(addresses.start);
        match self.layout.at_most(addresses.start, length) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(ReadError::Io(error)) => Err(ReadError::Io(error)),
            Err(_) => Ok(None),
        }
    }

    /// `None` where there is no code, or none that can be read.
    pub fn instruction(&self, address: u64) -> Option<Instruction> {
        if !self.contains(address) {
            return None;
        }
        let (start, bytes) = &mut *self.page.borrow_mut();
        if bytes.is_empty() || address.wrapping_sub(*start) >= PAGE {
            let end = address.saturating_add(PAGE + LONGEST_INSTRUCTION as u64);
            *bytes = self.bytes(address..end).ok()??;
            *start = address;
        }
        Instruction::decode(
            self.arch,
            bytes.get((address - *start) as usize..)?,
            address,
        )
    }

    /// Looks through the PLT and the GOT.
    pub fn callee(&self, destination: Destination) -> Callee<'a> {
        let slot = match destination {
            Destination::Slot(slot) => slot,
            Destination::Address(address) => match self.slot_of_stub(address) {
                Some(slot) => slot,
                None => return Callee::Local(address),
            },
            Destination::Computed => return Callee::Unknown,
        };
        let symbol = self.slots.get(&slot);
        match symbol.and_then(|index| self.tables.symbol(*index)) {
            Some(symbol) if !symbol.defined => Callee::Imported(symbol.name),
            Some(symbol) if !symbol.is_indirect => Callee::Local(symbol.address),
            _ => Callee::Unknown,
        }
    }

    /// Like [`Self::callee`], but only where no code can have chosen another function.
    pub fn fixed_callee(&self, destination: Destination) -> Callee<'a> {
        let Destination::Slot(slot) = destination else {
            return self.callee(destination);
        };
        if !self.got.iter().any(|range| range.contains(&slot)) {
            return match self.callee(destination) {
                Callee::Local(_) => Callee::Unknown,
                callee => callee,
            };
        }
        if self.slots.contains_key(&slot) {
            return self.callee(destination);
        }
        // The linker has filled it.
        let stored = self.layout.at(slot, 8).unwrap_or_default();
        match self.arch.word(&stored, 0) {
            address if self.contains(address) => self.callee(Destination::Address(address)),
            _ => Callee::Unknown,
        }
    }

    fn slot_of_stub(&self, address: u64) -> Option<u64> {
        let bytes = self.bytes(address..address.saturating_add(16)).ok()??;
        CodePiece::new(self.arch, &bytes, address).stub()
    }
}

fn got(layout: &Layout) -> Result<Vec<Range<u64>>> {
    let sections = layout.sections()?.into_iter();
    let tables = sections.filter(|(name, _)| name == ".got" || name == ".got.plt");
    let ranges =
        tables.map(|(_, table)| table.sh_addr..table.sh_addr.saturating_add(table.sh_size));
    Ok(ranges.take(MOST_REGIONS).collect())
}

fn regions(layout: &Layout) -> Result<Vec<Range<u64>>> {
    let mut regions = Vec::new();
    for (_, section) in layout.sections()? {
        if section.is_executable() && section.is_alloc() {
            regions.push(section.sh_addr..section.sh_addr.saturating_add(section.sh_size));
        }
    }
    if regions.is_empty() || regions.len() > MOST_REGIONS {
        let segments = layout.segments(PT_LOAD);
        regions = segments
            .filter(|segment| segment.is_executable())
            .map(|segment| segment.p_vaddr..segment.p_vaddr.saturating_add(segment.p_filesz))
            .take(MOST_REGIONS)
            .collect();
    }
    // No header can make a search longer than the file.
    for region in &mut regions {
        region.end = region
            .end
            .min(region.start.saturating_add(layout.bytes.size()));
    }
    Ok(regions)
}
