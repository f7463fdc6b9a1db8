//! Arithmetic in software, for the results that no wider host type can hold.

use super::{Format, Rounding};

/// A finite `significand * 2^exponent`. An operation that must drop bits leaves many more than an `f64` has, and sets
/// the last one, so that rounding once more gives the right result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl From<f64> for Exact {
    fn from(value: f64) -> Exact {
        let (biased, fraction) = ((value.to_bits() >> 52) as i32 & 0x7ff, value.to_bits() % (1 << 52));
        let significand = u128::from(fraction | u64::from(biased != 0) << 52);
        Exact { negative: value.is_sign_negative(), significand, exponent: biased.max(1) - 1075 }
    }
}

impl From<i128> for Exact {
    fn from(value: i128) -> Exact {
        Exact { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }
    }
}

impl Exact {
    /// Of two `f64`s.
    pub fn product(a: f64, b: f64) -> Exact {
        let (a, b) = (Exact::from(a), Exact::from(b));
        let significand = a.significand * b.significand;
        Exact { negative: a.negative != b.negative, significand, exponent: a.exponent + b.exponent }
    }

    /// The divisor is not zero.
    pub fn quotient(a: f64, b: f64) -> Exact {
        let (a, b) = (Exact::from(a).with_top_bit(126), Exact::from(b));
        let significand = (a.significand / b.significand) | u128::from(a.significand % b.significand != 0);
        Exact { negative: a.negative != b.negative, significand, exponent: a.exponent - b.exponent }
    }

    /// Of a positive number.
    pub fn root(a: f64) -> Exact {
        let a = Exact::from(a).with_top_bit(125);
        let square = a.significand << (a.exponent & 1);
        let root = square.isqrt();
        Exact { negative: false, significand: root | u128::from(root * root != square), exponent: a.exponent >> 1 }
    }

    /// Each has at most 106 bits. The rounding decides the sign of a sum that cancels.
    pub fn plus(self, other: Exact, rounding: Rounding) -> Exact {
        let (a, b) = (self.with_top_bit(125), other.with_top_bit(125));
        let size = |x: Exact| (x.significand != 0, x.exponent, x.significand);
        let (large, small) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        let gap = large.exponent.abs_diff(small.exponent);
        let kept = small.significand.unbounded_shr(gap);
        let aligned = kept | u128::from(kept.unbounded_shl(gap) != small.significand);
        if large.negative == small.negative {
            return Exact { significand: large.significand + aligned, ..large };
        }
        let significand = large.significand - aligned;
        Exact {
            negative: if significand == 0 { rounding == Rounding::Down } else { large.negative },
            significand,
            ..large
        }
    }

    fn with_top_bit(self, bit: u32) -> Exact {
        let shift = bit - self.significand.checked_ilog2().unwrap_or(bit);
        Exact { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }

    pub fn round(self, format: Format, rounding: Rounding) -> u64 {
        let sign = if self.negative { format.sign() } else { 0 };
        if self.significand == 0 {
            return sign;
        }
        let Exact { significand, exponent, negative } = self.with_top_bit(126);
        let top = (exponent + 126).max(format.least_exponent());
        let dropped = (top - format.fraction as i32 - exponent) as u32;
        let kept = significand.unbounded_shr(dropped);
        let (rest, half) = (significand - kept.unbounded_shl(dropped), 1 << (dropped - 1).min(127));
        let (up, may_overflow) = match rounding {
            Rounding::NearestEven => (rest > half || (rest == half && kept % 2 == 1), true),
            Rounding::NearestAway => (rest >= half, true),
            _ => (rest != 0 && rounding.is_outward(negative), rounding.is_outward(negative)),
        };
        // The leading bit, or a carry out of the fraction, adds one to the exponent field.
        let magnitude = (((top - format.least_exponent()) as u128) << format.fraction) + kept + u128::from(up);
        sign | magnitude.min(u128::from(format.largest() + u64::from(may_overflow))) as u64
    }
}
