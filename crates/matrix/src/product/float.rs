//! Products of f16, bf16, tf32 and fp8: decodes the fragments, and arranges the sums that the hardware makes.

use std::cell::RefCell;

use warpcheck_simd::{LANES, Level, Row};

use super::sum::{ABSENT, Format, Plane, Sum, TAME_EXPONENTS, ZERO, exponent_of};
use super::{Method, Product};
use crate::Kind;
use crate::fragment::{M, N, Tile, from_columns, from_tile, to_columns, to_tile};
use crate::kind::{from_e4m3, from_f16, round_to_f16, to_f16, to_f32};

/// Enough for k = 64.
const MAX_PLANES: usize = 16;

/// Too large to clear for every instruction.
struct Workspace {
    a: [Plane<{ 4 * M }>; MAX_PLANES],
    b: [Plane<LANES>; MAX_PLANES],
}

thread_local! {
    static WORKSPACE: RefCell<Box<Workspace>> =
        RefCell::new(Box::new(Workspace { a: [Plane::EMPTY; MAX_PLANES], b: [Plane::EMPTY; MAX_PLANES] }));
}

pub(super) fn accumulate(
    product: &Product,
    level: Level,
    a: &[Row],
    present: Option<&[Row]>,
    b: &[Row],
    d: &mut [Row],
) {
    WORKSPACE.with_borrow_mut(|workspace| {
        level.run(
            #[inline(always)]
            || workspace.accumulate(product, a, present, b, d),
        );
    });
}

impl Workspace {
    #[inline(always)]
    fn accumulate(&mut self, product: &Product, a: &[Row], present: Option<&[Row]>, b: &[Row], d: &mut [Row]) {
        let depth = a.len() / 2;
        let planes = depth * 32 / product.a.bits();
        let (left, right) = (&mut self.a[..planes], &mut self.b[..planes]);
        // An H100 has no fp8 `mma.sync`. Its compiler converts the factors to f16, and sums them in two halves.
        let as_halves = product.a.bits() == 8 && product.method != Method::Narrow;
        let floor = |kind: Kind| if as_halves { Kind::F16.min_exponent() } else { kind.min_exponent() };
        let format = Format { accumulator: product.accumulator, narrow: product.method == Method::Narrow };

        let mut a_is_tame = true;
        for part in 0..depth {
            let words = bytemuck::cast(to_columns(&a[2 * part], &a[2 * part + 1]));
            a_is_tame &= decode(product.a, floor(product.a), &words, &mut left[part..], depth);
        }
        if let Some(present) = present {
            mark_gaps(product.a, present, left);
        }
        let sparse_halves = (as_halves && present.is_some()).then(|| split_by_word(left));

        for (b, d) in b.chunks_exact(depth).zip(d.chunks_exact_mut(product.tile_rows())) {
            let mut tame = a_is_tame;
            for part in 0..depth {
                tame &= decode(product.b, floor(product.b), &b[part].0, &mut right[part..], depth);
            }
            let c = load(product.accumulator, d);
            let mut tile = if as_halves { [[0.0; M]; N] } else { c };
            let passes = 1 + usize::from(as_halves);
            for pass in 0..passes {
                let share = pass * planes / passes..(pass + 1) * planes / passes;
                let (a, b) = match &sparse_halves {
                    Some(halves) => (&halves[pass][..], &right[..]),
                    None => (&left[share.clone()], &right[share]),
                };
                Sum { a, b, format, tame }.add_to(&mut tile);
            }
            if as_halves {
                for (sum, &c) in tile.as_flattened_mut().iter_mut().zip(c.as_flattened()) {
                    let is_half = product.accumulator == Kind::F16;
                    *sum = if is_half { round_to_f16(f64::from(*sum) + f64::from(c)) } else { *sum + c };
                }
            }
            store(product.accumulator, &tile, d);
        }
    }
}

/// Puts element `e` of each word in plane `e * step`. Returns whether all are tame.
#[inline(always)]
fn decode<const L: usize>(kind: Kind, floor: i32, words: &[u32; L], planes: &mut [Plane<L>], step: usize) -> bool {
    let mut tame = true;
    for element in 0..32 / kind.bits() {
        let (plane, shift) = (&mut planes[element * step], element * kind.bits());
        macro_rules! values {
            (|$bits:ident| $value:expr) => {
                for i in 0..L {
                    let $bits = words[i] >> shift;
                    plane.values[i] = $value;
                }
            };
        }
        match kind {
            Kind::F16 => values!(|bits| from_f16(bits)),
            Kind::Bf16 => values!(|bits| f32::from_bits(bits << 16)),
            Kind::E4m3 => values!(|bits| from_e4m3(bits)),
            Kind::E5m2 => values!(|bits| from_f16(bits << 8)),
            _ => values!(|bits| f32::from_bits(bits & !0x1fff)),
        }
        let mut wild = 0;
        for i in 0..L {
            let exponent = exponent_of(plane.values[i], floor);
            plane.exponents[i] = exponent;
            wild |= u32::from((exponent != ZERO) & (exponent.abs() > TAME_EXPONENTS));
        }
        tame &= wild == 0;
    }
    tame
}

fn mark_gaps(kind: Kind, present: &[Row], planes: &mut [Plane<{ 4 * M }>]) {
    let depth = present.len() / 2;
    for (index, plane) in planes.iter_mut().enumerate() {
        let (element, part) = (index / depth, index % depth);
        let masks = to_columns(&present[2 * part], &present[2 * part + 1]);
        for (exponent, mask) in plane.exponents.iter_mut().zip(masks.as_flattened()) {
            if mask >> (element * kind.bits()) & 1 == 0 {
                *exponent = ABSENT;
            }
        }
    }
}

/// A dense A is halved on bit 1 of k, and so is a sparse one as it is stored. Once expanded, that is bit 2.
fn split_by_word(planes: &[Plane<{ 4 * M }>]) -> [Vec<Plane<{ 4 * M }>>; 2] {
    [0, 1].map(|half| {
        let mut planes = planes.to_vec();
        for plane in &mut planes {
            for i in (0..4 * M).filter(|i| i / M % 2 != half) {
                (plane.values[i], plane.exponents[i]) = (0.0, ABSENT);
            }
        }
        planes
    })
}

#[inline(always)]
fn load(accumulator: Kind, c: &[Row]) -> Tile<f32> {
    if accumulator != Kind::F16 {
        return bytemuck::cast(to_tile(c));
    }
    let pairs = to_columns(&c[0], &c[1]);
    let mut tile = [[0.0; M]; N];
    for n in 0..N {
        for m in 0..M {
            tile[n][m] = from_f16(pairs[n / 2][m] >> (n % 2 * 16));
        }
    }
    tile
}

#[inline(always)]
fn store(accumulator: Kind, tile: &Tile<f32>, d: &mut [Row]) {
    if accumulator == Kind::F16 {
        let mut pairs = [[0; M]; 4];
        for pair in 0..4 {
            for m in 0..M {
                pairs[pair][m] = to_f16(tile[2 * pair][m]) | to_f16(tile[2 * pair + 1][m]) << 16;
            }
        }
        [d[0], d[1]] = from_columns(&pairs);
    } else {
        let mut bits = [[0; M]; N];
        for (bits, &value) in bits.as_flattened_mut().iter_mut().zip(tile.as_flattened()) {
            *bits = to_f32(value);
        }
        from_tile(&bits, d);
    }
}
