//! `cvt` and `cvt.pack`.

use warpcheck_ptx::Operand;
use warpcheck_ptx::Type::{self, *};
use warpcheck_simd::{Kernel, f16_to_f32, f32_to_f16};

use crate::Flow;
use crate::decoder::{Decoder, Result};
use crate::float::double::{QUIET, with_payload};
use crate::float::{Exact, Format, Rounding, bf16_to_f32, canonical, clamp_to_unit, f32_to_bf16, flush, relu};
use crate::integer::{Extension, low_word};
use crate::lanes::{Rows, Split, extend, mask, number, saturate, vectorised};

pub(crate) fn decode(cx: &mut Decoder) -> Result<Kernel> {
    let (to, from) = (cx.modifiers.ty()?, cx.modifiers.ty()?);
    // A result is extended to fill a wider register.
    let register = match cx.instruction.operands.first() {
        Some(&Operand::Register(d)) if cx.operands.register_type(d).bits() > to.bits() => cx.operands.register_type(d),
        _ => to,
    };
    let is_integer = |ty| matches!(ty, U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64);
    let sat = cx.modifiers.flag("sat");
    match (Format::of(to), Format::of(from)) {
        _ if register.bits() > 64 => cx.refuse(),
        (None, None) if is_integer(to) && is_integer(from) => between_integers(cx, register, to, from, sat),
        // This always saturates.
        (None, Some(format)) if is_integer(to) && format.bits() == from.bits() => {
            to_integer(cx, register, to, from, format)
        }
        (Some(format), None) if is_integer(from) && format.bits() == to.bits() => {
            let target = Target::decode(cx, to, from, format, sat)?;
            from_integer(cx, register, from, target)
        }
        (Some(format), Some(source)) => {
            let target = Target::decode(cx, to, from, format, sat)?;
            between_floats(cx, register, from, source, target)
        }
        _ => cx.refuse(),
    }
}

fn between_integers(cx: &mut Decoder, register: Type, to: Type, from: Type, sat: bool) -> Result<Kernel> {
    let rows = cx.bind(register, [from])?;
    if sat {
        return Ok(rows.scalar(move |[a]| saturate(number(a, from.is_signed()), to.bits(), to.is_signed()) as u64));
    }
    cx.flow = Flow::Bits;
    let (source, target) = (Extension::new(from.bits(), from.is_signed()), Extension::new(to.bits(), to.is_signed()));
    Ok(if register.bits() <= 32 {
        vectorised!(rows, |[a]: [u32; 1]| target.of(source.of(a)))
    } else if to.bits() == 64 && from.bits() == 64 {
        vectorised!(rows, |[a]: [Split; 1]| a)
    } else {
        let fill = mask(if to.bits() == 64 { from.is_signed() } else { to.is_signed() });
        vectorised!(rows, |[a]: [u32; 1]| {
            let low = target.of(source.of(a));
            Split { low, high: (low as i32 >> 31) as u32 & fill }
        })
    })
}

fn to_integer(cx: &mut Decoder, register: Type, to: Type, from: Type, format: Format) -> Result<Kernel> {
    let Some(rounding) = Rounding::decode_integral(&mut cx.modifiers) else { return cx.refuse() };
    let (ftz, rows) = (from == F32 && cx.ftz(from), cx.bind(register, [from])?);
    let (bits, signed) = (to.bits(), to.is_signed());
    // A NaN gives 0, but only the sign bit where either side has 64 bits.
    let for_nan = if from == F64 || bits == 64 { extend(1 << (bits - 1), bits, signed) } else { 0 };
    let [least, most] = [i128::MIN, i128::MAX].map(|end| saturate(end, bits, signed) as f64);
    let word = Word { least, most, for_nan: number(for_nan, signed) as f64 };
    let long = move |whole: f64| match signed {
        _ if whole.is_nan() => for_nan,
        true => whole as i64 as u64,
        false => whole as u64,
    };
    Ok(match from {
        // A C cast, which is nearly every use.
        F32 if register.bits() <= 32 && rounding == Rounding::TowardZero => {
            vectorised!(rows, |[a]: [f32; 1]| word.of(a.trunc().into()))
        }
        F32 if register.bits() <= 32 => {
            vectorised!(rows, |[a]: [f32; 1]| word.of(rounding.to_whole(flush(a, ftz).into())))
        }
        F64 if register.bits() <= 32 => vectorised!(rows, |[a]: [f64; 1]| word.of(rounding.to_whole(a))),
        F32 if bits == 64 => vectorised!(rows, |[a]: [f32; 1]| long(rounding.to_whole(flush(a, ftz).into()))),
        F64 if bits == 64 => vectorised!(rows, |[a]: [f64; 1]| long(rounding.to_whole(a))),
        _ => rows.scalar(move |[a]| match format.value(format.flush(a, ftz)) {
            value if value.is_nan() => for_nan,
            value => saturate(rounding.to_whole(value) as i128, bits, signed) as u64,
        }),
    })
}

