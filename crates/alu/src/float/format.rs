//! Floating-point formats and roundings, as values.

use warpcheck_ptx::Type;

use super::Exact;
use crate::decoder::Modifiers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    pub fn decode(modifiers: &mut Modifiers) -> Option<Rounding> {
        use Rounding::*;
        modifiers.choice(&[("rn", NearestEven), ("rz", TowardZero), ("rm", Down), ("rp", Up)])
    }

    /// A rounding to a whole number.
    pub fn decode_integral(modifiers: &mut Modifiers) -> Option<Rounding> {
        use Rounding::*;
        modifiers.choice(&[("rni", NearestEven), ("rzi", TowardZero), ("rmi", Down), ("rpi", Up)])
    }

    /// Whether this is a directed rounding that makes a magnitude of this sign larger.
    #[inline(always)]
    pub fn is_outward(self, negative: bool) -> bool {
        if negative { self == Rounding::Down } else { self == Rounding::Up }
    }

    #[inline(always)]
    pub fn to_whole(self, value: f64) -> f64 {
        match self {
            // No whole-number rounding sends ties away.
            Rounding::NearestEven | Rounding::NearestAway => value.round_ties_even(),
            Rounding::TowardZero => value.trunc(),
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    exponent: u32,
    pub fraction: u32,
}

impl Format {
    /// Has no infinity: its top exponent holds numbers, and one NaN.
    pub const E4M3: Format = Format { exponent: 4, fraction: 3 };
    pub const E5M2: Format = Format { exponent: 5, fraction: 2 };
    pub const F16: Format = Format { exponent: 5, fraction: 10 };
    pub const BF16: Format = Format { exponent: 8, fraction: 7 };
    /// Kept in the top 19 bits of a register.
    pub const TF32: Format = Format { exponent: 8, fraction: 10 };
    pub const F32: Format = Format { exponent: 8, fraction: 23 };
    pub const F64: Format = Format { exponent: 11, fraction: 52 };

    /// The format of one element of the type.
    pub fn of(ty: Type) -> Option<Format> {
        Some(match ty {
            Type::E4m3x2 => Format::E4M3,
            Type::E5m2x2 => Format::E5M2,
            Type::F16 | Type::F16x2 => Format::F16,
            Type::Bf16 | Type::Bf16x2 => Format::BF16,
            Type::Tf32 => Format::TF32,
            Type::F32 => Format::F32,
            Type::F64 => Format::F64,
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The canonical NaN.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    /// The bits of the largest number. The next pattern is infinity.
    pub fn largest(self) -> u64 {
        self.sign() - 1 - if self == Format::E4M3 { 1 } else { self.least_normal() }
    }

    pub fn least_normal(self) -> u64 {
        1 << self.fraction
    }

    /// The power of two of the least normal number.
    pub fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1))
    }

    pub fn flush(self, bits: u64, ftz: bool) -> u64 {
        if ftz && bits & (self.sign() - 1) < self.least_normal() { bits & self.sign() } else { bits }
    }

    /// The least magnitude that `.ftz` keeps. The card rounds as if the exponent had no limit, and then flushes.
    pub fn flush_limit(self, rounding: Rounding, negative: bool) -> f64 {
        let normal = self.value(self.least_normal());
        let step = self.value(1) / 2.0;
        match rounding {
            Rounding::NearestEven | Rounding::NearestAway => normal - step / 2.0,
            _ if rounding.is_outward(negative) => (normal - step).next_up(),
            _ => normal,
        }
    }

    /// The value of the low bits. A NaN keeps its sign and payload.
    pub fn value(self, bits: u64) -> f64 {
        if self == Format::F64 {
            return f64::from_bits(bits);
        }
        let magnitude = bits & (self.sign() - 1);
        let (biased, fraction) = ((magnitude >> self.fraction) as i32, magnitude % self.least_normal());
        let value = if magnitude > self.largest() {
            f64::from_bits(f64::INFINITY.to_bits() | fraction << (52 - self.fraction))
        } else {
            let significand = if biased == 0 { fraction } else { fraction | self.least_normal() };
            let exponent = (biased - 1).max(0) + self.least_exponent() - self.fraction as i32;
            significand as f64 * f64::from_bits(((exponent + 1023) as u64) << 52)
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    /// The bits of a value. A NaN becomes the canonical one.
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        if value.is_nan() {
            self.nan()
        } else if value.is_infinite() {
            (self.largest() + 1) | if value < 0.0 { self.sign() } else { 0 }
        } else {
            Exact::from(value).round(self, rounding)
        }
    }
}
