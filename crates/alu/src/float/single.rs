//! `f32` arithmetic.

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Type::F32;
use warpcheck_simd::Kernel;

use super::{Extremum, Rounding, canonical, clamp_to_unit, flush, odd64};
use crate::decoder::{Decoder, Result};
use crate::lanes::{Rows, each, vectorised};

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let ftz = cx.ftz(F32);
    match cx.opcode {
        Abs => return Ok(vectorised!(cx.same(F32)?, |[a]: [f32; 1]| canonical(flush(a, ftz).abs()))),
        Neg => return Ok(vectorised!(cx.same(F32)?, |[a]: [f32; 1]| canonical(-flush(a, ftz)))),
        Min | Max => {
            let extremum = Extremum::decode(cx.opcode, &mut cx.modifiers)?;
            return Ok(vectorised!(cx.same(F32)?, |[a, b]: [f32; 2]| canonical(
                extremum.of(flush(a, ftz), flush(b, ftz))
            )));
        }
        _ => {}
    }
    let rounding = Rounding::decode(&mut cx.modifiers).unwrap_or(Rounding::NearestEven);
    let sat = matches!(cx.opcode, Add | Sub | Mul | Fma | Mad) && cx.modifiers.flag("sat");
    let mode = Mode { rounding, ftz, sat };
    // Each operation as the host rounds it, then in `f64`. There a product is exact, and a quotient or root cannot
    // land on an `f32` unless it is one.
    macro_rules! operation {
        (|$values:tt| $nearest:expr, $wide:expr) => {
            mode.kernel(
                cx.same(F32)?,
                #[inline(always)]
                |$values| $nearest,
                #[inline(always)]
                move |$values| $wide,
            )
        };
    }
    Ok(match cx.opcode {
        Add => operation!(|[a, b]| a + b, sum(a, b, rounding)),
        Sub => operation!(|[a, b]| a - b, sum(a, -b, rounding)),
        Mul => operation!(|[a, b]| a * b, a * b),
        Fma | Mad => operation!(|[a, b, c]| a.mul_add(b, c), sum(a * b, c, rounding)),
        Div => operation!(|[a, b]| a / b, a / b),
        Rcp => operation!(|[a]| 1.0 / a, 1.0 / a),
        Sqrt => operation!(|[a]| a.sqrt(), a.sqrt()),
        _ => return cx.refuse(),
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
        wide: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    ) -> Kernel {
        match self {
            Mode { rounding: Rounding::NearestEven, ftz: false, sat: false } => {
                vectorised!(rows, |values: [f32; N]| canonical(nearest(values)))
            }
            Mode { rounding: Rounding::NearestEven, ftz, .. } => {
                vectorised!(rows, |values: [f32; N]| self.finish(nearest(each(values, |x| flush(x, ftz)))))
            }
            Mode { rounding, ftz, .. } => vectorised!(rows, |values: [f32; N]| {
                self.finish(narrow(wide(each(values, |x| flush(x, ftz).into())), rounding))
            }),
        }
    }

    #[inline(always)]
    fn finish(self, result: f32) -> f32 {
        let result = flush(result, self.ftz);
        if self.sat { clamp_to_unit(result) } else { canonical(result) }
    }
}

/// Rounded to odd. A sum that cancels is -0 when rounding down.
#[inline(always)]
fn sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sign = if rounding == Rounding::Down { -1.0 } else { 1.0 };
    sign * odd64::sum(sign * a, sign * b)
}

/// For the three directed roundings.
#[inline(always)]
pub(crate) fn narrow(value: f64, rounding: Rounding) -> f32 {
    let nearest = value as f32;
    let (size, true_size) = (f64::from(nearest).abs(), value.abs());
    let outward = rounding.is_outward(nearest.is_sign_negative());
    let (up, down) = (outward & (size < true_size), !outward & (size > true_size));
    f32::from_bits(nearest.to_bits().wrapping_add(up.into()).wrapping_sub(down.into()))
}
