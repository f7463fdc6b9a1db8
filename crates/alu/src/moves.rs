//! Moves, packing and selection.

use warpcheck_ptx::Type::{self, *};
use warpcheck_ptx::{Immediate, Opcode, Operand};
use warpcheck_simd::{Kernel, Level, Row, Slot};

use crate::decoder::{Decoder, Result};
use crate::float::flush;
use crate::lanes::{Port, Split, vectorised};

pub(crate) fn mov(cx: &mut Decoder) -> Result<Kernel> {
    let ty = cx.modifiers.ty()?;
    let count = cx.modifiers.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let [d, a] = cx.operand_list()?;
    if let Operand::Not(_) = a {
        let ((a, negation), d) = (cx.read_predicate(a)?, cx.write(d, Pred)?);
        return Ok(vectorised!(cx.rows(d, [a]), |[a]: [u32; 1]| a ^ negation));
    }
    let (targets, sources) = (elements(d), elements(a));
    let element_type = |elements: &[Operand]| match (ty.bits() as usize * count).checked_div(elements.len()) {
        _ if elements.len() == count => Some(ty),
        _ if count > 1 || !matches!(elements.len(), 2 | 4) => None,
        bits => [B8, B16, B32, B64].into_iter().find(|part| Some(part.bits() as usize) == bits),
    };
    let (Some(target_type), Some(source_type)) = (element_type(targets), element_type(sources)) else {
        return cx.refuse();
    };
    let (mut from, mut to) = (Vec::new(), Vec::new());
    for source in sources {
        from.extend(words(cx.read(source, source_type)?, source_type));
    }
    for target in targets {
        to.extend(words(cx.write(target, target_type)?, target_type));
    }
    let (level, from_bits, to_bits) = (cx.level, source_type.bits(), target_type.bits());
    Ok(match (from.len(), to.len()) {
        (1, 1) => copy::<1>(level, &from, &to),
        (2, 2) => copy::<2>(level, &from, &to),
        (4, 4) => copy::<4>(level, &from, &to),
        (8, 8) => copy::<8>(level, &from, &to),
        (2, 1) if from_bits == 16 => {
            let rows = cx.rows(Port::new(to[0], B32), [Port::new(from[0], B16), Port::new(from[1], B16)]);
            vectorised!(rows, |[low, high]: [u32; 2]| low & 0xffff | high << 16)
        }
        (1, 2) if to_bits == 16 => {
            let rows = cx.rows(Port::pair(Port::new(to[0], B16), Port::new(to[1], B16)), [Port::new(from[0], B32)]);
            vectorised!(rows, |[a]: [u32; 1]| Split { low: a, high: a >> 16 })
        }
        _ if from.len() != to.len() => regroup(from, to, from_bits.min(to_bits)),
        _ => return cx.refuse(),
    })
}

fn elements(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(elements) => elements,
        scalar => std::slice::from_ref(scalar),
    }
}

fn words(port: Port, ty: Type) -> impl Iterator<Item = Slot> {
    (0..ty.bits().div_ceil(32) as usize).map(move |word| port.low.word(word))
}

fn copy<const N: usize>(level: Level, from: &[Slot], to: &[Slot]) -> Kernel {
    let pairs: [(Slot, Slot); N] = std::array::from_fn(|index| (from[index], to[index]));
    level.kernel(
        #[inline(always)]
        move |registers| {
            let mut rows = [Row::ZERO; N];
            for index in 0..N {
                rows[index] = *registers.get(pairs[index].0);
            }
            for index in 0..N {
                registers.set(pairs[index].1, rows[index]);
            }
        },
    )
}

/// Packs or unpacks: the more numerous rows, at most four, are `part_bits` wide parts of the others.
fn regroup(from: Vec<Slot>, to: Vec<Slot>, part_bits: u32) -> Kernel {
    let (packs, parts) = (from.len() > to.len(), from.len().max(to.len()));
    let per_row = parts / from.len().min(to.len());
    let part_mask = !u32::MAX.wrapping_shl(part_bits);
    Box::new(move |registers| {
        let mut results = [Row::ZERO; 4];
        for part in 0..parts {
            let (whole, shift) = (part / per_row, part_bits * (part % per_row) as u32);
            if packs {
                let source = registers.get(from[part]);
                results[whole] = Row::from_fn(|lane| results[whole][lane] | (source[lane] & part_mask) << shift);
            } else {
                let source = registers.get(from[whole]);
                results[part] = Row::from_fn(|lane| source[lane] >> shift);
            }
        }
        for (&slot, row) in to.iter().zip(results) {
            registers.set(slot, row);
        }
    })
}

pub(crate) fn select(cx: &mut Decoder) -> Result<Kernel> {
    let ty = cx.modifiers.ty()?;
    if !matches!(ty.bits(), 16 | 32 | 64) {
        return cx.refuse();
    }
    if cx.opcode == Opcode::Slct {
        let sign @ (S32 | F32) = cx.modifiers.ty()? else { return cx.refuse() };
        let ftz = cx.ftz(sign);
        return Ok(cx.bind(ty, [ty, ty, sign])?.scalar(move |[a, b, c]| {
            let first = if sign == S32 { c as i32 >= 0 } else { flush(f32::from_bits(c as u32), ftz) >= 0.0 };
            if first { a } else { b }
        }));
    }
    let [d, a, b, c] = cx.operand_list()?;
    let (a, b, (c, negation)) = (cx.read(a, ty)?, cx.read(b, ty)?, cx.read_predicate(c)?);
    let d = cx.write(d, ty)?;
    let rows = cx.rows(d, if negation == 0 { [a, b, c] } else { [b, a, c] });
    Ok(if ty.bits() == 64 {
        vectorised!(rows, |(a, b, c): (Split, Split, u32)| Split {
            low: a.low & c | b.low & !c,
            high: a.high & c | b.high & !c
        })
    } else {
        vectorised!(rows, |[a, b, c]: [u32; 3]| a & c | b & !c)
    })
}

/// A cache policy is opaque and changes no result, so every policy is the one that evicts normally.
pub(crate) fn create_policy(cx: &mut Decoder) -> Result<Kernel> {
    const EVICT_NORMAL: i64 = 0x1000_0000_0000_0000;
    let (B64, Some(d)) = (cx.modifiers.ty()?, cx.instruction.operands.first()) else { return cx.refuse() };
    cx.modifiers.discard(|word| matches!(word, "range" | "fractional" | "cvt" | "global" | "L2"));
    cx.modifiers.discard(|word| word.starts_with("L2::evict_"));
    let (policy, d) = (cx.read(&Operand::Immediate(Immediate::Integer(EVICT_NORMAL)), B64)?, cx.write(d, B64)?);
    Ok(cx.rows(d, [policy]).scalar(|[policy]| policy))
}
