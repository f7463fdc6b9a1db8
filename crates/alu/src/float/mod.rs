//! Floating-point arithmetic.
//!
//! The host only ever rounds to nearest. Other roundings start from a wider result that remembers whether it is exact.

pub(crate) mod double;
mod exact;
mod format;
mod half;
mod single;

pub(crate) use exact::Exact;
pub(crate) use format::{Format, Rounding};
pub(crate) use half::{bf16_to_f32, f32_to_bf16};
use warpcheck_ptx::Opcode;
use warpcheck_ptx::Type::{self, *};
use warpcheck_simd::Kernel;

use crate::approx;
use crate::decoder::{Decoder, Modifiers, Result};
use crate::lanes::{Split, mask, vectorised};

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    if cx.instruction.has("approx") || cx.instruction.has("full") {
        return approx::decode(cx);
    }
    match (cx.opcode, cx.modifiers.ty()?) {
        (Opcode::Testp, ty @ (F32 | F64)) => classify(cx, ty),
        (Opcode::Copysign, F32) => Ok(vectorised!(cx.same(F32)?, |[sign, a]: [f32; 2]| a.copysign(sign))),
        (Opcode::Copysign, F64) => Ok(vectorised!(cx.same(F64)?, |[sign, a]: [Split; 2]| Split {
            low: a.low,
            high: a.high & !SIGN | sign.high & SIGN
        })),
        (_, F32) => single::decode(cx),
        (_, F64) => double::decode(cx),
        (_, ty @ (F16 | F16x2 | Bf16 | Bf16x2)) => half::decode(cx, ty),
        _ => cx.refuse(),
    }
}

fn classify(cx: &mut Decoder, ty: Type) -> Result<Kernel> {
    let format = if ty == F32 { Format::F32 } else { Format::F64 };
    let (normal, infinity) = (format.least_normal(), format.largest() + 1);
    // A class is a range of magnitudes. PTX counts zero as normal.
    let (range, with_zero) = cx.modifiers.required(&[
        ("finite", ([0, infinity - 1], true)),
        ("infinite", ([infinity, infinity], false)),
        ("number", ([0, infinity], true)),
        ("notanumber", ([infinity + 1, u64::MAX], false)),
        ("normal", ([normal, infinity - 1], true)),
        ("subnormal", ([1, normal - 1], false)),
    ])?;
    Ok(cx.bind(Pred, [ty])?.scalar(move |[a]| {
        let magnitude = a & !format.sign();
        mask((range[0]..=range[1]).contains(&magnitude) || (with_zero && magnitude == 0)).into()
    }))
}

pub(crate) const SIGN: u32 = 1 << 31;

/// The only NaN that the card's `f32` arithmetic gives. It narrows to the canonical NaN of each smaller format.
pub(crate) const NAN: f32 = f32::from_bits(0x7fff_ffff);

#[inline(always)]
pub(crate) fn canonical(value: f32) -> f32 {
    if value.is_nan() { NAN } else { value }
}

/// Replaces a magnitude below `limit` by a zero of the same sign.
#[inline(always)]
pub(crate) fn flush_below(value: f32, limit: f32) -> f32 {
    if value.abs() < limit { 0f32.copysign(value) } else { value }
}

#[inline(always)]
pub(crate) fn flush(value: f32, ftz: bool) -> f32 {
    flush_below(value, if ftz { f32::MIN_POSITIVE } else { 0.0 })
}

/// `.sat`: NaN and -0 become +0.
#[inline(always)]
pub(crate) fn clamp_to_unit(value: f32) -> f32 {
    let at_most_one = if value > 1.0 { 1.0 } else { value };
    if value > 0.0 { at_most_one } else { 0.0 }
}

/// `.relu`: -0 becomes +0, and NaN stays.
#[inline(always)]
pub(crate) fn relu(value: f32) -> f32 {
    if value <= 0.0 { 0.0 } else { value }
}

/// Defines the sum of two floats "rounded to odd": an inexact result is cut short and has its last bit set. Rounding
/// that to a format at least two bits narrower gives what rounding the true sum would.
macro_rules! rounding_to_odd {
    ($module:ident, $float:ty, $bits:ty) => {
        pub(crate) mod $module {
            /// From a result rounded to nearest, and what that rounding left out.
            #[inline(always)]
            pub fn from_nearest(nearest: $float, error: $float) -> $float {
                let overshot = (nearest.to_bits() ^ error.to_bits()) >> (<$bits>::BITS - 1);
                let odd = <$float>::from_bits(nearest.to_bits().wrapping_sub(overshot) | 1);
                if error.abs() > 0.0 { odd } else { nearest }
            }

            #[inline(always)]
            pub fn sum(a: $float, b: $float) -> $float {
                // Knuth's two-sum.
                let sum = a + b;
                let b_part = sum - a;
                from_nearest(sum, (a - (sum - b_part)) + (b - b_part))
            }
        }
    };
}
rounding_to_odd!(odd32, f32, u32);
rounding_to_odd!(odd64, f64, u64);

/// `min` or `max` of an `f32`, or of a narrower type that was widened to one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Extremum {
    is_max: bool,
    keeps_nan: bool,
    xorsign_abs: bool,
}

impl Extremum {
    pub fn plain(is_max: bool) -> Extremum {
        Extremum { is_max, keeps_nan: false, xorsign_abs: false }
    }

    fn decode(opcode: Opcode, modifiers: &mut Modifiers) -> Result<Extremum> {
        let (keeps_nan, xorsign_abs) = (modifiers.flag("NaN"), modifiers.flag("xorsign"));
        if xorsign_abs != modifiers.flag("abs") {
            return modifiers.refuse();
        }
        Ok(Extremum { is_max: opcode == Opcode::Max, keeps_nan, xorsign_abs })
    }

    /// A number beats a NaN, and -0 is less than +0.
    #[inline(always)]
    pub fn of(self, a: f32, b: f32) -> f32 {
        let dropped = SIGN & mask(self.xorsign_abs);
        let (x, y) = (a.to_bits() & !dropped, b.to_bits() & !dropped);
        let rank = |bits: u32| (bits ^ (bits as i32 >> 31) as u32 >> 1 ^ mask(self.is_max)) as i32;
        let first = b.is_nan() | (!a.is_nan() & (rank(x) < rank(y)));
        let result = f32::from_bits(if first { x } else { y } | (a.to_bits() ^ b.to_bits()) & dropped);
        if self.keeps_nan & (a.is_nan() | b.is_nan()) { NAN } else { result }
    }
}
