//! `mma.sync` and `mma.sp`, but for f16's m8n8k4, which is [`crate::QuadPairs`].

use warpcheck_simd::{Level, Row};

use crate::{Product, Sparsity};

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
