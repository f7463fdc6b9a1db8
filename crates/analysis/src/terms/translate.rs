//! The integer instructions, in the algebra.

use smallvec::{SmallVec, smallvec};
use warpcheck_ptx::{Address, Base, Instruction, Opcode, Operand, Parameter, Space, Type};

use super::Operation::{self, *};
use super::build::{Builder, width};
use super::{Term, TermId};

type Results = SmallVec<[TermId; 2]>;

fn is_integer(ty: Type) -> bool {
    !ty.is_float() && !matches!(ty, Type::U16x2 | Type::S16x2 | Type::B128)
}

impl Builder<'_> {
    /// A term for each result, or `None` if they are opaque.
    pub(super) fn translate(&mut self, instruction: &Instruction) -> Option<Results> {
        let ty = instruction.types().next()?;
        let (bits, operands) = (width(ty), &instruction.operands[..]);
        match instruction.opcode {
            _ if ty == Type::B128 => None,
            Opcode::Mov => self.mov(operands, bits),
            Opcode::Ld => self.arguments(operands, ty),
            Opcode::Selp => {
                let (a, b) = (self.operand(&operands[1], bits)?, self.operand(&operands[2], bits)?);
                let condition = self.operand(&operands[3], 1)?;
                Some(smallvec![self.select(condition, a, b)])
            }
            _ if !is_integer(ty) || instruction.has("sat") || instruction.has("relu") => None,
            Opcode::Setp => self.compare(instruction, ty),
            _ => Some(smallvec![self.arithmetic(instruction, ty)?]),
        }
    }

    /// Whether threads may get different results from equal operands.
    pub(super) fn varies(&self, instruction: &Instruction) -> bool {
        match instruction.opcode {
            Opcode::Ld | Opcode::Ldu => match instruction.spaces().next() {
                Some(Space::Param) => !self.flow.function.is_kernel || self.parameter(&instruction.operands).is_none(),
                space => matches!(space, None | Some(Space::Local)),
            },
            Opcode::Bar | Opcode::Barrier => false,
            _ => {
                let effects = instruction.effects();
                effects.collective || effects.stateful || effects.writes || effects.orders || effects.jumps
            }
        }
    }

    fn mov(&mut self, operands: &[Operand], bits: u8) -> Option<Results> {
        match (&operands[0], &operands[1]) {
            (Operand::Vector(parts), source) => {
                let (whole, part_bits) = (self.operand(source, bits)?, bits / parts.len() as u8);
                let named = parts.iter().zip(0..).filter(|(part, _)| **part != Operand::Sink);
                let parts = named.map(|(_, index)| {
                    let shifted = self.with_constant(Shr(false), whole, index * u64::from(part_bits));
                    self.resize(shifted, part_bits, false)
                });
                Some(parts.collect())
            }
            (_, source) => Some(smallvec![self.operand(source, bits)?]),
        }
    }

    fn parameter(&self, operands: &[Operand]) -> Option<Term> {
        let &Operand::Address(Address { base: Base::Variable(variable), offset }) = operands.get(1)? else {
            return None;
        };
        let function = self.flow.function;
        let is_argument = self.module.variables[variable.index()].space == Space::Param
            && function.is_kernel
            && function.parameters.contains(&Parameter::Variable(variable));
        is_argument.then_some(Term::Argument(variable, offset))
    }

    fn arguments(&mut self, operands: &[Operand], ty: Type) -> Option<Results> {
        let Term::Argument(variable, first) = self.parameter(operands)? else { return None };
        let offsets = (0..operands[0].parts().len().max(1) as i64).map(|it| first.wrapping_add(it * ty.bytes() as i64));
        Some(offsets.map(|offset| self.make(Term::Argument(variable, offset), width(ty))).collect())
    }

    fn compare(&mut self, instruction: &Instruction, ty: Type) -> Option<Results> {
        let operands = &instruction.operands;
        let (a, b) = (self.operand(&operands[1], width(ty))?, self.operand(&operands[2], width(ty))?);
        let less = Less(ty.is_signed());
        let (operation, a, b, is_negated) = instruction.modifiers.iter().find_map(|&modifier| match modifier {
            "eq" | "ne" => Some((Equal, a, b, modifier == "ne")),
            "lt" | "lo" => Some((less, a, b, false)),
            "ge" | "hs" => Some((less, a, b, true)),
            "gt" | "hi" => Some((less, b, a, false)),
            "le" | "ls" => Some((less, b, a, true)),
            _ => None,
        })?;
        let holds = self.binary(operation, a, b);
        let mut results = Results::new();
        for is_second in [false, true].into_iter().take(operands[0].parts().len().max(1)) {
            let mut result = if is_negated != is_second { self.not(holds) } else { holds };
            if let Some(other) = operands.get(3) {
                let combine = [("and", And), ("or", Or), ("xor", Xor)].into_iter().find(|it| instruction.has(it.0))?.1;
                let other = self.operand(other, 1)?;
                result = self.binary(combine, result, other);
            }
            results.push(result);
        }
        Some(results)
    }

    fn arithmetic(&mut self, instruction: &Instruction, ty: Type) -> Option<TermId> {
        let (bits, sign, operands) = (width(ty), ty.is_signed(), &instruction.operands[..]);
        let operation = match instruction.opcode {
            Opcode::Add => Add,
            Opcode::Sub => Sub,
            Opcode::Div => Div(sign),
            Opcode::Rem => Rem(sign),
            Opcode::Min => Min(sign),
            Opcode::Max => Max(sign),
            Opcode::And => And,
            Opcode::Or => Or,
            Opcode::Xor => Xor,
            Opcode::Shl => Shl,
            Opcode::Shr => Shr(sign),
            Opcode::Mul | Opcode::Mad => return self.product(instruction, ty),
            Opcode::Bfe => return self.field(operands, ty),
            Opcode::Not => return self.operand(&operands[1], bits).map(|of| self.not(of)),
            Opcode::Neg => {
                let (zero, of) = (self.constant(0, bits), self.operand(&operands[1], bits)?);
                return Some(self.binary(Sub, zero, of));
            }
            Opcode::Cvt => {
                let from = instruction.types().nth(1).filter(|&from| is_integer(from))?;
                return self.operand(&operands[1], width(from)).map(|of| self.resize(of, bits, from.is_signed()));
            }
            Opcode::Cvta => {
                let (of, space) = (self.operand(&operands[1], bits)?, instruction.spaces().next()?);
                return Some(self.make(Term::Convert { of, space, to_generic: !instruction.has("to") }, bits));
            }
            _ => return None,
        };
        let second_bits = if matches!(operation, Shl | Shr(_)) { 32 } else { bits };
        let (a, b) = (self.operand(&operands[1], bits)?, self.operand(&operands[2], second_bits)?);
        Some(self.binary(operation, a, b))
    }

    fn product(&mut self, instruction: &Instruction, ty: Type) -> Option<TermId> {
        let (sign, operands) = (ty.is_signed(), &instruction.operands);
        let bits = if instruction.has("wide") { 2 * width(ty).min(32) } else { width(ty) };
        let (a, b) = (self.operand(&operands[1], width(ty))?, self.operand(&operands[2], width(ty))?);
        let (a, b) = (self.resize(a, bits, sign), self.resize(b, bits, sign));
        let product = self.binary(if instruction.has("hi") { Operation::MulHigh(sign) } else { Mul }, a, b);
        match operands.get(3) {
            Some(addend) => self.operand(addend, bits).map(|addend| self.binary(Add, product, addend)),
            None => Some(product),
        }
    }

    /// A constant field is two shifts.
    fn field(&mut self, operands: &[Operand], ty: Type) -> Option<TermId> {
        let (start, length) = (self.operand(&operands[2], 32)?, self.operand(&operands[3], 32)?);
        let (start, length) = (self.terms.constant(start)?, self.terms.constant(length).filter(|&it| it > 0)?);
        let above = u64::from(width(ty)).checked_sub(start + length)?;
        let whole = self.operand(&operands[1], width(ty))?;
        let raised = self.with_constant(Shl, whole, above);
        Some(self.with_constant(Shr(ty.is_signed()), raised, above + start))
    }
}
