//! `set` and `setp`.

use std::cmp::Ordering;

use warpcheck_ptx::Type::{self, *};
use warpcheck_ptx::{Opcode, Operand};
use warpcheck_simd::{Kernel, f16_to_f32};

use crate::decoder::{Decoder, Modifiers, Result};
use crate::float::{Format, SIGN, bf16_to_f32, flush};
use crate::lanes::{Port, Rows, Split, mask, number, vectorised};

/// A comparison, as its result for each way that two values can be ordered.
#[derive(Clone, Copy)]
pub(crate) struct Test {
    less: u32,
    equal: u32,
    greater: u32,
    unordered: u32,
}

impl Test {
    pub fn decode(modifiers: &mut Modifiers) -> Result<Test> {
        const LT: u8 = 1;
        const EQ: u8 = 2;
        const GT: u8 = 4;
        const NAN: u8 = 8;
        #[rustfmt::skip]
        let holds = modifiers.required(&[
            ("eq", EQ), ("ne", LT | GT), ("lt", LT), ("le", LT | EQ), ("gt", GT), ("ge", GT | EQ),
            ("lo", LT), ("ls", LT | EQ), ("hi", GT), ("hs", GT | EQ), ("num", !NAN), ("nan", NAN),
            ("equ", EQ | NAN), ("neu", !EQ), ("ltu", LT | NAN), ("leu", !GT), ("gtu", GT | NAN), ("geu", !LT),
        ])?;
        let [less, equal, greater, unordered] = [LT, EQ, GT, NAN].map(|order| mask(holds & order != 0));
        Ok(Test { less, equal, greater, unordered })
    }

    /// Gives `truth` instead of all ones.
    fn giving(self, truth: u32) -> Test {
        let [less, equal, greater, unordered] =
            [self.less, self.equal, self.greater, self.unordered].map(|x| x & truth);
        Test { less, equal, greater, unordered }
    }

    pub fn integers<T: Ord>(self, a: T, b: T) -> u32 {
        match a.cmp(&b) {
            Ordering::Less => self.less,
            Ordering::Equal => self.equal,
            Ordering::Greater => self.greater,
        }
    }

    #[inline(always)]
    fn floats<T: PartialOrd>(self, a: T, b: T) -> u32 {
        // Written with `if`, this would pick a field's address and load from it lane by lane.
        let change = |holds: bool, result: u32| mask(holds) & (result ^ self.unordered);
        self.unordered ^ change(a < b, self.less) ^ change(a == b, self.equal) ^ change(a > b, self.greater)
    }
}

