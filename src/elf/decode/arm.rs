//! AArch64, by way of `yaxpeax-arm`.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, Operand};

use super::{Convention, Destination, Flow, Move, Place};

pub const CONVENTION: Convention = Convention {
    arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
    preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
};

const FRAME_POINTER: u16 = 29;
/// As a base it is the stack pointer, and as most other operands zero.
const STACK_OR_ZERO: u16 = 31;

pub struct Instruction {
    address: u64,
    pub(super) word: u32,
    /// `None` for the extensions that the crate does not know, such as SVE. None of them branches.
    decoded: Option<a64::Instruction>,
}

impl Instruction {
    pub fn decode(bytes: &[u8], address: u64) -> Option<Self> {
        let bytes = bytes.first_chunk::<4>()?;
        Some(Self {
            address,
            word: u32::from_le_bytes(*bytes),
            decoded: InstDecoder::default()
                .decode(&mut U8Reader::new(bytes))
                .ok(),
        })
    }

    pub fn next(&self) -> u64 {
        self.address.wrapping_add(4)
    }

    pub fn flow(&self) -> Flow {
        use Opcode::*;
        let Some(decoded) = &self.decoded else {
            return Flow::Next;
        };
        let target = decoded.operands.iter().find_map(|operand| match operand {
            Operand::PCOffset(offset) => Some(self.address.wrapping_add_signed(*offset)),
            _ => None,
        });
        let destination = target.map_or(Destination::Computed, Destination::Address);
        match decoded.opcode {
            Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => target.map_or(Flow::Stop, Flow::Branch),
            B | BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::Jump(destination),
            BL | BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::Call(destination),
            RET | RETAA | RETAB => Flow::Return,
            UDF | BRK | HLT => Flow::Stop,
            _ => Flow::Next,
        }
    }

    pub fn called_place(&self) -> Option<Place> {
        let decoded = self.decoded.as_ref()?;
        if !matches!(decoded.opcode, Opcode::BR | Opcode::BLR) {
            return None;
        }
        place(decoded.operands[0])
    }

    pub fn text(&self) -> String {
        match &self.decoded {
            Some(decoded) => decoded.to_string(),
            None => format!(".inst {:#010x}", self.word),
        }
    }

    /// An address takes two instructions: `adrp` for its page, and then `add` or `ldr`.
    pub fn address_for(&self, register: u8, known: Option<Destination>) -> Option<Destination> {
        let decoded = self.decoded.as_ref()?;
        if place(decoded.operands[0]) != Some(Place::Register(register)) {
            return None;
        }
        // What is known is of use only if the register is the base too.
        let known = known.filter(|_| (self.word >> 5) & 31 == u32::from(register));
        match (decoded.opcode, decoded.operands, known) {
            (Opcode::ADRP, [_, Operand::PCOffset(offset), ..], _) => Some(Destination::Address(
                (self.address & !0xfff).wrapping_add_signed(offset),
            )),
            (Opcode::ADR, [_, Operand::PCOffset(offset), ..], _) => Some(Destination::Address(
                self.address.wrapping_add_signed(offset),
            )),
            (Opcode::ADD, [_, _, Operand::Immediate(low), _], Some(Destination::Address(page))) => {
                Some(Destination::Address(page.wrapping_add(low.into())))
            }
            (
                Opcode::LDR,
                [_, Operand::RegPreIndex(_, low, _), ..],
                Some(Destination::Address(page)),
            ) => Some(Destination::Slot(page.wrapping_add_signed(low.into()))),
            _ => None,
        }
    }

    pub fn moves(&self) -> Vec<Move> {
        use Opcode::*;
        let Some(a64::Instruction { opcode, operands }) = &self.decoded else {
            return Vec::new();
        };
        let [first, second, third, _] = operands.map(place);
        let pair = place_after(operands[2]);
        match opcode {
            // `mov` is an `orr` with the zero register.
            ORR if (self.word >> 5) & 31 == u32::from(STACK_OR_ZERO) => copy(first, third),
            LDR | LDUR => copy(first, second),
            STR | STUR => copy(second, first),
            LDP => [copy(first, third), copy(second, pair)].concat(),
            STP => [copy(third, first), copy(pair, second)].concat(),
            CSEL => match (first, second, third) {
                (Some(to), Some(a), Some(b)) => vec![Move::Choose { to, from: [a, b] }],
                _ => copy(first, second.or(third)),
            },
            // These only read their first operand.
            CBZ | CBNZ | TBZ | TBNZ | CCMP | CCMN | STRB | STRH | STURB | STURH | STLR | BLR => {
                Vec::new()
            }
            _ => copy(first, None),
        }
    }
}

fn copy(to: Option<Place>, from: Option<Place>) -> Vec<Move> {
    match (to, from) {
        (Some(to), Some(from)) => vec![Move::Copy { to, from }],
        (Some(to), None) => vec![Move::Overwrite(to)],
        (None, _) => Vec::new(),
    }
}

fn place(operand: Operand) -> Option<Place> {
    match operand {
        Operand::Register(_, number)
        | Operand::RegisterOrSP(_, number)
        | Operand::RegShift(_, 0, _, number)
            if number != STACK_OR_ZERO =>
        {
            Some(Place::Register(number as u8))
        }
        Operand::RegPreIndex(base @ (FRAME_POINTER | STACK_OR_ZERO), offset, false) => {
            Some(Place::Stack {
                base: base as u8,
                offset: offset.into(),
            })
        }
        _ => None,
    }
}

/// Where the second register of a pair goes.
fn place_after(operand: Operand) -> Option<Place> {
    let Place::Stack { base, offset } = place(operand)? else {
        return None;
    };
    Some(Place::Stack {
        base,
        offset: offset + 8,
    })
}
