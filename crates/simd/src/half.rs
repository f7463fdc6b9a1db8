//! Conversions between `f16` and `f32`, which the compiler cannot vectorise by itself.
#![allow(unsafe_code)]

use crate::level::Set;
use crate::{LANES, Level, Row};

impl Level {
    /// Applies `body` to each of the 64 `f16`s that the rows hold, in `f32`, and rounds its results to nearest.
    ///
    /// Call it within [`Level::kernel_with_level`], and mark `body` `#[inline(always)]`.
    #[inline(always)]
    pub fn map_f16<const N: usize>(self, rows: [&Row; N], body: &impl Fn([f32; N]) -> f32) -> Row {
        match self.0 {
            Set::Portable => {
                let mut result = Row::ZERO;
                for shift in [0, 16] {
                    for lane in 0..LANES {
                        let mut values = [0.0; N];
                        for index in 0..N {
                            values[index] = f16_to_f32(rows[index][lane] >> shift);
                        }
                        result[lane] |= f32_to_f16((*body)(values)) << shift;
                    }
                }
                result
            }
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => x86::map!(rows, body, 8, _mm256_cvtph_ps, _mm256_cvtps_ph),
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => x86::map!(rows, body, 16, _mm512_cvtph_ps, _mm512_cvtps_ph),
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    macro_rules! map {
        ($rows:ident, $body:ident, $width:literal, $widen:ident, $narrow:ident) => {{
            use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, $narrow, $widen};
            type Chunks<T> = [[T; $width]; 2 * LANES / $width];

            let mut wide = [[0f32; 2 * LANES]; N];
            for index in 0..N {
                let from: &Chunks<u16> = bytemuck::cast_ref(&$rows[index].0);
                let to: &mut Chunks<f32> = bytemuck::cast_mut(&mut wide[index]);
                for chunk in 0..from.len() {
                    // SAFETY: this level exists only on a CPU that has the instruction.
                    to[chunk] = bytemuck::cast(unsafe { $widen(bytemuck::cast(from[chunk])) });
                }
            }
            let mut results = [0f32; 2 * LANES];
            for half in 0..2 * LANES {
                let mut values = [0.0; N];
                for index in 0..N {
                    values[index] = wide[index][half];
                }
                results[half] = (*$body)(values);
            }
            let mut row = Row::ZERO;
            let (from, to): (&Chunks<f32>, &mut Chunks<u16>) =
                (bytemuck::cast_ref(&results), bytemuck::cast_mut(&mut row.0));
            for chunk in 0..from.len() {
                // SAFETY: as above.
                let narrow = unsafe { $narrow::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(from[chunk])) };
                to[chunk] = bytemuck::cast(narrow);
            }
            row
        }};
    }
    pub(super) use map;
}

/// The difference between the two formats' exponent biases, in an `f32`'s exponent field.
const REBIAS: u32 = (127 - 15) << 23;

/// Widens the low 16 bits, with no branch. A NaN keeps its payload and becomes quiet.
#[inline(always)]
pub fn f16_to_f32(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    let special = magnitude << 13 | 0x7f80_0000 | u32::from(magnitude > 0x7c00) << 22;
    let finite = if magnitude < 0x400 { subnormal } else { (magnitude << 13) + REBIAS };
    f32::from_bits((bits & 0x8000) << 16 | if magnitude < 0x7c00 { finite } else { special })
}

/// Rounds to nearest, with no branch. A NaN keeps the top of its payload and becomes quiet.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u32 {
    let magnitude = value.abs().to_bits();
    // The last bit of a half is worth 2^-24, as is that of a subnormal `f16`.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = (magnitude.wrapping_sub(REBIAS).wrapping_add(0xfff + (magnitude >> 13 & 1)) >> 13).min(0x7c00);
    let number = if magnitude < REBIAS + (1 << 23) { subnormal } else { normal };
    value.to_bits() >> 16 & 0x8000 | if value.is_nan() { 0x7e00 | magnitude >> 13 & 0x3ff } else { number }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values() {
        assert_eq!([0x3c00, 0xfbff, 0x0001].map(f16_to_f32), [1.0, -65504.0, 1.0 / 16_777_216.0]);
        assert_eq!(
            [65519.9, 65520.0, 2049.0, 2051.0, -2.9e-8].map(f32_to_f16),
            [0x7bff, 0x7c00, 0x6800, 0x6802, 0x8000]
        );
    }

    /// Every `f16`, moved to just below, onto and just above the points where rounding changes.
    #[test]
    fn every_level_gives_the_portable_bits() {
        for first in (0..1 << 16).step_by(2 * LANES) {
            let row = Row::from_fn(|lane| (first + lane as u32) | (first + (LANES + lane) as u32) << 16);
            for step in [0, 0xfff, 0x1000, 0x1001, 0x2000, 0x4000, 0xff80_0000, 0xf800_0000] {
                let body = |[x]: [f32; 1]| f32::from_bits(x.to_bits().wrapping_add(step));
                for level in Level::available() {
                    assert_eq!(level.map_f16([&row], &body), Level::PORTABLE.map_f16([&row], &body), "{level:?}");
                }
            }
        }
    }
}
