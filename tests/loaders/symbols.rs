//! The symbol, hash and version tables of a generated ELF file.

use std::collections::BTreeMap;

use crate::elf::{self, le};
use crate::object::{Binding, Object};

const GLOBAL_DATA: u8 = 0x11;
const GLOBAL_FUNCTION: u8 = 0x12;
const WEAK: u8 = 0x20;
const UNVERSIONED: u16 = 1;
const HIDDEN: u16 = 0x8000;

pub struct Strings {
    pub bytes: Vec<u8>,
    offsets: BTreeMap<String, u32>,
}

impl Strings {
    pub fn new() -> Self {
        Self {
            bytes: vec![0],
            offsets: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, text: &str) -> u32 {
        *self.offsets.entry(text.to_owned()).or_insert_with(|| {
            let offset = self.bytes.len() as u32;
            self.bytes.extend(text.bytes().chain([0]));
            offset
        })
    }
}

#[derive(Default)]
pub struct Tables {
    pub symbols: Vec<u8>,
    /// The symbol number of each of the object's imports.
    pub import_symbols: Vec<u32>,
    pub hash: Vec<u8>,
    pub versym: Vec<u8>,
    pub definitions: Vec<u8>,
    pub definition_count: u32,
    pub needs: Vec<u8>,
    pub need_count: u32,
}

#[derive(Default)]
struct Symbol<'a> {
    name: &'a str,
    info: u8,
    /// Zero for an undefined symbol.
    section: u16,
    address: u64,
    version: u16,
    import: Option<usize>,
}

impl Tables {
    pub fn new(object: &Object, strings: &mut Strings) -> Self {
        let mut tables = Self {
            import_symbols: vec![0; object.imports.len()],
            ..Self::default()
        };
        tables.define_versions(object, strings);
        let need_numbers = tables.need_versions(object, strings);
        let symbols = symbols(object, &need_numbers);
        for (number, symbol) in symbols.iter().enumerate() {
            let name = if number == 0 {
                0
            } else {
                strings.add(symbol.name)
            };
            let size: u64 = if symbol.section == 0 { 0 } else { 8 };
            tables.symbols.extend(le![
                name,
                symbol.info,
                0u8,
                symbol.section,
                symbol.address,
                size
            ]);
            tables.versym.extend(le![symbol.version]);
            if let Some(import) = symbol.import {
                tables.import_symbols[import] = number as u32;
            }
        }
        tables.hash = if object.sysv_hash {
            sysv_table(symbols.len() as u32)
        } else {
            gnu_table(&symbols)
        };
        tables
    }

    fn define_versions(&mut self, object: &Object, strings: &mut Strings) {
        if object.versions.is_empty() {
            return;
        }
        let base = object.soname.as_deref().unwrap_or("unnamed");
        for (index, name) in [base]
            .into_iter()
            .chain(object.versions.iter().map(String::as_str))
            .enumerate()
        {
            let is_base = u16::from(index == 0);
            let next: u32 = if index == object.versions.len() {
                0
            } else {
                28
            };
            self.definitions.extend(le![
                1u16,
                is_base,
                index as u16 + 1,
                1u16,
                sysv_hash(name),
                20u32,
                next
            ]);
            self.definitions.extend(le![strings.add(name), 0u32]);
            self.definition_count += 1;
        }
    }

