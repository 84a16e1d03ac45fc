//! Finds references to strings, calls and PLT entries by their bytes, which is many times faster than decoding all code.

use super::arch::Arch;
use super::decode::Destination;

/// How many bytes after a reference the call may come.
pub const REACH: usize = 64;

/// An instruction that takes the address of a string.
#[derive(Debug, PartialEq, Eq)]
pub struct StringReference {
    pub string: u64,
    /// The register that gets it.
    pub register: u8,
    /// The offset of the next instruction.
    pub after: usize,
}

pub struct CallInstruction {
    pub offset: usize,
    pub target: Destination,
}

pub struct CodePiece<'a> {
    arch: Arch,
    bytes: &'a [u8],
    base: u64,
    /// The file may be linked at a fixed address, and so name a string by a plain number.
    pub may_be_fixed: bool,
}

impl<'a> CodePiece<'a> {
    pub fn new(arch: Arch, bytes: &'a [u8], base: u64) -> Self {
        Self {
            arch,
            bytes,
            base,
            may_be_fixed: false,
        }
    }

    pub fn references(&self, is_string: &dyn Fn(u64) -> bool) -> Vec<StringReference> {
        if self.arch == Arch::X86_64 {
            self.x86_references(is_string)
        } else {
            self.arm_references(is_string)
        }
    }

    pub fn next_call(&self, from: usize, is_code: &dyn Fn(u64) -> bool) -> Option<CallInstruction> {
        if self.arch == Arch::X86_64 {
            self.x86_call(from, is_code)
        } else {
            self.arm_call(from)
        }
    }

    /// The GOT slot that the piece jumps through, if it starts with a PLT entry.
    pub fn stub(&self) -> Option<u64> {
        if self.arch == Arch::X86_64 {
            self.x86_stub()
        } else {
            self.arm_stub()
        }
    }

    fn u32(&self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }

    pub fn address(&self, at: usize) -> u64 {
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
        let [second, third] = if self.may_be_fixed {
            [0xbe, 0xbf]
        } else {
            [0x8d; 2]
        };
        memchr::memchr3_iter(0x8d, second, third, self.bytes)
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
                register: self.x86_lea_register(at)?,
                after: at + 6,
            }),
            0xbe | 0xbf if self.may_be_fixed => Some(StringReference {
                string: self.u32(at + 1)?.into(),
                register: self.bytes[at] & 7,
                after: at + 5,
            }),
            _ => None,
        }
    }

    /// Three bits of its number are in the byte after the opcode, and the fourth in the prefix before it.
    fn x86_lea_register(&self, opcode: usize) -> Option<u8> {
        let prefix = self.bytes.get(opcode.checked_sub(1)?)?;
        let operands = self.bytes.get(opcode + 1)?;
        Some((prefix & 4) << 1 | operands >> 3 & 7)
    }

    /// Bytes that only look like a call almost never aim into the code, so no full decoder is needed.
    fn x86_call(&self, from: usize, is_code: &dyn Fn(u64) -> bool) -> Option<CallInstruction> {
        (from..from + REACH).find_map(|offset| {
            let target = self.x86_call_target(offset, is_code)?;
            Some(CallInstruction { offset, target })
        })
    }

    /// Where a `call` or `jmp` at `at` leads, if there is one.
    fn x86_call_target(&self, at: usize, is_code: &dyn Fn(u64) -> bool) -> Option<Destination> {
        match self.bytes.get(at..at + 2)? {
            [0xe8 | 0xe9, _] => self
                .x86_relative(at + 1)
                .filter(|address| is_code(*address))
                .map(Destination::Address),
            [0xff, 0x15 | 0x25] => self.x86_relative(at + 2).map(Destination::Slot),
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
                        register: (add & 31) as u8,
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
                target: Destination::Address(address),
            })
        })
    }

    /// The slot that a PLT entry loads, after an optional `bti`.
    fn arm_stub(&self) -> Option<u64> {
        let at = if self.u32(0)? == 0xd503_245f { 4 } else { 0 };
        // Only a stub uses x16. An ordinary function may start with the load of a variable.
        let (_, page) = self.arm_page(at).filter(|(register, _)| *register == 16)?;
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
        let code = CodePiece::new(Arch::AARCH64, &bytes, 0x1000);
        assert_eq!(
            code.arm_references(&|address| address == 0x2010),
            [StringReference {
                string: 0x2010,
                register: 0,
                after: 8
            }]
        );
        assert!(matches!(
            code.arm_call(8),
            Some(CallInstruction {
                offset: 8,
                target: Destination::Address(0x100c)
            })
        ));
        assert_eq!(
            CodePiece::new(Arch::AARCH64, &bytes[12..], 0x100c).stub(),
            Some(0x3018)
        );
    }
}
