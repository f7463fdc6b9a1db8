//! The card's special-function unit (`MUFU`), bit for bit.
//!
//! Each function reduces its operand to a position in its own table, and cuts the value there short. All but
//! `tanh` take a subnormal operand for zero, and never give one.

use super::parabola::{Lookup, WITHIN};
use crate::float::{NAN, SIGN};
use crate::lanes::mask;

const FRACTION: u32 = (1 << 23) - 1;
const LEAST_NORMAL: u32 = 1 << 23;
const ONE: u32 = 127 << 23;
const INFINITY: u32 = 255 << 23;

/// Rounds toward zero, for a value in the normal range.
#[inline(always)]
fn cut(value: f64) -> f32 {
    f64::from_bits(value.to_bits() >> 29 << 29) as f32
}

/// The bits of a positive `value * 2^power`.
#[inline(always)]
fn scaled(value: f32, power: i32) -> u32 {
    let bits = (value.to_bits() as i32).wrapping_add(power << 23);
    bits as u32 & mask(bits >= LEAST_NORMAL as i32)
}

#[inline(always)]
fn exponent(a: f32) -> i32 {
    (a.abs().to_bits() >> 23) as i32 - 127
}

/// The low 32 bits of a magnitude in fixed point.
#[inline(always)]
fn fixed(a: f32, fraction_bits: i32) -> u32 {
    let (significand, shift) = (a.to_bits() & FRACTION | LEAST_NORMAL, exponent(a) + fraction_bits - 23);
    significand.unbounded_shl(shift as u32) | significand.unbounded_shr(shift.wrapping_neg() as u32)
}

/// The result for an operand that is zero, or negative or NaN, or infinite, or else `ordinary`.
#[inline(always)]
fn of_positive(a: f32, at_zero: u32, at_infinity: u32, ordinary: u32) -> f32 {
    let result = if a.to_bits() == INFINITY { at_infinity } else { ordinary };
    let result = if a.to_bits() > INFINITY { NAN.to_bits() } else { result };
    f32::from_bits(if a.to_bits() & INFINITY == 0 { at_zero } else { result })
}

#[inline(always)]
pub(super) fn reciprocal(a: f32, table: &mut Lookup) -> f32 {
    let ordinary = scaled(cut(table.at((a.to_bits() & FRACTION) << 1)), -exponent(a));
    let size = if a.to_bits() & INFINITY == 0 { INFINITY } else { ordinary };
    if a.is_nan() { NAN } else { f32::from_bits(size | a.to_bits() & SIGN) }
}

/// Where `a` lies between two powers of four.
#[inline(always)]
fn between_squares(a: f32) -> u32 {
    a.to_bits().wrapping_sub(ONE) % (2 * LEAST_NORMAL)
}

#[inline(always)]
pub(super) fn reciprocal_root(a: f32, table: &mut Lookup) -> f32 {
    let near = cut(table.at(between_squares(a)));
    let ordinary = scaled(if between_squares(a) == 0 { 1.0 } else { near }, -(exponent(a) >> 1));
    of_positive(a, INFINITY | a.to_bits() & SIGN, 0, ordinary)
}

#[inline(always)]
pub(super) fn root(a: f32, table: &mut Lookup) -> f32 {
    let ordinary = scaled(cut(table.at(between_squares(a))), exponent(a) >> 1);
    of_positive(a, a.to_bits() & SIGN, INFINITY, ordinary)
}

#[inline(always)]
pub(super) fn exp2(a: f32, table: &mut Lookup) -> f32 {
    let size = fixed(f32::from_bits(a.abs().to_bits().min(128f32.to_bits())), 23);
    // A negative operand's fraction is complemented, not negated.
    let power = if a < 0.0 { (!size).wrapping_add(u32::from(size & FRACTION == 0)) } else { size };
    let result = scaled(cut(table.at(power & FRACTION)), power as i32 >> 23);
    if a.is_nan() { NAN } else { f32::from_bits(result) }
}

#[inline(always)]
pub(super) fn log2(a: f32, table: &mut Lookup) -> f32 {
    const STEPS: f64 = (1u64 << 36) as f64;
    // A negative result is complemented too, which leaves it one step short.
    let steps = (table.at(a.to_bits() & FRACTION) * STEPS).floor() + f64::from(i32::from(a < 1.0));
    let ordinary = cut(f64::from(exponent(a)) + steps / STEPS).to_bits() & mask(a != 1.0);
    of_positive(a, INFINITY | SIGN, INFINITY, ordinary)
}

/// Includes the multiplication that turns radians into turns, which is where most of the error comes from.
#[inline(always)]
pub(super) fn sine(radians: f32, is_cosine: bool, table: &mut Lookup) -> f32 {
    let turns = cut(f64::from(radians) * f64::from((1.0 / std::f64::consts::TAU) as f32));
    let angle = fixed(turns, 25).wrapping_add(u32::from(is_cosine) << 23);
    let size = cut(table.at((angle ^ mask(angle & 1 << 23 != 0)) & FRACTION));
    let sign = (angle << 7 ^ radians.to_bits() & mask(!is_cosine)) & SIGN;
    if radians.is_finite() { f32::from_bits(size.to_bits() | sign) } else { NAN }
}

#[inline(always)]
pub(super) fn tanh(a: f32, table: &mut Lookup) -> f32 {
    const LEAST: u32 = ONE - (8 << 23);
    const MOST: u32 = ONE + (3 << 23);
    let size = a.abs().to_bits();
    let (mut start, mut bits, mut first) = (0, 0, 0);
    // Each octave has its own number of pieces, a power of two.
    for (octave, count_bits) in (0..).zip([0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3]) {
        (start, bits) = if size >= LEAST + (octave << 23) { (first << WITHIN, count_bits) } else { (start, bits) };
        first += 1 << count_bits;
    }
    let ordinary = cut(table.at(start + ((size & FRACTION) << bits >> 6))).to_bits();
    let result = if size >= MOST { ONE } else { ordinary };
    if a.is_nan() { NAN } else { f32::from_bits(if size < LEAST { size } else { result }).copysign(a) }
}
