//! Single instructions of x86-64 and AArch64, in the terms that the two share.

mod arm;
mod arm_features;
mod x86;
mod x86_features;

use super::arch::Arch;

/// No instruction of either architecture is longer.
pub const LONGEST_INSTRUCTION: usize = 15;

pub enum Instruction {
    X86(iced_x86::Instruction),
    Arm(arm::Instruction),
}

/// Where execution goes on after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// Either at this address or with the next instruction.
    Branch(u64),
    Jump(Destination),
    Call(Destination),
    Return,
    /// It traps.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Address(u64),
    /// The address that is stored at this one, as in the GOT.
    Slot(u64),
    Computed,
}

/// Somewhere that holds a pointer. Registers go by their number in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(u8),
    Stack { base: u8, offset: i64 },
}

/// What an instruction does to one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Copy {
        to: Place,
        from: Place,
    },
    /// It gets one of these two, by a condition.
    Choose {
        to: Place,
        from: [Place; 2],
    },
    Overwrite(Place),
}

/// What an instruction shows of the CPU that its compiler was told to build for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// A compiler for newer CPUs never emits it: SSE without VEX, or an exclusive load.
    Old,
    /// The newer form of everyday work: a move or a scalar operation with VEX, or an LSE atomic.
    New,
    /// Arithmetic on whole vectors, which kernels for one CPU are full of.
    Vector,
    Neutral,
}

/// How functions call each other.
pub struct Convention {
    pub arguments: &'static [u8],
    /// The registers that a call leaves as they are.
    pub preserved: &'static [u8],
}

impl Convention {
    pub fn of(arch: Arch) -> &'static Self {
        if arch == Arch::X86_64 {
            &x86::CONVENTION
        } else {
            &arm::CONVENTION
        }
    }
}

impl Instruction {
    /// The one at the start of `bytes`, which lie at `address`. `None` if they are none.
    pub fn decode(arch: Arch, bytes: &[u8], address: u64) -> Option<Self> {
        if arch == Arch::X86_64 {
            x86::decode(bytes, address).map(Self::X86)
        } else {
            arm::Instruction::decode(bytes, address).map(Self::Arm)
        }
    }

    /// The address of the instruction that follows.
    pub fn next(&self) -> u64 {
        match self {
            Self::X86(instruction) => instruction.next_ip(),
            Self::Arm(instruction) => instruction.next(),
        }
    }

    pub fn flow(&self) -> Flow {
        match self {
            Self::X86(instruction) => x86::flow(instruction),
            Self::Arm(instruction) => instruction.flow(),
        }
    }

    /// The extensions without which it is illegal, by their names in the catalog.
    pub fn features(&self) -> Vec<&'static str> {
        match self {
            Self::X86(instruction) => x86_features::of(instruction),
            Self::Arm(instruction) => Vec::from_iter(arm_features::of(instruction.word)),
        }
    }

    pub fn encoding(&self) -> Encoding {
        match self {
            Self::X86(instruction) => x86_features::encoding(instruction),
            Self::Arm(instruction) => arm_features::encoding(instruction.word),
        }
    }

    /// Whether it asks the CPU what it has.
    pub fn asks_the_cpu(&self) -> bool {
        match self {
            Self::X86(instruction) => x86_features::asks_the_cpu(instruction),
            Self::Arm(instruction) => arm_features::asks_the_cpu(instruction.word),
        }
    }

    /// The address that it puts into a register, or the one from which it loads that. `known` is what the register
    /// was given before.
    pub fn address_for(&self, register: u8, known: Option<Destination>) -> Option<Destination> {
        match self {
            Self::X86(instruction) => x86::address_for(instruction, register),
            Self::Arm(instruction) => instruction.address_for(register, known),
        }
    }

    /// The register that holds the address which it calls or jumps to.
    pub fn called_register(&self) -> Option<u8> {
        let operand = match self {
            Self::X86(instruction) => x86::called_place(instruction),
            Self::Arm(instruction) => instruction.called_place(),
        };
        match operand? {
            Place::Register(register) => Some(register),
            Place::Stack { .. } => None,
        }
    }

    /// As a disassembler shows it.
    pub fn text(&self) -> String {
        match self {
            Self::X86(instruction) => x86::text(instruction),
            Self::Arm(instruction) => instruction.text(),
        }
    }

    /// Its effects on general registers and on the stack.
    pub fn moves(&self) -> Vec<Move> {
        match self {
            Self::X86(instruction) => x86::moves(instruction),
            Self::Arm(instruction) => instruction.moves(),
        }
    }
}
