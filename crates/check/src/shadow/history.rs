//! The accesses to each line that a later one could still race with.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpcheck_events::AccessKind;

use super::touch::{Bytes, Touch};
use super::{Judge, Policy};
use crate::pattern::{Pattern, Piece};
use crate::stamp::{Reach, Stamp, Via};

/// How many reads of a byte by other clusters are kept.
const FOREIGN_READERS: usize = 8;

/// Oldest first.
#[derive(Default)]
pub struct Line(SmallVec<[Touch; 1]>);

impl Line {
    pub fn touches(&self) -> &[Touch] {
        &self.0
    }

    /// Adds an access that has been checked, and drops what it makes redundant: whatever would race with that races
    /// with this one too. Of the reads, or atomics, that threads make side by side, the latest `readers` stay.
    pub fn record(&mut self, new: Touch, readers: usize) {
        // A strong read also tells that its thread comes after the writes before it, so more of them stay.
        let readers = if new.stamp.observes() { Policy::MOST_READERS } else { readers };
        let (mut room, mut has_gaps) = ([readers - 1, FOREIGN_READERS], false);
        for old in self.0.iter_mut().rev().filter(|old| old.bytes & new.bytes != 0) {
            if replaces(&new.stamp, &old.stamp) {
                old.bytes &= !new.bytes;
            } else if are_alike(&new.stamp, &old.stamp) {
                if !new.stamp.observes() || old.stamp.time == new.stamp.time {
                    old.bytes &= !repeated_bytes(&new, old);
                }
                if new.bytes & !old.bytes == 0 {
                    match &mut room[usize::from(old.stamp.cluster != new.stamp.cluster)] {
                        0 => old.bytes &= !new.bytes,
                        room => *room -= 1,
                    }
                }
            }
            has_gaps |= old.bytes == 0;
        }
        if has_gaps {
            self.0.retain(|old| old.bytes != 0);
        }
        // The place of a strong access in the list says what it has observed.
        let depth = if new.stamp.reach == Reach::Weak { 8 } else { 1 };
        match self.0.iter_mut().rev().take(depth).find(|old| old.stamp == new.stamp && old.lines_up_with(&new)) {
            Some(old) => (old.bytes, old.lanes) = (old.bytes | new.bytes, old.lanes | new.lanes),
            None => self.0.push(new),
        }
    }

    pub fn forget_overwritten(&mut self, new: &Touch) {
        self.0.retain(|old| {
            if replaces(&new.stamp, &old.stamp) {
                old.bytes &= !new.bytes;
            }
            old.bytes != 0
        });
    }
}

/// Whether `new` stands for `old`, whichever threads made them.
fn replaces(new: &Stamp, old: &Stamp) -> bool {
    let is_no_stronger = old.distance(new) == Reach::Block && old.reach >= new.reach;
    let observes = new.kind == AccessKind::Atomic && old.writes() && old.via == Via::Thread && old.morally_strong(new);
    (new.writes() && new.reach == Reach::Weak) || (observes && is_no_stronger)
}

fn are_alike(new: &Stamp, old: &Stamp) -> bool {
    (new.kind, new.reach, new.via, new.barrier) == (old.kind, old.reach, old.via, old.barrier)
}

/// The bytes where every thread of `old` makes `new` too.
fn repeated_bytes(new: &Touch, old: &Touch) -> Bytes {
    if !new.stamp.same_warp(&old.stamp) || new.lanes & old.lanes == 0 {
        0
    } else if new.lines_up_with(old) {
        new.bytes
    } else {
        let parts = new.common_parts(old).filter(|&part| old.lanes_within(part) & !new.lanes_within(part) == 0);
        parts.fold(0, |all, part| all | part)
    }
}

/// By the line's number.
#[derive(Default)]
pub struct History(FxHashMap<u64, Line>);

impl History {
    #[inline]
    pub fn line(&mut self, number: u64) -> &mut Line {
        self.0.entry(number).or_default()
    }

    pub fn existing(&mut self, number: u64) -> Option<&mut Line> {
        self.0.get_mut(&number)
    }

    pub fn record(&mut self, stamp: Stamp, pattern: &Pattern<'_>, readers: usize) {
        for (number, touch) in pattern.pieces().flat_map(|piece| Touch::split(stamp, piece)) {
            self.line(number).record(touch, readers);
        }
    }

    /// Each with its line's number, in no order.
    pub fn touches(&self) -> impl Iterator<Item = (u64, &Touch)> {
        self.0.iter().flat_map(|(&number, line)| line.0.iter().map(move |touch| (number, touch)))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(u64, &Touch) -> bool) {
        // The next pass takes as long as the table is large.
        self.0.shrink_to(4 * self.0.len() + 64);
        self.0.retain(|&number, line| {
            line.0.retain(|touch| keep(number, touch));
            !line.0.is_empty()
        });
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.0.is_empty() {
            self.0.clear();
        }
    }
}

/// A history that all the clusters of a launch use at once: pages of lines, by allocation and page, under many locks.
pub struct GridHistory(Box<[Shard]>);

#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<FxHashMap<(u64, u64), Page>>);

type Page = Box<[Line; PAGE]>;

/// In lines.
const PAGE: usize = 16;

impl Default for GridHistory {
    fn default() -> GridHistory {
        GridHistory((0..251).map(|_| Shard::default()).collect())
    }
}

impl GridHistory {
    pub fn check(&self, allocation: u64, piece: Piece, judge: &mut Judge<'_>) {
        judge.compare_lanes(piece);
        for (line, touch) in Touch::split(judge.stamp, piece) {
            let page = line / PAGE as u64;
            let mut pages = self.0[(page + 97 * allocation) as usize % self.0.len()].0.lock();
            let earlier = &mut pages.entry((allocation, page)).or_default()[line as usize % PAGE];
            judge.compare(line, earlier, &touch);
            earlier.record(touch, Policy::MOST_READERS);
        }
    }
}
