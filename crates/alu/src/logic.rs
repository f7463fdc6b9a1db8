//! Bitwise logic, shifts and byte permutes.

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Operand;
use warpcheck_ptx::Type::*;
use warpcheck_simd::Kernel;

use crate::decoder::{Decoder, Result};
use crate::lanes::{Port, Split, for_type, mask, vectorised};

pub(crate) fn bitwise(cx: &mut Decoder) -> Result<Kernel> {
    let ty @ (Pred | B16 | B32 | B64) = cx.modifiers.ty()? else { return cx.refuse() };
    if ty == Pred && cx.instruction.operands.iter().any(|operand| matches!(operand, Operand::Not(_))) {
        return with_negations(cx);
    }
    macro_rules! word_by_word {
        (|$($name:ident),*| $body:expr) => {
            if ty == B64 {
                vectorised!(cx.same(ty)?, |[$($name),*]: [Split; _]| {
                    let word = |$($name: u32),*| $body;
                    Split { low: word($($name.low),*), high: word($($name.high),*) }
                })
            } else {
                vectorised!(cx.same(ty)?, |[$($name),*]: [u32; _]| $body)
            }
        };
    }
    Ok(match cx.opcode {
        And => word_by_word!(|a, b| a & b),
        Or => word_by_word!(|a, b| a | b),
        Xor => word_by_word!(|a, b| a ^ b),
        _ => word_by_word!(|a| !a),
    })
}

/// Such as `and.pred p, q, !r`.
fn with_negations(cx: &mut Decoder) -> Result<Kernel> {
    let (d, a, b, table) = match (cx.opcode, cx.instruction.operands.as_slice()) {
        (And, [d, a, b]) => (d, a, b, 0xf0 & 0xcc),
        (Or, [d, a, b]) => (d, a, b, 0xf0 | 0xcc),
        (Xor, [d, a, b]) => (d, a, b, 0xf0 ^ 0xcc),
        (Not, [d, a]) => (d, a, a, !0xf0),
        _ => return cx.refuse(),
    };
    let ((a, not_a), (b, not_b), table) = (cx.read_predicate(a)?, cx.read_predicate(b)?, TruthTable::new(table));
    let d = cx.write(d, Pred)?;
    Ok(vectorised!(cx.rows(d, [a, b]), |[a, b]: [u32; 2]| table.apply(a ^ not_a, b ^ not_b, 0)))
}

pub(crate) fn cnot(cx: &mut Decoder) -> Result<Kernel> {
    let ty @ (B16 | B32 | B64) = cx.modifiers.ty()? else { return cx.refuse() };
    Ok(cx.same(ty)?.scalar(|[a]| u64::from(a == 0)))
}

/// A mask for each of the eight combinations of three bits.
#[derive(Clone, Copy)]
struct TruthTable([u32; 8]);

impl TruthTable {
    fn new(table: u8) -> TruthTable {
        TruthTable(std::array::from_fn(|row| mask(table >> row & 1 != 0)))
    }

    #[inline(always)]
    fn apply(self, a: u32, b: u32, c: u32) -> u32 {
        let pick = |by: u32, zero: u32, one: u32| zero ^ (by & (zero ^ one));
        let by_c = |row: usize| pick(c, self.0[row], self.0[row | 1]);
        pick(a, pick(b, by_c(0), by_c(2)), pick(b, by_c(4), by_c(6)))
    }
}

pub(crate) fn lop3(cx: &mut Decoder) -> Result<Kernel> {
    let (B32, Some(table)) = (cx.modifiers.ty()?, cx.constant(4)) else { return cx.refuse() };
    let table = TruthTable::new(table as u8);
    let Some(is_and) = cx.modifiers.choice(&[("and", true), ("or", false)]) else {
        let [d, a, b, c, _] = cx.operand_list()?;
        let sources = [cx.read(a, B32)?, cx.read(b, B32)?, cx.read(c, B32)?];
        let d = cx.write(d, B32)?;
        return Ok(vectorised!(cx.rows(d, sources), |[a, b, c]: [u32; 3]| table.apply(a, b, c)));
    };
    let [Operand::Pair(results), a, b, c, _, q] = cx.operand_list()? else { return cx.refuse() };
    let (q, not_q) = cx.read_predicate(q)?;
    let sources = [cx.read(a, B32)?, cx.read(b, B32)?, cx.read(c, B32)?, q];
    let results = Port::pair(cx.write(&results[0], B32)?, cx.write(&results[1], Pred)?);
    Ok(vectorised!(cx.rows(results, sources), |[a, b, c, q]: [u32; 4]| {
        let (d, q) = (table.apply(a, b, c), q ^ not_q);
        Split { low: d, high: if is_and { mask(d != 0) & q } else { mask(d != 0) | q } }
    }))
}

