//! Call sites: what the code does with a string, judged by the first call after it takes the string's address.

use std::ops::Range;

use goblin::elf::program_header::PT_LOAD;
use rustc_hash::FxHashMap;

use super::arch::Arch;
use super::bytes::Result;
use super::layout::{Layout, SMALL};
use super::tables::{SymbolTables, is_dlopen};

/// Ordered by weight: of several uses the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StringUse {
    /// Compared or printed.
    Other,
    /// Copied, formatted or handed to a function that may open it.
    Unknown,
    Dlopen,
}

/// Functions whose string arguments go nowhere.
const SINKS: [&str; 16] = [
    "strcmp",
    "strncmp",
    "strcasecmp",
    "strstr",
    "strcasestr",
    "memcmp",
    "bcmp",
    "memmem",
    "fnmatch",
    "puts",
    "fputs",
    "fwrite",
    "printf",
    "fprintf",
    "__printf_chk",
    "__fprintf_chk",
];

/// How many bytes after the reference the call may come.
const REACH: usize = 64;

/// How many bytes lie between two calls that belong together.
const NEARBY: u64 = 128;

/// A string that is passed to a function.
pub struct StringArgument {
    pub string: u64,
    /// The address of the call.
    pub call: u64,
    /// Right after the call, it is passed to a function of the same file.
    pub is_used_again: bool,
}

enum CallTarget {
    Address(u64),
    /// Called through this GOT slot.
    Slot(u64),
}

/// An instruction that takes the address of a string.
#[derive(Debug, PartialEq, Eq)]
struct StringReference {
    string: u64,
    /// The offset of the next instruction.
    after: usize,
}

struct CallInstruction {
    offset: usize,
    target: CallTarget,
}

/// A reference to a string, and the call that follows it.
struct CallSite<'a> {
    string: u64,
    /// The address of the call.
    call: Option<u64>,
    /// The function, if another file defines it.
    function: Option<&'a [u8]>,
}

/// In the order of the code. Large files are not searched, since their code is not kept while they stream past.
fn sites<'a>(
    layout: &Layout,
    tables: &SymbolTables<'a>,
    is_string: &dyn Fn(u64) -> bool,
) -> Result<Vec<CallSite<'a>>> {
    let mut sites = Vec::new();
    if layout.bytes.size() > SMALL || !layout.arch.is_simulated() {
        return Ok(sites);
    }
    let slots: FxHashMap<u64, usize> = tables
        .references
        .iter()
        .map(|reference| (reference.address, reference.symbol))
        .collect();
    let arch = layout.arch;
    for segment in layout
        .segments(PT_LOAD)
        .filter(|segment| segment.is_executable())
        .take(8)
    {
        let bytes = layout.contents(segment)?;
        let code = MachineCode {
            bytes: &bytes,
            base: segment.p_vaddr,
        };
        for reference in code.references(arch, is_string) {
            let call = code.next_call(arch, reference.after);
            let slot = call
                .as_ref()
                .and_then(|call| got_slot(layout, &call.target));
            sites.push(CallSite {
                string: reference.string,
                call: call.map(|call| code.address(call.offset)),
                function: slot.and_then(|slot| tables.imported_name(*slots.get(&slot)?)),
            });
        }
    }
    Ok(sites)
}

/// The GOT slot that a call goes through, either directly or by way of a PLT entry.
fn got_slot(layout: &Layout, target: &CallTarget) -> Option<u64> {
    let address = match *target {
        CallTarget::Slot(slot) => return Some(slot),
        CallTarget::Address(address) => address,
    };
    let bytes = layout.at_most(address, 16).ok()?;
    let stub = MachineCode {
        bytes: &bytes,
        base: address,
    };
    if layout.arch == Arch::X86_64 {
        stub.x86_stub()
    } else {
        stub.arm_stub()
    }
}

/// The use of each address in the sorted `strings` that the code refers to.
pub fn classify(
    layout: &Layout,
    tables: &SymbolTables,
    strings: &[u64],
) -> Result<FxHashMap<u64, StringUse>> {
    let mut uses = FxHashMap::default();
    let (Some(&lowest), Some(&highest)) = (strings.first(), strings.last()) else {
        return Ok(uses);
    };
    let is_string = |address: u64| {
        (lowest..=highest).contains(&address) && strings.binary_search(&address).is_ok()
    };
    for site in sites(layout, tables, &is_string)? {
        let usage = match site.function {
            Some(name) if is_dlopen(name) => StringUse::Dlopen,
            Some(name) if SINKS.iter().any(|sink| sink.as_bytes() == name) => StringUse::Other,
            _ => StringUse::Unknown,
        };
        let known = uses.entry(site.string).or_insert(usage);
        *known = usage.max(*known);
    }
    Ok(uses)
}

