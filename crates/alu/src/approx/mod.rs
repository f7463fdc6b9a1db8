//! The approximate instructions: the special-function unit, and the scaling that NVIDIA's compiler puts around it to
//! reach the subnormals.

mod parabola;
mod tables;
mod unit;

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Type::{self, *};
use warpcheck_simd::{Kernel, f16_to_f32, f32_to_f16};

use self::parabola::Lookup;
use crate::decoder::{Decoder, Result};
use crate::float::double::with_payload;
use crate::float::{NAN, SIGN, bf16_to_f32, canonical, flush};
use crate::lanes::Split;

/// Like `vectorised!`, for a body that reads one of the unit's tables.
macro_rules! using {
    ($table:ident, $rows:expr, |$values:tt: $ty:ty, $lookup:ident| $body:expr) => {
        tables::$table.kernel(
            $rows,
            #[inline(always)]
            move |$values: $ty, $lookup: &mut Lookup| $body,
        )
    };
}

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let ty = cx.modifiers.ty()?;
    let is_full = cx.opcode == Div && cx.modifiers.flag("full");
    if !is_full && !cx.modifiers.flag("approx") {
        return cx.refuse();
    }
    match ty {
        F32 => single(cx, is_full),
        F64 => double(cx),
        _ => half(cx, ty),
    }
}

/// `rcp.approx.ftz.f32` of one value.
pub fn approximate_reciprocal(a: f32) -> f32 {
    tables::RECIPROCAL.once(|table| unit::reciprocal(a, table))
}

/// Makes any subnormal a normal number.
const LIFT: f32 = (1 << 24) as f32;

fn single(cx: &mut Decoder, is_full: bool) -> Result<Kernel> {
    let ftz = cx.opcode != Tanh && cx.ftz(F32);
    let least = if ftz { 0.0 } else { f32::MIN_POSITIVE };
    // The operand, and one correction for the result if it was lifted, or another if not.
    let lifted = move |a: f32, yes: f32, no: f32| {
        let (scale, correction) = if a.abs() < least { (LIFT, yes) } else { (1.0, no) };
        (a * scale, correction)
    };
    if cx.opcode == Div {
        return Ok(using!(RECIPROCAL, cx.same(F32)?, |[a, b]: [f32; 2], table| divide(a, b, ftz, is_full, table)));
    }
    let (rows, is_cosine) = (cx.same(F32)?, cx.opcode == Cos);
    Ok(match cx.opcode {
        Lg2 => using!(LOGARITHM, rows, |[a]: [f32; 1], table| {
            let (a, excess) = lifted(a, 24.0, 0.0);
            canonical(unit::log2(a, table) - excess)
        }),
        Sqrt => using!(ROOT, rows, |[a]: [f32; 1], table| {
            let (a, scale) = lifted(a, 1.0 / 4096.0, 1.0);
            canonical(unit::root(a, table) * scale)
        }),
        Rsqrt => using!(RECIPROCAL_ROOT, rows, |[a]: [f32; 1], table| {
            let (a, scale) = lifted(a, 4096.0, 1.0);
            canonical(unit::reciprocal_root(a, table) * scale)
        }),
        Ex2 if ftz => using!(EXPONENTIAL, rows, |[a]: [f32; 1], table| unit::exp2(a, table)),
        Ex2 => using!(EXPONENTIAL, rows, |[a]: [f32; 1], table| {
            let result = unit::exp2(a * if a < -126.0 { 0.5 } else { 1.0 }, table);
            canonical(result * if a < -126.0 { result } else { 1.0 })
        }),
        Sin | Cos => using!(SINE, rows, |[a]: [f32; 1], table| unit::sine(a, is_cosine, table)),
        Tanh => using!(TANH, rows, |[a]: [f32; 1], table| unit::tanh(a, table)),
        Rcp if ftz => using!(RECIPROCAL, rows, |[a]: [f32; 1], table| unit::reciprocal(a, table)),
        Rcp => using!(RECIPROCAL, rows, |[a]: [f32; 1], table| divide(1.0, a, false, true, table)),
        _ => return cx.refuse(),
    })
}

/// Multiplies by the reciprocal, which for a divisor above 2^126 is flushed unless the range is full.
#[inline(always)]
fn divide(a: f32, b: f32, ftz: bool, is_full: bool, table: &mut Lookup) -> f32 {
    let scale = if is_full & (b.abs() > 1.0 / f32::MIN_POSITIVE) { 0.25 } else { 1.0 };
    let scale = if !ftz & (b.abs() < f32::MIN_POSITIVE) { LIFT } else { scale };
    let (a, reciprocal) = (flush(a * scale, ftz), unit::reciprocal(b * scale, table));
    // See `Format::flush_limit`.
    let is_flushed = ftz & ((2.0 * a * reciprocal).abs() < 2.0 * f32::MIN_POSITIVE);
    canonical(if is_flushed { 0f32.copysign(a * reciprocal) } else { a * reciprocal })
}

