//! The part of an access that falls in one line of memory.

use std::ops::Range;

use warpcheck_simd::Lanes;

use crate::pattern::{Piece, lane_run};
use crate::stamp::Stamp;

/// In bytes.
pub const LINE: u64 = 128;

/// One bit for each byte of a line.
pub type Bytes = u128;

#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub bytes: Bytes,
    pub stamp: Stamp,
    pub lanes: Lanes,
    /// Each lane takes `step` bytes, and lane 0 would be at byte `origin`. If both are 0, every lane has every byte.
    origin: i16,
    step: u8,
}

/// `count` is at least 1.
fn byte_run(first: u32, count: u32) -> Bytes {
    Bytes::MAX >> (Bytes::BITS - count) << first
}

impl Touch {
    /// The piece line by line, with each line's number.
    #[inline]
    pub fn split(stamp: Stamp, piece: Piece) -> impl Iterator<Item = (u64, Touch)> {
        (piece.start / LINE..piece.end.div_ceil(LINE)).map(move |line| {
            let base = line * LINE;
            let (start, end) = (piece.start.max(base), piece.end.min(base + LINE));
            let bytes = byte_run((start - base) as u32, (end - start) as u32);
            let lane_zero = piece.start.wrapping_sub(u64::from(piece.lanes.trailing_zeros() * u32::from(piece.step)));
            let origin = if piece.step == 0 { 0 } else { lane_zero.wrapping_sub(base) as i16 };
            let touch = Touch { bytes, stamp, lanes: piece.lanes, origin, step: piece.step };
            (line, Touch { lanes: touch.lanes_within(bytes), ..touch })
        })
    }

    pub fn span(&self, base: u64) -> Range<u64> {
        base + u64::from(self.bytes.trailing_zeros())..base + u64::from(self.bytes.ilog2()) + 1
    }

    #[inline]
    fn lane_at(&self, byte: u32) -> u32 {
        (byte as i32 - i32::from(self.origin)) as u32 >> self.step.trailing_zeros()
    }

    /// The lanes from the first of these bytes to the last. They are some of the touch's own.
    #[inline]
    pub fn lanes_within(&self, bytes: Bytes) -> Lanes {
        if self.step == 0 {
            return self.lanes;
        }
        let (first, last) = (self.lane_at(bytes.trailing_zeros()), self.lane_at(bytes.ilog2()));
        self.lanes & lane_run(first, last - first + 1)
    }

    /// Whether several lanes touch each byte.
    pub fn is_crowded(&self) -> bool {
        self.step == 0 && !self.lanes.is_power_of_two()
    }

    /// Whether both touches give each byte to the same lanes.
    #[inline]
    pub fn lines_up_with(&self, other: &Touch) -> bool {
        (self.origin, self.step) == (other.origin, other.step) && (self.step != 0 || self.lanes == other.lanes)
    }

    /// Cuts the bytes that both touch into parts over which neither changes lanes.
    pub fn common_parts(&self, other: &Touch) -> impl Iterator<Item = Bytes> + use<> {
        let size = [self.step, other.step].into_iter().filter(|&step| step != 0).min().map_or(Bytes::BITS, u32::from);
        let mut left = self.bytes & other.bytes;
        std::iter::from_fn(move || {
            let part = (left != 0).then(|| left & byte_run(left.trailing_zeros() & !(size - 1), size))?;
            left &= !part;
            Some(part)
        })
    }
}
