//! `f32` arithmetic.

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Type::F32;
use warpcheck_simd::Kernel;

use super::{Extremum, Format, NAN, Rounding, SIGN, canonical, clamp_to_unit, flush, odd64};
use crate::decoder::{Decoder, Result};
use crate::lanes::{Rows, each, mask, vectorised};

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let ftz = cx.ftz(F32);
    match cx.opcode {
        Abs => return Ok(vectorised!(cx.same(F32)?, |[a]: [f32; 1]| canonical(flush(a, ftz).abs()))),
        Neg => return Ok(vectorised!(cx.same(F32)?, |[a]: [f32; 1]| canonical(-flush(a, ftz)))),
        Min | Max => {
            let extremum = Extremum::decode(cx.opcode, &mut cx.modifiers)?;
            if !ftz && extremum == Extremum::plain(cx.opcode == Max) {
                return Ok(plain_extremum(cx.same(F32)?, cx.opcode == Max));
            }
            return Ok(vectorised!(cx.same(F32)?, |[a, b]: [f32; 2]| canonical(
                extremum.of(flush(a, ftz), flush(b, ftz))
            )));
        }
        _ => {}
    }
    let rounding = Rounding::decode(&mut cx.modifiers).unwrap_or(Rounding::NearestEven);
    let sat = matches!(cx.opcode, Add | Sub | Mul | Fma | Mad) && cx.modifiers.flag("sat");
    let mode = Mode { rounding, ftz, sat };
    // Each operation three ways: as the host rounds it; twice that, for `.ftz`; and in `f64`, where a product is exact
    // and a quotient or root cannot land on an `f32` unless it is one.
    macro_rules! operation {
        (|$values:tt| $nearest:expr, $twice:expr, $wide:expr) => {
            mode.kernel(
                cx.same(F32)?,
                #[inline(always)]
                |$values| $nearest,
                #[inline(always)]
                |$values| $twice,
                #[inline(always)]
                move |$values| $wide,
            )
        };
    }
    Ok(match cx.opcode {
        Add => operation!(|[a, b]| a + b, 2.0 * (a + b), sum(a, b, rounding)),
        Sub => operation!(|[a, b]| a - b, 2.0 * (a - b), sum(a, -b, rounding)),
        Mul => operation!(|[a, b]| a * b, (2.0 * a) * b, a * b),
        Fma if rounding != Rounding::NearestEven && !ftz && !sat => directed_fma(cx.same(F32)?, rounding),
        Fma | Mad => operation!(|[a, b, c]| a.mul_add(b, c), (2.0 * a).mul_add(b, 2.0 * c), sum(a * b, c, rounding)),
        Div => operation!(|[a, b]| a / b, (2.0 * a) / b, a / b),
        Rcp => operation!(|[a]| 1.0 / a, 2.0 * (1.0 / a), 1.0 / a),
        Sqrt => operation!(|[a]| square_root(a), 2.0 * square_root(a), a.sqrt()),
        _ => return cx.refuse(),
    })
}

fn plain_extremum(rows: Rows<2>, is_max: bool) -> Kernel {
    // A maximum is the minimum of the negations, negated.
    let flip = SIGN & mask(is_max);
    vectorised!(rows, |values: [u32; 2]| {
        let [a, b] = each(values, |bits| f32::from_bits(bits ^ flip));
        let least = if (a < b) | b.is_nan() { a } else { b };
        canonical(f32::from_bits((least.to_bits() | a.to_bits() & mask(a == b)) ^ flip))
    })
}

/// `expf` has one of these, so it has a kernel of its own: round to nearest, then step to the neighbour if need be.
fn directed_fma(rows: Rows<3>, rounding: Rounding) -> Kernel {
    // Rounding down is rounding the negation up.
    let (flip, is_toward_zero) = (SIGN & mask(rounding == Rounding::Down), rounding == Rounding::TowardZero);
    vectorised!(rows, |(a, b, c): (u32, f32, u32)| {
        let (a, c) = (f32::from_bits(a ^ flip), f32::from_bits(c ^ flip));
        let (nearest, product) = (a.mul_add(b, c), f64::from(a) * f64::from(b));
        // Taking the result from the larger term is exact, so the error has the right sign.
        let (large, small) =
            if product.abs() >= f64::from(c).abs() { (product, c.into()) } else { (c.into(), product) };
        let error = (large - f64::from(nearest)) + small;
        let (too_low, too_high, is_negative) = (error > 0.0, error < 0.0, nearest.is_sign_negative());
        let outward = too_low & !is_negative & !is_toward_zero;
        let inward = (too_low & is_negative) | (too_high & !is_negative & is_toward_zero);
        canonical(f32::from_bits(nearest.to_bits().wrapping_sub(mask(outward)).wrapping_add(mask(inward)) ^ flip))
    })
}

#[derive(Clone, Copy)]
struct Mode {
    rounding: Rounding,
    ftz: bool,
    sat: bool,
}

impl Mode {
    fn kernel<const N: usize>(
        self,
        rows: Rows<N>,
        nearest: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
        twice: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
        wide: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    ) -> Kernel {
        match self {
            Mode { rounding: Rounding::NearestEven, ftz: false, sat: false } => {
                vectorised!(rows, |values: [f32; N]| canonical(nearest(values)))
            }
            Mode { rounding: Rounding::NearestEven, ftz, .. } => {
                vectorised!(rows, |values: [f32; N]| {
                    let values = each(values, |x| flush(x, ftz));
                    // See `Format::flush_limit`. Twice the result is normal near that limit, so it has every bit.
                    let (result, is_tiny) = (nearest(values), twice(values).abs() < 2.0 * f32::MIN_POSITIVE);
                    self.finish(if ftz & is_tiny { 0f32.copysign(result) } else { result })
                })
            }
            Mode { rounding, ftz, .. } => {
                let [positive, negative] =
                    [false, true].map(|sign| if ftz { Format::F32.flush_limit(rounding, sign) } else { 0.0 });
                vectorised!(rows, |values: [f32; N]| {
                    let result = wide(each(values, |x| flush(x, ftz).into()));
                    let is_tiny = (-negative < result) & (result < positive);
                    self.finish(narrow(if is_tiny { 0f64.copysign(result) } else { result }, rounding))
                })
            }
        }
    }

    #[inline(always)]
    fn finish(self, result: f32) -> f32 {
        if self.sat { clamp_to_unit(result) } else { canonical(result) }
    }
}

/// LLVM drops a test for NaN after a bare `sqrt`, as if all NaNs were alike, so this never makes one.
#[inline(always)]
fn square_root(a: f32) -> f32 {
    if a >= 0.0 { a.abs().sqrt().copysign(a) } else { NAN }
}

/// Rounded to odd. A sum that cancels is -0 when rounding down.
#[inline(always)]
fn sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sign = if rounding == Rounding::Down { -1.0 } else { 1.0 };
    sign * odd64::sum(sign * a, sign * b)
}

/// For the three directed roundings.
#[inline(always)]
fn narrow(value: f64, rounding: Rounding) -> f32 {
    let nearest = value as f32;
    let (size, true_size) = (f64::from(nearest).abs(), value.abs());
    let outward = rounding.is_outward(nearest.is_sign_negative());
    let (up, down) = (outward & (size < true_size), !outward & (size > true_size));
    f32::from_bits(nearest.to_bits().wrapping_add(up.into()).wrapping_sub(down.into()))
}
