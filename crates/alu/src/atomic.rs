//! The read-modify-write step of `atom`, `red`, `red.async` and `cp.reduce.async.bulk`.

use warpcheck_ptx::Instruction;
use warpcheck_report::Unsupported;

/// An operation on one element of up to 128 bits. An `f16x2` is one element, and vector forms repeat theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    bytes: u32,
}

impl Update {
    pub fn decode(instruction: &Instruction) -> Result<Update, Unsupported> {
        Err(Unsupported::new(format!("{:?} is not supported", instruction.opcode)))
    }

    pub fn bytes(self) -> u32 {
        self.bytes
    }

    /// The element's new value.
    #[inline]
    pub fn apply(self, _in_shared: bool, old: u128, _b: u128, _c: u128) -> u128 {
        old
    }
}
