//! How a warp's registers hold a matrix.
//!
//! One register holds 8 rows of 16 bytes: lane `4 * row + i` has word `i` of a row. That is also how such a block
//! lies in memory, so a [`Row`] can be copied to or from it. In the layout of `mma.m16n8`:
//!
//! - A takes a pair of registers for each 16 bytes of k: rows 0 to 7, then rows 8 to 15.
//! - B takes one register for each 16 bytes of k. Its columns take the place of rows.
//! - An f16 C takes one such pair. A 32-bit C takes four registers: the even and then the odd columns of rows 0 to 7,
//!   and the same of rows 8 to 15.

use warpcheck_simd::Row;

/// The rows of A and of C.
pub(crate) const M: usize = 16;
/// The columns of B and of C.
pub(crate) const N: usize = 8;

/// A pair of registers with the rows adjacent, so that a vector holds one word of every row.
pub(crate) type Columns = [[u32; M]; 4];

/// `movmatrix`: transposes 8 by 8 16-bit elements.
#[inline(always)]
pub fn transpose(block: &Row) -> Row {
    let from: &[u16; 64] = bytemuck::cast_ref(&block.0);
    let mut result = Row::ZERO;
    let to: &mut [u16; 64] = bytemuck::cast_mut(&mut result.0);
    for row in 0..8 {
        for column in 0..8 {
            to[8 * row + column] = from[8 * column + row];
        }
    }
    result
}

#[inline(always)]
pub(crate) fn to_columns(top: &Row, bottom: &Row) -> Columns {
    let both = [top.0, bottom.0];
    let rows: &[[u32; 4]; M] = bytemuck::cast_ref(&both);
    let mut columns = [[0; M]; 4];
    for m in 0..M {
        for word in 0..4 {
            columns[word][m] = rows[m][word];
        }
    }
    columns
}

#[inline(always)]
pub(crate) fn from_columns(columns: &Columns) -> [Row; 2] {
    let mut rows = [[0; 4]; M];
    for m in 0..M {
        for word in 0..4 {
            rows[m][word] = columns[word][m];
        }
    }
    let [top, bottom] = bytemuck::cast(rows);
    [Row(top), Row(bottom)]
}

/// The elements of a 32-bit C, by column and then row.
pub(crate) type Tile<T> = [[T; M]; N];

#[inline(always)]
pub(crate) fn to_tile(c: &[Row]) -> Tile<u32> {
    let (even, odd) = (to_columns(&c[0], &c[2]), to_columns(&c[1], &c[3]));
    [even[0], odd[0], even[1], odd[1], even[2], odd[2], even[3], odd[3]]
}

#[inline(always)]
pub(crate) fn from_tile(tile: &Tile<u32>, d: &mut [Row]) {
    [d[0], d[2]] = from_columns(&[tile[0], tile[2], tile[4], tile[6]]);
    [d[1], d[3]] = from_columns(&[tile[1], tile[3], tile[5], tile[7]]);
}
