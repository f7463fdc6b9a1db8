//! A warp's local memory. As on a GPU its words are interleaved, so lanes at one address share a row.

use warpcheck_simd::Row;

use super::LOCAL_START;

/// Four bytes for each lane, and the state of each of those bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Word {
    pub value: Row,
    pub states: Row,
}

impl Word {
    pub fn defined(value: Row) -> Word {
        Word { value, states: Row::splat(u32::MAX) }
    }
}

/// Offsets are local addresses. Methods panic above the highest top that the stack has had.
#[derive(Default)]
pub(crate) struct Local {
    values: Vec<Row>,
    states: Vec<Row>,
}

#[inline(always)]
fn index(address: u32) -> usize {
    address.wrapping_sub(LOCAL_START) as usize / 4
}

impl Local {
    pub fn grow_to(&mut self, top: u32) {
        let rows = index(top.next_multiple_of(4));
        if rows > self.values.len() {
            self.values.resize(rows, Row::ZERO);
            self.states.resize(rows, Row::ZERO);
        }
    }

    pub fn rows_below(&self, top: u32) -> &[Row] {
        &self.values[..index(top).min(self.values.len())]
    }

    /// The word that holds `address`.
    #[inline(always)]
    pub fn word(&self, address: u32) -> Word {
        Word { value: self.values[index(address)], states: self.states[index(address)] }
    }

    /// Writes the bits of `mask` in the word that holds `address`.
    #[inline(always)]
    pub fn set_word(&mut self, address: u32, word: &Word, mask: &Row) {
        self.values[index(address)].blend(&word.value, mask);
        self.states[index(address)].blend(&word.states, mask);
    }

    pub(super) fn read(&self, states: bool, lane: usize, address: u32, into: &mut [u8]) {
        let rows = if states { &self.states } else { &self.values };
        for (address, byte) in (address..).zip(into) {
            *byte = rows[index(address)].bytes()[4 * lane + address as usize % 4];
        }
    }

    pub(super) fn write(&mut self, states: bool, lane: usize, address: u32, from: &[u8]) {
        let rows = if states { &mut self.states } else { &mut self.values };
        for (address, &byte) in (address..).zip(from) {
            rows[index(address)].bytes_mut()[4 * lane + address as usize % 4] = byte;
        }
    }
}
