//! `f16` and `bf16` arithmetic, done in `f32`.
//!
//! An `f32` has more than twice their precision, so rounding a sum or product twice does no harm. A fused
//! multiply-add is rounded to odd first. A scalar form runs as the packed one, since a register's upper bits are free.

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Type::{self, *};
use warpcheck_simd::{Kernel, Registers, Row, f16_to_f32, f32_to_f16};

use super::{Extremum, canonical, clamp_to_unit, flush_below, odd32, relu};
use crate::decoder::{Decoder, Result};
use crate::lanes::{Rows, any_active, each, mask, vectorised};

/// What a tensor copy writes for an element that is out of bounds, without its sign.
const OUT_OF_BOUNDS: u32 = 0x7ff7;

const LEAST_NORMAL_F16: f32 = 1.0 / 16384.0;

pub(crate) fn decode(cx: &mut Decoder, ty: Type) -> Result<Kernel> {
    let (opcode, is_f16) = (cx.opcode, matches!(ty, F16 | F16x2));
    let rounds = matches!(opcode, Add | Sub | Mul | Fma);
    if rounds {
        cx.modifiers.flag("rn");
    }
    let mode = Mode {
        ftz: cx.ftz(ty),
        sat: rounds && is_f16 && cx.modifiers.flag("sat"),
        relu: opcode == Fma && cx.modifiers.flag("relu"),
    };
    macro_rules! operation {
        ($kernel:ident, $rows:expr, |$values:tt| $body:expr) => {
            $kernel(
                $rows,
                mode,
                #[inline(always)]
                move |$values| $body,
            )
        };
        (|$values:tt| $body:expr) => {
            if is_f16 {
                operation!(f16_kernel, cx.same(ty)?, |$values| $body)
            } else {
                operation!(bf16_kernel, cx.same(ty)?, |$values| $body)
            }
        };
    }
    Ok(match opcode {
        Add => operation!(|[a, b]| a + b),
        Sub => operation!(|[a, b]| a - b),
        Mul => operation!(|[a, b]| a * b),
        Abs => operation!(|[a]| a.abs()),
        Neg => operation!(|[a]| -a),
        Min | Max => {
            let extremum = Extremum::decode(opcode, &mut cx.modifiers)?;
            operation!(|[a, b]| extremum.of(a, b))
        }
        Fma if cx.modifiers.flag("oob") => fma_zeroing_out_of_bounds(cx.same(ty)?, is_f16, mode),
        Fma if is_f16 && mode == Mode::default() => quick_f16_fma(cx.same(ty)?),
        Fma if is_f16 => operation!(f16_kernel, cx.same(ty)?, |[a, b, c]| f16_fma(a, b, c)),
        Fma => operation!(bf16_kernel, cx.same(ty)?, |[a, b, c]| bf16_fma(a, b, c)),
        _ => return cx.refuse(),
    })
}

/// The product of two `f16`s is exact.
#[inline(always)]
fn f16_fma(a: f32, b: f32, c: f32) -> f32 {
    odd32::sum(a * b, c)
}

/// Rounding twice goes wrong only if the first rounding makes a tie. This looks for that at half the cost of rounding to
/// odd, which it leaves to a second kernel, along with NaNs.
fn quick_f16_fma(rows: Rows<3>) -> Kernel {
    let careful = on_widened(
        rows,
        #[inline(always)]
        |[a, b, c]| canonical(f16_fma(a, b, c)),
    );
    rows.level.kernel_with_level(
        #[inline(always)]
        move |level, registers| {
            let result = level.map_f16(sources(&rows, registers), &fma_or_nan);
            // Adding this carries into the sign bit of a half that is a NaN.
            if any_active(registers, &result, |pair| ((pair & 0x7fff_7fff) + 0x03ff_03ff) & 0x8000_8000 != 0) {
                return careful(registers);
            }
            registers.set(rows.result.low, result);
        },
    )
}

/// A tie ends in twelve zeros or more.
#[inline(always)]
fn fma_or_nan([a, b, c]: [f32; 3]) -> f32 {
    let (product, sum) = (a * b, a * b + c);
    let is_doubtful = ((sum - c != product) | (sum - product != c)) & (sum.to_bits() & 0xfff == 0);
    f32::from_bits(sum.to_bits() | mask(is_doubtful))
}