/// Saturates a whole number to an integer type of at most 32 bits.
#[derive(Clone, Copy)]
struct Word {
    least: f64,
    most: f64,
    for_nan: f64,
}

impl Word {
    #[inline(always)]
    fn of(self, value: f64) -> u32 {
        let Word { least, most, for_nan } = self;
        let value = if value.is_nan() { for_nan } else { value };
        let value = if value > least { value } else { least };
        low_word(if value < most { value } else { most })
    }
}

/// A floating-point result, and the modifiers that shape it.
#[derive(Clone, Copy)]
struct Target {
    ty: Type,
    format: Format,
    rounding: Rounding,
    /// Rounds to a whole number first.
    integral: Option<Rounding>,
    /// Applies to `f32` operands and results alone, and the card ignores it on the way to `f16`.
    ftz: bool,
    sat: bool,
    relu: bool,
    satfinite: bool,
}

impl Target {
    fn decode(cx: &mut Decoder, ty: Type, from: Type, format: Format, sat: bool) -> Result<Target> {
        let away = (ty == Tf32 && cx.modifiers.flag("rna")).then_some(Rounding::NearestAway);
        let target = Target {
            ty,
            format,
            rounding: away.or_else(|| Rounding::decode(&mut cx.modifiers)).unwrap_or(Rounding::NearestEven),
            integral: if from.is_float() { Rounding::decode_integral(&mut cx.modifiers) } else { None },
            ftz: (ty == F32 || from == F32) && cx.ftz(F32) && ty != F16,
            sat,
            relu: cx.modifiers.flag("relu"),
            satfinite: cx.modifiers.flag("satfinite"),
        };
        if format.bits() == 8 && !target.satfinite { cx.refuse() } else { Ok(target) }
    }

    /// Rounds to nearest and clamps nothing.
    fn is_plain(self) -> bool {
        self.rounding == Rounding::NearestEven && self.integral.is_none() && !(self.sat || self.relu || self.satfinite)
    }

    /// Applies the modifiers to a rounded number.
    fn finish(self, bits: u64) -> u64 {
        let format = self.format;
        match (bits & format.sign(), bits & !format.sign()) {
            (1.., _) if self.sat || self.relu => 0,
            (_, magnitude) if self.sat => magnitude.min(format.round(1.0, Rounding::NearestEven)),
            (sign, magnitude) if self.satfinite => sign | magnitude.min(format.largest()),
            _ => bits,
        }
    }

    fn convert(self, source: Format, bits: u64) -> u64 {
        let flushes_source = self.ftz && source == Format::F32;
        let value = source.value(source.flush(bits, flushes_source));
        if value.is_nan() {
            // The flush is an instruction of its own, which makes a NaN canonical.
            return self.nan(source, if flushes_source { source.value(source.nan()) } else { value }.to_bits());
        }
        let value = self.integral.map_or(value, |rounding| rounding.to_whole(value));
        let is_tiny = self.ftz && self.ty == F32 && value.abs() < self.format.flush_limit(self.rounding, value < 0.0);
        self.finish(self.format.round(if is_tiny { 0f64.copysign(value) } else { value }, self.rounding))
    }

    /// What becomes of a NaN, which is given as an `f64`'s bits.
    fn nan(self, source: Format, nan: u64) -> u64 {
        let format = self.format;
        if self.sat {
            0
        } else if format == Format::F64 || source == Format::F64 {
            let payload = ((nan | QUIET) % Format::F64.least_normal()) >> (52 - format.fraction);
            ((nan >> 63) * format.sign()) | (format.largest() + 1) | payload
        } else {
            format.nan()
        }
    }
}