type Boolean = fn(bool, bool) -> bool;

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let test = Test::decode(&mut cx.modifiers)?;
    let result = if cx.opcode == Opcode::Set { cx.modifiers.ty()? } else { Pred };
    let ty = cx.modifiers.ty()?;
    let ftz = cx.ftz(ty);
    let boolean = cx.modifiers.choice::<Boolean>(&[("and", |t, c| t & c), ("or", |t, c| t | c), ("xor", |t, c| t ^ c)]);
    let packed = matches!(ty, F16x2 | Bf16x2);
    let truth = match result {
        U32 | S32 if packed => 0xffff,
        Pred | U16 | S16 | U32 | S32 => u32::MAX,
        F16 | F16x2 => 0x3c00,
        Bf16 | Bf16x2 => 0x3f80,
        F32 => 1f32.to_bits(),
        _ => return cx.refuse(),
    };
    let (d, a, b, c) = match (cx.instruction.operands.as_slice(), boolean) {
        ([d, a, b], None) => (d, a, b, None),
        ([d, a, b, c], Some(_)) => (d, a, b, Some(c)),
        _ => return cx.refuse(),
    };
    let (a, b) = (cx.read(a, ty)?, cx.read(b, ty)?);
    let c = c.map(|c| cx.read_predicate(c)).transpose()?;
    let (d, has_two_results) = match d {
        Operand::Pair(pair) => (Port::pair(cx.write(&pair[0], Pred)?, cx.write(&pair[1], Pred)?), true),
        d => (cx.write(d, result)?, false),
    };
    if !(c.is_some() || has_two_results || packed || (ftz && ty == F16)) {
        return plain(cx, cx.rows(d, [a, b]), ty, test.giving(truth), ftz);
    }

    let format = Format::of(ty);
    if ty.bits() < 16 || ty.bits() > 64 || (ty.is_float() && format.is_none()) {
        return cx.refuse();
    }
    let holds = move |a: u64, b: u64| match format {
        Some(format) => test.floats(format.value(format.flush(a, ftz)), format.value(format.flush(b, ftz))) != 0,
        None => test.integers(number(a, ty.is_signed()), number(b, ty.is_signed())) != 0,
    };
    let ((c, negation), boolean) = (c.unwrap_or((a, 0)), boolean.unwrap_or(|t, _| t));
    Ok(cx.rows(d, [a, b, c]).scalar(move |[a, b, c]| {
        let first = holds(a, b);
        let second = if packed { holds(a >> 16, b >> 16) } else { !first };
        let [first, second] =
            [first, second].map(|t| u64::from(truth & mask(boolean(t, (c as u32 ^ negation) & 1 != 0))));
        first | second << if packed && result != Pred { 16 } else { 32 }
    }))
}

/// One comparison with one result.
fn plain(cx: &Decoder, rows: Rows<2>, ty: Type, test: Test, ftz: bool) -> Result<Kernel> {
    Ok(match ty {
        F32 if ftz => vectorised!(rows, |[a, b]: [f32; 2]| test.floats(flush(a, true), flush(b, true))),
        F32 => vectorised!(rows, |[a, b]: [f32; 2]| test.floats(a, b)),
        F64 => vectorised!(rows, |[a, b]: [f64; 2]| test.floats(a, b)),
        F16 => vectorised!(rows, |[a, b]: [u32; 2]| test.floats(f16_to_f32(a), f16_to_f32(b))),
        Bf16 => vectorised!(rows, |[a, b]: [u32; 2]| test.floats(bf16_to_f32(a), bf16_to_f32(b))),
        B16 | U16 | S16 | B32 | U32 | S32 | B64 | U64 | S64 => of_integers(rows, ty, test),
        _ => return cx.refuse(),
    })
}

/// Every comparison of integers is `==` or a signed `<`, perhaps swapped or negated.
fn of_integers(mut rows: Rows<2>, ty: Type, test: Test) -> Kernel {
    let Test { less, equal, greater, .. } = test;
    macro_rules! kernel {
        (|$a:ident, $b:ident: $ty:ty| $holds:expr, $yes:expr, $no:expr) => {{
            let (no, change) = ($no, $yes ^ $no);
            vectorised!(rows, |[$a, $b]: [$ty; 2]| no ^ mask($holds) & change)
        }};
    }
    if less == greater {
        return match ty.bits() {
            16 => kernel!(|a, b: u16| a == b, equal, less),
            32 => kernel!(|a, b: u32| a == b, equal, less),
            _ => kernel!(|a, b: Split| (a.low ^ b.low) | (a.high ^ b.high) == 0, equal, less),
        };
    }
    if less == equal {
        rows.sources.reverse();
    }
    let (odd_one, bias) = (if less == equal { greater } else { less }, SIGN & mask(!ty.is_signed()));
    let is_below = move |a: u32, b: u32| ((a ^ bias) as i32) < (b ^ bias) as i32;
    match ty.bits() {
        16 => kernel!(|a, b: u32| is_below(a << 16, b << 16), odd_one, equal),
        32 => kernel!(|a, b: u32| is_below(a, b), odd_one, equal),
        _ => kernel!(|a, b: Split| is_below(a.high, b.high) | (a.high == b.high) & (a.low < b.low), odd_one, equal),
    }
}
