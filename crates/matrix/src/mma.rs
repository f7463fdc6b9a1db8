//! `mma.sync` and `mma.sp`, but for f16's m8n8k4, which is [`crate::QuadPairs`].

use warpcheck_simd::{Level, Row};

use crate::{Kind, Product, Sparsity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    /// From a modifier such as `m16n8k16`.
    pub fn from_name(name: &str) -> Option<Shape> {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(Shape { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
    }
}

/// A product with 16 rows, or with 8, whose A and D lack the registers of rows 8 to 15.
#[derive(Clone, Copy, Debug)]
pub struct Mma(pub Product);

impl Mma {
    pub fn exists(&self, Shape { m, n, k }: Shape, is_sparse: bool) -> bool {
        let has_shape = match (self.0.a, is_sparse, m, k * self.0.a.bits() / 8) {
            (Kind::F64, false, 8, 32) | (Kind::F64, false, 16, 32 | 64 | 128) => true,
            (Kind::F64, ..) | (Kind::B1, true, ..) => false,
            (_, false, 8, 16) => self.0.accumulator == Kind::S32,
            (_, false, 16, 16 | 32) | (_, true, 16, 32 | 64) => true,
            _ => false,
        };
        has_shape && n == 8 && k.is_power_of_two() && self.0.exists()
    }

    pub fn accumulate(&self, level: Level, a: &[Row], sparsity: Option<&Sparsity>, b: &[Row], d: &mut [Row]) {
        self.padded(a, d, |a, d| self.0.accumulate(level, a, sparsity, b, d));
    }

    /// See [`Product::spread`].
    pub fn spread(&self, a: &[Row], b: &[Row], d: &mut [Row]) {
        self.padded(a, d, |a, d| self.0.spread(a, b, d));
    }

    fn padded(&self, a: &[Row], d: &mut [Row], operation: impl FnOnce(&[Row], &mut [Row])) {
        if d.len() >= self.0.tile_rows() {
            return operation(a, d);
        }
        let (mut tall_a, mut tall_d) = ([Row::ZERO; 4], [Row::ZERO; 8]);
        tall_a[..a.len()].copy_from_slice(a);
        tall_d[..d.len()].copy_from_slice(d);
        operation(&tall_a[..2 * a.len()], &mut tall_d[..2 * d.len()]);
        d.copy_from_slice(&tall_d[..d.len()]);
    }
}
