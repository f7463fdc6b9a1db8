//! Volta's `mma.m8n8k4` on f16: four products at once, each by lanes `4 * i..` and `16 + 4 * i..`.
//!
//! An H100 has no such instruction, so its compiler uses ordinary f32 arithmetic.

use warpcheck_simd::{LANES, Row};

use crate::Kind;
use crate::kind::{from_f16, round_to_f16, to_f16, to_f32};

#[derive(Clone, Copy, Debug)]
pub struct QuadPairs {
    pub a_is_row_major: bool,
    pub b_is_row_major: bool,
    pub c: Kind,
    pub d: Kind,
}

impl QuadPairs {
    pub fn multiply(&self, a: &[Row], b: &[Row], c: &[Row], d: &mut [Row]) {
        self.for_each(a, b, c, d, |factors, c| {
            // Each product is exact, so these are the compiler's fused multiply-adds, in its order.
            let [p, q, r, s] = factors.map(|(a, b)| from_f16(a) * from_f16(b));
            let c = if self.c == Kind::F16 { from_f16(c) } else { f32::from_bits(c) };
            match self.d {
                Kind::F16 => to_f16(round_to_f16((c + (p + q) + (r + s)).into())),
                _ => to_f32(0.0 + p + q + r + s + c),
            }
        });
    }

    /// The same on masks of undefined bits.
    pub fn spread(&self, a: &[Row], b: &[Row], c: &[Row], d: &mut [Row]) {
        let all = u32::MAX >> (32 - self.d.bits());
        self.for_each(a, b, c, d, |factors, c| if c != 0 || factors != [(0, 0); 4] { all } else { 0 });
    }

    fn for_each(&self, a: &[Row], b: &[Row], c: &[Row], d: &mut [Row], element: impl Fn([(u32, u32); 4], u32) -> u32) {
        let half = |rows: &[Row], (lane, i): (usize, usize)| rows[i / 2][lane] >> (i % 2 * 16) & 0xffff;
        d.fill(Row::ZERO);
        for index in 0..LANES * 8 {
            let (first, row, column) = (index / 64 * 4, index / 8 % 8, index % 8);
            let lane_of = |line: usize| first + line % 4 + line / 4 * 16;
            // The lane and element of a factor, where each lane holds either a whole line or one k of four lines.
            let factor = |whole: bool, line: usize, k: usize| match whole {
                true => (lane_of(line), k),
                false => (lane_of(line / 4 * 4 + k), line % 4),
            };
            let factors = [0, 1, 2, 3].map(|k| {
                (half(a, factor(self.a_is_row_major, row, k)), half(b, factor(!self.b_is_row_major, column, k)))
            });
            let (lane, register) = (lane_of(row & 5 | column & 2), column & 5 | row & 2);
            let c = if self.c == Kind::F16 { half(c, (lane_of(row), column)) } else { c[register][lane] };
            match self.d {
                Kind::F16 => d[column / 2][lane_of(row)] |= element(factors, c) << (column % 2 * 16),
                _ => d[register][lane] = element(factors, c),
            }
        }
    }
}
