//! The video instructions.
//!
//! The card has no such hardware, and NVIDIA's compiler expands each into ordinary instructions. For scalar forms that
//! expansion strays from the manual in several ways, each noted here and in `docs/arithmetic.md`.

use warpcheck_ptx::Opcode::*;
use warpcheck_ptx::Operand;
use warpcheck_ptx::Type::B32;
use warpcheck_simd::Kernel;

use crate::compare::Test;
use crate::decoder::{Decoder, Result};
use crate::lanes::{Port, Rows, extend, saturate};

#[derive(Clone, Copy)]
enum Operation {
    Add,
    Subtract,
    Average,
    Distance,
    Min,
    Max,
    Compare(Test),
    Shift { left: bool, count_mask: i64 },
}

impl Operation {
    fn decode(cx: &mut Decoder) -> Result<Operation> {
        Ok(match cx.opcode {
            Vadd | Vadd2 | Vadd4 => Operation::Add,
            Vsub | Vsub2 | Vsub4 => Operation::Subtract,
            Vavrg2 | Vavrg4 => Operation::Average,
            Vabsdiff | Vabsdiff2 | Vabsdiff4 => Operation::Distance,
            Vmin | Vmin2 | Vmin4 => Operation::Min,
            Vmax | Vmax2 | Vmax4 => Operation::Max,
            Vset | Vset2 | Vset4 => Operation::Compare(Test::decode(&mut cx.modifiers)?),
            Vshl | Vshr => {
                let count_mask = cx.modifiers.required(&[("wrap", 31), ("clamp", u32::MAX.into())])?;
                Operation::Shift { left: cx.opcode == Vshl, count_mask }
            }
            _ => return cx.refuse(),
        })
    }

    fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Operation::Add => a + b,
            Operation::Subtract => a - b,
            Operation::Average => (a + b + i64::from(a + b >= 0)) >> 1,
            Operation::Distance => (a - b).abs(),
            Operation::Min => a.min(b),
            Operation::Max => a.max(b),
            Operation::Compare(test) => i64::from(test.integers(a, b) != 0),
            Operation::Shift { left: true, count_mask } => a << (b & count_mask).min(32),
            Operation::Shift { left: false, count_mask } => a >> (b & count_mask).min(32),
        }
    }
}

/// Whether the result, `a` and `b` are signed.
fn signs(cx: &mut Decoder) -> Result<[bool; 3]> {
    let (first, second) = (cx.modifiers.signed_word()?, cx.modifiers.signed_word()?);
    // A comparison has no result type. The manual calls its `c` unsigned, but it takes the type of `a`.
    if matches!(cx.opcode, Vset | Vset2 | Vset4) {
        return Ok([first, first, second]);
    }
    Ok([first, second, cx.modifiers.signed_word()?])
}

/// What is written around an operand's register.
#[derive(Clone, Copy, Default)]
struct Decoration<'a> {
    negated: bool,
    selector: &'a str,
}

