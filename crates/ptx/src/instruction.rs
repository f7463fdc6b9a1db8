//! Questions about one instruction.

use smallvec::SmallVec;

use crate::{Address, Base, Instruction, Opcode, Operand, RegId};

type Registers = SmallVec<[RegId; 8]>;

impl Instruction {
    /// The opcode and its modifiers, such as `ld.global.u32`.
    pub fn mnemonic(&self) -> String {
        self.modifiers.iter().fold(self.opcode.name().to_owned(), |text, modifier| text + "." + modifier)
    }

    /// The registers that it writes.
    pub fn defs(&self) -> impl Iterator<Item = RegId> + use<> {
        let mut registers = Registers::new();
        if self.has_result() {
            self.operands[0].collect_registers(&mut registers);
        }
        registers.into_iter()
    }

    /// The registers that it reads: its guard, sources, address bases and accumulators.
    pub fn uses(&self) -> impl Iterator<Item = RegId> + use<> {
        let mut registers: Registers = self.guard.iter().map(|guard| guard.predicate).collect();
        let only_written = self.has_result() && self.opcode != Opcode::WgmmaMmaAsync;
        for operand in &self.operands[usize::from(only_written)..] {
            operand.collect_registers(&mut registers);
        }
        registers.into_iter()
    }

    /// The oldest architecture that has it. An H100 cannot run anything above 90.
    pub fn min_sm(&self) -> u32 {
        let is_new = matches!(self.opcode, Opcode::Tcgen05 | Opcode::Clusterlaunchcontrol | Opcode::StBulk);
        if is_new || self.has("f32x2") { 100 } else { 10 }
    }

    fn has_result(&self) -> bool {
        use Opcode::*;
        match self.opcode {
            Bar | Barrier => self.has("red"),
            BarWarpSync | Bra | Brx | Nanosleep | Stackrestore => false,
            _ => !matches!(self.operands.first(), None | Some(Operand::Address(_) | Operand::Indexed(..))),
        }
    }
}

impl Operand {
    fn collect_registers(&self, registers: &mut Registers) {
        if let Operand::Register(register)
        | Operand::Not(register)
        | Operand::Selected { register, .. }
        | Operand::Address(Address { base: Base::Register(register), .. })
        | Operand::Indexed(Address { base: Base::Register(register), .. }, _) = self
        {
            registers.push(*register);
        }
        for part in self.parts() {
            part.collect_registers(registers);
        }
    }

    /// The operands inside a vector, pair, list or indexed address.
    pub fn parts(&self) -> &[Operand] {
        match self {
            Operand::Indexed(_, parts) | Operand::Vector(parts) | Operand::List(parts) => parts,
            Operand::Pair(parts) => &parts[..],
            _ => &[],
        }
    }
}
