//! The functions that run without anybody choosing to call them: initialisers, a module's init function and `main`.

use goblin::elf::dynamic::{DT_INIT, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, DT_RELA, DT_RELASZ};
use goblin::elf::reloc::{R_AARCH64_RELATIVE, R_X86_64_RELATIVE};
use rustc_hash::FxHashMap;

use super::functions::Functions;
use super::{CpuEvidence, CpuUse, is_rust};
use crate::elf::bytes::Result;
use crate::elf::code::{Callee, Code};
use crate::elf::decode::{Convention, Destination, Flow};
use crate::elf::dynamic::Dynamic;
use crate::elf::extension::initialised_by;
use crate::elf::layout::Layout;
use crate::elf::tables::SymbolTables;

/// PyTorch's largest library has about 2,000.
const MOST_INITIALISERS: u64 = 10_000;
/// Between a program's entry and its call of the C library.
const LONGEST_PRELUDE: usize = 32;

pub struct Start {
    pub evidence: CpuEvidence,
    pub address: u64,
}

pub fn of(
    layout: &Layout,
    dynamic: &Dynamic,
    tables: &SymbolTables,
    code: &Code,
    functions: &Functions,
) -> Vec<Start> {
    let pointers = Pointers {
        layout,
        dynamic,
        code,
    };
    let (array, size) = initialiser_array(layout, dynamic).unwrap_or_default();
    let initialisers = pointers.read(array, (size / 8).min(MOST_INITIALISERS));
    let mut starts = Vec::new();
    for address in dynamic.get(DT_INIT).into_iter().chain(initialisers) {
        starts.push(Start {
            evidence: CpuEvidence::Initialiser,
            address,
        });
    }
    let mut modules = tables
        .definitions()
        .filter(|(name, _)| initialised_by(name).is_some());
    // Of a file with several, as a Python itself is, one import runs only one.
    if let (Some((_, address)), None) = (modules.next(), modules.next()) {
        starts.push(Start {
            evidence: CpuEvidence::ModuleInit,
            address,
        });
    }
    if let Some(mut address) = main(&pointers) {
        if let Some(inner) = handed_on(code, functions, address)
            && is_rust(layout).unwrap_or(false)
        {
            address = inner;
        }
        starts.push(Start {
            evidence: CpuEvidence::Main,
            address,
        });
    }
    starts
}

/// Its address and size. A static program has no dynamic table, and its C library finds the section.
fn initialiser_array(layout: &Layout, dynamic: &Dynamic) -> Option<(u64, u64)> {
    if let Some(array) = dynamic.get(DT_INIT_ARRAY) {
        return Some((array, dynamic.get(DT_INIT_ARRAYSZ)?));
    }
    let sections = layout.sections().ok()?;
    let (_, section) = sections.iter().find(|(name, _)| name == ".init_array")?;
    Some((section.sh_addr, section.sh_size))
}

/// glibc's start-up code passes `main` as the first argument of its first call.
fn main(pointers: &Pointers) -> Option<u64> {
    let code = pointers.code;
    let register = *Convention::of(code.arch).arguments.first()?;
    let mut address = pointers.layout.header.e_entry;
    let mut argument = None;
    for _ in 0..LONGEST_PRELUDE {
        let instruction = code.instruction(address)?;
        match (instruction.flow(), argument) {
            (Flow::Next, _) => argument = instruction.address_for(register, argument).or(argument),
            (Flow::Call(_), Some(Destination::Address(main))) => return Some(main),
            (Flow::Call(_), Some(Destination::Slot(slot))) => return pointers.read(slot, 1).pop(),
            _ => return None,
        }
        address = instruction.next();
    }
    None
}