/// These are the `f32` functions, rounded toward zero.
fn half(cx: &mut Decoder, ty: Type) -> Result<Kernel> {
    let is_f16 = matches!(ty, F16 | F16x2);
    let is_known = matches!(ty, F16 | F16x2 | Bf16 | Bf16x2) && matches!(cx.opcode, Ex2 | Tanh);
    if !is_known || (cx.opcode == Ex2 && !is_f16 && !cx.modifiers.flag("ftz")) {
        return cx.refuse();
    }
    let (rows, is_exp2) = (cx.same::<1>(ty)?, cx.opcode == Ex2);
    // Replaces one half of `d` by the function of that half of `a`, so the other half of `a` outlives it.
    let one_half = |shift: u32| {
        let rows = cx.rows(rows.result, [rows.sources[0], rows.result]);
        macro_rules! of {
            ($table:ident, $function:path) => {
                using!($table, rows, |[a, d]: [u32; 2], table| {
                    let result =
                        $function(if is_f16 { f16_to_f32(a >> shift) } else { bf16_to_f32(a >> shift) }, table);
                    let bits = if is_f16 { cut_to_f16(result) } else { result.to_bits() >> 16 };
                    bits << shift | d & !(0xffff << shift)
                })
            };
        }
        if is_exp2 { of!(EXPONENTIAL, unit::exp2) } else { of!(TANH, unit::tanh) }
    };
    let (low, high) = (one_half(0), one_half(16));
    if ty.bits() == 16 {
        return Ok(low);
    }
    Ok(Box::new(move |registers| {
        low(registers);
        high(registers);
    }))
}

#[inline(always)]
fn cut_to_f16(value: f32) -> u32 {
    let subnormal = (value * LIFT).trunc() / LIFT;
    f32_to_f16(if value.abs() < 1.0 / 16384.0 { subnormal } else { f32::from_bits(value.to_bits() >> 13 << 13) })
}

fn double(cx: &mut Decoder) -> Result<Kernel> {
    let (ftz, rows) = (cx.modifiers.flag("ftz"), cx.same(F64)?);
    Ok(match (cx.opcode, ftz) {
        (Rcp, true) => using!(RECIPROCAL, rows, |[a]: [Split; 1], table| coarse::<false>(a.high, table)),
        (Rsqrt, true) => using!(RECIPROCAL_ROOT, rows, |[a]: [Split; 1], table| coarse::<true>(a.high, table)),
        (Rsqrt, false) => using!(RECIPROCAL_ROOT, rows, |[a]: [f64; 1], table| refined_reciprocal_root(a, table)),
        _ => return cx.refuse(),
    })
}

/// The reciprocal, or its root, of the upper word of an `f64`. The unit gets an `f32` of the same fraction.
#[inline(always)]
fn coarse<const ROOT: bool>(upper: u32, table: &mut Lookup) -> u64 {
    const INFINITY: u32 = 0x7ff << 20;
    let (sign, size) = (upper & SIGN, upper & !SIGN);
    let power = ((size >> 20) as i32 - 1023) >> u32::from(ROOT);
    let reduced = f32::from_bits(size.wrapping_sub((((power << u32::from(ROOT)) + 1023 - 127) << 20) as u32) << 3);
    let result = if ROOT { unit::reciprocal_root(reduced, table) } else { unit::reciprocal(reduced, table) };
    let result = (result.to_bits() >> 3) as i32 + ((1023 - 127 - power) << 20);
    let result = if (result < 1 << 20) | (size == INFINITY) { 0 } else { result as u32 };
    let result = if (size > INFINITY) | (ROOT & (sign != 0)) { NAN.to_bits() } else { sign | result };
    u64::from(if size < 1 << 20 { sign | INFINITY } else { result }) << 32
}

/// One step of Halley's method from the coarse result.
#[inline(always)]
fn refined_reciprocal_root(a: f64, table: &mut Lookup) -> f64 {
    let scale = if a < f64::MIN_POSITIVE { f64::from(1 << 27) } else { 1.0 };
    let lifted = a * (scale * scale);
    let guess = f64::from_bits(coarse::<true>((lifted.to_bits() >> 32) as u32, table));
    let error = lifted.mul_add(-(guess * guess), 1.0);
    let refined = error.mul_add(0.375, 0.5).mul_add(guess * error, guess) * scale;
    // The upper word of a signalling NaN may be that of infinity.
    let special = if a.is_nan() { a } else { guess };
    with_payload(if (a > 0.0) & a.is_finite() { refined } else { special }, [a])
}