/// The product of two `bf16`s may overflow where the result does not, so it is only ever used fused.
#[inline(always)]
fn bf16_fma(a: f32, b: f32, c: f32) -> f32 {
    let nearest = a.mul_add(b, c);
    // Taking the result from the larger term is exact.
    let (by_product, by_addend) = (a.mul_add(b, -nearest) + c, a.mul_add(b, c - nearest));
    odd32::from_nearest(nearest, if (a * b).abs() >= c.abs() { by_product } else { by_addend })
}

fn fma_zeroing_out_of_bounds(rows: Rows<3>, is_f16: bool, mode: Mode) -> Kernel {
    rows.scalar(move |values| {
        let half = |shift: u32| match values.map(|value| (value >> shift) as u32) {
            [a, b, _] if a & 0x7fff == OUT_OF_BOUNDS || b & 0x7fff == OUT_OF_BOUNDS => 0,
            bits if is_f16 => {
                let [a, b, c] = bits.map(|x| mode.operand(f16_to_f32(x)));
                f32_to_f16(mode.finish(f16_fma(a, b, c)))
            }
            [a, b, c] => f32_to_bf16(mode.finish(bf16_fma(bf16_to_f32(a), bf16_to_f32(b), bf16_to_f32(c)))),
        };
        (half(0) | half(16) << 16).into()
    })
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Mode {
    /// Only `f16` has it.
    ftz: bool,
    sat: bool,
    relu: bool,
}

impl Mode {
    #[inline(always)]
    fn operand(self, value: f32) -> f32 {
        flush_below(value, if self.ftz { LEAST_NORMAL_F16 } else { 0.0 })
    }

    /// Takes the result before it is rounded.
    #[inline(always)]
    fn finish(self, result: f32) -> f32 {
        // This is `Format::flush_limit`.
        let result = flush_below(result, if self.ftz { LEAST_NORMAL_F16 * (1.0 - 1.0 / 4096.0) } else { 0.0 });
        let result = if self.relu { relu(result) } else { result };
        if self.sat { clamp_to_unit(result) } else { canonical(result) }
    }
}

fn f16_kernel<const N: usize>(
    rows: Rows<N>,
    mode: Mode,
    body: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
) -> Kernel {
    if mode == Mode::default() {
        on_widened(
            rows,
            #[inline(always)]
            move |values| canonical(body(values)),
        )
    } else {
        on_widened(
            rows,
            #[inline(always)]
            move |values| mode.finish(body(each(values, |x| mode.operand(x)))),
        )
    }
}

fn on_widened<const N: usize>(rows: Rows<N>, body: impl Fn([f32; N]) -> f32 + Send + Sync + 'static) -> Kernel {
    rows.level.kernel_with_level(
        #[inline(always)]
        move |level, registers| {
            let result = level.map_f16(sources(&rows, registers), &body);
            registers.set(rows.result.low, result);
        },
    )
}

#[inline(always)]
fn sources<'a, const N: usize>(rows: &Rows<N>, registers: &'a Registers) -> [&'a Row; N] {
    let mut sources = [&Row::ZERO; N];
    for index in 0..N {
        sources[index] = registers.get(rows.sources[index].low);
    }
    sources
}

fn bf16_kernel<const N: usize>(
    rows: Rows<N>,
    mode: Mode,
    body: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
) -> Kernel {
    vectorised!(rows, |values: [u32; N]| {
        let low = body(each(values, bf16_to_f32));
        let high = body(each(values, |bits| bf16_to_f32(bits >> 16)));
        let [low, high] = if mode.relu { [relu(low), relu(high)] } else { [low, high] };
        f32_to_bf16(low) | f32_to_bf16(high) << 16
    })
}

/// Of the low 16 bits.
#[inline(always)]
pub(crate) fn bf16_to_f32(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

/// Rounds to nearest. A NaN becomes the canonical one.
#[inline(always)]
pub(crate) fn f32_to_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() { 0x7fff } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16 }
}
