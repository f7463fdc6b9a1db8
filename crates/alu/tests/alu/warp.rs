//! Runs a few lines of PTX on one warp.

use warpcheck_alu::{Operands, decode};
use warpcheck_ptx::{Function, Operand, RegId, Type, parse};
use warpcheck_report::Unsupported;
use warpcheck_simd::{Kernel, Level, Registers, Row, Slot};

/// Every register and constant gets room for 128 bits.
const ROWS_EACH: u32 = 4;

pub struct Warp {
    pub registers: Registers,
    pub function: Function,
    /// Whether `f32` instructions imply `.ftz`.
    pub is_sm_1x: bool,
    next: u32,
}

impl Warp {
    /// `body` declares its own registers.
    pub fn new(body: &str) -> Warp {
        let text = format!(".version 8.7\n.target sm_90a\n.address_size 64\n.entry test() {{\n{body}\n}}");
        let (mut module, errors) = parse(&text);
        assert!(errors.is_empty(), "{body}: {errors:?}");
        let function = module.functions.remove(0);
        // The carry flag follows the registers.
        let next = function.registers.len() as u32 + 1;
        Warp { registers: Registers::new(256), function, is_sm_1x: false, next }
    }

    pub fn decode(&mut self, level: Level) -> Result<Vec<Kernel>, Unsupported> {
        let instructions = self.function.instructions.clone();
        instructions.iter().map(|instruction| Ok(decode(instruction, level, self)?.kernel)).collect()
    }

    fn find(&self, name: &str) -> (Slot, Type) {
        let index = self.function.registers.iter().position(|register| register.name == name).expect(name);
        (Slot(index as u32 * ROWS_EACH), self.function.registers[index].ty)
    }

    /// Bits past the register's width are kept, as they may be in the executor.
    pub fn set(&mut self, name: &str, lane: usize, value: u64) {
        let (slot, ty) = self.find(name);
        self.registers.set64(slot, lane, if ty == Type::Pred { (value & 1).wrapping_neg() } else { value });
    }

    pub fn get(&self, name: &str, lane: usize) -> u64 {
        let (slot, ty) = self.find(name);
        let value = self.registers.get64(slot, lane);
        assert!(ty != Type::Pred || matches!(value as u32, 0 | u32::MAX), "predicate {name} is {value:#x}");
        value & u64::MAX >> (64 - ty.bits())
    }
}

impl Operands for Warp {
    fn read(&mut self, operand: &Operand, ty: Type) -> Result<Slot, Unsupported> {
        if let Operand::Register(register) = operand {
            return Ok(Slot(register.0 * ROWS_EACH));
        }
        let slot = Slot(self.next * ROWS_EACH);
        self.next += 1;
        if let Operand::Immediate(immediate) = operand {
            *self.registers.row_mut(slot) = Row::splat(immediate.bits(ty) as u32);
            *self.registers.row_mut(slot.word(1)) = Row::splat((immediate.bits(ty) >> 32) as u32);
        }
        Ok(slot)
    }

    fn write(&mut self, operand: &Operand, ty: Type) -> Result<Slot, Unsupported> {
        self.read(operand, ty)
    }

    fn register_type(&self, register: RegId) -> Type {
        self.function.registers[register.index()].ty
    }

    fn read_carry(&mut self) -> Slot {
        Slot(self.function.registers.len() as u32 * ROWS_EACH)
    }

    fn write_carry(&mut self) -> Slot {
        self.read_carry()
    }

    fn implies_ftz(&self) -> bool {
        self.is_sm_1x
    }
}
