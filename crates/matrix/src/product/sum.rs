//! How a tensor core adds: it aligns the exact products and C to the largest exponent among them, truncates each to
//! a fixed number of fraction bits, adds them exactly, and rounds once.
#![allow(unsafe_code)]

use warpcheck_simd::LANES;

use crate::Kind;
use crate::fragment::{M, N, Tile};
use crate::kind::round_to_f16;

/// The exponent of a zero, so low that its products never set the alignment.
pub(super) const ZERO: i32 = -1000;
/// The exponent of a gap in a sparse matrix.
pub(super) const ABSENT: i32 = -1001;
/// Factors are tame if they are zero or their exponents are within this of 0. Their products are exact in f32.
pub(super) const TAME_EXPONENTS: i32 = 48;
/// The hardware aligns to no smaller exponent.
const LOWEST_ALIGNMENT: i32 = -133;

/// Four values of k. A plane of A has the rows of each k adjacent, and one of B has the k of each column adjacent.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Plane<const L: usize> {
    pub values: [f32; L],
    pub exponents: [i32; L],
}

impl<const L: usize> Plane<L> {
    pub const EMPTY: Self = Plane { values: [0.0; L], exponents: [ZERO; L] };
}

/// Subnormals are not normalised: they have exponent `floor`.
#[inline(always)]
pub(super) fn exponent_of(value: f32, floor: i32) -> i32 {
    let magnitude = value.to_bits() << 1;
    if magnitude == 0 { ZERO } else { ((magnitude >> 24) as i32 - 127).max(floor) }
}

#[derive(Clone, Copy)]
pub(super) struct Format {
    pub accumulator: Kind,
    /// 13 fraction bits rather than 25.
    pub narrow: bool,
}

/// With 25 fraction bits, at most 16 products of an element may be other than zero, so that their sum fits an i32.
pub(super) struct Sum<'a> {
    pub a: &'a [Plane<{ 4 * M }>],
    pub b: &'a [Plane<LANES>],
    pub format: Format,
    /// Whether every factor is.
    pub tame: bool,
}

impl Sum<'_> {
    #[inline(always)]
    pub fn add_to(&self, tile: &mut Tile<f32>) {
        let mut alignment = [[0; M]; N];
        let mut wild = 0;
        for (alignment, &c) in alignment.as_flattened_mut().iter_mut().zip(tile.as_flattened()) {
            let exponent = exponent_of(c, self.format.accumulator.min_exponent());
            wild |= u32::from((exponent != ZERO) & (exponent.abs() > 2 * TAME_EXPONENTS));
            *alignment = exponent;
        }
        for (a, b) in self.a.iter().zip(self.b) {
            for n in 0..N {
                for m in 0..M {
                    for i in 0..4 {
                        alignment[n][m] = alignment[n][m].max(a.exponents[i * M + m] + b.exponents[4 * n + i]);
                    }
                }
            }
        }
        let mut totals = [[0.0; M]; N];
        if self.tame && wild == 0 {
            self.tame_totals(&alignment, tile, &mut totals);
        } else {
            self.any_totals(&alignment, tile, &mut totals);
        }
        let results = tile.as_flattened_mut().iter_mut().zip(totals.as_flattened());
        if self.format.accumulator == Kind::F16 {
            for (result, &total) in results {
                *result = round_to_f16(total) + 0.0;
            }
        } else {
            let dropped = if self.format.narrow { 52 - 13 } else { 52 - 23 };
            for (result, &total) in results {
                *result = f64::from_bits(total.to_bits() >> dropped << dropped) as f32;
            }
        }
    }

    #[inline(always)]
    fn fraction_bits(&self) -> i32 {
        if self.format.narrow { 13 } else { 25 }
    }

    /// The common case, in f32, where nothing can overflow or underflow.
    #[inline(always)]
    fn tame_totals(&self, alignment: &Tile<i32>, c: &Tile<f32>, totals: &mut Tile<f64>) {
        #[inline(always)]
        fn truncate(value: f32) -> i32 {
            // SAFETY: each term is finite and below 4 times 2 to its exponent, which is at most the alignment. Once
            // scaled, it is therefore below 2^27.
            unsafe { value.to_int_unchecked() }
        }
        let mut scales = [[0.0; M]; N];
        for (scale, &alignment) in scales.as_flattened_mut().iter_mut().zip(alignment.as_flattened()) {
            *scale = f32::from_bits(((127 + self.fraction_bits() - alignment.max(-2 * TAME_EXPONENTS)) as u32) << 23);
        }
        let mut sums = [[0i32; M]; N];
        for (a, b) in self.a.iter().zip(self.b) {
            for n in 0..N {
                for m in 0..M {
                    for i in 0..4 {
                        let product = a.values[i * M + m] * b.values[4 * n + i];
                        sums[n][m] = sums[n][m].wrapping_add(truncate(product * scales[n][m]));
                    }
                }
            }
        }
        let (c, sums, scales) = (c.as_flattened(), sums.as_flattened(), scales.as_flattened());
        for (i, total) in totals.as_flattened_mut().iter_mut().enumerate() {
            let unit = f32::from_bits((254 << 23) - scales[i].to_bits());
            *total = (f64::from(sums[i]) + f64::from(truncate(c[i] * scales[i]))) * f64::from(unit);
        }
    }

    /// Any values, in f64, where infinities and NaNs take care of themselves.
    #[inline(always)]
    fn any_totals(&self, alignment: &Tile<i32>, c: &Tile<f32>, totals: &mut Tile<f64>) {
        let power = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
        for n in 0..N {
            let mut scales = [0.0; M];
            for m in 0..M {
                scales[m] = power(self.fraction_bits() - alignment[n][m].max(LOWEST_ALIGNMENT));
                totals[n][m] = (f64::from(c[n][m]) * scales[m]).trunc();
            }
            for (a, b) in self.a.iter().zip(self.b) {
                for m in 0..M {
                    for i in 0..4 {
                        let product = f64::from(a.values[i * M + m]) * f64::from(b.values[4 * n + i]);
                        totals[n][m] +=
                            if a.exponents[i * M + m] == ABSENT { 0.0 } else { (product * scales[m]).trunc() };
                    }
                }
            }
            for m in 0..M {
                // Drops what an f32 subnormal cannot hold. Adding zero makes a zero positive.
                totals[n][m] = (totals[n][m] / scales[m] * power(149)).trunc() * power(-149) + 0.0;
            }
        }
    }
}
