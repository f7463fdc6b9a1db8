//! `wmma`. The manual leaves its layouts open, but programs index fragments all the same, so these are an H100's.
//!
//! It is built from `mma.m16n8` products. The shape m8n32 is m32n8 transposed, with A and B swapped.

use warpcheck_simd::{Level, Row};

use crate::fragment::transpose;
use crate::kind::{from_f16, round_to_f16, to_f16};
use crate::{Kind, Mma, Product, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    Accumulator,
}

/// A matrix in memory, as `wmma.load` and `wmma.store` see it. A *line* is a row of a row-major matrix, or else a
/// column.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    pub shape: Shape,
    pub role: Role,
    pub kind: Kind,
    pub is_row_major: bool,
}

impl Stored {
    /// Whether `wmma` has this matrix. The other methods may panic if not.
    pub fn exists(&self) -> bool {
        use Kind::*;
        let (factors, sums): (&[Kind], &[Kind]) = match (self.shape.m, self.shape.n, self.shape.k) {
            (16, 16, 16) | (8, 32, 16) | (32, 8, 16) => (&[F16, Bf16, S8, U8], &[F16, F32, S32]),
            (16, 16, 8) => (&[Tf32], &[F32]),
            (8, 8, 4) => (&[F64], &[F64]),
            (8, 8, 32) => (&[S4, U4], &[S32]),
            (8, 8, 128) => (&[B1], &[S32]),
            _ => return false,
        };
        let kinds = if self.role == Role::Accumulator { sums } else { factors };
        kinds.contains(&self.kind) && (self.kind.bits() >= 8 || !self.is_transposed())
    }

    /// The 32-bit rows of the instruction's operand.
    pub fn rows(&self) -> usize {
        let (height, width) = self.sides();
        if self.kind == Kind::F16 && self.role != Role::Accumulator { 8 } else { self.kind.rows(height, width) }
    }

    /// The elements in a line, which is the default stride.
    pub fn line_length(&self) -> usize {
        let (rows, columns) = self.sides();
        if self.is_row_major { columns } else { rows }
    }

    pub fn register_bytes(&self) -> usize {
        self.kind.bits().max(32) / 8
    }

    /// The registers that differ. An f16 A or B repeats them, to make eight.
    pub fn registers(&self) -> usize {
        let (rows, columns) = self.sides();
        rows * columns * self.kind.bits() / (256 * self.register_bytes())
    }

    /// The line, and the byte in it, of the whole word that a lane moves for a register. See [`Stored::arrange`].
    pub fn place(&self, register: usize, lane: usize) -> (usize, usize) {
        let (bits, (group, member)) = (self.kind.bits(), (lane / 4, lane % 4));
        // Each register holds part of a block of 8 vectors: rows of A or C, or columns of B.
        let paired = self.role == Role::Accumulator && bits >= 32;
        let (block, within) = if paired { (register / 2, 2 * member + register % 2) } else { (register, member) };
        let per_register = (32 / bits).max(1);
        let depth = if paired { 8 } else { 4 * per_register };
        let (vectors, length) = if self.vectors_are_rows() { self.sides() } else { (self.sides().1, self.sides().0) };
        // B goes along k first. A and C go through 16 vectors first.
        let is_b = self.role == if self.shape.n == 32 { Role::A } else { Role::B };
        let (stacked, parts) = (if is_b { 1 } else { (vectors / 8).min(2) }, length / depth);
        let (vector, along) =
            (8 * (block / (stacked * parts) * stacked + block % stacked), block / stacked % parts * depth);
        match (self.is_transposed(), bits) {
            (false, _) => (vector + group, (along + within * per_register) * bits / 8),
            (true, 8) => (along + lane / 2, vector + lane % 2 * 4),
            (true, 16) => (along + group, 2 * vector + 4 * member),
            (true, _) => (along + within, (vector + group) * bits / 8),
        }
    }

    /// Turns the words that were loaded into a register. For an accumulator it is its own inverse.
    #[inline(always)]
    pub fn arrange(&self, words: &Row) -> Row {
        match (self.is_transposed(), self.kind.bits()) {
            (true, 16) => transpose(words),
            (true, 8) => {
                let mut register = Row::ZERO;
                for (index, byte) in register.bytes_mut().iter_mut().enumerate() {
                    *byte = words.bytes()[index % 16 * 8 + index / 16];
                }
                register
            }
            _ => *words,
        }
    }

    fn sides(&self) -> (usize, usize) {
        let Shape { m, n, k } = self.shape;
        match self.role {
            Role::A => (m, k),
            Role::B => (k, n),
            Role::Accumulator => (m, n),
        }
    }