/// For each call of a function that takes one string, the string that the code refers to last before it.
pub fn first_arguments(
    layout: &Layout,
    tables: &SymbolTables,
    is_function: &dyn Fn(&[u8]) -> bool,
    is_string: &dyn Fn(u64) -> bool,
) -> Result<Vec<StringArgument>> {
    if !tables.references.iter().any(|reference| {
        tables
            .imported_name(reference.symbol)
            .is_some_and(is_function)
    }) {
        return Ok(Vec::new());
    }
    let sites = sites(layout, tables, is_string)?;
    let mut arguments = Vec::new();
    for (index, site) in sites.iter().enumerate() {
        let later = &sites[index + 1..];
        if let Some(call) = site.call
            && site.function.is_some_and(is_function)
            && later.first().is_none_or(|next| next.call != site.call)
        {
            let mut nearby = later
                .iter()
                .take_while(|next| next.call.is_some_and(|at| at.abs_diff(call) < NEARBY));
            arguments.push(StringArgument {
                string: site.string,
                call,
                is_used_again: nearby
                    .any(|next| next.string == site.string && next.function.is_none()),
            });
        }
    }
    Ok(arguments)
}

/// Whether the code at these addresses may call one of the functions that another file defines.
pub fn calls_any(
    layout: &Layout,
    tables: &SymbolTables,
    addresses: Range<u64>,
    is_function: &dyn Fn(&[u8]) -> bool,
) -> Result<bool> {
    let is_wanted = |slot: u64| {
        let reference = tables
            .references
            .iter()
            .find(|reference| reference.address == slot);
        reference
            .and_then(|reference| tables.imported_name(reference.symbol))
            .is_some_and(is_function)
    };
    for segment in layout
        .segments(PT_LOAD)
        .filter(|segment| segment.is_executable())
        .take(8)
    {
        let Some(start) = addresses
            .start
            .checked_sub(segment.p_vaddr)
            .filter(|start| *start < segment.p_filesz)
        else {
            continue;
        };
        let bytes = layout.contents(segment)?;
        let code = MachineCode {
            bytes: &bytes,
            base: segment.p_vaddr,
        };
        let length = addresses
            .end
            .saturating_sub(addresses.start)
            .min(segment.p_filesz - start);
        let mut at = start as usize;
        while at < (start + length) as usize {
            let Some(call) = code.next_call(layout.arch, at) else {
                at += REACH;
                continue;
            };
            if got_slot(layout, &call.target).is_some_and(is_wanted) {
                return Ok(true);
            }
            at = call.offset + 4;
        }
    }
    Ok(false)
}

struct MachineCode<'a> {
    bytes: &'a [u8],
    base: u64,
}

