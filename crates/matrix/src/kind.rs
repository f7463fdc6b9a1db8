//! The types of matrix elements, and their conversions. These have no branches, so that loops over them vectorise.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    B1,
    S4,
    U4,
    S8,
    U8,
    S32,
    E4m3,
    E5m2,
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
}

/// The only NaNs that a tensor core gives.
pub(crate) const F32_NAN: u32 = 0x7fff_ffff;
const F16_NAN: u32 = 0x7fff;

impl Kind {
    /// From its PTX name, without the dot.
    pub fn from_name(name: &str) -> Option<Kind> {
        Some(match name {
            "b1" => Kind::B1,
            "s4" => Kind::S4,
            "u4" => Kind::U4,
            "s8" => Kind::S8,
            "u8" => Kind::U8,
            "s32" => Kind::S32,
            "e4m3" => Kind::E4m3,
            "e5m2" => Kind::E5m2,
            "f16" => Kind::F16,
            "bf16" => Kind::Bf16,
            "tf32" => Kind::Tf32,
            "f32" => Kind::F32,
            "f64" => Kind::F64,
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn bits(self) -> usize {
        match self {
            Kind::B1 => 1,
            Kind::S4 | Kind::U4 => 4,
            Kind::S8 | Kind::U8 | Kind::E4m3 | Kind::E5m2 => 8,
            Kind::F16 | Kind::Bf16 => 16,
            Kind::S32 | Kind::Tf32 | Kind::F32 => 32,
            Kind::F64 => 64,
        }
    }

    /// The 32-bit registers that each lane needs for its share of a matrix.
    pub fn rows(self, height: usize, width: usize) -> usize {
        height * width * self.bits() / 1024
    }

    /// The sign bits of a register of floating-point elements.
    pub fn signs(self) -> u32 {
        (self.bits() - 1..32).step_by(self.bits()).map(|bit| 1 << bit).sum()
    }

    /// The exponent of the smallest normal number.
    #[inline(always)]
    pub(crate) fn min_exponent(self) -> i32 {
        match self {
            Kind::E4m3 => -6,
            Kind::E5m2 | Kind::F16 => -14,
            _ => -126,
        }
    }
}

/// The value of the f16 in the low bits.
#[inline(always)]
pub(crate) fn from_f16(bits: u32) -> f32 {
    from_small_float(bits, 5, 10, bits & 0x7c00 == 0x7c00, bits & 0x3ff != 0)
}

/// The value of the e4m3 in the low bits. It has no infinity.
#[inline(always)]
pub(crate) fn from_e4m3(bits: u32) -> f32 {
    from_small_float(bits, 4, 3, bits & 0x7f == 0x7f, true)
}

#[inline(always)]
fn from_small_float(bits: u32, exponent_bits: u32, fraction_bits: u32, special: bool, nan: bool) -> f32 {
    let width = exponent_bits + fraction_bits;
    let bias = (1 << (exponent_bits - 1)) - 1;
    let magnitude = bits & ((1 << width) - 1);
    let normal = (magnitude << (23 - fraction_bits)) + ((127 - bias) << 23);
    // This takes a subnormal's implied one off again with no subnormal f32 operand, which some CPUs are slow at.
    let subnormal = f32::from_bits(normal + (1 << 23)) - f32::from_bits((128 - bias) << 23);
    let finite = if magnitude >> fraction_bits == 0 { subnormal.to_bits() } else { normal };
    let not_finite = if nan { F32_NAN } else { f32::INFINITY.to_bits() };
    f32::from_bits((if special { not_finite } else { finite }) | (bits >> width) << 31)
}

/// The nearest f16, ties to even, as its value.
#[inline(always)]
pub(crate) fn round_to_f16(value: f64) -> f32 {
    let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    let binade = if binade < 1.0 / 16384.0 { 1.0 / 16384.0 } else { binade };
    // The last bit of a number this large is worth the last bit of the f16, so adding it rounds there.
    let shift = binade * (1u64 << 42) as f64;
    let rounded = (value.abs() + shift) - shift;
    (if value.abs() >= 65520.0 { f64::INFINITY } else { rounded }).copysign(value) as f32
}

/// The bits of a value that is an f16.
#[inline(always)]
pub(crate) fn to_f16(value: f32) -> u32 {
    let magnitude = value.abs();
    let normal = (magnitude.to_bits() >> 13).wrapping_sub(112 << 10).min(0x7c00);
    let subnormal = (magnitude + 0.5).to_bits() & 0x7ff;
    let bits = (if magnitude < 1.0 / 16384.0 { subnormal } else { normal }) | (value.to_bits() >> 31) << 15;
    if value.is_nan() { F16_NAN } else { bits }
}

#[inline(always)]
pub(crate) fn to_f32(value: f32) -> u32 {
    if value.is_nan() { F32_NAN } else { value.to_bits() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_f16_survives_the_round_trip() {
        for bits in 0..=u16::MAX {
            let (ours, theirs) = (from_f16(bits.into()), half::f16::from_bits(bits).to_f32());
            assert_eq!(to_f32(ours), to_f32(theirs), "{bits:#x}");
            let expected = if theirs.is_nan() { F16_NAN } else { bits.into() };
            assert_eq!(to_f16(round_to_f16(ours.into())), expected, "{bits:#x}");
        }
    }

    #[test]
    fn halfway_values_round_to_even() {
        for bits in 0..0x7bff {
            let middle = (f64::from(from_f16(bits)) + f64::from(from_f16(bits + 1))) / 2.0;
            assert_eq!(to_f16(round_to_f16(middle)), bits + (bits & 1));
            assert_eq!(to_f16(round_to_f16(middle.next_up())), bits + 1);
            assert_eq!(to_f16(round_to_f16(-middle.next_down())), bits | 0x8000);
        }
        assert_eq!(round_to_f16(65520.0), f32::INFINITY);
    }
}
