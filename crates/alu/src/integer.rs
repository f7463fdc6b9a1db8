//! Integer arithmetic.

use warpcheck_ptx::Opcode::{self, *};
use warpcheck_ptx::Type::{self, *};
use warpcheck_simd::Kernel;

use crate::decoder::{Decoder, Result};
use crate::lanes::{Split, Value, extend, for_type, mask, number, saturate, vectorised};

/// Expands `$body` for each of the six integer types.
macro_rules! for_integer {
    ($cx:ident, $ty:expr, $name:ident, $body:expr) => {
        for_type!($cx, $ty, $name in [U16 => u16, S16 => i16, U32 => u32, S32 => i32, U64 => u64, S64 => i64], $body)
    };
}

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let ty = cx.modifiers.ty()?;
    match ty {
        U16x2 | S16x2 => return packed(cx, ty),
        U16 | S16 | U32 | S32 | U64 | S64 => {}
        _ => return cx.refuse(),
    }
    // The low bits of a sum or product depend on low bits alone, so 16-bit forms share the 32-bit kernels.
    let wide = ty.bits() == 64;
    Ok(match cx.opcode {
        Add if ty == S32 && cx.modifiers.flag("sat") => {
            vectorised!(cx.same(ty)?, |[a, b]: [i32; 2]| a.saturating_add(b))
        }
        Sub if ty == S32 && cx.modifiers.flag("sat") => {
            vectorised!(cx.same(ty)?, |[a, b]: [i32; 2]| a.saturating_sub(b))
        }
        Add if wide => vectorised!(cx.same(ty)?, |[a, b]: [Split; 2]| a.plus(b)),
        Add => vectorised!(cx.same(ty)?, |[a, b]: [u32; 2]| a.wrapping_add(b)),
        Sub if wide => vectorised!(cx.same(ty)?, |[a, b]: [Split; 2]| a.minus(b)),
        Sub => vectorised!(cx.same(ty)?, |[a, b]: [u32; 2]| a.wrapping_sub(b)),
        Neg if wide => vectorised!(cx.same(ty)?, |[a]: [Split; 1]| Split::default().minus(a)),
        Neg => vectorised!(cx.same(ty)?, |[a]: [u32; 1]| a.wrapping_neg()),
        Abs => for_type!(cx, ty, T in [S16 => i16, S32 => i32, S64 => i64], {
            vectorised!(cx.same(ty)?, |[a]: [T; 1]| a.wrapping_abs())
        }),
        Min if ty == S32 && cx.modifiers.flag("relu") => vectorised!(cx.same(ty)?, |[a, b]: [i32; 2]| a.min(b).max(0)),
        Max if ty == S32 && cx.modifiers.flag("relu") => vectorised!(cx.same(ty)?, |[a, b]: [i32; 2]| a.max(b).max(0)),
        Min => for_integer!(cx, ty, T, vectorised!(cx.same(ty)?, |[a, b]: [T; 2]| a.min(b))),
        Max => for_integer!(cx, ty, T, vectorised!(cx.same(ty)?, |[a, b]: [T; 2]| a.max(b))),
        Mul => multiply(cx, ty)?,
        Mad => multiply_add(cx, ty)?,
        Div | Rem => divide(cx, ty)?,
        Sad => {
            let signed = ty.is_signed();
            cx.same(ty)?.scalar(move |[a, b, c]| c.wrapping_add(number(a, signed).abs_diff(number(b, signed)) as u64))
        }
        _ => return cx.refuse(),
    })
}

impl Split {
    #[inline(always)]
    fn plus(self, other: Split) -> Split {
        let low = self.low.wrapping_add(other.low);
        Split { low, high: self.high.wrapping_add(other.high).wrapping_add(u32::from(low < self.low)) }
    }

    #[inline(always)]
    fn minus(self, other: Split) -> Split {
        let high = self.high.wrapping_sub(other.high).wrapping_sub(u32::from(self.low < other.low));
        Split { low: self.low.wrapping_sub(other.low), high }
    }

    #[inline(always)]
    fn times(self, other: Split) -> Split {
        let Split { low, high } = self.low.widening(other.low).into_words();
        let cross = self.low.wrapping_mul(other.high).wrapping_add(self.high.wrapping_mul(other.low));
        Split { low, high: high.wrapping_add(cross) }
    }
}

/// A multiplication that loses no bits.
trait Widening {
    type Wide;
    fn widening(self, other: Self) -> Self::Wide;
}

