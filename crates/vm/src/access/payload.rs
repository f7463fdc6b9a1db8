//! Up to 16 bytes for each lane, with their states, on their way between two accesses or to a matrix fragment.
//!
//! Unlike `rows`, this keeps the order of memory: lane after lane.

use warpcheck_events::{AccessKind, Async, Strength};
use warpcheck_memory::Allocation;
use warpcheck_simd::{LANES, Row, each_lane};

use super::{Address, Intent, Manner, Piece, Word};
use crate::context::Cx;

const ROWS: usize = 4;
type Rows = [[u32; LANES]; ROWS];

pub(crate) struct Payload {
    data: Rows,
    /// `None` while every byte is defined.
    states: Option<Box<Rows>>,
}

#[inline(always)]
fn by_lane<const SIZE: usize>(rows: &Rows) -> &[[u8; SIZE]] {
    bytemuck::bytes_of(rows).as_chunks().0
}

#[inline(always)]
fn by_lane_mut<const SIZE: usize>(rows: &mut Rows) -> &mut [[u8; SIZE]] {
    bytemuck::bytes_of_mut(rows).as_chunks_mut().0
}

impl Payload {
    pub const ZERO: Payload = Payload { data: [[0; LANES]; ROWS], states: None };

    /// The 128 bytes with this index.
    #[inline(always)]
    pub fn word(&self, index: usize) -> Word {
        let states = self.states.as_ref().map_or([u32::MAX; LANES], |states| states[index]);
        Word { value: Row(self.data[index]), states: Row(states) }
    }

    #[inline(always)]
    pub fn set_word(&mut self, index: usize, word: &Word) {
        self.data[index] = word.value.0;
        if self.states.is_some() || word.states != Row::splat(u32::MAX) {
            self.states_mut()[index] = word.states.0;
        }
    }

    /// Of registers that hold `words.len()` words for each lane.
    pub fn from_registers(words: &[Word]) -> Payload {
        let mut payload = Payload::ZERO;
        for index in 0..words.len() {
            let pick = |part: fn(&Word) -> &Row| {
                Row::from_fn(|at| part(&words[at % words.len()])[(index * LANES + at) / words.len()])
            };
            payload.set_word(index, &Word { value: pick(|word| &word.value), states: pick(|word| &word.states) });
        }
        payload
    }

    /// Word `index` of the `count` that each lane has.
    #[inline(always)]
    pub fn register(&self, index: usize, count: usize) -> Word {
        let pick = |rows: &Rows| Row::from_fn(|lane| rows.as_flattened()[lane * count + index]);
        Word { value: pick(&self.data), states: self.states.as_deref().map_or(Row::splat(u32::MAX), pick) }
    }

    fn states_mut(&mut self) -> &mut Rows {
        self.states.get_or_insert_with(|| Box::new([[u32::MAX; LANES]; ROWS]))
    }

    /// Reads `SIZE` bytes for each active lane. The others, and those that fault, keep what they have.
    #[inline(always)]
    pub fn load<const SIZE: usize>(&mut self, cx: &mut Cx<'_>, address: &Address, asynchronous: Option<Async>) {
        let manner = Manner { kind: AccessKind::Read, strength: Strength::Weak, asynchronous, size: SIZE as u32 };
        address.visit(
            cx,
            SIZE as u32,
            Intent::Read,
            #[inline(always)]
            |cx, piece| {
                cx.announce(piece, manner, None);
                if !self.gather::<SIZE>(cx, piece) {
                    each_lane(piece.lanes).for_each(|lane| self.read(cx, piece.spot(lane), lane * SIZE, SIZE));
                }
            },
        );
    }

    /// The usual case, of defined bytes in global or shared memory. Says whether that was it.
    #[inline(always)]
    fn gather<const SIZE: usize>(&mut self, cx: &mut Cx<'_>, piece: &Piece) -> bool {
        let Some(data) = cx.cluster.memory.data(piece.target) else { return false };
        let lanes = by_lane_mut::<SIZE>(&mut self.data);
        for lane in each_lane(piece.lanes) {
            lanes[lane] = data.get(piece.offset(lane));
        }
        if !cx.launch.settings.track_undefined || cx.cluster.memory.doubtful_states(piece).is_none() {
            return true;
        }
        cx.cluster.memory.survey(cx.launch, piece);
        let defined = [Allocation::DEFINED; SIZE];
        let states = cx.cluster.memory.doubtful_states(piece);
        states.is_none_or(|states| {
            each_lane(piece.lanes).all(|lane| states.get::<[u8; SIZE]>(piece.offset(lane)) == defined)
        })
    }

    /// Reads `len` bytes into the payload's bytes from `at`. It tells the observer nothing.
    #[inline(never)]
    pub fn read(&mut self, cx: &mut Cx<'_>, spot: super::Spot, at: usize, len: usize) {
        cx.read(spot, &mut bytemuck::bytes_of_mut(&mut self.data)[at..][..len]);
        cx.read_traced_states(spot, &mut bytemuck::bytes_of_mut(self.states_mut())[at..][..len]);
    }

    /// Writes `SIZE` bytes for each active lane.
    #[inline(always)]
    pub fn store<const SIZE: usize>(&self, cx: &mut Cx<'_>, address: &Address, asynchronous: Option<Async>) {
        let manner = Manner { kind: AccessKind::Write, strength: Strength::Weak, asynchronous, size: SIZE as u32 };
        address.visit(
            cx,
            SIZE as u32,
            Intent::Write,
            #[inline(always)]
            |cx, piece| {
                if cx.cluster.observer.is_some() {
                    let mut words = [Row::ZERO; ROWS];
                    for word in 0..SIZE / 4 {
                        words[word] = Row::from_fn(|lane| self.data.as_flattened()[lane * SIZE / 4 + word]);
                    }
                    cx.announce(piece, manner, Some(&words[..SIZE / 4]));
                }
                let (memory, lanes) = (&cx.cluster.memory, by_lane::<SIZE>(&self.data));
                let is_usual = self.states.is_none() && !cx.cluster.changes.is_watched();
                let Some(data) = memory.data(piece.target).filter(|_| is_usual) else {
                    return self.write(cx, piece, SIZE);
                };
                each_lane(piece.lanes).for_each(|lane| data.put(piece.offset(lane), lanes[lane]));
                if let (true, Some(states)) = (cx.launch.settings.track_undefined, memory.doubtful_states(piece)) {
                    each_lane(piece.lanes).for_each(|lane| states.put(piece.offset(lane), [Allocation::DEFINED; SIZE]));
                }
                cx.cluster.changes.note();
            },
        );
    }

    #[inline(never)]
    fn write(&self, cx: &mut Cx<'_>, piece: &Piece, size: usize) {
        for lane in each_lane(piece.lanes) {
            let bytes = |rows| &bytemuck::bytes_of::<Rows>(rows)[lane * size..][..size];
            cx.write_with_states(lane, piece.spot(lane), bytes(&self.data), self.states.as_deref().map(bytes));
        }
    }
}