/// A count past the width shifts every bit out.
pub(crate) fn shift(cx: &mut Decoder) -> Result<Kernel> {
    let ty = cx.modifiers.ty()?;
    let rows = cx.bind(ty, [ty, U32])?;
    Ok(match (cx.opcode, ty) {
        (Shl, B16 | B32) => vectorised!(rows, |[a, count]: [u32; 2]| a.unbounded_shl(count)),
        (Shl, B64) => vectorised!(rows, |(a, count): (Split, u32)| {
            let across = a.low.unbounded_shr(32u32.wrapping_sub(count)) | a.low.unbounded_shl(count.wrapping_sub(32));
            Split { low: a.low.unbounded_shl(count), high: a.high.unbounded_shl(count) | across }
        }),
        (Shr, B64 | U64) => vectorised!(rows, |(a, count): (Split, u32)| shift_right(a, count, 0)),
        (Shr, S64) => vectorised!(rows, |(a, count): (Split, u32)| shift_right(a, count, mask((a.high as i32) < 0))),
        (Shr, B16 | U16) => vectorised!(rows, |(a, count): (u16, u32)| u32::from(a).unbounded_shr(count)),
        (Shr, S16) => vectorised!(rows, |(a, count): (i16, u32)| i32::from(a).unbounded_shr(count)),
        (Shr, _) => for_type!(cx, ty, T in [B32 | U32 => u32, S32 => i32], {
            vectorised!(rows, |(a, count): (T, u32)| a.unbounded_shr(count))
        }),
        _ => return cx.refuse(),
    })
}

/// Shifts in the bits of `fill`, which is zero or all ones.
#[inline(always)]
fn shift_right(a: Split, count: u32, fill: u32) -> Split {
    let (low, high) = (a.low ^ fill, a.high ^ fill);
    let across = high.unbounded_shl(32u32.wrapping_sub(count)) | high.unbounded_shr(count.wrapping_sub(32));
    Split { low: (low.unbounded_shr(count) | across) ^ fill, high: high.unbounded_shr(count) ^ fill }
}

pub(crate) fn funnel_shift(cx: &mut Decoder) -> Result<Kernel> {
    let B32 = cx.modifiers.ty()? else { return cx.refuse() };
    let left = cx.modifiers.required(&[("l", true), ("r", false)])?;
    let count_mask = cx.modifiers.required(&[("wrap", 31), ("clamp", u32::MAX)])?;
    Ok(vectorised!(cx.same(B32)?, |[low, high, count]: [u32; 3]| {
        let count = (count & count_mask).min(32);
        let right = if left { 32 - count } else { count };
        low.unbounded_shr(right) | high.unbounded_shl(32u32.wrapping_sub(right))
    }))
}

/// Each mode is four ordinary selectors, of which the low two bits of `c` pick one.
const PERMUTE_MODES: &[(&str, [u32; 4])] = &[
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

pub(crate) fn permute(cx: &mut Decoder) -> Result<Kernel> {
    let B32 = cx.modifiers.ty()? else { return cx.refuse() };
    let rows = cx.same(B32)?;
    Ok(match cx.modifiers.choice(PERMUTE_MODES) {
        Some(mode) => rows.scalar(move |[a, b, c]| permuted(a as u32, b as u32, mode[c as usize % 4]).into()),
        None => vectorised!(rows, |[a, b, selector]: [u32; 3]| permuted(a, b, selector)),
    })
}

#[inline(always)]
fn permuted(a: u32, b: u32, selector: u32) -> u32 {
    let mut result = 0;
    for place in 0..4 {
        let selector = selector >> (4 * place);
        let on_top = (if selector & 4 == 0 { a } else { b }) << ((!selector & 3) * 8);
        let byte = if selector & 8 == 0 { on_top } else { (on_top as i32 >> 31) as u32 };
        result |= byte >> 24 << (8 * place);
    }
    result
}