fn from_integer(cx: &mut Decoder, register: Type, from: Type, target: Target) -> Result<Kernel> {
    let rows = cx.bind(register, [from])?;
    let plain = target.is_plain() && register.bits() == target.ty.bits();
    let extension = Extension::new(from.bits(), from.is_signed());
    macro_rules! to {
        ($float:ty) => {
            match from {
                U32 => vectorised!(rows, |[a]: [u32; 1]| a as $float),
                U64 => vectorised!(rows, |[a]: [u64; 1]| a as $float),
                S64 => vectorised!(rows, |[a]: [i64; 1]| a as $float),
                _ => vectorised!(rows, |[a]: [u32; 1]| extension.of(a) as i32 as $float),
            }
        };
    }
    Ok(match target.ty {
        F32 if plain => to!(f32),
        F64 if plain => to!(f64),
        _ => rows.scalar(move |[a]| {
            target.finish(Exact::from(number(a, from.is_signed())).round(target.format, target.rounding))
        }),
    })
}

fn between_floats(cx: &mut Decoder, register: Type, from: Type, source: Format, target: Target) -> Result<Kernel> {
    let (width, is_packed) = (target.format.bits(), |ty| matches!(ty, F16x2 | Bf16x2 | E4m3x2 | E5m2x2));
    if from == F32 && is_packed(target.ty) {
        let rows = cx.bind(register, [F32; 2])?;
        let plain = target.is_plain() && !target.ftz && register.bits() == 32;
        return Ok(match target.ty {
            F16x2 if plain => {
                vectorised!(rows, |[a, b]: [f32; 2]| f32_to_f16(canonical(a)) << 16 | f32_to_f16(canonical(b)))
            }
            E4m3x2 | E5m2x2
                if target.rounding == Rounding::NearestEven && !(target.ftz || target.sat) && register.bits() <= 32 =>
            {
                let (byte, relu) = (ToByte::new(target.format), target.relu);
                vectorised!(rows, |[a, b]: [f32; 2]| byte.of(a, relu) << 8 | byte.of(b, relu))
            }
            Bf16x2 if plain => vectorised!(rows, |[a, b]: [f32; 2]| f32_to_bf16(a) << 16 | f32_to_bf16(b)),
            _ => rows.scalar(move |[a, b]| target.convert(source, a) << width | target.convert(source, b)),
        });
    }
    if is_packed(from) != is_packed(target.ty) || from == Tf32 {
        return cx.refuse();
    }
    let rows = cx.bind(register, [from])?;
    let fast = if register.bits() == target.ty.bits() { common_between_floats(rows, from, target) } else { None };
    Ok(match (fast, target.ty) {
        (Some(kernel), _) => kernel,
        (None, F32) if from == F32 && target.is_plain() && !target.ftz => rows.scalar(|[a]| a),
        (None, Tf32) => rows.scalar(move |[a]| target.convert(source, a) << (32 - width)),
        _ if source.bits() == 8 => {
            let table: [u64; 256] = std::array::from_fn(|byte| target.convert(source, byte as u64));
            rows.scalar(move |[a]| table[usize::from((a >> 8) as u8)] << width | table[usize::from(a as u8)])
        }
        _ if is_packed(from) => {
            rows.scalar(move |[a]| target.convert(source, a >> source.bits()) << width | target.convert(source, a))
        }
        _ => rows.scalar(move |[a]| target.convert(source, a)),
    })
}

