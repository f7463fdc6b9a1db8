//! Whole warp accesses, in the order they ran.

use warpcheck_simd::{Lanes, Row};

use crate::pattern::{Layout, Pattern};
use crate::stamp::Stamp;

/// In bytes.
const CAPACITY: usize = 4 << 20;

#[derive(Default)]
pub struct Log {
    records: Vec<Record>,
    rows: Vec<Row>,
}

struct Record {
    stamp: Stamp,
    lanes: Lanes,
    start: u64,
    size: u32,
    /// An index into the rows, or one of the constants.
    layout: u32,
}

const UNIFORM: u32 = u32::MAX;
const CONTIGUOUS: u32 = u32::MAX - 1;

impl Log {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.records.len()
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        size_of_val(&self.records[..]) + size_of_val(&self.rows[..]) >= CAPACITY
    }

    #[inline(always)]
    pub fn push(&mut self, stamp: Stamp, pattern: &Pattern<'_>) {
        let layout = match pattern.layout {
            Layout::Uniform => UNIFORM,
            Layout::Contiguous => CONTIGUOUS,
            Layout::Scattered(offsets) => {
                self.rows.push(*offsets);
                self.rows.len() as u32 - 1
            }
        };
        self.records.push(Record { stamp, lanes: pattern.lanes, start: pattern.start, size: pattern.size, layout });
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> (&Stamp, Pattern<'_>) {
        let Record { ref stamp, lanes, start, size, layout } = self.records[index];
        let layout = match layout {
            UNIFORM => Layout::Uniform,
            CONTIGUOUS => Layout::Contiguous,
            row => Layout::Scattered(&self.rows[row as usize]),
        };
        (stamp, Pattern { start, size, lanes, layout })
    }

    #[inline]
    pub fn clear(&mut self) {
        self.records.clear();
        self.rows.clear();
    }
}
