//! A sparse A keeps two units of every four along k, and its metadata says which.

use warpcheck_simd::{Lanes, Row};

use crate::Kind;
use crate::fragment::M;

#[derive(Clone, Copy, Debug)]
pub struct Sparsity {
    pub metadata: Row,
    /// Which lanes of each four supply the metadata.
    pub selector: usize,
}

/// A with zeros in its gaps, and a mask of the bits that are not gaps: a gap times infinity is no NaN.
pub(super) struct Dense {
    pub values: [Row; 8],
    pub present: [Row; 8],
}

/// In bytes. A tf32 moves as two units, and a pair of 4-bit integers as one.
fn unit(kind: Kind) -> usize {
    kind.bits().clamp(8, 16) / 8
}

impl Sparsity {
    /// The lanes whose metadata counts, for an A of this many registers.
    pub fn lanes(&self, kind: Kind, registers: usize) -> Lanes {
        let count = registers / unit(kind);
        0x1111_1111 * (((1 << count) - 1) << (self.selector * count % 4))
    }

    pub(super) fn expand(&self, kind: Kind, a: &[Row]) -> Dense {
        let unit = unit(kind);
        let mut dense = Dense { values: [Row::ZERO; 8], present: [Row::ZERO; 8] };
        let place = |m: usize, byte: usize| (m / 8 + byte / 16 * 2, m % 8 * 16 + byte % 16);
        for m in 0..M {
            let indices = self.indices(unit, a.len() / 2, m);
            for kept in 0..8 * a.len() / unit {
                let position = kept / 2 * 4 + (indices >> (2 * kept) & 3) as usize;
                let ((source, from), (target, to)) = (place(m, kept * unit), place(m, position * unit));
                for byte in 0..unit {
                    dense.values[target].bytes_mut()[to + byte] = a[source].bytes()[from + byte];
                    dense.present[target].bytes_mut()[to + byte] = 0xff;
                }
            }
        }
        dense
    }

    /// Two bits for each kept unit of row `m`, which has `depth` times 16 bytes.
    fn indices(&self, unit: usize, depth: usize, m: usize) -> u64 {
        let lanes = depth * 2 / unit;
        let supplied = |lane: usize| u64::from(self.metadata[m % 8 * 4 + (self.selector * lanes + lane) % 4]);
        (0..depth).fold(0, |indices, part| match unit {
            1 => indices | supplied(2 * part + m / 8) << (32 * part),
            _ => indices | (supplied(part) >> (m / 8 * 16) & 0xffff) << (16 * part),
        })
    }
}
