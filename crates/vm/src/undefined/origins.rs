//! Where undefined values come from, and how that is kept while they are in memory.

use rustc_hash::FxHashMap;
use warpcheck_memory::Allocation;
use warpcheck_ptx::{FuncId, RegId};
use warpcheck_simd::{Row, Slot, each_lane};

use crate::access::{Spot, Word};
use crate::code::Pc;
use crate::context::Cx;

/// The undefined bits of one lane of one row.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    pub bits: u32,
    /// An index into [`Origins`].
    pub(super) origin: u32,
    /// The offset that was loaded, or the lane that was absent. It is lost in memory.
    pub(super) detail: Option<u32>,
}

impl Mark {
    pub fn with_bits(self, bits: u32) -> Option<Mark> {
        (bits != 0).then_some(Mark { bits, ..self })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Register(FuncId, RegId),
    /// A load, and the start of the object that it read.
    Memory(Pc, Spot),
    /// A shuffle from a lane that did not take part.
    AbsentLane(Pc),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub source: Source,
    /// The first operation that computed with the value.
    pub computed_at: Option<Pc>,
    /// Whether it has been through memory, where padding looks the same.
    pub was_stored: bool,
}

/// The origins of one cluster's undefined values.
#[derive(Default)]
pub(crate) struct Origins {
    list: Vec<Origin>,
    indices: FxHashMap<Origin, u32>,
    /// The origins that have been stored. A byte's state is an index into this, plus one.
    stored: Vec<u32>,
}

impl Origins {
    pub fn reset(&mut self) {
        self.list.clear();
        self.indices.clear();
        self.stored.clear();
    }

    pub(super) fn of(&self, mark: Mark) -> Origin {
        self.list[mark.origin as usize]
    }

    fn intern(&mut self, origin: Origin) -> u32 {
        *self.indices.entry(origin).or_insert_with(|| {
            self.list.push(origin);
            self.list.len() as u32 - 1
        })
    }

    /// A whole undefined row.
    pub fn mark(&mut self, source: Source, detail: Option<u32>) -> Mark {
        Mark { bits: u32::MAX, origin: self.intern(Origin { source, computed_at: None, was_stored: false }), detail }
    }

    /// The state of an undefined byte of this value. When the states run out, it passes for never written.
    fn state(&mut self, mark: Mark) -> u8 {
        let origin = self.intern(Origin { was_stored: true, ..self.of(mark) });
        let index = self.stored.iter().position(|&stored| stored == origin).unwrap_or(self.stored.len());
        if index + 1 >= Allocation::DEFINED.into() {
            return 0;
        }
        self.stored.extend((index == self.stored.len()).then_some(origin));
        index as u8 + 1
    }

    /// The states of a value's four bytes.
    pub fn states(&mut self, mark: Option<Mark>) -> [u8; 4] {
        let Some(mark) = mark else { return [Allocation::DEFINED; 4] };
        let state = self.state(mark);
        mark.bits.to_le_bytes().map(|bits| if bits == 0 { Allocation::DEFINED } else { state })
    }
}

impl Cx<'_> {
    /// The mark of a whole row that this operation computes from `mark`.
    pub fn computed(&mut self, mark: Mark) -> Mark {
        let (origin, here) = (self.cluster.origins.of(mark), self.own_site(self.first_lane()));
        let computed = || Origin { computed_at: Some(here), ..origin };
        let origin = if origin.computed_at.is_some() { mark.origin } else { self.cluster.origins.intern(computed()) };
        Mark { bits: u32::MAX, origin, ..mark }
    }

    /// The mark of up to four bytes at `spot`, which have these states.
    pub fn mark_of(&mut self, spot: Spot, states: &[u8]) -> Option<Mark> {
        let first = states.iter().position(|&state| state != Allocation::DEFINED)?;
        let bits =
            states.iter().rev().fold(0, |bits, &state| bits << 8 | if state == Allocation::DEFINED { 0 } else { 0xff });
        let stored = states[first].checked_sub(1).and_then(|index| self.cluster.origins.stored.get(usize::from(index)));
        let mark = match stored {
            Some(&origin) => Mark { bits, origin, detail: None },
            None => {
                let object = self.object_start(spot);
                let offset = (spot.offset + first as u64 - object.offset).try_into().ok();
                let source = Source::Memory(self.own_site(self.first_lane()), object);
                self.cluster.origins.mark(source, offset)
            }
        };
        mark.with_bits(bits)
    }

    /// The mark of up to four bytes that this operation loads.
    pub fn loaded_mark(&mut self, spot: Spot, len: usize) -> Option<Mark> {
        let states = &mut [0; 4][..len];
        self.read_states(spot, states);
        self.mark_of(spot, states)
    }

    /// The state that a copy gives to a byte at `spot` that was never written.
    pub fn state_of_unwritten(&mut self, spot: Spot) -> u8 {
        let mark = self.mark_of(spot, &[0]);
        self.cluster.origins.states(mark)[0]
    }

    /// A register as it would be in memory.
    pub fn register_word(&mut self, slot: Slot) -> Word {
        let mut word = Word::defined(*self.warp.registers.get(slot));
        for lane in each_lane(self.warp.undefined.lanes(slot) & self.lanes()) {
            let states = self.cluster.origins.states(self.warp.undefined.get(slot, lane, u32::MAX));
            word.states[lane] = u32::from_le_bytes(states);
        }
        word
    }

    /// Sets the active lanes of a register from a word of local memory.
    pub fn set_register_word(&mut self, slot: Slot, word: &Word) {
        let lanes = self.lanes();
        self.warp.registers.set(slot, word.value);
        self.warp.undefined.clear(slot, lanes);
        if self.launch.settings.track_undefined {
            let spot = Spot { target: crate::access::Target::Local(0), offset: crate::access::LOCAL_START.into() };
            for lane in each_lane(Row::from_fn(|lane| !word.states[lane]).lanes() & lanes) {
                if let Some(mark) = self.mark_of(spot, &word.states[lane].to_le_bytes()) {
                    self.warp.undefined.set(slot, 1 << lane, mark);
                }
            }
        }
    }
}