    fn vectors_are_rows(&self) -> bool {
        self.role == Role::A || (self.role == Role::Accumulator && self.shape.n != 32)
    }

    fn is_transposed(&self) -> bool {
        self.vectors_are_rows() != self.is_row_major
    }
}

/// `wmma.mma`.
#[derive(Clone, Copy, Debug)]
pub struct Wmma {
    pub shape: Shape,
    /// If C and D differ in type, its accumulator is f32.
    pub product: Product,
}

impl Wmma {
    /// The lengths of `c` and `d` tell an f16 accumulator from an f32 one.
    pub fn multiply(&self, level: Level, a: &[Row], b: &[Row], c: &[Row], d: &mut [Row]) {
        let widen = |half| from_f16(half).to_bits();
        let narrow = |single| to_f16(round_to_f16(f32::from_bits(single).into()));
        self.split(a, b, c, d, (widen, narrow), |mma, a, b, d| {
            if self.product.a != Kind::Tf32 {
                return mma.accumulate(level, a, None, b, d);
            }
            // Two products with k = 4, each rounded.
            for part in 0..2 {
                mma.accumulate(level, &a[2 * part..][..2], None, &[b[part], b[2 + part]], d);
            }
        });
    }

    /// See [`Product::spread`].
    pub fn spread(&self, a: &[Row], b: &[Row], c: &[Row], d: &mut [Row]) {
        let narrow = |single| if single == 0 { 0 } else { 0xffff };
        self.split(a, b, c, d, (|half| half, narrow), |mma, a, b, d| mma.spread(a, b, d));
    }

    fn split(
        &self,
        a: &[Row],
        b: &[Row],
        c: &[Row],
        d: &mut [Row],
        (widen, narrow): (impl Fn(u32) -> u32, impl Fn(u32) -> u32),
        accumulate: impl Fn(Mma, &[Row], &[Row], &mut [Row]),
    ) {
        let Shape { m, n, k } = self.shape;
        let rows = |side: usize| self.product.a.rows(side, k);
        let mut sums = [Row::ZERO; 8];
        let sums = &mut sums[..c.len().max(d.len())];
        if c.len() == sums.len() {
            sums.copy_from_slice(c);
        } else {
            for (i, sum) in sums.iter_mut().enumerate() {
                *sum = Row::from_fn(|lane| widen(c[i / 2][lane] >> (i % 2 * 16) & 0xffff));
            }
        }
        let (a, b) = (&a[..rows(m)], &b[..rows(n)]);
        let swapped = Product { a: self.product.b, b: self.product.a, ..self.product };
        let (product, tall, narrow_side) = if n == 32 { (swapped, b, a) } else { (self.product, a, b) };
        let halves = m.max(n).div_ceil(16);
        for (tall, sums) in tall.chunks(tall.len() / halves).zip(sums.chunks_mut(sums.len() / halves)) {
            accumulate(Mma(product), tall, narrow_side, sums);
        }
        if d.len() == sums.len() {
            d.copy_from_slice(sums);
        } else {
            for (d, pair) in d.iter_mut().zip(sums.chunks(2)) {
                *d = Row::from_fn(|lane| narrow(pair[0][lane]) | narrow(pair[1][lane]) << 16);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fragment_covers_its_matrix_once() {
        let wide = [(16, 16, 16), (8, 32, 16), (32, 8, 16)];
        let mut forms = vec![((16, 16, 8), Kind::Tf32), ((8, 8, 4), Kind::F64)];
        forms.extend(wide.into_iter().flat_map(|shape| [(shape, Kind::F16), (shape, Kind::S8)]));
        for ((m, n, k), factor) in forms {
            let sum = if factor == Kind::S8 { Kind::S32 } else { factor };
            for (role, kind) in [(Role::A, factor), (Role::B, factor), (Role::Accumulator, sum)] {
                for is_row_major in [false, true] {
                    let stored = Stored { shape: Shape { m, n, k }, role, kind, is_row_major };
                    let words = 32 * stored.registers();
                    let mut bytes: Vec<_> = (0..words)
                        .map(|word| stored.place(word / 32, word % 32))
                        .map(|(line, byte)| line * stored.line_length() * kind.bits() / 8 + byte)
                        .collect();
                    bytes.sort_unstable();
                    assert!(bytes.into_iter().eq((0..words).map(|word| word * stored.register_bytes())), "{stored:?}");
                }
            }
        }
    }
}