/// The forms that are common enough to vectorise, or that treat NaNs unlike [`Target::convert`].
fn common_between_floats(rows: Rows<1>, from: Type, target: Target) -> Option<Kernel> {
    let Target { ftz, sat, integral, .. } = target;
    let plain = target.is_plain() && !ftz;
    Some(match (target.ty, from) {
        (Tf32, F32) if target.rounding == Rounding::NearestAway && !(sat || target.relu) => {
            // The card does this on the bits, so a NaN is merely cut short, and `.satfinite` steps it down too.
            const LAST_BIT: u32 = 1 << 13;
            let is_finite = |bits: u32| bits << 1 < 0xff00_0000;
            vectorised!(rows, |[a]: [u32; 1]| {
                let rounded = (if is_finite(a) { a.wrapping_add(LAST_BIT / 2) } else { a }) & !(LAST_BIT - 1);
                if target.satfinite & !is_finite(rounded) { rounded.wrapping_sub(LAST_BIT) } else { rounded }
            })
        }
        _ if target.relu || target.satfinite => return None,
        (F32, F32) if plain => vectorised!(rows, |[a]: [u32; 1]| a),
        (F64, F64) if plain => vectorised!(rows, |[a]: [Split; 1]| a),
        (F32, F32) => vectorised!(rows, |[a]: [f32; 1]| {
            let a = flush(a, ftz);
            let a = if let Some(rounding) = integral { rounding.to_whole(a.into()) as f32 } else { a };
            if sat { clamp_to_unit(a) } else { canonical(a) }
        }),
        (F64, F64) if !sat => {
            let rounding = integral?;
            vectorised!(rows, |[a]: [f64; 1]| with_payload(rounding.to_whole(a), [a]))
        }
        (F64, F32) if plain => vectorised!(rows, |[a]: [f32; 1]| {
            let bits = u64::from(a.to_bits());
            let nan = bits >> 31 << 63 | bits << 33 >> 4 | f64::INFINITY.to_bits() | QUIET;
            if a.is_nan() { nan } else { f64::from(a).to_bits() }
        }),
        (F32, F64) if plain => vectorised!(rows, |[a]: [f64; 1]| {
            let nan = (a.to_bits() >> 32) as u32 & 0xff80_0000 | 1 << 22 | (a.to_bits() >> 29) as u32 & 0x007f_ffff;
            if a.is_nan() { nan } else { (a as f32).to_bits() }
        }),
        (F32, F16) if plain => vectorised!(rows, |[a]: [u32; 1]| canonical(f16_to_f32(a))),
        (F32, Bf16) if !(ftz || sat) && integral.is_none() => vectorised!(rows, |[a]: [u32; 1]| bf16_to_f32(a)),
        (F16, F32) if plain => vectorised!(rows, |[a]: [f32; 1]| f32_to_f16(canonical(a))),
        (Bf16, F32) if plain => vectorised!(rows, |[a]: [f32; 1]| f32_to_bf16(a)),
        _ => return None,
    })
}

/// Rounds to nearest and saturates to an 8-bit format, with no branch.
#[derive(Clone, Copy)]
struct ToByte {
    dropped: u32,
    least_normal: f32,
    largest: f32,
    /// The power of two whose last bit is worth the format's least step.
    rounder: f32,
}

impl ToByte {
    fn new(format: Format) -> ToByte {
        let [step, least_normal, largest] =
            [1, format.least_normal(), format.largest()].map(|bits| format.value(bits) as f32);
        ToByte { dropped: 23 - format.fraction, least_normal, largest, rounder: step / f32::EPSILON }
    }

    #[inline(always)]
    fn of(self, value: f32, with_relu: bool) -> u32 {
        let ToByte { dropped, least_normal, largest, rounder } = self;
        let value = if with_relu { relu(value) } else { value };
        let size = if value.abs() < largest { value.abs() } else { largest };
        let subnormal = (size + rounder).to_bits().wrapping_sub(rounder.to_bits());
        let rebiased = size.to_bits().wrapping_sub((least_normal / 2.0).to_bits());
        let half = 1u32.wrapping_shl(dropped) / 2 + (rebiased.wrapping_shr(dropped) & 1);
        let normal = rebiased.wrapping_add(half).wrapping_sub(1).wrapping_shr(dropped);
        let magnitude = if size < least_normal { subnormal } else { normal };
        if value.is_nan() { 0x7f } else { value.to_bits() >> 24 & 0x80 | magnitude }
    }
}

pub(crate) fn pack(cx: &mut Decoder) -> Result<Kernel> {
    let (to @ (U2 | S2 | U4 | S4 | U8 | S8 | U16 | S16), S32, true) =
        (cx.modifiers.ty()?, cx.modifiers.ty()?, cx.modifiers.flag("sat"))
    else {
        return cx.refuse();
    };
    let bits = to.bits();
    let part = move |a: u64| extend(saturate(number(a, true), bits, to.is_signed()) as u64, bits, false);
    Ok(if cx.modifiers.flag("b32") {
        cx.bind(U32, [S32, S32, B32])?.scalar(move |[a, b, c]| (c << bits | part(a)) << bits | part(b))
    } else {
        cx.bind(U32, [S32, S32])?.scalar(move |[a, b]| part(a) << bits | part(b))
    })
}
