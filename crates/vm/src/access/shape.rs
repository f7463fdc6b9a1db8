//! Admits a whole warp's access with one test of its bounds.

use std::cell::RefMut;

use warpcheck_events::Shape;
use warpcheck_simd::{LANES, Lanes, Registers, Row};

use super::reach::Window;
use super::{Address, Piece};
use crate::context::{Cx, first_lane};

pub(super) const HALF: usize = LANES / 2;
/// The lanes of a piece lie within this many bytes.
pub(super) const SPAN: u32 = 1 << 31;

#[inline(always)]
fn last_lane(lanes: Lanes) -> usize {
    (lanes | 1).ilog2() as usize
}

/// An address operand's last access. Most repeat its pattern of lanes at another place in the same object.
pub(crate) struct Habit {
    piece: Piece,
    window: Window,
    size: u32,
}

impl Default for Habit {
    fn default() -> Habit {
        Habit { piece: Piece::EMPTY, window: Window::CLOSED, size: 0 }
    }
}

impl Address {
    /// The whole access as one piece, if it stays within the object that this operand last reached.
    #[inline(always)]
    pub fn admit<'a>(&self, cx: &Cx<'a>, size: u32) -> Option<RefMut<'a, Piece>> {
        let mut habit = cx.habits[self.index].borrow_mut();
        let is_admitted = self.repeats(&cx.warp.registers, &mut habit, size) || self.relearn(cx, &mut habit, size);
        is_admitted.then(|| RefMut::map(habit, |habit| &mut habit.piece))
    }

    /// Moves the habit's piece to where the lanes are now, if their pattern is the same and they are in bounds.
    #[inline(always)]
    fn repeats(&self, registers: &Registers, habit: &mut Habit, size: u32) -> bool {
        let Habit { piece, window, .. } = habit;
        if piece.lanes != registers.active() || habit.size != size {
            return false;
        }
        let (mask, low, first) = (registers.mask(), registers.get(self.base), first_lane(piece.lanes));
        let (least, span) = (low[first].wrapping_sub(piece.offsets[first]), piece.end - piece.base);
        let mut strays = Row::from_fn(|lane| low[lane].wrapping_sub(least) ^ piece.offsets[lane]);
        let mut address: u64 = least.wrapping_add(self.offset as u32).into();
        if self.heeds_upper_half() {
            let high = registers.get(self.base.word(1));
            strays = Row::from_fn(|lane| strays[lane] | (high[lane] ^ high[first]));
            address = (u64::from(high[first]) << 32 | u64::from(least)).wrapping_add_signed(self.offset);
            if u64::from(least) + span > 1 << 32 {
                return false;
            }
        }
        // The span fitted last time, so the subtraction cannot wrap.
        let within = address.wrapping_sub(window.start);
        let fits = within <= window.size - span && address as u32 & (size - 1) == 0;
        if !fits || Row::from_fn(|lane| strays[lane] & mask[lane]).any_bits() != 0 {
            return false;
        }
        let base = window.base + within;
        if let Shape::Uniform(starts) | Shape::Contiguous(starts) = &mut piece.shape {
            starts.iter_mut().for_each(|start| *start = start.wrapping_add(base.wrapping_sub(piece.base)));
        }
        (piece.base, piece.end) = (base, base + span);
        true
    }

    #[inline(never)]
    fn relearn(&self, cx: &Cx<'_>, habit: &mut Habit, size: u32) -> bool {
        (habit.window, habit.size, habit.piece.lanes) = (*cx.cluster.memory.window(cx.warp.block, self.index), size, 0);
        cx.kernel().image.level.run(
            #[inline(always)]
            || self.classify(&cx.warp.registers, &habit.window, size, &mut habit.piece),
        )
    }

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
            (base + u64::from(end - least)).wrapping_sub((lanes_before as u64).wrapping_mul(stride.into()))
        };
        piece.shape = match stride {
            _ if !is_regular => Shape::Scattered,
            0 => Shape::Uniform([start_of(ends[0], first, 0), start_of(ends[2], upper_first, 1)]),
            _ => Shape::Contiguous([start_of(ends[0], first, 0), start_of(ends[2], upper_first, 1)]),
        };
        piece.offsets = Row::from_fn(|lane| at(lane).wrapping_sub(least) & mask[lane]);
        (piece.target, piece.object, piece.lanes) = (window.target, window.object, lanes);
        (piece.base, piece.end) = (base, base + span);
        true
    }
}
