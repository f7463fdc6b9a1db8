//! Prints instructions.

use std::fmt::{self, Display, Formatter, Write};

use super::{list, offset};
use crate::{Address, Base, Function, Immediate, Instruction, Module, Opcode, Operand, RegId};

/// What gives an instruction's operands their names.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
}

impl Instruction {
    /// Its text, such as `@%p1 add.s32 %r1, %r2, 1;`.
    pub fn display<'a>(&'a self, module: &'a Module, function: &'a Function) -> impl Display + 'a {
        struct Shown<'a>(Names<'a>, &'a Instruction);

        impl Display for Shown<'_> {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                self.0.instruction(f, self.1)
            }
        }

        Shown(Names { module, function }, self)
    }
}

impl Display for Immediate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Immediate::Integer(value) => write!(f, "{value}"),
            Immediate::Single(bits) => write!(f, "0f{bits:08X}"),
            Immediate::Double(bits) => write!(f, "0d{bits:016X}"),
        }
    }
}

impl<'a> Names<'a> {
    pub fn instruction(self, f: &mut Formatter<'_>, instruction: &Instruction) -> fmt::Result {
        if let Some(guard) = instruction.guard {
            write!(f, "@{}{} ", if guard.negated { "!" } else { "" }, self.register(guard.predicate))?;
        }
        f.write_str(&instruction.mnemonic())?;
        let has_no_results = matches!(instruction.operands.first(), Some(Operand::List(results)) if results.is_empty());
        let operands = &instruction.operands[usize::from(has_no_results)..];
        f.write_str(if operands.is_empty() { "" } else { " " })?;
        let takes_names = matches!(instruction.opcode, Opcode::Mov | Opcode::Cvta | Opcode::Call);
        list(f, operands, |f, operand| {
            self.operand(f, operand)?;
            // Elsewhere `ptxas` takes an address only with an offset.
            if matches!(operand, Operand::Variable(_, 0)) && !takes_names { f.write_str("+0") } else { Ok(()) }
        })?;
        f.write_char(';')
    }

    fn operand(self, f: &mut Formatter<'_>, operand: &Operand) -> fmt::Result {
        match operand {
            Operand::Register(register) => f.write_str(self.register(*register)),
            Operand::Not(register) => write!(f, "!{}", self.register(*register)),
            Operand::Selected { register, negated, selector } => {
                let (sign, dot) = (if *negated { "-" } else { "" }, if selector.is_empty() { "" } else { "." });
                write!(f, "{sign}{}{dot}{selector}", self.register(*register))
            }
            Operand::Immediate(value) => value.fmt(f),
            Operand::Special(name) => write!(f, "%{name}"),
            Operand::Variable(variable, bytes) => {
                self.address(f, Address { base: Base::Variable(*variable), offset: *bytes })
            }
            Operand::Function(function) => f.write_str(&self.module.functions[function.index()].name),
            Operand::Label(label) => f.write_str(&self.function.labels[label.index()].name),
            // The name of an implied register such as `array[r+0]` is already a place.
            Operand::Address(Address { base: Base::Register(base), .. }) if self.register(*base).ends_with(']') => {
                f.write_str(self.register(*base))
            }
            Operand::Address(address) | Operand::Indexed(address, _) => {
                f.write_char('[')?;
                self.address(f, *address)?;
                self.enclosed(f, if operand.parts().is_empty() { "" } else { ", " }, operand.parts(), "]")
            }
            Operand::Vector(elements) => self.enclosed(f, "{", elements, "}"),
            Operand::List(elements) => {
                f.write_char('(')?;
                // A call takes no braces, so a vector here is a whole vector register.
                list(f, elements, |f, element| match element.parts().first() {
                    Some(Operand::Register(first)) => f.write_str(self.register(*first).trim_end_matches(".x")),
                    _ => self.operand(f, element),
                })?;
                f.write_char(')')
            }
            Operand::Pair(pair) => {
                self.operand(f, &pair[0])?;
                self.enclosed(f, "|", &pair[1..], "")
            }
            Operand::Sink => f.write_char('_'),
        }
    }

    fn enclosed(self, f: &mut Formatter<'_>, open: &str, operands: &[Operand], close: &str) -> fmt::Result {
        f.write_str(open)?;
        list(f, operands, |f, operand| self.operand(f, operand))?;
        f.write_str(close)
    }

    fn address(self, f: &mut Formatter<'_>, address: Address) -> fmt::Result {
        f.write_str(match address.base {
            Base::Register(register) => self.register(register),
            Base::Variable(variable) => &self.module.variables[variable.index()].name,
            Base::Absolute => return write!(f, "{}", address.offset),
        })?;
        offset(f, address.offset)
    }

    fn register(self, register: RegId) -> &'a str {
        &self.function.registers[register.index()].name
    }
}
