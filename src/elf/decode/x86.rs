//! x86-64, by way of `iced-x86`.

use iced_x86::{
    ConditionCode, Decoder, DecoderOptions, FastFormatter, FlowControl, Instruction,
    InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

use super::{Convention, Destination, Flow, Move, Place};

/// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`; then `rbx`, `rsp`, `rbp` and `r12` to `r15`.
pub const CONVENTION: Convention = Convention {
    arguments: &[7, 6, 2, 1, 8, 9],
    preserved: &[3, 4, 5, 12, 13, 14, 15],
};

pub fn decode(bytes: &[u8], address: u64) -> Option<Instruction> {
    let mut decoder = Decoder::try_with_ip(64, bytes, address, DecoderOptions::NONE).ok()?;
    let instruction = decoder.decode();
    if instruction.is_invalid() {
        return None;
    }
    Some(instruction)
}

pub fn flow(instruction: &Instruction) -> Flow {
    match instruction.flow_control() {
        FlowControl::Next | FlowControl::XbeginXabortXend => Flow::Next,
        FlowControl::Call if instruction.mnemonic() == Mnemonic::Syscall => Flow::Next,
        FlowControl::ConditionalBranch => Flow::Branch(instruction.near_branch_target()),
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => {
            Flow::Jump(destination(instruction))
        }
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call(destination(instruction)),
        FlowControl::Return => Flow::Return,
        _ => Flow::Stop,
    }
}

fn destination(instruction: &Instruction) -> Destination {
    if instruction.op0_kind() == OpKind::NearBranch64 {
        Destination::Address(instruction.near_branch_target())
    } else if instruction.is_ip_rel_memory_operand() {
        Destination::Slot(instruction.ip_rel_memory_address())
    } else {
        Destination::Computed
    }
}

pub fn called_place(instruction: &Instruction) -> Option<Place> {
    if !instruction.is_call_near_indirect() && !instruction.is_jmp_near_indirect() {
        return None;
    }
    place(instruction, 0)
}

pub fn text(instruction: &Instruction) -> String {
    let mut text = String::new();
    FastFormatter::new().format(instruction, &mut text);
    text
}

pub fn address_for(instruction: &Instruction, register: u8) -> Option<Destination> {
    if place(instruction, 0) != Some(Place::Register(register)) {
        return None;
    }
    let is_relative = instruction.is_ip_rel_memory_operand();
    match instruction.mnemonic() {
        Mnemonic::Lea if is_relative => {
            Some(Destination::Address(instruction.ip_rel_memory_address()))
        }
        Mnemonic::Mov if is_relative => {
            Some(Destination::Slot(instruction.ip_rel_memory_address()))
        }
        Mnemonic::Mov => instruction.try_immediate(1).ok().map(Destination::Address),
        _ => None,
    }
}

pub fn moves(instruction: &Instruction) -> Vec<Move> {
    let first = place(instruction, 0);
    if let Some(to) = first
        && let Some(from) = place(instruction, 1)
    {
        if instruction.mnemonic() == Mnemonic::Mov {
            return vec![Move::Copy { to, from }];
        }
        // Only `cmov` has both a condition and two operands.
        if instruction.condition_code() != ConditionCode::None {
            return vec![Move::Choose {
                to,
                from: [to, from],
            }];
        }
    }
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    let mut moves = Vec::new();
    for used in info.used_registers() {
        if is_write(used.access()) {
            moves.extend(general_register(used.register()).map(Move::Overwrite));
        }
    }
    if is_write(info.op0_access()) {
        moves.extend(first.map(Move::Overwrite));
    }
    moves
}

fn is_write(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::ReadWrite)
}

fn general_register(register: Register) -> Option<Place> {
    if !register.is_gpr() {
        return None;
    }
    Some(Place::Register(register.full_register().number() as u8))
}

fn place(instruction: &Instruction, operand: u32) -> Option<Place> {
    if operand >= instruction.op_count() {
        return None;
    }
    let base = instruction.memory_base();
    let is_on_stack = matches!(base, Register::RSP | Register::RBP)
        && instruction.memory_index() == Register::None;
    match instruction.op_kind(operand) {
        OpKind::Register => general_register(instruction.op_register(operand)),
        OpKind::Memory if is_on_stack => Some(Place::Stack {
            base: base.number() as u8,
            offset: instruction.memory_displacement64() as i64,
        }),
        _ => None,
    }
}
