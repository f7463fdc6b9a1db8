//! The variable that each address is derived from, so that an access can be held to that variable's bounds even
//! when it lands in a neighbour.
//!
//! The analysis ignores control flow: a register's fact covers every instruction that writes it.

use std::ops::Range;

use warpcheck_ptx::{Address, Base, Function, Immediate, Instruction, Module, Opcode, Operand, RegId, Type, VarId};

/// Some bytes of a variable: all of it, or one of the arrays that a compiler packed into a stack frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointee {
    pub variable: VarId,
    pub bytes: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fact {
    Unwritten,
    /// Derived from no variable's address.
    Number,
    /// With the start of the array, if the variable is a stack frame.
    Pointer(VarId, Option<u64>),
    Unknown,
}

impl Fact {
    fn join(self, other: Fact) -> Fact {
        match (self, other) {
            (Fact::Unwritten, fact) | (fact, Fact::Unwritten) => fact,
            _ if self == other => self,
            _ => Fact::Unknown,
        }
    }

    fn plus(self, other: Fact) -> Fact {
        match (self, other) {
            (Fact::Unwritten, _) | (_, Fact::Unwritten) => Fact::Unwritten,
            (Fact::Number, fact) | (fact, Fact::Number) => fact,
            _ => Fact::Unknown,
        }
    }

    /// The result of arithmetic that would not leave a pointer a pointer.
    fn scrambled(self) -> Fact {
        if let Fact::Pointer(..) = self { Fact::Unknown } else { self }
    }
}

#[derive(Clone, Debug)]
pub struct Provenance {
    facts: Vec<Fact>,
    array_starts: Vec<u64>,
}

impl Provenance {
    pub fn new(function: &Function) -> Provenance {
        let mut array_starts: Vec<_> =
            function.instructions.iter().filter_map(|it| array_start(function, it)).collect();
        array_starts.sort_unstable();
        let mut provenance = Provenance { facts: vec![Fact::Unwritten; function.registers.len()], array_starts };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for instruction in &function.instructions {
                let result = provenance.result(function, instruction);
                for register in instruction.defs() {
                    let fact = &mut provenance.facts[register.index()];
                    changed |= *fact != fact.join(result);
                    *fact = fact.join(result);
                }
            }
        }
        provenance
    }

    pub fn pointee(&self, module: &Module, address: &Address) -> Option<Pointee> {
        let fact = match address.base {
            Base::Register(register) => self.of_register(register),
            Base::Variable(variable) => Fact::Pointer(variable, None),
            Base::Absolute => Fact::Number,
        };
        self.pointee_of(module, fact)
    }

    /// The array of a stack frame whose address this instruction forms.
    pub fn array_formed_by(&self, module: &Module, function: &Function, instruction: &Instruction) -> Option<Pointee> {
        array_start(function, instruction)?;
        self.pointee_of(module, self.result(function, instruction))
    }

    fn pointee_of(&self, module: &Module, fact: Fact) -> Option<Pointee> {
        let Fact::Pointer(variable, start) = fact else { return None };
        let size = module.variables[variable.index()].size();
        let end = start.and_then(|start| self.array_starts.iter().copied().find(|&next| next > start));
        Some(Pointee { variable, bytes: start.unwrap_or(0).min(size)..end.unwrap_or(size).min(size) })
    }

    fn of_register(&self, register: RegId) -> Fact {
        self.facts[register.index()]
    }

    fn of(&self, operand: Option<&Operand>) -> Fact {
        match operand {
            Some(Operand::Register(register)) => self.of_register(*register),
            Some(Operand::Variable(variable, _)) => Fact::Pointer(*variable, None),
            Some(Operand::Vector(parts)) => {
                parts.iter().fold(Fact::Number, |all, it| all.plus(self.of(Some(it)).scrambled()))
            }
            _ => Fact::Number,
        }
    }

    fn result(&self, function: &Function, instruction: &Instruction) -> Fact {
        let source = |index: usize| self.of(instruction.operands.get(index));
        if let (Some(start), Fact::Pointer(frame, None)) = (array_start(function, instruction), source(1)) {
            return Fact::Pointer(frame, Some(start));
        }
        let unpacks = matches!(instruction.operands.first(), Some(Operand::Vector(_)));
        match instruction.opcode {
            Opcode::Mov if unpacks => source(1).scrambled(),
            Opcode::Mov | Opcode::Cvta | Opcode::Mapa => source(1),
            Opcode::Cvt if instruction.types().all(|ty| !ty.is_float() && ty.bits() >= 32) => source(1),
            Opcode::Add | Opcode::Or | Opcode::Xor => source(1).plus(source(2)),
            Opcode::And if keeps_offset(instruction.operands.get(2)) => source(1),
            Opcode::Sub => match (source(1), source(2)) {
                (Fact::Pointer(..), Fact::Pointer(..)) if source(1) == source(2) => Fact::Number,
                (left, right) => left.plus(right.scrambled()),
            },
            Opcode::Mad => source(1).scrambled().plus(source(2).scrambled()).plus(source(3)),
            Opcode::Selp => source(1).join(source(2)),
            Opcode::Setp | Opcode::Set | Opcode::Isspacep => Fact::Number,
            _ => (1..instruction.operands.len()).fold(Fact::Number, |all, index| all.plus(source(index).scrambled())),
        }
    }
}

/// Whether a mask rounds an address down or strips its window, rather than picking out its low bits.
fn keeps_offset(mask: Option<&Operand>) -> bool {
    const OFFSET_BITS: i64 = 0xff_f000;
    matches!(mask, Some(Operand::Immediate(Immediate::Integer(mask))) if mask & OFFSET_BITS == OFFSET_BITS)
}

/// LLVM packs a function's arrays into one block, and forms the address of each with `add.u64 d, %SP, start`.
/// Addresses inside an array are formed from that result, never from `%SP`.
fn array_start(function: &Function, instruction: &Instruction) -> Option<u64> {
    let [_, Operand::Register(base), Operand::Immediate(Immediate::Integer(start))] = instruction.operands[..] else {
        return None;
    };
    let is_frame_pointer = matches!(function.registers[base.index()].name.as_str(), "%SP" | "%SPL");
    let is_unsigned_add = instruction.opcode == Opcode::Add && instruction.types().eq([Type::U64]);
    u64::try_from(start).ok().filter(|_| is_frame_pointer && is_unsigned_add)
}
