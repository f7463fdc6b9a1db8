//! The kinds and types of operands (PTX manual, chapter 6 and section 9.4).

use super::{Check, Checked};
use crate::{
    Address, Base, Error, Immediate, LabelKind, Opcode, Operand, OperandKind, OperandRule, RegId, Role, Space, Type,
};

/// What is wrong with an operand, as the end of a sentence about it.
type Fault = Result<(), String>;

impl Check<'_> {
    pub(super) fn operand(&self, index: usize, rule: &OperandRule) -> Checked {
        self.fits(&self.instruction.operands[index], rule).map_err(|fault| {
            let message = format!("operand {} of `{}` {fault}", index + 1, self.instruction.mnemonic());
            Error::new(self.instruction.operand_spans[index], message)
        })
    }

    fn fits(&self, operand: &Operand, rule: &OperandRule) -> Fault {
        if !rule.kind.has_shape_of(operand) {
            return Err(format!("must be {}", describe(rule)));
        }
        match operand {
            _ if rule.kind == OperandKind::Any => Ok(()),
            Operand::Pair(pair) if !rule.may_have_predicate && pair[1] != Operand::Sink => {
                Err("cannot have a second result after `|`".into())
            }
            Operand::Pair(pair) => {
                self.fits(&pair[0], rule)?;
                self.scalar(
                    &pair[1],
                    &OperandRule {
                        ty: Some(Type::Pred),
                        alternative: None,
                        may_have_predicate: true,
                        role: Role::Out,
                        ..*rule
                    },
                    false,
                )
            }
            Operand::Address(address) | Operand::Indexed(address, _) => self.address(address),
            Operand::Label(label) => {
                let label = &self.function.labels[label.index()];
                match (self.instruction.opcode, &label.kind) {
                    (Opcode::Bra, LabelKind::Code(_)) | (Opcode::Brx, LabelKind::BranchTargets(_)) => Ok(()),
                    // The parser has already reported a missing label.
                    _ if label.name.is_empty() => Ok(()),
                    (Opcode::Brx, _) => Err("must be the label of a `.branchtargets` list".into()),
                    _ => Err("must be the label of an instruction".into()),
                }
            }
            Operand::Vector(elements) => elements.iter().try_for_each(|element| self.scalar(element, rule, true)),
            _ => self.scalar(operand, rule, false),
        }
    }

    fn scalar(&self, operand: &Operand, rule: &OperandRule, in_vector: bool) -> Fault {
        use Opcode::*;
        let opcode = self.instruction.opcode;
        let Some(ty) = rule.ty else { return Ok(()) };
        match operand {
            Operand::Register(register) => self.register(*register, rule, in_vector),
            Operand::Selected { .. } if !opcode.name().starts_with('v') || opcode == Vote => {
                Err("cannot be negated or have a selector; only the video instructions allow that".into())
            }
            Operand::Selected { register, .. } => self.register(*register, rule, in_vector),
            Operand::Sink if rule.role == Role::In => Err("is read, so it cannot be `_`".into()),
            Operand::Sink if in_vector || rule.may_have_predicate => Ok(()),
            Operand::Sink if matches!(opcode, Atom | MbarrierArrive | MbarrierArriveDrop) => Ok(()),
            _ if rule.role != Role::In => Err("is written, so it must be a register".into()),
            Operand::Not(_) if ty != Type::Pred && rule.alternative != Some(Type::Pred) => {
                Err("is not a predicate, so it cannot be negated with `!`".into())
            }
            Operand::Not(register) => self.register(*register, rule, in_vector),
            Operand::Special(_) if !in_vector && !matches!(opcode, Mov | Cvt) => {
                Err("cannot be a special register; copy it with `mov` first".into())
            }
            Operand::Immediate(Immediate::Integer(value)) if matches!(ty, Type::F32 | Type::F64) && !in_vector => {
                Err(format!("must be a floating-point number, such as `{value}.0`"))
            }
            Operand::Immediate(Immediate::Single(_) | Immediate::Double(_)) if is_integer(ty) && !in_vector => {
                Err("must be an integer".into())
            }
            Operand::Vector(_) => Err("cannot hold a vector inside a vector".into()),
            _ => Ok(()),
        }
    }

    fn register(&self, register: RegId, rule: &OperandRule, in_vector: bool) -> Fault {
        let Some(actual) = self.type_of(register) else { return Ok(()) };
        let will_do = |wanted: Type| {
            let has_room = rule.may_be_wider && actual.bits() > wanted.bits();
            let mixes_kinds =
                (is_integer(wanted) && is_scalar_float(actual)) || (is_scalar_float(wanted) && is_integer(actual));
            // `ptxas` compares only the sizes of a vector's elements.
            (actual.bits() == wanted.bits() || has_room) && (in_vector || !mixes_kinds)
        };
        if rule.ty.into_iter().chain(rule.alternative).any(will_do) {
            return Ok(());
        }
        Err(format!(
            "takes `.{}`, but `{}` is `.{}`",
            rule.ty.map_or("", Type::name),
            self.name_of(register),
            actual.name()
        ))
    }

    fn address(&self, address: &Address) -> Fault {
        match address.base {
            Base::Register(base) if self.type_of(base).is_some_and(|ty| ty == Type::Pred || is_scalar_float(ty)) => {
                Err(format!("is an address, so `{}` must be an integer register", self.name_of(base)))
            }
            _ => Ok(()),
        }
    }

    /// A variable that is accessed by name must be in the state space that the instruction names.
    pub(super) fn state_space(&self) -> Checked {
        let Some(space) = self.instruction.spaces().next() else { return Ok(()) };
        let accessed = if space == Space::SharedCluster { Space::Shared } else { space };
        for (operand, &span) in self.instruction.operands.iter().zip(&self.instruction.operand_spans) {
            if let Operand::Address(Address { base: Base::Variable(id), .. }) = operand
                && let variable = &self.module.variables[id.index()]
                && variable.space != accessed
            {
                let (name, actual) = (&variable.name, variable.space.name());
                let message = format!("`{name}` is in `.{actual}`, but this accesses `.{}`", space.name());
                return Err(
                    Error::new(span, message).help(format!("write `{}.{actual}`", self.instruction.opcode.name()))
                );
            }
        }
        Ok(())
    }
}

fn is_integer(ty: Type) -> bool {
    use Type::*;
    matches!(ty, U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64)
}

fn is_scalar_float(ty: Type) -> bool {
    matches!(ty, Type::F16 | Type::F32 | Type::F64)
}

fn describe(rule: &OperandRule) -> String {
    match rule.kind {
        OperandKind::Scalar | OperandKind::Vector(Some(1)) if rule.role == Role::In => {
            "a register or a constant".into()
        }
        OperandKind::Scalar | OperandKind::Vector(Some(1)) | OperandKind::Any => "a register".into(),
        OperandKind::Vector(Some(length)) => format!("a vector of {length} elements in braces"),
        OperandKind::Vector(None) => "a vector in braces".into(),
        OperandKind::Constant => "an integer constant".into(),
        OperandKind::Label => "a label".into(),
        OperandKind::Address => "an address in square brackets".into(),
        OperandKind::Indexed => "a handle and its coordinates, as in `[handle, {x, y}]`".into(),
    }
}
