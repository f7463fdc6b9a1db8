//! Arithmetic with the carry flag.
//!
//! The card subtracts by adding the complement, so after a subtraction the flag means "no borrow". That shows when a
//! chain mixes additions and subtractions.

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Type::{self, *};
use warpcheck_simd::{Kernel, LANES, Row};

use crate::decoder::{Decoder, Result};
use crate::integer::high_product;
use crate::lanes::{Port, extend, mask};

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let ty @ (U32 | S32 | U64 | S64) = cx.modifiers.ty()? else { return cx.refuse() };
    let subtracts = matches!(cx.opcode, Sub | Subc);
    let carry_in = matches!(cx.opcode, Addc | Subc | Madc).then(|| cx.operands.read_carry());
    // The result is `a`, or a half of `a * b`, plus `c`.
    let (high, result, [a, b, c]): (Option<bool>, Port, _) = match cx.opcode {
        Mad | Madc => {
            let rows = cx.same(ty)?;
            (Some(cx.modifiers.required(&[("lo", false), ("hi", true)])?), rows.result, rows.sources)
        }
        Add | Addc | Sub | Subc => {
            let rows = cx.same::<2>(ty)?;
            (None, rows.result, [rows.sources[0], rows.sources[1], rows.sources[1]])
        }
        _ => return cx.refuse(),
    };
    let carry_out = cx.modifiers.flag("cc").then(|| cx.operands.write_carry());
    let words = ty.bits() as usize / 32;
    Ok(cx.level.kernel(
        #[inline(always)]
        move |registers| {
            let mut augend = [*registers.get(a.low), *registers.get(a.low.word(words - 1))];
            if let Some(high) = high {
                let factor = [registers.get(b.low), registers.get(b.low.word(words - 1))];
                augend = if ty == U32 {
                    let product = |lane: usize| u64::from(augend[0][lane]) * u64::from(factor[0][lane]);
                    [Row::from_fn(|lane| (product(lane) >> if high { 32 } else { 0 }) as u32), Row::ZERO]
                } else {
                    half_product(&augend, factor, ty, high)
                };
            }
            let addend = [*registers.get(c.low), *registers.get(c.low.word(words - 1))];
            let mut carry = carry_in.map_or(Row::splat(mask(subtracts)), |slot| *registers.get(slot));
            for word in 0..words {
                let mut sum = Row::ZERO;
                for lane in 0..LANES {
                    let partial = augend[word][lane].wrapping_add(addend[word][lane] ^ mask(subtracts));
                    sum[lane] = partial.wrapping_add(carry[lane] & 1);
                    carry[lane] = mask((partial < augend[word][lane]) | (sum[lane] < partial));
                }
                registers.set(result.low.word(word), sum);
            }
            if let Some(slot) = carry_out {
                registers.set(slot, carry);
            }
        },
    ))
}

/// Each value is its low row and its high row.
fn half_product(a: &[Row; 2], b: [&Row; 2], ty: Type, high: bool) -> [Row; 2] {
    let mut result = [Row::ZERO; 2];
    for lane in 0..LANES {
        let value = |low: &Row, high: &Row| {
            extend(u64::from(low[lane]) | u64::from(high[lane]) << 32, ty.bits(), ty.is_signed())
        };
        let (a, b) = (value(&a[0], &a[1]), value(b[0], b[1]));
        let product = if high { high_product(a, b, ty) } else { a.wrapping_mul(b) };
        (result[0][lane], result[1][lane]) = (product as u32, (product >> 32) as u32);
    }
    result
}
