//! Which thread has touched each word since the log was last emptied.
//!
//! A word that belongs to one thread, or that all only read, or that all only update atomically, has no conflict.

use rustc_hash::FxHashMap;
use warpcheck_simd::{LANES, each_lane};

use super::Class;
use crate::pattern::{Pattern, Piece};
use crate::stamp::WarpId;

/// A cell holds a thread, the union of its classes, and an epoch. Cells of earlier epochs are free.
const THREAD: u32 = 0x7fff;
const MANY_THREADS: u32 = THREAD;
const CLASS_SHIFT: u32 = 15;
const CLASS: u32 = 3 << CLASS_SHIFT;
const EPOCH: u32 = 1 << 17;

/// In cells.
const CHUNK: usize = 256;
const MOST_CHUNKS: usize = 4096;

pub struct Owners {
    chunks: Vec<[u32; CHUNK]>,
    /// Where the chunks of a large object lie, and the latest answer. Those of a small one lie in order.
    places: Option<FxHashMap<u64, usize>>,
    latest: (u64, usize),
    /// The logarithm of the bytes in a cell.
    grain: u32,
    epoch: u32,
    is_used: bool,
}

const NO_CHUNK: (u64, usize) = (u64::MAX, 0);

impl Owners {
    pub fn dense() -> Owners {
        Owners { chunks: Vec::new(), places: None, latest: NO_CHUNK, grain: 2, epoch: EPOCH, is_used: false }
    }

    pub fn sparse() -> Owners {
        Owners { places: Some(FxHashMap::default()), ..Owners::dense() }
    }

    #[inline]
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_used) {
            self.places.iter_mut().for_each(FxHashMap::clear);
            self.latest = NO_CHUNK;
            self.epoch = self.epoch.checked_add(EPOCH).unwrap_or_else(|| {
                self.chunks.clear();
                EPOCH
            });
        }
    }

    /// Makes the cells, which must be clear, small enough to tell apart the lanes of such an access.
    pub fn fit(&mut self, class: Class, size: u32) {
        if class == Class::Write {
            self.grain = self.grain.min(size.ilog2());
        }
    }

    /// Returns false, and leaves the cells useless until they are cleared, if the access may conflict.
    #[inline(always)]
    pub fn claim(&mut self, class: Class, warp: WarpId, pattern: &Pattern<'_>) -> bool {
        self.is_used = true;
        let tag = self.epoch | (class as u32) << CLASS_SHIFT | (u32::from(warp.0) * LANES as u32);
        let (pieces, mut is_free) = (pattern.pieces(), true);
        if pieces.are_many() || pattern.size >> self.grain == 0 {
            for lane in each_lane(pattern.lanes) {
                let start = pattern.offset(lane);
                for cell in start >> self.grain..=(start + u64::from(pattern.size) - 1) >> self.grain {
                    let Some(chunk) = self.chunk(cell) else { return false };
                    is_free &= claim_cell(&mut chunk[cell as usize % CHUNK], tag + lane as u32);
                }
            }
        } else {
            for piece in pieces {
                is_free &= self.claim_piece(tag, piece);
            }
        }
        is_free
    }

    #[inline(always)]
    fn claim_piece(&mut self, tag: u32, piece: Piece) -> bool {
        let (first, end) = (piece.start >> self.grain, ((piece.end - 1) >> self.grain) + 1);
        let is_crowded = piece.step == 0 && !piece.lanes.is_power_of_two();
        let tag = if is_crowded { tag | MANY_THREADS } else { tag + piece.lanes.trailing_zeros() };
        let cells_per_lane = if piece.step == 0 { 31 } else { piece.step.ilog2() - self.grain };
        let (mut at, mut is_free) = (first, !(is_crowded && tag & CLASS == CLASS));
        while at < end {
            let (from, done) = (at as usize % CHUNK, (at - first) as u32);
            let count = (CHUNK - from).min((end - at) as usize);
            let Some(chunk) = self.chunk(at) else { return false };
            let cells = &mut chunk[from..from + count];
            let (rows, rest) = cells.as_chunks_mut::<16>();
            let mut index = done;
            for row in rows {
                let mut clashes = 0;
                for cell in 0..row.len() {
                    clashes |= u32::from(!claim_cell(&mut row[cell], tag + ((index + cell as u32) >> cells_per_lane)));
                }
                is_free &= clashes == 0;
                index += row.len() as u32;
            }
            for (cell, index) in rest.iter_mut().zip(index..) {
                is_free &= claim_cell(cell, tag + (index >> cells_per_lane));
            }
            at += count as u64;
        }
        is_free
    }

    /// The chunk that holds a cell, unless there are too many.
    #[inline(always)]
    fn chunk(&mut self, cell: u64) -> Option<&mut [u32; CHUNK]> {
        let number = cell / CHUNK as u64;
        let place = match self.places {
            None => number as usize,
            Some(_) if self.latest.0 == number => self.latest.1,
            Some(_) => self.find(number),
        };
        if place >= self.chunks.len() {
            self.grow(place);
        }
        self.chunks.get_mut(place)
    }

    fn find(&mut self, number: u64) -> usize {
        if let Some(places) = &mut self.places {
            let next = places.len();
            self.latest = (number, *places.entry(number).or_insert(next));
        }
        self.latest.1
    }

    #[cold]
    fn grow(&mut self, place: usize) {
        self.chunks.resize((place + 1).min(MOST_CHUNKS), [0; CHUNK]);
    }
}

/// Has no branches, so that a loop over it becomes vector code.
#[inline(always)]
fn claim_cell(cell: &mut u32, tag: u32) -> bool {
    let (old, both) = (*cell, *cell | tag);
    let is_free = old ^ tag >= EPOCH;
    let is_mine = ((old ^ tag) & THREAD == 0) & (tag & THREAD != MANY_THREADS);
    let shared = if is_mine { both } else { both | MANY_THREADS };
    *cell = if is_free { tag } else { shared };
    is_free | is_mine | (both & CLASS != CLASS)
}