/// The function whose address `main` takes, if it does no more than make one call with it. So rustc hands the
/// program's own `main` to its runtime.
fn handed_on(code: &Code, functions: &Functions, main: u64) -> Option<u64> {
    let mut registers = [None; 16];
    let mut calls = 0;
    let mut address = main;
    for _ in 0..LONGEST_PRELUDE {
        let instruction = code.instruction(address)?;
        match instruction.flow() {
            Flow::Next if calls == 0 => {
                for (register, known) in (0..).zip(&mut registers) {
                    *known = instruction.address_for(register, *known).or(*known);
                }
            }
            Flow::Next => {}
            Flow::Call(_) if calls == 0 => calls += 1,
            Flow::Return if calls == 1 => {
                return registers.into_iter().find_map(|known| match known {
                    Some(Destination::Address(start)) if functions.starts_at(start) => Some(start),
                    _ => None,
                });
            }
            _ => return None,
        }
        address = instruction.next();
    }
    None
}

/// Reads pointers to functions as the loader leaves them.
struct Pointers<'a, 'c> {
    layout: &'a Layout<'a>,
    dynamic: &'a Dynamic,
    code: &'a Code<'c>,
}

impl Pointers<'_, '_> {
    fn read(&self, first: u64, count: u64) -> Vec<u64> {
        let stored = self.layout.at(first, count * 8).unwrap_or_default();
        let mut relocated = None;
        let mut pointers = Vec::new();
        for index in 0..count {
            let slot = first.wrapping_add(index * 8);
            let value = self.layout.arch.word(&stored, index as usize);
            if let Callee::Local(address) = self.code.callee(Destination::Slot(slot)) {
                pointers.push(address);
            } else if value != 0 {
                pointers.push(value);
            } else {
                // Some linkers leave the value to the relocation alone.
                let addends = relocated.get_or_insert_with(|| self.addends(first, count));
                pointers.extend(addends.get(&slot));
            }
        }
        pointers
    }

    fn addends(&self, first: u64, count: u64) -> FxHashMap<u64, u64> {
        let arch = self.layout.arch;
        let value = |tag| self.dynamic.get(tag).unwrap_or(0);
        let table = self
            .layout
            .at(value(DT_RELA), value(DT_RELASZ))
            .unwrap_or_default();
        let mut addends = FxHashMap::default();
        for entry in table.chunks_exact(24) {
            let slot = arch.word(entry, 0);
            let is_relative = matches!(arch.u32(entry, 8), R_X86_64_RELATIVE | R_AARCH64_RELATIVE);
            if is_relative && slot.wrapping_sub(first) < count * 8 {
                addends.insert(slot, arch.word(entry, 2));
            }
        }
        addends
    }
}

/// `None` unless Go built the file. Its runtime asks the CPU, and ends the program below the level that it states.
pub fn go_level(layout: &Layout) -> Result<Option<Vec<CpuUse>>> {
    const LARGEST_RECORD: u64 = 1 << 20;
    let sections = layout.sections()?;
    let Some((_, section)) = sections.iter().find(|(name, _)| name == ".go.buildinfo") else {
        return Ok(None);
    };
    let record = layout
        .bytes
        .get(section.sh_offset, section.sh_size.min(LARGEST_RECORD))?;
    let record = String::from_utf8_lossy(&record);
    let settings = record
        .lines()
        .filter_map(|line| line.strip_prefix("build\t"));
    let mut uses = settings.filter_map(|setting| {
        Some(CpuUse {
            feature: go_feature(setting)?.to_owned(),
            evidence: CpuEvidence::GoLevel,
            instruction: setting.to_owned(),
            path: Vec::new(),
        })
    });
    Ok(Some(Vec::from_iter(uses.next())))
}

/// One extension that the level adds.
fn go_feature(setting: &str) -> Option<&'static str> {
    const LONGEST_SETTING: usize = 32;
    if setting.len() > LONGEST_SETTING {
        return None;
    }
    match setting.split_once('=')? {
        ("GOAMD64", "v2") => Some("sse4.2"),
        ("GOAMD64", "v3") => Some("avx2"),
        ("GOAMD64", "v4") => Some("avx512f"),
        ("GOARM64", level) if !level.starts_with("v8.0") || level.contains(",lse") => Some("lse"),
        _ => None,
    }
}