/// Binds `d, a, b{, c}`. With no `c`, `b` is read twice.
fn bind<'a>(cx: &mut Decoder<'a>, has_c: bool) -> Result<(Rows<3>, [Decoration<'a>; 4])> {
    let operands = match (cx.instruction.operands.as_slice(), has_c) {
        ([d, a, b], false) => [d, a, b, b],
        ([d, a, b, c], true) => [d, a, b, c],
        _ => return cx.refuse(),
    };
    let (mut ports, mut decorations) = ([Port::UNBOUND; 4], [Decoration::default(); 4]);
    for index in [1, 2, 3, 0] {
        let plain = match operands[index] {
            &Operand::Selected { register, negated, ref selector } => {
                decorations[index] = Decoration { negated, selector };
                Operand::Register(register)
            }
            other => other.clone(),
        };
        ports[index] = if index == 0 { cx.write(&plain, B32)? } else { cx.read(&plain, B32)? };
    }
    let is_negated = decorations.iter().any(|decoration| decoration.negated);
    if (is_negated && cx.opcode != Vmad) || (has_c && !decorations[3].selector.is_empty()) {
        return cx.refuse();
    }
    Ok((cx.rows(ports[0], [ports[1], ports[2], ports[3]]), decorations))
}

/// A byte, half or whole of a register.
#[derive(Clone, Copy)]
struct Part {
    start: u32,
    bits: u32,
}

impl Part {
    fn decode(cx: &Decoder, decoration: Decoration) -> Result<Part> {
        Ok(match *decoration.selector.as_bytes() {
            [] => Part { start: 0, bits: 32 },
            [b'b', digit @ b'0'..=b'3'] => Part { start: 8 * u32::from(digit - b'0'), bits: 8 },
            [b'h', digit @ b'0'..=b'1'] => Part { start: 16 * u32::from(digit - b'0'), bits: 16 },
            _ => return cx.refuse(),
        })
    }

    fn of(self, value: u64, signed: bool) -> i64 {
        extend(value >> self.start, self.bits, signed) as i64
    }

    /// Puts `value` in this part of `base`.
    fn replace(self, base: u64, value: i64) -> u64 {
        let place = ((1 << self.bits) - 1) << self.start;
        base & !place | (value as u64) << self.start & place
    }
}

pub(crate) fn scalar(cx: &mut Decoder) -> Result<Kernel> {
    let (operation, [signed, a_signed, b_signed]) = (Operation::decode(cx)?, signs(cx)?);
    let sat = cx.opcode != Vset && cx.modifiers.flag("sat");
    let second = cx.modifiers.choice(&[("add", Operation::Add), ("min", Operation::Min), ("max", Operation::Max)]);
    let merges = matches!(cx.instruction.operands.first(), Some(Operand::Selected { .. }));
    let (rows, [d, a, b, _]) = bind(cx, merges || second.is_some())?;
    let (d_part, a_part, b_part) = (Part::decode(cx, d)?, Part::decode(cx, a)?, Part::decode(cx, b)?);
    if merges && second.is_some() {
        return cx.refuse();
    }
    let is_cut = matches!(cx.opcode, Vadd | Vsub) || (sat && matches!(cx.opcode, Vshl | Vshr));
    Ok(rows.scalar(move |[a, b, c]| {
        let mut result = operation.apply(a_part.of(a, a_signed), b_part.of(b, b_signed));
        if sat {
            result = clamp(operation, result, d_part.bits, signed);
        }
        match second {
            Some(Operation::Add) => c.wrapping_add(result as u64),
            Some(extremum) => {
                // A sum, a difference or a saturated shift is cut to 32 bits and sign-extended first.
                if is_cut {
                    result = i64::from(result as i32);
                }
                let as_signed = if signed { 0 } else { i64::MIN };
                (extremum.apply(result ^ as_signed, extend(c, 32, signed) as i64 ^ as_signed)) as u64
            }
            // `.h1` takes the result's upper half, not its lower.
            None if d_part.start == 16 && d_part.bits == 16 => d_part.replace(c, result >> 16),
            None => d_part.replace(c, result),
        }
    }))
}

/// A scalar form's `.sat`.
fn clamp(operation: Operation, result: i64, bits: u32, signed: bool) -> i64 {
    match operation {
        // A shift keeps 34 bits, and clamps them to 32 even for a narrower destination.
        Operation::Shift { .. } => saturate((extend(result as u64, 34, true) as i64).into(), 32, signed) as i64,
        // In a byte or half, a negative result becomes the largest value.
        _ if bits < 32 => (result as u64).min(saturate(i128::MAX, bits, signed) as u64) as i64,
        _ if signed => saturate(result.into(), 32, true) as i64,
        // An unsigned word has no upper limit.
        _ => result.max(0),
    }
}

pub(crate) fn multiply_add(cx: &mut Decoder) -> Result<Kernel> {
    let [_, a_signed, b_signed] = signs(cx)?;
    let (plus_one, sat) = (cx.modifiers.flag("po"), cx.modifiers.flag("sat"));
    let scale = cx.modifiers.choice(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
    let (rows, [d, a, b, c]) = bind(cx, true)?;
    let (a_part, b_part) = (Part::decode(cx, a)?, Part::decode(cx, b)?);
    let (negates_product, negates_c) = (a.negated != b.negated, c.negated);
    if !d.selector.is_empty() || u8::from(plus_one) + u8::from(negates_product) + u8::from(negates_c) > 1 {
        return cx.refuse();
    }
    let signed = a_signed || b_signed || negates_product || negates_c;
    Ok(rows.scalar(move |[a, b, c]| {
        // Whole words count as signed, whatever their types.
        let word = |value: i64| i64::from(value as i32);
        let (product, c) = (word(a_part.of(a, a_signed)) * word(b_part.of(b, b_signed)), word(c as i64));
        let sum =
            if negates_product { -product } else { product } + if negates_c { -c } else { c } + i64::from(plus_one);
        let scaled = if signed { sum >> scale } else { (sum as u64 >> scale) as i64 };
        if sat { saturate(scaled.into(), 32, signed) as u64 } else { scaled as u64 }
    }))
}

pub(crate) fn halves(cx: &mut Decoder) -> Result<Kernel> {
    packed(cx, 16, 'h', ["h10", "h10", "h32"])
}

pub(crate) fn bytes(cx: &mut Decoder) -> Result<Kernel> {
    packed(cx, 8, 'b', ["b3210", "b3210", "b7654"])
}

/// `defaults` are the selectors of `d`, `a` and `b`.
fn packed(cx: &mut Decoder, bits: u32, letter: char, defaults: [&str; 3]) -> Result<Kernel> {
    let (operation, [signed, a_signed, b_signed]) = (Operation::decode(cx)?, signs(cx)?);
    let accumulates = cx.modifiers.flag("add");
    let sat = !accumulates && !matches!(operation, Operation::Compare(_)) && cx.modifiers.flag("sat");
    let (rows, decorations) = bind(cx, true)?;
    let count = 32 / bits;
    // The parts that an operand's selector names, from the lowest place up. Sources choose among those of `b:a`.
    let parts = |index: usize, choices: u32| -> Option<Vec<Part>> {
        let selector =
            if decorations[index].selector.is_empty() { defaults[index] } else { decorations[index].selector };
        let digits = selector.strip_prefix(letter)?.chars().rev();
        let parts: Vec<_> =
            digits.map(|digit| Some(Part { start: digit.to_digit(choices)? * bits, bits })).collect::<Option<_>>()?;
        (index == 0 || parts.len() == count as usize).then_some(parts)
    };
    let (Some(places), Some(a_parts), Some(b_parts)) = (parts(0, count), parts(1, 2 * count), parts(2, 2 * count))
    else {
        return cx.refuse();
    };
    Ok(rows.scalar(move |[a, b, c]| {
        places.iter().fold(c, |d, place| {
            let (index, both) = ((place.start / bits) as usize, b << 32 | a);
            let result = operation.apply(a_parts[index].of(both, a_signed), b_parts[index].of(both, b_signed));
            let result = if sat { saturate(result.into(), bits, signed) as i64 } else { result };
            if accumulates { d.wrapping_add(result as u64) } else { place.replace(d, result) }
        })
    }))
}
