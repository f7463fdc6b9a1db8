//! The bytes of a bulk or tensor copy, with their states, between their source and their targets.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use warpcheck_alu::atomic::Update;
use warpcheck_events::AccessKind;
use warpcheck_matrix::Swizzle;
use warpcheck_memory::Allocation;

use crate::access::{Intent, Spot, Target, are_defined};
use crate::context::Cx;
use crate::undefined::Use;

/// What a copy does to its target.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    Write,
    /// Unlike `red`, an f32 sum flushes subnormals only if its tensor map asks for that.
    Reduce {
        update: Update,
        flushes: bool,
    },
}

impl Effect {
    pub fn kind(self) -> AccessKind {
        if let Effect::Write = self { AccessKind::Write } else { AccessKind::Reduce }
    }

    pub fn intent(self) -> Intent {
        if let Effect::Write = self { Intent::Write } else { Intent::Atomic }
    }
}

pub(super) struct Parcel {
    pub data: Vec<u8>,
    /// Empty while every byte is defined.
    states: Vec<u8>,
}

impl Parcel {
    pub fn new(data: Vec<u8>) -> Parcel {
        Parcel { data, states: Vec::new() }
    }

    pub fn with_states(data: Vec<u8>, states: Vec<u8>) -> Parcel {
        Parcel { states: if are_defined(&states) { Vec::new() } else { states }, data }
    }

    /// Fills `part` of the parcel from `spot`.
    pub fn read(&mut self, cx: &mut Cx<'_>, part: Range<usize>, spot: Spot) {
        cx.read(spot, &mut self.data[part.clone()]);
        let mut states = [0; 256];
        let is_defined = |start: usize| {
            let states = &mut states[..(part.len() - start).min(256)];
            cx.read_states(spot.plus(start as u64), states);
            are_defined(states)
        };
        if cx.is_doubtful(spot.target) && !(0..part.len()).step_by(256).all(is_defined) {
            self.states.resize(self.data.len(), Allocation::DEFINED);
            cx.read_traced_states(spot, &mut self.states[part]);
        }
    }

    /// The parcel's length must be a multiple of 128.
    pub fn swizzle(&mut self, swizzle: Swizzle, address: u32) {
        swizzle.permute(address, &mut self.data);
        swizzle.permute(address, &mut self.states);
    }

    /// Applies `part` of the parcel to `spot`, on behalf of `lane`.
    pub fn deliver(&self, cx: &mut Cx<'_>, lane: usize, part: Range<usize>, spot: Spot, effect: Effect) {
        let (data, states) = (&self.data[part.clone()], self.states.get(part));
        match effect {
            Effect::Write => cx.write_with_states(lane, spot, data, states),
            Effect::Reduce { update, flushes } => {
                let allocation = cx.cluster.memory.allocation(spot.target).cloned();
                let _in_order = allocation.as_ref().map(|allocation| allocation.lock());
                reduce(cx, spot, data, update, flushes);
                if cx.launch.settings.track_undefined {
                    carry_marks(cx, lane, spot, data.len(), states, update.bytes() as usize);
                }
            }
        }
    }
}

fn reduce(cx: &mut Cx<'_>, spot: Spot, operands: &[u8], update: Update, flushes: bool) {
    let Some(data) = cx.cluster.memory.data(spot.target) else { return };
    let size = update.bytes() as usize;
    // Of the adders that `atom` knows, it is the one for shared memory that keeps f32 subnormals.
    let as_in_shared = size == 4 && !flushes;
    let is_shared_with_host = cx.cluster.memory.is_host_visible(spot.target) && spot.offset.is_multiple_of(8);
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte));
    for (operand, at) in operands.chunks_exact(size).zip((spot.offset as usize..).step_by(size)) {
        let next = |old: u128| update.apply(as_in_shared, old, number(operand), 0);
        match size {
            4 if is_shared_with_host => {
                _ = data.atomic32(at).fetch_update(SeqCst, SeqCst, |old| Some(next(old.into()) as u32))
            }
            8 if is_shared_with_host => {
                _ = data.atomic64(at).fetch_update(SeqCst, SeqCst, |old| Some(next(old.into()) as u64))
            }
            _ => {
                let old = &mut [0; 8][..size];
                data.read(at, old);
                data.write(at, &next(number(old)).to_le_bytes()[..size]);
            }
        }
    }
    cx.cluster.changes.note();
}

/// As with `red`, an undefined value is reported if it reaches global memory, and spoils its element in shared memory.
fn carry_marks(cx: &mut Cx<'_>, lane: usize, spot: Spot, len: usize, operands: Option<&[u8]>, size: usize) {
    let mut old = vec![0; len];
    cx.read_states(spot, &mut old);
    if are_defined(&old) && operands.is_none_or(are_defined) {
        return;
    }
    for start in (0..len - len % size).step_by(size) {
        let (spot, element) = (spot.plus(start as u64), start..start + size);
        let sides = [Some(&old[element.clone()]), operands.map(|states| &states[element])];
        let Some(mark) = sides.into_iter().flatten().find_map(|states| cx.find_mark(spot, states, |_, _| true)) else {
            continue;
        };
        let (mark, is_global) = (cx.computed(mark), matches!(spot.target, Target::Global(_)));
        if is_global {
            cx.report_undefined(mark, 1 << lane, Use::Atomic);
        }
        let state = cx.cluster.origins.states(Some(mark).filter(|_| !is_global))[0];
        cx.write_states(spot, &[state; 8][..size]);
    }
}
