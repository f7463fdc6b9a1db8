//! A warp's register file.

use crate::{ALL_LANES, Lanes, Row};

/// The index of a row in the register file.
///
/// A 64-bit register takes two consecutive rows, low half first, and a 128-bit one takes four. A narrower register
/// is in the low bits of a row; its upper bits are unspecified, so readers truncate. A predicate is 0 or all ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub u32);

impl Slot {
    /// The row that holds 32-bit word `index` of a wide register.
    #[inline(always)]
    pub fn word(self, index: usize) -> Slot {
        Slot(self.0 + index as u32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Rows of registers, and the lanes that the current instruction may write.
///
/// An instruction's output may share a slot with an input, so read every input before the first write.
#[derive(Clone, Debug)]
pub struct Registers {
    mask: Row,
    rows: Vec<Row>,
    active: Lanes,
}

impl Registers {
    pub fn new(rows: usize) -> Self {
        Self { mask: Row::from_lanes(ALL_LANES), rows: vec![Row::ZERO; rows], active: ALL_LANES }
    }

    #[inline(always)]
    pub fn active(&self) -> Lanes {
        self.active
    }

    /// The active lanes as a row of zeros and all ones.
    #[inline(always)]
    pub fn mask(&self) -> &Row {
        &self.mask
    }

    #[inline(always)]
    pub fn activate(&mut self, lanes: Lanes) {
        if self.active != lanes {
            self.active = lanes;
            self.mask = Row::from_lanes(lanes);
        }
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot) -> &Row {
        &self.rows[slot.index()]
    }

    /// Writes the active lanes.
    #[inline(always)]
    pub fn set(&mut self, slot: Slot, value: Row) {
        let row = &mut self.rows[slot.index()];
        if self.active == ALL_LANES { *row = value } else { row.blend(&value, &self.mask) }
    }

    /// A whole row, whichever lanes are active.
    #[inline(always)]
    pub fn row_mut(&mut self, slot: Slot) -> &mut Row {
        &mut self.rows[slot.index()]
    }

    /// One lane of a 64-bit register.
    #[inline(always)]
    pub fn get64(&self, slot: Slot, lane: usize) -> u64 {
        u64::from(self.get(slot)[lane]) | u64::from(self.get(slot.word(1))[lane]) << 32
    }

    /// Writes one lane of a 64-bit register, active or not.
    #[inline(always)]
    pub fn set64(&mut self, slot: Slot, lane: usize, value: u64) {
        self.row_mut(slot)[lane] = value as u32;
        self.row_mut(slot.word(1))[lane] = (value >> 32) as u32;
    }
}
