//! The read-modify-write step of `atom`, `red`, `red.async` and `cp.reduce.async.bulk`.

use warpcheck_ptx::Type::{self, *};
use warpcheck_ptx::{Instruction, Space};
use warpcheck_report::Unsupported;
use warpcheck_simd::{f16_to_f32, f32_to_f16};

use crate::decoder::Modifiers;
use crate::float::double::with_payload;
use crate::float::{Extremum, bf16_to_f32, canonical, f32_to_bf16, flush};
use crate::lanes::{extend, number};

/// An operation on one element of up to 128 bits. An `f16x2` is one element, and vector forms repeat theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    operation: Operation,
    ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operation {
    Add,
    And,
    CompareAndSwap,
    Decrement,
    Exchange,
    Increment,
    Max,
    Min,
    Or,
    Xor,
}

impl Update {
    pub fn decode(instruction: &Instruction) -> Result<Update, Unsupported> {
        let mut modifiers = Modifiers::new(instruction);
        let ty = modifiers.ty()?;
        Update::with_type(modifiers, ty)
    }

    /// For a tensor reduction, whose type is in its tensor map.
    pub fn decode_as(instruction: &Instruction, ty: Type) -> Result<Update, Unsupported> {
        Update::with_type(Modifiers::new(instruction), ty)
    }

    fn with_type(mut modifiers: Modifiers, ty: Type) -> Result<Update, Unsupported> {
        use Operation::*;
        #[rustfmt::skip]
        let operation = modifiers.required(&[
            ("add", Add), ("and", And), ("cas", CompareAndSwap), ("dec", Decrement), ("exch", Exchange),
            ("inc", Increment), ("max", Max), ("min", Min), ("or", Or), ("xor", Xor),
        ])?;
        let is_known = match ty {
            B32 | U32 | S32 | B64 | U64 | S64 => true,
            B16 | B128 => matches!(operation, CompareAndSwap | Exchange),
            F32 | F64 => operation == Add,
            F16 | F16x2 | Bf16 | Bf16x2 => matches!(operation, Add | Min | Max),
            _ => false,
        };
        if !is_known {
            return modifiers.refuse();
        }
        // Half types never flush, and must say so.
        modifiers.discard(|word| describes_access(word) || (word == "noftz" && ty != F32));
        modifiers.finish()?;
        Ok(Update { operation, ty })
    }

    pub fn bytes(self) -> u32 {
        self.ty.bytes()
    }

    /// The element's new value. Bits past its width are ignored in the operands, and zero in the result.
    #[inline]
    pub fn apply(self, in_shared: bool, old: u128, b: u128, c: u128) -> u128 {
        let width = u128::MAX >> (128 - self.ty.bits());
        let (old, b) = (old & width, b & width);
        let value = |bits: u128| number(extend(bits as u64, self.ty.bits(), self.ty.is_signed()), self.ty.is_signed());
        width
            & match self.operation {
                _ if self.ty.is_float() => self.on_floats(in_shared, old as u64, b as u64).into(),
                Operation::Add => old + b,
                Operation::And => old & b,
                Operation::Or => old | b,
                Operation::Xor => old ^ b,
                Operation::Exchange => b,
                Operation::CompareAndSwap if old == b => c,
                Operation::CompareAndSwap => old,
                Operation::Increment if old >= b => 0,
                Operation::Increment => old + 1,
                Operation::Decrement if old == 0 || old > b => b,
                Operation::Decrement => old - 1,
                Operation::Min => value(old).min(value(b)) as u128,
                Operation::Max => value(old).max(value(b)) as u128,
            }
    }

    #[inline]
    fn on_floats(self, in_shared: bool, old: u64, b: u64) -> u64 {
        let combine = |old: f32, b: f32| match self.operation {
            Operation::Add => canonical(old + b),
            operation => canonical(Extremum::plain(operation == Operation::Max).of(old, b)),
        };
        let halves = |widen: fn(u32) -> f32, narrow: fn(f32) -> u32| {
            let half = |shift: u32| narrow(combine(widen((old >> shift) as u32), widen((b >> shift) as u32))) << shift;
            u64::from(half(0) | half(16))
        };
        match self.ty {
            // Global memory's adder flushes subnormals. In shared memory the card loops around an ordinary `add`.
            F32 => {
                let [old, b] = [old, b].map(|bits| flush(f32::from_bits(bits as u32), !in_shared));
                flush(combine(old, b), !in_shared).to_bits().into()
            }
            F64 => {
                let [old, b] = [old, b].map(f64::from_bits);
                // Global memory's adder passes a signalling NaN on as it is.
                let nan = [b, old].into_iter().find(|value| value.is_nan() && !in_shared);
                nan.unwrap_or_else(|| with_payload(old + b, [b, old])).to_bits()
            }
            F16 | F16x2 => halves(f16_to_f32, f32_to_f16),
            _ => halves(bf16_to_f32, f32_to_bf16),
        }
    }
}

/// The modifiers that say where and when, which are the executor's business.
#[rustfmt::skip]
fn describes_access(word: &str) -> bool {
    Space::from_name(word).is_some()
        || matches!(word,
            "relaxed" | "acquire" | "release" | "acq_rel" | "mmio" | "cta" | "cluster" | "gpu" | "sys"
            | "v2" | "v4" | "v8" | "L2::cache_hint" | "bulk_group" | "mbarrier::complete_tx::bytes"
            | "1d" | "2d" | "3d" | "4d" | "5d" | "tile" | "im2col_no_offs")
}
