//! Admits a whole warp's access with one test of its bounds.

use warpcheck_events::Shape;
use warpcheck_simd::{LANES, Lanes, Registers, Row};

use super::reach::Window;
use super::{Address, Piece};
use crate::context::first_lane;

pub(super) const HALF: usize = LANES / 2;
/// The lanes of a piece lie within this many bytes.
pub(super) const SPAN: u32 = 1 << 31;

/// Blocks that are 16 threads wide are common, so each half of the warp has a start of its own.
#[derive(Clone, Copy)]
pub(crate) enum Layout {
    /// The lanes of each half are at this offset.
    Uniform([usize; 2]),
    /// The lanes of each half follow each other from this offset. Where lanes are inactive, it may be out of bounds.
    Contiguous([usize; 2]),
    Scattered,
}

impl Layout {
    #[inline(always)]
    pub(super) fn shape(self) -> Shape {
        match self {
            Layout::Uniform([low, high]) => Shape::Uniform([low as u64, high as u64]),
            Layout::Contiguous([low, high]) => Shape::Contiguous([low as u64, high as u64]),
            Layout::Scattered => Shape::Scattered,
        }
    }
}

#[inline(always)]
fn last_lane(lanes: Lanes) -> usize {
    (lanes | 1).ilog2() as usize
}

impl Address {
    /// Fills in `piece` if every active lane is aligned and inside `window`.
    #[inline(always)]
    pub(super) fn classify(&self, registers: &Registers, window: &Window, size: u32, piece: &mut Piece) -> bool {
        let (lanes, mask, low) = (registers.active(), registers.mask(), registers.get(self.base));
        let (first, last) = (first_lane(lanes), last_lane(lanes));
        // A lane's address is `origin + at(lane)`.
        let (mut origin, mut wrapping_offset) = (0, self.offset as u32);
        if self.heeds_upper_half() {
            let high = registers.get(self.base.word(1));
            if Row::from_fn(|lane| (high[lane] ^ high[first]) & mask[lane]).any_bits() != 0 {
                return false;
            }
            (origin, wrapping_offset) = ((u64::from(high[first]) << 32).wrapping_add_signed(self.offset), 0);
        }
        let at = |lane: usize| low[lane].wrapping_add(wrapping_offset);

        let (lower, upper) = (lanes & 0xffff, lanes & !0xffff);
        let lower_last = if lower == 0 { first } else { last_lane(lower) };
        let upper_first = if upper == 0 { last } else { first_lane(upper) };
        let ends = [at(first), at(lower_last), at(upper_first), at(last)];
        let stride = if ends[0] == ends[1] && ends[2] == ends[3] { 0 } else { size };
        let lane_zero = |end: u32, lane: usize| end.wrapping_sub(stride * lane as u32);
        let starts = [lane_zero(ends[0], first), lane_zero(ends[2], upper_first)];
        let expected =
            |lane: usize| (if lane < HALF { starts[0] } else { starts[1] }).wrapping_add(stride * lane as u32);
        let is_regular = Row::from_fn(|lane| (at(lane) ^ expected(lane)) & mask[lane]).any_bits() == 0;

        let (mut least, mut most, mut skew) = (ends[0], ends[0], ends[2] ^ ends[0]);
        if is_regular {
            (least, most) = ends.iter().fold((least, most), |(least, most), &end| (least.min(end), most.max(end)));
        } else {
            for lane in 0..LANES {
                least = least.min(at(lane) | !mask[lane]);
                most = most.max(at(lane) & mask[lane]);
                skew |= (at(lane) ^ ends[0]) & mask[lane];
            }
        }
        let (address, span) = (origin.wrapping_add(least.into()), u64::from(most - least) + u64::from(size));
        if (skew | address as u32) & (size - 1) != 0 || span > SPAN.into() || !window.holds(address, span) {
            return false;
        }

        let base = window.base + (address - window.start);
        let start_of = |end: u32, lane: usize, half: usize| {
            let lanes_before = lane.wrapping_sub(half * HALF);
            (base as usize + (end - least) as usize).wrapping_sub(lanes_before.wrapping_mul(stride as usize))
        };
        piece.layout = match stride {
            _ if !is_regular => Layout::Scattered,
            0 => Layout::Uniform([start_of(ends[0], first, 0), start_of(ends[2], upper_first, 1)]),
            _ => Layout::Contiguous([start_of(ends[0], first, 0), start_of(ends[2], upper_first, 1)]),
        };
        piece.offsets = Row::from_fn(|lane| at(lane).wrapping_sub(least) & mask[lane]);
        (piece.target, piece.object, piece.lanes) = (window.target, window.object, lanes);
        (piece.base, piece.end) = (base, base + span);
        true
    }
}
