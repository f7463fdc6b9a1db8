//! Reads an instruction's modifiers and binds its operands.

use warpcheck_ptx::{Immediate, Instruction, Opcode, Operand, Type};
use warpcheck_report::Unsupported;
use warpcheck_simd::Level;

use crate::lanes::{Port, Rows};
use crate::{Flow, Operands};

pub(crate) type Result<T> = std::result::Result<T, Unsupported>;

/// Hands out each modifier once, so that one that nobody asks for is refused rather than ignored.
pub(crate) struct Modifiers<'a> {
    instruction: &'a Instruction,
    left: Vec<&'static str>,
}

impl<'a> Modifiers<'a> {
    pub fn new(instruction: &'a Instruction) -> Self {
        Self { instruction, left: instruction.modifiers.to_vec() }
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) = self.left.iter().enumerate().find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.left.remove(index);
        Some(value)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.choice(&[(name, ())]).is_some()
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|word| choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    pub fn required<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.choice(choices).map_or_else(|| self.refuse(), Ok)
    }

    /// The next type.
    pub fn ty(&mut self) -> Result<Type> {
        self.take(Type::from_name).map_or_else(|| self.refuse(), Ok)
    }

    /// The next type, which must be `.u32` or `.s32`: whether it is signed.
    pub fn signed_word(&mut self) -> Result<bool> {
        self.required(&[("u32", false), ("s32", true)])
    }

    /// Drops the modifiers that do not bear on the result.
    pub fn discard(&mut self, is_idle: impl Fn(&str) -> bool) {
        self.left.retain(|word| !is_idle(word));
    }

    pub fn finish(&self) -> Result<()> {
        let Some(word) = self.left.first() else { return Ok(()) };
        Err(Unsupported::new(format!("`.{word}` is not supported in `{}`", self.instruction.mnemonic())))
    }

    pub fn refuse<T>(&self) -> Result<T> {
        Err(Unsupported::new(format!("this form of `{}` is not supported", self.instruction.mnemonic())))
    }
}

pub(crate) struct Decoder<'a> {
    pub instruction: &'a Instruction,
    pub opcode: Opcode,
    pub modifiers: Modifiers<'a>,
    pub level: Level,
    pub operands: &'a mut dyn Operands,
    pub flow: Flow,
}

impl<'a> Decoder<'a> {
    pub fn new(instruction: &'a Instruction, level: Level, operands: &'a mut dyn Operands) -> Self {
        let modifiers = Modifiers::new(instruction);
        Self { instruction, opcode: instruction.opcode, modifiers, level, operands, flow: Flow::Arithmetic }
    }

    pub fn refuse<T>(&self) -> Result<T> {
        self.modifiers.refuse()
    }

    /// Whether subnormals of this type are flushed.
    pub fn ftz(&mut self, ty: Type) -> bool {
        match ty {
            Type::F32 => self.modifiers.flag("ftz") || self.operands.implies_ftz(),
            Type::F16 | Type::F16x2 => self.modifiers.flag("ftz"),
            _ => false,
        }
    }

    /// All the operands, of which there must be `N`.
    pub fn operand_list<const N: usize>(&self) -> Result<&'a [Operand; N]> {
        self.instruction.operands.as_slice().try_into().or_else(|_| self.refuse())
    }

    pub fn constant(&self, index: usize) -> Option<i64> {
        match self.instruction.operands.get(index) {
            Some(Operand::Immediate(Immediate::Integer(value))) => Some(*value),
            _ => None,
        }
    }

    pub fn read(&mut self, operand: &Operand, ty: Type) -> Result<Port> {
        match operand {
            Operand::Not(_) | Operand::Selected { .. } => self.refuse(),
            _ => Ok(Port::new(self.operands.read(operand, ty)?, ty)),
        }
    }

    /// A `{!}p`, and the mask that negates it or not.
    pub fn read_predicate(&mut self, operand: &Operand) -> Result<(Port, u32)> {
        match *operand {
            Operand::Not(register) => Ok((self.read(&Operand::Register(register), Type::Pred)?, u32::MAX)),
            _ => Ok((self.read(operand, Type::Pred)?, 0)),
        }
    }

    pub fn write(&mut self, operand: &Operand, ty: Type) -> Result<Port> {
        Ok(Port::new(self.operands.write(operand, ty)?, ty))
    }

    /// Binds the usual shape: one destination, then `N` sources.
    pub fn bind<const N: usize>(&mut self, result: Type, types: [Type; N]) -> Result<Rows<N>> {
        if self.instruction.operands.len() != N + 1 {
            return self.refuse();
        }
        let mut sources = [Port::UNBOUND; N];
        for index in 0..N {
            sources[index] = self.read(&self.instruction.operands[index + 1], types[index])?;
        }
        let result = self.write(&self.instruction.operands[0], result)?;
        Ok(self.rows(result, sources))
    }

    /// Like [`Decoder::bind`], when every operand has the same type.
    pub fn same<const N: usize>(&mut self, ty: Type) -> Result<Rows<N>> {
        self.bind(ty, [ty; N])
    }

    pub fn rows<const N: usize>(&self, result: Port, sources: [Port; N]) -> Rows<N> {
        Rows { level: self.level, result, sources }
    }
}
