//! Products of integers and of single bits.

use warpcheck_simd::{Level, Row};

use super::{Method, Product};
use crate::Kind;
use crate::fragment::{Columns, M, N, Tile, from_tile, to_columns, to_tile};

pub(super) fn accumulate(product: &Product, level: Level, a: &[Row], b: &[Row], d: &mut [Row]) {
    level.run(
        #[inline(always)]
        || {
            for (b, d) in b.chunks_exact(a.len() / 2).zip(d.chunks_exact_mut(4)) {
                let mut sums = [[0; M]; N];
                for (a, b) in a.chunks_exact(2).zip(b) {
                    add_products(product, &to_columns(&a[0], &a[1]), b, &mut sums);
                }
                let mut tile = to_tile(d);
                let saturate = product.method == Method::Saturate;
                for (c, &sum) in tile.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                    *c = if saturate { (*c as i32).saturating_add(sum) as u32 } else { c.wrapping_add(sum as u32) };
                }
                from_tile(&tile, d);
            }
        },
    );
}

/// Adds the products of 16 bytes of k.
#[inline(always)]
fn add_products(product: &Product, a: &Columns, b: &Row, sums: &mut Tile<i32>) {
    match (product.a, product.method) {
        (Kind::B1, Method::Xor) => add_terms(a, b, sums, |a, b| (a ^ b).count_ones() as i32),
        (Kind::B1, _) => add_terms(a, b, sums, |a, b| (a & b).count_ones() as i32),
        _ => {
            for shift in (0..32).step_by(product.a.bits()) {
                let (mut a, mut b) = (*a, *b);
                extract(product.a, shift, a.as_flattened_mut());
                extract(product.b, shift, &mut b.0);
                add_terms(&a, &b, sums, |a, b| a.wrapping_mul(b) as i32);
            }
        }
    }
}

/// Replaces each word with its element at bit `shift`, extended.
#[inline(always)]
fn extract(kind: Kind, shift: u32, words: &mut [u32]) {
    let sign = if matches!(kind, Kind::S4 | Kind::S8) { 1 << (kind.bits() - 1) } else { 0 };
    let mask = (1 << kind.bits()) - 1;
    for word in words {
        *word = ((*word >> shift & mask) ^ sign).wrapping_sub(sign);
    }
}

#[inline(always)]
fn add_terms(a: &Columns, b: &Row, sums: &mut Tile<i32>, term: impl Fn(u32, u32) -> i32) {
    for n in 0..N {
        for m in 0..M {
            for i in 0..4 {
                sums[n][m] = sums[n][m].wrapping_add(term(a[i][m], b[4 * n + i]));
            }
        }
    }
}
