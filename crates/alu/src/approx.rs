//! The approximate instructions.
//!
//! The card interpolates in tables that are not public. These are within the manual's bounds, and have the card's
//! special cases. They call no maths library, so they vectorise and give the same bits on every host.

use std::f64::consts::{LN_2, LOG2_E, TAU};

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Type::*;
use warpcheck_simd::Kernel;

use crate::decoder::{Decoder, Result};
use crate::float::double::with_payload;
use crate::float::half::{Mode, bf16_kernel, f16_kernel};
use crate::float::single::{narrow, square_root};
use crate::float::{Format, Rounding, canonical, flush};
use crate::lanes::{each, vectorised};

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let (opcode, ty) = (cx.opcode, cx.modifiers.ty()?);
    let is_full = opcode == Div && cx.modifiers.flag("full");
    if !is_full && !cx.modifiers.flag("approx") {
        return cx.refuse();
    }
    let ftz = ty == F32 && opcode != Tanh && cx.ftz(ty);
    macro_rules! single {
        (|$values:tt| $body:expr) => {
            vectorised!(cx.same(F32)?, |values: [f32; _]| {
                let $values = each(values, |x| flush(x, ftz));
                canonical(flush($body, ftz))
            })
        };
    }
    macro_rules! half {
        ($kernel:ident, |$values:tt| $body:expr) => {
            $kernel(
                cx.same(ty)?,
                Mode::default(),
                #[inline(always)]
                |$values| $body,
            )
        };
    }
    Ok(match (opcode, ty) {
        (Ex2, F32) => single!(|[a]| exp2(a)),
        (Lg2, F32) => single!(|[a]| log2(a)),
        (Sin, F32) => single!(|[a]| sine(turns(a))),
        (Cos, F32) => single!(|[a]| sine(0.25 - fraction(turns(a)).abs())),
        (Tanh, F32) => single!(|[a]| tanh(a)),
        (Rcp, F32) => single!(|[a]| 1.0 / a),
        (Sqrt, F32) => single!(|[a]| square_root(a)),
        (Rsqrt, F32) => single!(|[a]| 1.0 / a.sqrt()),
        (Div, F32) => single!(|[a, b]| divide(a, b, is_full)),
        (Ex2, F16 | F16x2) => half!(f16_kernel, |[a]| truncate::<13>(exp2(a))),
        (Tanh, F16 | F16x2) => half!(f16_kernel, |[a]| truncate::<13>(tanh(a))),
        (Ex2, Bf16 | Bf16x2) if cx.modifiers.flag("ftz") => {
            half!(bf16_kernel, |[a]| truncate::<16>(flush(exp2(a), true)))
        }
        (Tanh, Bf16 | Bf16x2) => half!(bf16_kernel, |[a]| truncate::<16>(tanh(a))),
        (Rcp, F64) if cx.modifiers.flag("ftz") => {
            vectorised!(cx.same(ty)?, |[a]: [u64; 1]| on_upper_word(a, |a| 1.0 / a))
        }
        (Rsqrt, F64) if cx.modifiers.flag("ftz") => {
            vectorised!(cx.same(ty)?, |[a]: [u64; 1]| on_upper_word(a, |a| 1.0 / a.sqrt()))
        }
        (Rsqrt, F64) => vectorised!(cx.same(ty)?, |[a]: [f64; 1]| with_payload(1.0 / a.sqrt(), [a])),
        _ => return cx.refuse(),
    })
}

/// Multiplies by the reciprocal, which for a divisor above 2^126 is flushed unless the division is `.full`.
#[inline(always)]
fn divide(a: f32, b: f32, is_full: bool) -> f32 {
    let scale = if is_full & (b.abs() > 1.0 / f32::MIN_POSITIVE) { 0.25 } else { 1.0 };
    let scale = if b.abs() < f32::MIN_POSITIVE { (1 << 24) as f32 } else { scale };
    (a * scale) * flush(1.0 / (b * scale), true)
}

