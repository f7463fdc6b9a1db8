//! What an H100 computes, bit for bit, for each PTX instruction that works on one lane's registers alone.

pub mod atomic;

use warpcheck_ptx::{Instruction, Opcode, Operand, RegId, Type};
use warpcheck_report::Unsupported;
use warpcheck_simd::{Kernel, Level, Slot};

/// Gives operands their rows. Immediates and special registers become rows too.
pub trait Operands {
    /// A scalar source. For `!p` and `a.b0` this gets the plain register, and the kernel applies the rest.
    fn read(&mut self, operand: &Operand, ty: Type) -> Result<Slot, Unsupported>;
    /// A scalar destination, or a sink, which gets scratch rows.
    fn write(&mut self, operand: &Operand, ty: Type) -> Result<Slot, Unsupported>;
    /// As declared. A `cvt`'s destination may be wider than its type, and is then extended.
    fn register_type(&self, register: RegId) -> Type;
    fn read_carry(&mut self) -> Slot;
    fn write_carry(&mut self) -> Slot;
}

/// How undefined bits travel through an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The results only move or mask the operands' bits.
    Bits,
    Arithmetic,
}

pub struct Decoded {
    /// Pure, and safe on any bits. It reads all its inputs before it writes the active lanes of its results.
    pub kernel: Kernel,
    pub flow: Flow,
}

/// Whether [`decode`] is where this opcode belongs.
#[rustfmt::skip]
pub fn handles(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode,
        Abs | Add | Addc | And | Bfe | Bfi | Bfind | Bmsk | Brev | Clz | Cnot | Copysign | Cos | Createpolicy | Cvt
        | CvtPack | Div | Dp2a | Dp4a | Ex2 | Fma | Fns | Lg2 | Lop3 | Mad | Mad24 | Madc | Max | Min | Mov | Mul
        | Mul24 | Neg | Not | Or | Popc | Prmt | Rcp | Rem | Rsqrt | Sad | Selp | Set | Setp | Shf | Shl | Shr | Sin
        | Slct | Sqrt | Sub | Subc | Szext | Tanh | Testp | Xor
        | Vadd | Vsub | Vabsdiff | Vmin | Vmax | Vshl | Vshr | Vmad | Vset
        | Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2 | Vset2
        | Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4)
}

/// Binds an instruction to its operands' rows. The caller applies the guard.
pub fn decode(instruction: &Instruction, _level: Level, _operands: &mut dyn Operands) -> Result<Decoded, Unsupported> {
    Err(Unsupported::new(format!("{:?} is not supported", instruction.opcode)))
}
