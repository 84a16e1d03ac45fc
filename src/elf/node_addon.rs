//! The ABI number in the record that a Node addon registers when it is loaded.

use goblin::elf::program_header::PT_LOAD;

use super::bytes::{ReadError, Result};
use super::layout::Layout;
use super::sites;
use super::tables::SymbolTables;

/// Node's `node_module` starts with the number and a word of flags, of which only these bits are defined.
const KNOWN_FLAGS: u32 = 0xf;
const HIGHEST_ABI: u32 = 999;

/// `None` where no record is seen, or it has -1, which fits every release.
pub(super) fn registered_abi(layout: &Layout, tables: &SymbolTables) -> Result<Option<u32>> {
    let is_register = |name: &[u8]| name == b"node_module_register";
    let is_writable = |address: u64| {
        layout.segments(PT_LOAD).any(|load| {
            let addresses = load.p_vaddr..load.p_vaddr.saturating_add(load.p_filesz);
            load.is_write() && addresses.contains(&address)
        })
    };
    let arguments = sites::first_arguments(layout, tables, &is_register, &is_writable)?;
    let [argument] = &arguments[..] else {
        return Ok(None);
    };
    let record = match layout.at(argument.string, 8) {
        Ok(record) => record,
        Err(ReadError::Malformed(_)) => return Ok(None),
        Err(other) => return Err(other),
    };
    let abi = layout.arch.u32(&record, 0);
    let flags = layout.arch.u32(&record, 4);
    if flags & !KNOWN_FLAGS != 0 || !(1..=HIGHEST_ABI).contains(&abi) {
        return Ok(None);
    }
    Ok(Some(abi))
}
