//! An f64 product is a chain of fused multiply-adds, in the order of k.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};
use warpcheck_simd::{LANES, Level, Row};

use super::{Method, Product};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

const QUIET: u64 = 1 << 51;
/// The result of an invalid operation.
const DEFAULT_NAN: u64 = 0xfff8 << 48;

pub(super) fn accumulate(product: &Product, level: Level, a: &[Row], b: &[Row], d: &mut [Row]) {
    let rounding = if let Method::Round(rounding) = product.method { rounding } else { Rounding::Nearest };
    let get = |rows: &[Row], register: usize, lane: usize| {
        u64::from(rows[2 * register][lane]) | u64::from(rows[2 * register + 1][lane]) << 32
    };
    level.run(
        #[inline(always)]
        || {
            for element in 0..4 {
                for lane in 0..LANES {
                    let (row, column) = (lane / 4, lane % 4 * 2 + element % 2);
                    let mut sum = get(d, element, lane);
                    for k in 0..a.len() {
                        let a = get(a, k / 4 * 2 + element / 2, 4 * row + k % 4);
                        sum = multiply_add(a, get(b, k / 4, 4 * column + k % 4), sum, rounding);
                    }
                    (d[2 * element][lane], d[2 * element + 1][lane]) = (sum as u32, (sum >> 32) as u32);
                }
            }
        },
    );
}

#[inline(always)]
fn multiply_add(a: u64, b: u64, c: u64, rounding: Rounding) -> u64 {
    let nearest = f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c));
    if nearest.is_nan() {
        return [b, c, a].into_iter().find(|&bits| f64::from_bits(bits).is_nan()).unwrap_or(DEFAULT_NAN) | QUIET;
    }
    let round = match rounding {
        Rounding::Nearest => return nearest.to_bits(),
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    };
    let [a, b, c] = [a, b, c].map(|bits| Double::from_bits(bits.into()));
    a.mul_add_r(b, c, round).value.to_bits() as u64
}
