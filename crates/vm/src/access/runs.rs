//! What the instructions that move whole runs of bytes share.

use std::ops::Range;

use warpcheck_events::{Access, AccessKind, Async, RangeAccess, Shape, Strength};
use warpcheck_memory::Allocation;
use warpcheck_simd::{Lanes, Row};

use super::{Spot, Target};
use crate::context::Cx;
use crate::undefined::{Mark, Use};

/// With no early exit, so that it vectorises.
pub(crate) fn are_defined(states: &[u8]) -> bool {
    states.iter().fold(Allocation::DEFINED, |all, state| all & state) == Allocation::DEFINED
}

impl Cx<'_> {
    /// Tells the observer that `lanes` access these ranges, which count from `start`.
    pub fn announce_ranges(&mut self, lanes: Lanes, start: Spot, ranges: &[Range<u64>], kind: AccessKind, how: Async) {
        let threads = self.threads(lanes);
        let (Some(observer), Some(object)) = (&mut self.cluster.observer, self.cluster.memory.object(start.target))
        else {
            return;
        };
        let moved: Vec<_>;
        let ranges = if start.offset == 0 {
            ranges
        } else {
            moved = ranges.iter().map(|range| start.offset + range.start..start.offset + range.end).collect();
            &moved
        };
        observer.range_access(&RangeAccess { threads, object, kind, asynchronous: how, ranges });
    }

    /// Tells the observer of one lane's ordinary access to `len` bytes, a multiple of 32.
    pub fn announce_run(&mut self, lane: usize, start: Spot, len: u64, kind: AccessKind) {
        let threads = self.threads(1 << lane);
        let (Some(observer), Some(object)) = (&mut self.cluster.observer, self.cluster.memory.object(start.target))
        else {
            return;
        };
        for base in (start.offset..start.offset + len).step_by(32).filter(|base| base % 32 == 0) {
            observer.access(&Access {
                threads,
                object,
                kind,
                strength: Strength::Weak,
                asynchronous: None,
                size: 32,
                base,
                offsets: &Row::ZERO,
                end: base + 32,
                shape: Shape::Uniform([base; 2]),
                rewrites: None,
            });
        }
    }

    /// Whether any byte of the target may be undefined.
    pub fn is_doubtful(&self, target: Target) -> bool {
        let is_local = matches!(target, Target::Local(_));
        self.launch.settings.track_undefined && (is_local || self.cluster.memory.states(target).is_some())
    }

    /// The states that a copy of these bytes has: those that were never written are traced to this instruction.
    pub fn read_traced_states(&mut self, spot: Spot, into: &mut [u8]) {
        self.read_states(spot, into);
        if into.contains(&0) {
            let state = self.state_of_unwritten(spot);
            into.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = state);
        }
    }

    /// The first mark among bytes with these states that is `wanted`.
    pub fn find_mark(&mut self, spot: Spot, states: &[u8], wanted: impl Fn(&Cx<'_>, Mark) -> bool) -> Option<Mark> {
        let mut offset = 0;
        for run in states.chunk_by(|state, next| state == next) {
            if let Some(mark) = self.mark_of(spot.plus(offset), &run[..1]).filter(|&mark| wanted(self, mark)) {
                return Some(mark);
            }
            offset += run.len() as u64;
        }
        None
    }

    /// Stores bytes, which are defined if they have no `states`. As with `st`, it is a fault if the result of
    /// computing with an undefined value reaches global memory.
    pub fn write_with_states(&mut self, lane: usize, spot: Spot, data: &[u8], states: Option<&[u8]>) {
        let Some(states) = states.filter(|states| !are_defined(states)) else { return self.write(spot, data) };
        if let Target::Global(_) = spot.target
            && let Some(mark) = self.find_mark(spot, states, |cx, mark| cx.is_fault_to_store(mark, false))
        {
            self.report_undefined(mark, 1 << lane, Use::Stored);
            return self.write(spot, data);
        }
        self.write_data(spot, data);
        self.write_states(spot, states);
    }
}
