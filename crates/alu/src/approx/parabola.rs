//! Evaluates a function as the special-function unit does (Oberman and Siu's design): the top bits of a position
//! choose a parabola, and the next 17 are its argument.

use warpcheck_simd::{Kernel, LANES, Level, Row};

use crate::lanes::{Rows, Value, Values, mask};

/// The bits of a position that lie within one piece.
pub(super) const WITHIN: u32 = 17;

const MOST_PIECES: usize = 128;

/// Each piece's three coefficients. Every step of evaluating one is exact in `f64`.
pub(super) struct Table([[f64; 4]; MOST_PIECES]);

impl Table {
    /// A piece is its constant term in units of 2^-26, then its linear and square terms in units of 2^-24. The `bias`
    /// is added to every result, in units of 2^-40.
    pub const fn new(bias: i32, pieces: &[[i32; 3]]) -> Table {
        const fn in_units(count: i32, bits: u32) -> f64 {
            count as f64 / (1u64 << bits) as f64
        }
        let (mut table, mut index) = ([[0.0; 4]; MOST_PIECES], 0);
        while index < pieces.len() {
            let [constant, linear, square] = pieces[index];
            let constant = in_units(constant, 26) + in_units(bias, 40);
            table[index] = [constant, in_units(linear, 24 + WITHIN), in_units(square, 24 + 15), 0.0];
            index += 1;
        }
        Table(table)
    }

    /// A kernel of a function that uses this table once. `body` is compiled twice, around one look-up for the whole
    /// warp: first to learn the position that it asks for, then to get the value there. Each copy loses the other's
    /// half as dead code, and what is left has no loads, so it vectorises.
    pub fn kernel<const N: usize, A: Values<N>, D: Value>(
        &'static self,
        rows: Rows<N>,
        body: impl Fn(A, &mut Lookup) -> D + Send + Sync + 'static,
    ) -> Kernel {
        rows.level.kernel_with_level(
            #[inline(always)]
            move |level, registers| {
                let (positions, _) = rows.compute(
                    registers,
                    #[inline(always)]
                    |operands, _| {
                        let mut lookup = Lookup { position: 0, value: 0.0 };
                        body(operands, &mut lookup);
                        lookup.position
                    },
                );
                let values = self.evaluate(level, &positions);
                let (low, high) = rows.compute(
                    registers,
                    #[inline(always)]
                    |operands, lane| body(operands, &mut Lookup { position: 0, value: values[lane] }),
                );
                rows.store::<D>(registers, low, high);
            },
        )
    }

    /// Runs such a function on its own.
    pub fn once(&self, body: impl Fn(&mut Lookup) -> f32) -> f32 {
        let mut lookup = Lookup { position: 0, value: 0.0 };
        body(&mut lookup);
        lookup.value = self.evaluate(Level::PORTABLE, &Row::splat(lookup.position))[0];
        body(&mut lookup)
    }

    #[inline(never)]
    fn evaluate(&self, level: Level, positions: &Row) -> [f64; LANES] {
        let (mut squares, mut values) = ([0.0; LANES], [0.0; LANES]);
        level.run(
            #[inline(always)]
            || {
                for lane in 0..LANES {
                    values[lane] = f64::from((positions[lane] % (1 << WITHIN)) as i32);
                    squares[lane] = f64::from(short_square((positions[lane] >> 2) as u16));
                }
            },
        );
        // This stays portable, because plain loads beat the gather instructions.
        for lane in 0..LANES {
            let [constant, linear, square, _] = self.0[(positions[lane] >> WITHIN) as usize % MOST_PIECES];
            values[lane] = constant + linear * values[lane] + square * squares[lane];
        }
        values
    }
}

/// One lane's use of a table.
pub(super) struct Lookup {
    position: u32,
    value: f64,
}

impl Lookup {
    #[inline(always)]
    pub fn at(&mut self, position: u32) -> f64 {
        self.position = position;
        self.value
    }
}

/// The square of the fraction in the low 15 bits, to as many bits, less the partial products that fall below them.
#[inline(always)]
fn short_square(x: u16) -> u16 {
    let mut sum = 0u16;
    for place in 1..8 {
        // A bit times itself, and twice its products with the bits after it.
        let row = (1 << (15 - 2 * place)) + (x << (1 + place) >> (2 * place));
        sum = sum.wrapping_add(row & mask(x & 1 << (15 - place) != 0) as u16);
    }
    sum
}
