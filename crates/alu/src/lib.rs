//! What an H100 computes, bit for bit, for each PTX instruction that works on one lane's registers alone.
//!
//! Each family has a module that turns an instruction into a function of one lane's values. `lanes` makes a kernel of
//! that function: vectorised for the forms that compilers emit all the time, and one shared loop for the rest.

mod approx;
pub mod atomic;
mod carry;
mod compare;
mod convert;
mod decoder;
mod field;
mod float;
mod integer;
mod lanes;
mod logic;
mod moves;
mod video;

use warpcheck_ptx::{Instruction, Opcode, Operand, RegId, Type};
use warpcheck_report::Unsupported;
use warpcheck_simd::{Kernel, Level, Slot};

pub use approx::approximate_reciprocal;
use decoder::Decoder;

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
    /// Whether the module's target is an `sm_1x`, where every `f32` instruction implies `.ftz`.
    fn implies_ftz(&self) -> bool {
        false
    }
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
pub fn handles(opcode: Opcode) -> bool {
    family(opcode).is_some()
}

/// Binds an instruction to its operands' rows. The caller applies the guard.
pub fn decode(instruction: &Instruction, level: Level, operands: &mut dyn Operands) -> Result<Decoded, Unsupported> {
    let mut decoder = Decoder::new(instruction, level, operands);
    let Some((family, flow)) = family(instruction.opcode) else { return decoder.refuse() };
    decoder.flow = flow;
    let kernel = family(&mut decoder)?;
    decoder.modifiers.finish()?;
    Ok(Decoded { kernel, flow: decoder.flow })
}

type Family = fn(&mut Decoder) -> Result<Kernel, Unsupported>;

fn family(opcode: Opcode) -> Option<(Family, Flow)> {
    use Flow::*;
    use Opcode::*;
    Some(match opcode {
        Abs | Add | Div | Mad | Max | Min | Mul | Neg | Rem | Sub => (arithmetic, Arithmetic),
        Copysign | Fma | Rcp | Sqrt | Testp => (float::decode, Arithmetic),
        Cos | Ex2 | Lg2 | Rsqrt | Sin | Tanh => (approx::decode, Arithmetic),
        Addc | Madc | Subc => (carry::decode, Arithmetic),
        Dp2a | Dp4a => (integer::dot_product, Arithmetic),
        Mad24 | Mul24 => (integer::multiply_24, Arithmetic),
        Sad => (integer::decode, Arithmetic),
        And | Not | Or | Xor => (logic::bitwise, Bits),
        Cnot => (logic::cnot, Arithmetic),
        Lop3 => (logic::lop3, Bits),
        Prmt => (logic::permute, Bits),
        Shf => (logic::funnel_shift, Bits),
        Shl | Shr => (logic::shift, Bits),
        Bfe | Bfi | Brev | Szext => (field::decode, Bits),
        Bfind | Bmsk | Clz | Fns | Popc => (field::decode, Arithmetic),
        Set | Setp => (compare::decode, Arithmetic),
        Mov => (moves::mov, Bits),
        Selp | Slct => (moves::select, Bits),
        Createpolicy => (moves::create_policy, Arithmetic),
        Cvt => (convert::decode, Arithmetic),
        CvtPack => (convert::pack, Arithmetic),
        Vadd | Vsub | Vabsdiff | Vmin | Vmax | Vshl | Vshr | Vset => (video::scalar, Arithmetic),
        Vmad => (video::multiply_add, Arithmetic),
        Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2 | Vset2 => (video::halves, Arithmetic),
        Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4 => (video::bytes, Arithmetic),
        _ => return None,
    })
}

/// The opcodes that several families share.
fn arithmetic(cx: &mut Decoder) -> Result<Kernel, Unsupported> {
    if cx.instruction.types().any(Type::is_float) {
        float::decode(cx)
    } else if cx.instruction.has("cc") {
        carry::decode(cx)
    } else {
        integer::decode(cx)
    }
}