impl MachineCode<'_> {
    fn references(&self, arch: Arch, is_string: &dyn Fn(u64) -> bool) -> Vec<StringReference> {
        if arch == Arch::X86_64 {
            self.x86_references(is_string)
        } else {
            self.arm_references(is_string)
        }
    }

    fn next_call(&self, arch: Arch, from: usize) -> Option<CallInstruction> {
        if arch == Arch::X86_64 {
            self.x86_call(from)
        } else {
            self.arm_call(from)
        }
    }

    fn u32(&self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }

    fn address(&self, at: usize) -> u64 {
        self.base.wrapping_add(at as u64)
    }

    /// The target of the 32-bit displacement at `at`, which ends its instruction.
    fn x86_relative(&self, at: usize) -> Option<u64> {
        Some(
            self.address(at + 4)
                .wrapping_add_signed((self.u32(at)? as i32).into()),
        )
    }

    fn x86_references(&self, is_string: &dyn Fn(u64) -> bool) -> Vec<StringReference> {
        memchr::memchr3_iter(0x8d, 0xbe, 0xbf, self.bytes)
            .filter_map(|at| self.x86_reference(at))
            .filter(|reference| is_string(reference.string))
            .collect()
    }

    /// `lea reg, [rip + string]`, and `mov edi/esi, string` in code linked at a fixed address.
    #[inline]
    fn x86_reference(&self, at: usize) -> Option<StringReference> {
        match self.bytes[at] {
            0x8d if self.bytes.get(at + 1)? & 0xc7 == 5 => Some(StringReference {
                string: self.x86_relative(at + 2)?,
                after: at + 6,
            }),
            0xbe | 0xbf if self.base >= 0x40_0000 => Some(StringReference {
                string: self.u32(at + 1)?.into(),
                after: at + 5,
            }),
            _ => None,
        }
    }

    /// Bytes that only look like a call almost never aim into the code, so no full decoder is needed.
    fn x86_call(&self, from: usize) -> Option<CallInstruction> {
        (from..from + REACH).find_map(|offset| {
            let target = self.x86_call_target(offset)?;
            Some(CallInstruction { offset, target })
        })
    }

    /// Where a `call` or `jmp` at `at` leads, if there is one.
    fn x86_call_target(&self, at: usize) -> Option<CallTarget> {
        match self.bytes.get(at..at + 2)? {
            [0xe8 | 0xe9, _] => self
                .x86_relative(at + 1)
                .filter(|address| address.wrapping_sub(self.base) < self.bytes.len() as u64)
                .map(CallTarget::Address),
            [0xff, 0x15 | 0x25] => self.x86_relative(at + 2).map(CallTarget::Slot),
            _ => None,
        }
    }

    /// The slot that a PLT entry jumps through, after an optional `endbr64` and `bnd`.
    fn x86_stub(&self) -> Option<u64> {
        let mut at = if self.bytes.starts_with(&[0xf3, 0x0f, 0x1e, 0xfa]) {
            4
        } else {
            0
        };
        at += usize::from(self.bytes.get(at) == Some(&0xf2));
        if !self.bytes.get(at..)?.starts_with(&[0xff, 0x25]) {
            return None;
        }
        self.x86_relative(at + 2)
    }

    /// The register and page of an `adrp`.
    fn arm_page(&self, at: usize) -> Option<(usize, u64)> {
        let word = self
            .u32(at)
            .filter(|word| word & 0x9f00_0000 == 0x9000_0000)?;
        let pages = (((word >> 5 & 0x7_ffff) << 2 | word >> 29 & 3) << 11) as i32 >> 11;
        Some((
            (word & 31) as usize,
            (self.address(at) & !0xfff).wrapping_add_signed(i64::from(pages) << 12),
        ))
    }

    /// `adrp` followed by `add`.
    fn arm_references(&self, is_string: &dyn Fn(u64) -> bool) -> Vec<StringReference> {
        // By register, the page that it was last given.
        let mut pages = [0u64; 32];
        let mut found = Vec::new();
        for at in (0..self.bytes.len()).step_by(4) {
            if let Some((register, page)) = self.arm_page(at) {
                pages[register] = page;
            } else if let Some(add) = self
                .u32(at)
                .filter(|word| word & 0xffc0_0000 == 0x9100_0000)
            {
                let address =
                    pages[(add >> 5 & 31) as usize].wrapping_add((add >> 10 & 0xfff).into());
                if is_string(address) {
                    found.push(StringReference {
                        string: address,
                        after: at + 4,
                    });
                }
            }
        }
        found
    }

    /// The next `bl` or `b`.
    fn arm_call(&self, from: usize) -> Option<CallInstruction> {
        (from..from + REACH).step_by(4).find_map(|offset| {
            let branch = self
                .u32(offset)
                .filter(|word| word & 0x7c00_0000 == 0x1400_0000)?;
            let distance = (branch << 6) as i32 >> 4;
            let address = self.address(offset).wrapping_add_signed(distance.into());
            Some(CallInstruction {
                offset,
                target: CallTarget::Address(address),
            })
        })
    }

    /// The slot that a PLT entry loads, after an optional `bti`.
    fn arm_stub(&self) -> Option<u64> {
        let at = if self.u32(0)? == 0xd503_245f { 4 } else { 0 };
        let (_, page) = self.arm_page(at)?;
        let load = self
            .u32(at + 4)
            .filter(|word| word & 0xffc0_0000 == 0xf940_0000)?;
        Some(page.wrapping_add(u64::from(load >> 10 & 0xfff) * 8))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arm_code_is_followed_from_string_to_slot() {
        // adrp x0, +1 page; add x0, x0, #0x10; bl +4; adrp x16, +2 pages; ldr x17, [x16, #0x18]
        let words: [u32; 5] = [
            0xb000_0000,
            0x9100_4000,
            0x9400_0001,
            0xd000_0010,
            0xf940_0e11,
        ];
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let code = MachineCode {
            bytes: &bytes,
            base: 0x1000,
        };
        assert_eq!(
            code.arm_references(&|address| address == 0x2010),
            [StringReference {
                string: 0x2010,
                after: 8
            }]
        );
        assert!(matches!(
            code.arm_call(8),
            Some(CallInstruction {
                offset: 8,
                target: CallTarget::Address(0x100c)
            })
        ));
        assert_eq!(
            MachineCode {
                bytes: &bytes[12..],
                base: 0x100c
            }
            .arm_stub(),
            Some(0x3018)
        );
    }
}