macro_rules! widening {
    ($($narrow:ty => $wide:ty),*) => {$(
        impl Widening for $narrow {
            type Wide = $wide;

            #[inline(always)]
            fn widening(self, other: Self) -> $wide {
                <$wide>::from(self).wrapping_mul(other.into())
            }
        }
    )*};
}
widening!(u16 => u32, i16 => i32, u32 => u64, i32 => i64, u64 => u128, i64 => i128);

/// The part of a product that is kept.
#[derive(Clone, Copy)]
enum Part {
    Low,
    High,
    Wide,
}

const PARTS: &[(&str, Part)] = &[("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)];

fn twice_as_wide(ty: Type) -> Type {
    if ty.bits() == 16 { B32 } else { B64 }
}

fn multiply(cx: &mut Decoder, ty: Type) -> Result<Kernel> {
    Ok(match cx.modifiers.required(PARTS)? {
        Part::Low if ty.bits() == 64 => vectorised!(cx.same(ty)?, |[a, b]: [Split; 2]| a.times(b)),
        Part::Low => vectorised!(cx.same(ty)?, |[a, b]: [u32; 2]| a.wrapping_mul(b)),
        Part::High => {
            for_integer!(cx, ty, T, vectorised!(cx.same(ty)?, |[a, b]: [T; 2]| (a.widening(b) >> T::BITS) as T))
        }
        Part::Wide => for_type!(cx, ty, T in [U16 => u16, S16 => i16, U32 => u32, S32 => i32], {
            vectorised!(cx.bind(twice_as_wide(ty), [ty; 2])?, |[a, b]: [T; 2]| a.widening(b))
        }),
    })
}

fn multiply_add(cx: &mut Decoder, ty: Type) -> Result<Kernel> {
    Ok(match cx.modifiers.required(PARTS)? {
        Part::Low if ty.bits() == 64 => vectorised!(cx.same(ty)?, |[a, b, c]: [Split; 3]| a.times(b).plus(c)),
        Part::Low => vectorised!(cx.same(ty)?, |[a, b, c]: [u32; 3]| a.wrapping_mul(b).wrapping_add(c)),
        Part::High => {
            let sat = ty == S32 && cx.modifiers.flag("sat");
            cx.same(ty)?.scalar(move |[a, b, c]| add_saturating_if(sat, high_product(a, b, ty), c))
        }
        Part::Wide => {
            let rows = cx.bind(twice_as_wide(ty), [ty, ty, twice_as_wide(ty)])?;
            match ty {
                U16 => vectorised!(rows, |(a, b, c): (u16, u16, u32)| a.widening(b).wrapping_add(c)),
                S16 => vectorised!(rows, |(a, b, c): (i16, i16, i32)| a.widening(b).wrapping_add(c)),
                _ => for_type!(cx, ty, T in [U32 => u32, S32 => i32], {
                    vectorised!(rows, |(a, b, c): (T, T, Split)| a.widening(b).into_words().plus(c))
                }),
            }
        }
    })
}

/// The upper half of the product of two extended values.
pub(crate) fn high_product(a: u64, b: u64, ty: Type) -> u64 {
    (number(a, ty.is_signed()).wrapping_mul(number(b, ty.is_signed())) >> ty.bits()) as u64
}

/// Only `.s32` can saturate.
fn add_saturating_if(sat: bool, a: u64, b: u64) -> u64 {
    let sum = a.wrapping_add(b);
    if sat { saturate(number(sum, true), 32, true) as u64 } else { sum }
}

/// PTX leaves a zero divisor's result open. The card gives all ones, as quotient and as remainder.
fn divide(cx: &mut Decoder, ty: Type) -> Result<Kernel> {
    let (rows, remainder, signed) = (cx.same(ty)?, cx.opcode == Rem, ty.is_signed());
    if ty.bits() == 64 {
        let short = vectorised!(rows, |[a, b]: [u32; 2]| {
            let quotient = low_word((f64::from(a) / f64::from(b)).trunc());
            let low = if remainder { a.wrapping_sub(quotient.wrapping_mul(b)) } else { quotient };
            Split { low: low | mask(b == 0), high: mask(b == 0) }
        });
        let long = rows.scalar(move |[a, b]| match (remainder, signed) {
            _ if b == 0 => u64::MAX,
            (false, false) => a / b,
            (true, false) => a % b,
            (false, true) => (a as i64).wrapping_div(b as i64) as u64,
            (true, true) => (a as i64).wrapping_rem(b as i64) as u64,
        });
        return Ok(rows.by_size(short, long));
    }
    Ok(for_type!(cx, ty, T in [U16 => u16, S16 => i16, U32 => u32, S32 => i32], {
        vectorised!(rows, |[a, b]: [T; 2]| {
            // Vector units divide only floats. An `f64` is precise enough never to round up to the next integer.
            let quotient = low_word((f64::from(a) / f64::from(b)).trunc()) as T;
            let result = if remainder { a.wrapping_sub(quotient.wrapping_mul(b)) } else { quotient };
            if b == 0 { !0 } else { result }
        })
    }))
}

/// The low 32 bits of a whole number below 2^51 in magnitude. Unlike `as`, this vectorises.
#[inline(always)]
pub(crate) fn low_word(whole: f64) -> u32 {
    (whole + (3u64 << 51) as f64).to_bits() as u32
}

fn packed(cx: &mut Decoder, ty: Type) -> Result<Kernel> {
    let opcode = cx.opcode;
    if !matches!(opcode, Add | Min | Max) {
        return cx.refuse();
    }
    let least = if opcode != Add && ty == S16x2 && cx.modifiers.flag("relu") { 0 } else { i32::MIN };
    let extension = Extension::new(16, ty.is_signed());
    Ok(vectorised!(cx.same(ty)?, |[a, b]: [u32; 2]| {
        let half = |shift: u32| {
            let (a, b) = (extension.of(a >> shift) as i32, extension.of(b >> shift) as i32);
            let result = match opcode {
                Min => a.min(b),
                Max => a.max(b),
                _ => a.wrapping_add(b),
            };
            (result.max(least) as u32 & 0xffff) << shift
        };
        half(0) | half(16)
    }))
}

/// Extends a field to 32 bits with no branch, whatever its width and sign.
#[derive(Clone, Copy)]
pub(crate) struct Extension {
    field: u32,
    sign: u32,
}

impl Extension {
    pub fn new(bits: u32, signed: bool) -> Extension {
        let bits = bits.min(32);
        Extension { field: u32::MAX >> (32 - bits), sign: u32::from(signed) << (bits - 1) }
    }

    #[inline(always)]
    pub fn of(self, value: u32) -> u32 {
        ((value & self.field) ^ self.sign).wrapping_sub(self.sign)
    }
}

pub(crate) fn multiply_24(cx: &mut Decoder) -> Result<Kernel> {
    let signed = cx.modifiers.signed_word()?;
    let ty = if signed { S32 } else { U32 };
    let shift = cx.modifiers.required(&[("lo", 0), ("hi", 16)])?;
    let product = move |a, b| (extend(a, 24, signed).wrapping_mul(extend(b, 24, signed)) as i64 >> shift) as u64;
    Ok(match cx.opcode {
        Mul24 if shift == 0 => {
            let extension = Extension::new(24, signed);
            vectorised!(cx.same(ty)?, |[a, b]: [u32; 2]| extension.of(a).wrapping_mul(extension.of(b)))
        }
        Mul24 => cx.same(ty)?.scalar(move |[a, b]| product(a, b)),
        _ => {
            let sat = signed && shift == 16 && cx.modifiers.flag("sat");
            cx.same(ty)?.scalar(move |[a, b, c]| add_saturating_if(sat, product(a, b), c))
        }
    })
}

pub(crate) fn dot_product(cx: &mut Decoder) -> Result<Kernel> {
    let (a_signed, b_signed) = (cx.modifiers.signed_word()?, cx.modifiers.signed_word()?);
    let of_b = Extension::new(8, b_signed);
    Ok(if cx.opcode == Opcode::Dp4a {
        let of_a = Extension::new(8, a_signed);
        vectorised!(cx.same(B32)?, |[a, b, c]: [u32; 3]| {
            let term = |shift: u32| of_a.of(a >> shift).wrapping_mul(of_b.of(b >> shift));
            c.wrapping_add(term(0)).wrapping_add(term(8)).wrapping_add(term(16)).wrapping_add(term(24))
        })
    } else {
        let (of_a, first) = (Extension::new(16, a_signed), cx.modifiers.required(&[("lo", 0u32), ("hi", 16)])?);
        vectorised!(cx.same(B32)?, |[a, b, c]: [u32; 3]| {
            let term = |shift: u32| of_a.of(a >> (2 * shift)).wrapping_mul(of_b.of(b.wrapping_shr(first) >> shift));
            c.wrapping_add(term(0)).wrapping_add(term(8))
        })
    })
}