/// The half-precision forms round toward zero.
#[inline(always)]
fn truncate<const DROPPED: u32>(value: f32) -> f32 {
    f32::from_bits(canonical(value).to_bits() >> DROPPED << DROPPED)
}

/// The coarse `f64` forms read and write only the upper 32 bits.
#[inline(always)]
fn on_upper_word(bits: u64, function: impl Fn(f64) -> f64) -> u64 {
    const UPPER: u64 = !0 << 32;
    let flushed = |x: f64| if x.abs() < f64::MIN_POSITIVE { 0f64.copysign(x) } else { x };
    let result = flushed(function(flushed(f64::from_bits(bits & UPPER))));
    UPPER & if result.is_nan() { Format::F64.nan() } else { result.to_bits() }
}

/// Horner's rule, from the constant term up.
macro_rules! polynomial {
    ($x:ident; $last:expr) => { $last };
    ($x:ident; $first:expr, $($rest:expr),+) => { $first + $x * polynomial!($x; $($rest),+) };
}

#[inline(always)]
fn exp2(a: f32) -> f32 {
    // Adding this rounds to a whole number, which is then in the sum's low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    const fn term(power: u32) -> f32 {
        let (mut term, mut n) = (1.0, 1);
        while n <= power {
            (term, n) = (term * LN_2 / n as f64, n + 1);
        }
        term as f32
    }
    let a = a.clamp(-200.0, 200.0);
    let whole = (a + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let x = a - ((a + ROUNDER) - ROUNDER);
    let [c1, c2, c3, c4, c5, c6, c7] = const { [term(1), term(2), term(3), term(4), term(5), term(6), term(7)] };
    let power = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) as u32) << 23);
    // Scaling in two steps reaches the subnormals and infinity.
    polynomial!(x; 1.0, c1, c2, c3, c4, c5, c6, c7) * power(whole >> 1) * power(whole.wrapping_sub(whole >> 1))
}

#[inline(always)]
fn log2(a: f32) -> f32 {
    // Splits `a` into a power of two and a factor between √½ and √2.
    let bits = f64::from(a).to_bits();
    let exponent = (bits.wrapping_sub(std::f64::consts::FRAC_1_SQRT_2.to_bits()) >> 32) as i32 >> 20;
    let factor = f64::from_bits(bits.wrapping_sub((exponent as u64) << 52));
    let ratio = (factor - 1.0) / (factor + 1.0);
    let square = ratio * ratio;
    let atanh = ratio * polynomial!(square; 1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0);
    let ordinary = (f64::from(exponent) + 2.0 * LOG2_E * atanh) as f32;
    let special = if a < 0.0 { f32::NAN } else { a };
    let special = if a == 0.0 { f32::NEG_INFINITY } else { special };
    if (a > 0.0) & (a < f32::INFINITY) { ordinary } else { special }
}

/// The card first scales an angle in `f32`, which is where most of its error comes from.
#[inline(always)]
fn turns(radians: f32) -> f64 {
    flush(narrow(f64::from(radians) * f64::from((1.0 / TAU) as f32), Rounding::TowardZero), true).into()
}

/// The distance from the nearest whole number.
#[inline(always)]
fn fraction(value: f64) -> f64 {
    value - value.round_ties_even()
}

#[inline(always)]
fn sine(turns: f64) -> f32 {
    let part = fraction(turns.abs());
    let x = TAU * if part.abs() > 0.25 { 0.5f64.copysign(part) - part } else { part };
    let square = x * x;
    let series = polynomial!(square; 1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0,
        -1.0 / 39_916_800.0, 1.0 / 6_227_020_800.0);
    (x * series * 1f64.copysign(turns)) as f32
}

#[inline(always)]
fn tanh(a: f32) -> f32 {
    let square = a * a;
    let near_zero = a * polynomial!(square; 1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0);
    let elsewhere = (1.0 - 2.0 / (exp2(a.abs() * (2.0 * LOG2_E) as f32) + 1.0)).copysign(a);
    if a.abs() < 0.25 { near_zero } else { elsewhere }
}
