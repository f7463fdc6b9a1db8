//! Bit fields and bit counts.

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Type::*;
use warpcheck_simd::Kernel;

use crate::decoder::{Decoder, Result};
use crate::lanes::{extend, for_type, mask, vectorised};

/// The low `$count` bits of a `$ty`, or all of them.
macro_rules! low_bits {
    ($ty:ty, $count:expr) => {
        !(!(0 as $ty)).unbounded_shl($count)
    };
}

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let ty = cx.modifiers.ty()?;
    macro_rules! for_bits {
        ($name:ident, $body:expr) => {
            for_type!(cx, ty, $name in [B32 => u32, B64 => u64], $body)
        };
    }
    Ok(match (cx.opcode, ty) {
        (Popc, _) => for_bits!(T, vectorised!(cx.bind(U32, [ty])?, |[a]: [T; 1]| a.count_ones())),
        (Clz, _) => for_bits!(T, vectorised!(cx.bind(U32, [ty])?, |[a]: [T; 1]| a.leading_zeros())),
        (Brev, _) => for_bits!(T, vectorised!(cx.same(ty)?, |[a]: [T; 1]| a.reverse_bits())),
        (Bfe, _) => for_type!(cx, ty, T in [U32 => u32, S32 => i32, U64 => u64, S64 => i64], {
            vectorised!(cx.bind(ty, [ty, U32, U32])?, |(a, start, length): (T, u32, u32)| {
                // PTX allows counts up to 255. Past that, the card wraps them for 32-bit types only.
                let [start, length] = if T::BITS == 32 { [start & 0xff, length & 0xff] } else { [start, length] };
                let spare = T::BITS.saturating_sub(length);
                if length == 0 { 0 } else { a.unbounded_shr(start).wrapping_shl(spare).wrapping_shr(spare) }
            })
        }),
        (Bfi, B32) => vectorised!(cx.same(ty)?, |[field, base, start, length]: [u32; 4]| {
            let place = low_bits!(u32, length & 0xff).unbounded_shl(start & 0xff);
            base & !place | field.unbounded_shl(start & 0xff) & place
        }),
        (Bfi, B64) => cx.bind(ty, [ty, ty, U32, U32])?.scalar(|[field, base, start, length]| {
            let (start, length) = (start as u32, length as u32);
            let place = low_bits!(u64, length).unbounded_shl(start);
            base & !place | field.unbounded_shl(start) & place
        }),
        (Bfind, U32) => {
            let flip = if cx.modifiers.flag("shiftamt") { 0 } else { 31 };
            vectorised!(cx.same(ty)?, |[a]: [u32; 1]| a.leading_zeros() ^ flip | mask(a == 0))
        }
        (Bfind, S32 | U64 | S64) => {
            let as_shift = cx.modifiers.flag("shiftamt");
            cx.bind(U32, [ty])?.scalar(move |[a]| {
                let magnitude = if ty.is_signed() && (a as i64) < 0 { !a } else { a };
                let found = magnitude.checked_ilog2().map(|bit| if as_shift { ty.bits() - 1 - bit } else { bit });
                found.unwrap_or(u32::MAX).into()
            })
        }
        (Fns, B32) => {
            cx.same(ty)?.scalar(|[bits, base, offset]| nth_set_bit(bits as u32, base as u32, offset as i32).into())
        }
        (Bmsk, B32) => {
            let count_mask = count_mask(cx)?;
            vectorised!(cx.same(ty)?, |[start, length]: [u32; 2]| {
                low_bits!(u32, length & count_mask).unbounded_shl(start & count_mask)
            })
        }
        (Szext, U32 | S32) => {
            let count_mask = count_mask(cx)?;
            cx.bind(ty, [ty, U32])?.scalar(move |[a, length]| match length as u32 & count_mask {
                0 => 0,
                length => extend(a, length.min(32), ty.is_signed()),
            })
        }
        _ => return cx.refuse(),
    })
}

fn count_mask(cx: &mut Decoder) -> Result<u32> {
    cx.modifiers.required(&[("wrap", 31), ("clamp", mask(true))])
}

/// Counts up from bit `base`, or down if the offset is negative.
fn nth_set_bit(bits: u32, base: u32, offset: i32) -> u32 {
    let mut set = (0..32).filter(|bit| bits >> bit & 1 != 0);
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        _ if base > 31 => None,
        0 => set.find(|&bit| bit == base),
        1.. => set.filter(|&bit| bit >= base).nth(skipped),
        _ => set.filter(|&bit| bit <= base).nth_back(skipped),
    };
    found.unwrap_or(u32::MAX)
}
