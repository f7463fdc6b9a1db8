//! `f64` arithmetic, which unlike the narrower types passes a NaN's payload on.

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Type::F64;
use warpcheck_simd::Kernel;

use super::{Exact, Format, Rounding};
use crate::decoder::{Decoder, Result};
use crate::lanes::{Rows, vectorised};

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    match cx.opcode {
        Abs => return Ok(vectorised!(cx.same(F64)?, |[a]: [f64; 1]| with_payload(a.abs(), [a]))),
        Neg => return Ok(vectorised!(cx.same(F64)?, |[a]: [f64; 1]| with_payload(-a, [a]))),
        Min | Max => {
            let flip = if cx.opcode == Max { -1 } else { 0 };
            return Ok(vectorised!(cx.same(F64)?, |[a, b]: [f64; 2]| {
                let rank = |x: f64| (x.to_bits() ^ (x.to_bits() as i64 >> 63) as u64 >> 1) as i64 ^ flip;
                with_payload(if b.is_nan() | (!a.is_nan() & (rank(a) < rank(b))) { a } else { b }, [b, a])
            }));
        }
        _ => {}
    }
    let rounding = Rounding::decode(&mut cx.modifiers).unwrap_or(Rounding::NearestEven);
    // The assembler takes `rcp.rn.ftz.f64`, and ignores the `.ftz`.
    cx.modifiers.discard(|word| word == "ftz" && cx.opcode == Rcp);
    // Each operation as the host rounds it, the order in which NaN operands win, and the operation in software.
    macro_rules! operation {
        (|$values:tt| $nearest:expr, $order:expr, $exact:expr) => {
            kernel(
                cx.same(F64)?,
                rounding,
                #[inline(always)]
                |$values| $nearest,
                |$values| with_payload($nearest, $order),
                move |$values| $exact,
            )
        };
    }
    Ok(match cx.opcode {
        Add => operation!(|[a, b]| a + b, [b, a], Some(Exact::from(a).plus(b.into(), rounding))),
        Sub => operation!(|[a, b]| a - b, [b, a], Some(Exact::from(a).plus((-b).into(), rounding))),
        Mul => operation!(|[a, b]| a * b, [b, a], Some(Exact::product(a, b))),
        Fma | Mad => {
            operation!(|[a, b, c]| a.mul_add(b, c), [b, c, a], Some(Exact::product(a, b).plus(c.into(), rounding)))
        }
        Div => operation!(|[a, b]| a / b, [a, b], (b != 0.0).then(|| Exact::quotient(a, b))),
        Rcp => operation!(|[a]| 1.0 / a, [a], (a != 0.0).then(|| Exact::quotient(1.0, a))),
        Sqrt => operation!(|[a]| a.sqrt(), [a], (a > 0.0).then(|| Exact::root(a))),
        _ => return cx.refuse(),
    })
}

/// `exact` gets finite operands, and declines those whose result needs no rounding.
fn kernel<const N: usize>(
    rows: Rows<N>,
    rounding: Rounding,
    nearest: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    with_nans: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    exact: impl Fn([f64; N]) -> Option<Exact> + Send + Sync + 'static,
) -> Kernel {
    let careful = rows.scalar(move |bits| {
        let values = bits.map(f64::from_bits);
        let is_directed = rounding != Rounding::NearestEven && values.iter().all(|value| value.is_finite());
        let exact = if is_directed { exact(values) } else { None };
        exact.map_or_else(|| with_nans(values).to_bits(), |exact| exact.round(Format::F64, rounding))
    });
    if rounding == Rounding::NearestEven { rows.unless_nan(nearest, careful) } else { careful }
}

pub(crate) const QUIET: u64 = 1 << 51;

/// Replaces a NaN result by the first NaN among the operands, made quiet, or else by the card's own.
#[inline(always)]
pub(crate) fn with_payload<const N: usize>(result: f64, operands: [f64; N]) -> f64 {
    let mut nan = f64::NEG_INFINITY.to_bits();
    for index in (0..N).rev() {
        nan = if operands[index].is_nan() { operands[index].to_bits() } else { nan };
    }
    if result.is_nan() { f64::from_bits(nan | QUIET) } else { result }
}
