//! The asynchronous instructions.

use warpcheck_ptx::Instruction;

use crate::code::Action;
use crate::lower::{Builder, Result};

pub(super) fn lower(_: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    super::not_supported(instruction)
}
