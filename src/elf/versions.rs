//! Reads the symbol versions that a file defines (DT_VERDEF) and needs (DT_VERNEED).

use std::borrow::Cow;

use goblin::elf::dynamic::{DT_VERDEF, DT_VERNEED};

use super::bytes::{ReadError, Result};
use super::dynamic::Dynamic;
use super::layout::Layout;
use super::symbols::HIDDEN;

const MOST_ENTRIES: usize = 1 << 16;
const VERDEF_SIZE: usize = 20;
const VERNEED_SIZE: usize = 16;
const VERNAUX_SIZE: usize = 16;
/// Marks the definition that names the file itself, and no version.
const VER_FLG_BASE: u16 = 1;
const VER_FLG_WEAK: u16 = 2;

/// A version whose names are still offsets into the string table.
pub struct RawVersion {
    pub index: u16,
    pub name: u32,
    /// The library that must define it; `None` where this file does.
    pub file: Option<u32>,
    pub weak: bool,
}

struct ListEntry<'a> {
    address: u64,
    bytes: Cow<'a, [u8]>,
}

/// Follows linked lists, with one limit on the entries of all of them.
struct ListReader<'l, 'a> {
    layout: &'l Layout<'a>,
    entries_read: usize,
}

impl<'a> ListReader<'_, 'a> {
    /// The last field of each entry is the distance to the next, or zero.
    fn read(&mut self, first: Option<u64>, entry_size: usize) -> Result<Vec<ListEntry<'a>>> {
        let mut entries = Vec::new();
        let Some(mut address) = first else {
            return Ok(entries);
        };
        loop {
            self.entries_read += 1;
            if self.entries_read > MOST_ENTRIES {
                return Err(ReadError::Malformed("it has over 65,536 symbol versions"));
            }
            let bytes = self.layout.at(address, entry_size as u64)?;
            let distance = self.layout.arch.u32(&bytes, entry_size - 4);
            entries.push(ListEntry { address, bytes });
            if distance == 0 {
                return Ok(entries);
            }
            address = address.saturating_add(distance.into());
        }
    }
}

pub fn read(layout: &Layout, dynamic: &Dynamic) -> Result<Vec<RawVersion>> {
    let arch = layout.arch;
    let mut lists = ListReader {
        layout,
        entries_read: 0,
    };
    let mut found = Vec::new();
    for definition in lists.read(dynamic.get(DT_VERDEF), VERDEF_SIZE)? {
        if arch.u16(&definition.bytes, 2) & VER_FLG_BASE != 0 {
            continue;
        }
        let to_name = arch.u32(&definition.bytes, 12);
        let name = layout.at(definition.address.saturating_add(to_name.into()), 4)?;
        found.push(RawVersion {
            index: arch.u16(&definition.bytes, 4) & !HIDDEN,
            name: arch.u32(&name, 0),
            file: None,
            weak: false,
        });
    }
    for library in lists.read(dynamic.get(DT_VERNEED), VERNEED_SIZE)? {
        let to_versions = arch.u32(&library.bytes, 8);
        let first = library.address.saturating_add(to_versions.into());
        for need in lists.read(Some(first), VERNAUX_SIZE)? {
            found.push(RawVersion {
                index: arch.u16(&need.bytes, 6) & !HIDDEN,
                name: arch.u32(&need.bytes, 8),
                file: Some(arch.u32(&library.bytes, 4)),
                weak: arch.u16(&need.bytes, 4) & VER_FLG_WEAK != 0,
            });
        }
    }
    Ok(found)
}
