//! The bytes that a warp access touches, and which lane touches which.

use std::ops::Range;

use warpcheck_events::{Access, Shape};
use warpcheck_simd::{ALL_LANES, LANES, Lanes, Row, each_lane};

#[derive(Clone, Copy, Debug)]
pub enum Layout<'a> {
    /// Every lane is at `start`.
    Uniform,
    /// The first active lane is at `start`, and each lane is `size` past the one before.
    Contiguous,
    /// Each lane is this far past `start`.
    Scattered(&'a Row),
}

/// `size` bytes for each of `lanes`, which is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<'a> {
    pub start: u64,
    pub size: u32,
    pub lanes: Lanes,
    pub layout: Layout<'a>,
}

/// A run of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
    pub lanes: Lanes,
    /// The lanes are consecutive and take this many bytes each. If 0, every lane touches the whole run.
    pub step: u8,
}

impl Piece {
    /// The first lane that touches a byte of the run.
    pub fn lane_at(&self, offset: u64) -> usize {
        self.lanes.trailing_zeros() as usize + (offset - self.start).checked_div(self.step.into()).unwrap_or(0) as usize
    }
}

/// `count` consecutive lanes, where `count` is at least 1.
#[inline(always)]
pub fn lane_run(first: u32, count: u32) -> Lanes {
    ALL_LANES >> (32 - count) << first
}

impl<'a> Pattern<'a> {
    #[inline(always)]
    pub fn of(access: &Access<'a>) -> Pattern<'a> {
        let lanes = access.threads.lanes;
        let first = || access.base.wrapping_add(access.offsets[lanes.trailing_zeros() as usize % LANES].into());
        let (start, layout) = match access.shape {
            Shape::Uniform => (first(), Layout::Uniform),
            Shape::Contiguous => (first(), Layout::Contiguous),
            Shape::Scattered => (access.base, Layout::Scattered(access.offsets)),
        };
        Pattern { start, size: access.size, lanes, layout }
    }

    /// Where an active lane starts.
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> u64 {
        match self.layout {
            Layout::Uniform => self.start,
            Layout::Contiguous => self.start + u64::from((lane as u32 - self.lanes.trailing_zeros()) * self.size),
            Layout::Scattered(offsets) => self.start.wrapping_add(offsets[lane % LANES].into()),
        }
    }

    /// From the lowest byte to the highest.
    #[inline(always)]
    pub fn span(&self) -> Range<u64> {
        let (low, high) = match self.layout {
            Layout::Scattered(offsets) => {
                let (low, high) = extremes(offsets, self.lanes);
                (self.start.wrapping_add(low.into()), self.start.wrapping_add(high.into()))
            }
            _ => (self.start, self.offset(self.lanes.ilog2() as usize)),
        };
        low..high + u64::from(self.size)
    }

    /// Runs of bytes, lowest lanes first. Neighbouring lanes share a run where they can.
    #[inline(always)]
    pub fn pieces(&self) -> Pieces<'a> {
        let (repeats, steps) = match self.layout {
            Layout::Uniform => (ALL_LANES, 0),
            Layout::Contiguous => (0, ALL_LANES),
            Layout::Scattered(offsets) => {
                let gaps = Row::from_fn(|lane| offsets[(lane + 1) % LANES].wrapping_sub(offsets[lane]));
                (lanes_with(&gaps, 0), lanes_with(&gaps, self.size))
            }
        };
        let followed = self.lanes & self.lanes >> 1;
        Pieces { pattern: *self, left: self.lanes, repeats: repeats & followed, steps: steps & followed }
    }

    /// Each distinct place with the lanes there, as far as neighbouring lanes show it.
    pub fn places(&self) -> impl Iterator<Item = (u64, Lanes)> {
        self.pieces().flat_map(move |piece| {
            let leaders = if piece.step == 0 { piece.lanes & piece.lanes.wrapping_neg() } else { piece.lanes };
            each_lane(leaders)
                .map(move |lane| (self.offset(lane), if piece.step == 0 { piece.lanes } else { 1 << lane }))
        })
    }
}

#[derive(Clone, Copy)]
pub struct Pieces<'a> {
    pattern: Pattern<'a>,
    left: Lanes,
    /// The lanes whose next lane is at the same place, and those whose next lane is just after them.
    repeats: Lanes,
    steps: Lanes,
}

impl Pieces<'_> {
    /// Whether the runs are so short that a loop over the lanes is faster than one over the runs.
    #[inline(always)]
    pub fn are_many(&self) -> bool {
        (self.left & !(self.repeats | self.steps)).count_ones() > 8
    }
}

impl Iterator for Pieces<'_> {
    type Item = Piece;

    #[inline(always)]
    fn next(&mut self) -> Option<Piece> {
        if self.left == 0 {
            return None;
        }
        let (first, size) = (self.left.trailing_zeros(), self.pattern.size);
        let start = self.pattern.offset(first as usize);
        let stepping = (self.steps >> first).trailing_ones() + 1;
        // Offsets into a registered host buffer can be unaligned, and a lane's bytes may then cross a line.
        let piece = if stepping > 1 && start & u64::from(size - 1) == 0 {
            Piece { start, end: start + u64::from(stepping * size), lanes: lane_run(first, stepping), step: size as u8 }
        } else {
            let lanes = match self.pattern.layout {
                Layout::Uniform => self.left,
                _ => lane_run(first, (self.repeats >> first).trailing_ones() + 1),
            };
            Piece { start, end: start + u64::from(size), lanes, step: 0 }
        };
        self.left &= !piece.lanes;
        Some(piece)
    }
}

#[inline(always)]
fn lanes_with(row: &Row, value: u32) -> Lanes {
    let mut lanes = 0;
    for lane in 0..LANES {
        lanes |= if row[lane] == value { 1 << lane } else { 0 };
    }
    lanes
}

/// The least and the greatest value among the lanes.
#[inline(always)]
fn extremes(row: &Row, lanes: Lanes) -> (u32, u32) {
    let mask = Row::from_lanes(lanes);
    let (mut low, mut high) = (u32::MAX, 0);
    for lane in 0..LANES {
        low = low.min(row[lane] | !mask[lane]);
        high = high.max(row[lane] & mask[lane]);
    }
    (low, high)
}