    /// Returns the number given to each pair of file and version.
    fn need_versions<'a>(
        &mut self,
        object: &'a Object,
        strings: &mut Strings,
    ) -> BTreeMap<(&'a str, &'a str), u16> {
        let mut by_file = BTreeMap::<&str, Vec<&str>>::new();
        for need in object
            .imports
            .iter()
            .filter_map(|import| import.need.as_ref())
        {
            let versions = by_file.entry(&need.file).or_default();
            if !versions.contains(&need.version.as_str()) {
                versions.push(&need.version);
            }
        }
        let mut numbers = BTreeMap::new();
        for (&file, versions) in &by_file {
            self.need_count += 1;
            let next = if self.need_count as usize == by_file.len() {
                0
            } else {
                16 * (versions.len() as u32 + 1)
            };
            self.needs.extend(le![
                1u16,
                versions.len() as u16,
                strings.add(file),
                16u32,
                next
            ]);
            for (index, &version) in versions.iter().enumerate() {
                let number = (2 + object.versions.len() + numbers.len()) as u16;
                let next: u32 = if index + 1 == versions.len() { 0 } else { 16 };
                self.needs.extend(le![
                    sysv_hash(version),
                    0u16,
                    number,
                    strings.add(version),
                    next
                ]);
                numbers.insert((file, version), number);
            }
        }
        numbers
    }
}

/// The null symbol, the undefined ones, then the defined ones, as `DT_GNU_HASH` requires.
fn symbols<'a>(object: &'a Object, need_numbers: &BTreeMap<(&str, &str), u16>) -> Vec<Symbol<'a>> {
    let imports = object.imports.iter().enumerate().map(|(index, import)| {
        let (info, section, address) = match import.binding {
            Binding::Call => (GLOBAL_FUNCTION, 0, 0),
            Binding::Data => (GLOBAL_DATA, 0, 0),
            Binding::Weak => (WEAK, 0, 0),
            Binding::Copy => (GLOBAL_DATA, elf::DATA_SECTION, elf::slot(index)),
        };
        let version = import.need.as_ref().map_or(UNVERSIONED, |need| {
            need_numbers[&(&*need.file, &*need.version)]
        });
        Symbol {
            name: &import.name,
            info,
            section,
            address,
            version,
            import: Some(index),
        }
    });
    let exports = object.exports.iter().map(|export| {
        let (info, section, address) = if export.is_function {
            (GLOBAL_FUNCTION, elf::TEXT_SECTION, elf::FUNCTION)
        } else {
            (GLOBAL_DATA, elf::DATA_SECTION, elf::VARIABLE)
        };
        let position = object
            .versions
            .iter()
            .position(|version| Some(version) == export.version.as_ref());
        let version = position.map_or(UNVERSIONED, |index| index as u16 + 2)
            | if export.hidden { HIDDEN } else { 0 };
        Symbol {
            name: &export.name,
            info,
            section,
            address,
            version,
            import: None,
        }
    });
    let mut symbols: Vec<_> = [Symbol::default()]
        .into_iter()
        .chain(imports)
        .chain(exports)
        .collect();
    symbols.sort_by_key(|symbol| symbol.section != 0);
    symbols
}

/// One bucket, chained from the last symbol to the first.
fn sysv_table(count: u32) -> Vec<u8> {
    let chain = (0..count).map(|number| number.saturating_sub(1));
    [1, count, count - 1]
        .into_iter()
        .chain(chain)
        .flat_map(u32::to_le_bytes)
        .collect()
}

/// One bucket, behind a Bloom filter that admits everything.
fn gnu_table(symbols: &[Symbol<'_>]) -> Vec<u8> {
    let first = symbols.partition_point(|symbol| symbol.section == 0);
    let bucket = if first == symbols.len() {
        0
    } else {
        first as u32
    };
    let mut bytes = le![1u32, first as u32, 1u32, 6u32, u64::MAX, bucket];
    for (number, symbol) in symbols.iter().enumerate().skip(first) {
        let hash = symbol.name.bytes().fold(5381u32, |hash, byte| {
            hash.wrapping_mul(33).wrapping_add(byte.into())
        });
        bytes.extend(le![hash & !1 | u32::from(number + 1 == symbols.len())]);
    }
    bytes
}

fn sysv_hash(name: &str) -> u32 {
    name.bytes().fold(0u32, |hash, byte| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ ((hash >> 24) & 0xf0)) & 0x0fff_ffff
    })
}
