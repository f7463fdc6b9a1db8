//! Asynchronous copies, and the mbarriers and groups that complete them.
//!
//! A copy is made, and counted on its mbarrier, when it is issued. That is one of the timings that a GPU may choose;
//! the observer judges whether the kernel is right under all of them.

mod bulk;
mod copy;
pub(crate) mod mbarrier;
mod parcel;
mod remote;
mod route;
mod tensor;
mod tensor_map;

use warpcheck_events::Queue;
use warpcheck_ptx::{Instruction, Opcode, Operand, Type};

use crate::code::Action;
use crate::lower::{Builder, Result};

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    use Opcode::*;
    let family = match instruction.opcode {
        CpAsync => copy::lower,
        CpAsyncCommitGroup | CpAsyncWaitGroup | CpAsyncWaitAll | CpAsyncBulkCommitGroup | CpAsyncBulkWaitGroup => group,
        CpAsyncBulk | CpReduceAsyncBulk => bulk::lower,
        CpAsyncBulkTensor | CpReduceAsyncBulkTensor => tensor::lower,
        CpAsyncBulkPrefetch | CpAsyncBulkPrefetchTensor => return Ok(super::nothing()),
        StAsync | RedAsync => remote::lower,
        TensormapReplace => tensor_map::replace,
        TensormapCpFenceproxy => tensor_map::publish,
        _ => mbarrier::lower,
    };
    family(builder, instruction)
}

fn group(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    use Opcode::*;
    let is_bulk = matches!(instruction.opcode, CpAsyncBulkCommitGroup | CpAsyncBulkWaitGroup);
    let (queue, reads_only) = (if is_bulk { Queue::Bulk } else { Queue::CpAsync }, instruction.has("read"));
    let (commits, pending) = match (instruction.opcode, &instruction.operands[..]) {
        (CpAsyncCommitGroup | CpAsyncBulkCommitGroup, []) => (true, None),
        (CpAsyncWaitAll, []) => (true, Some(0)),
        (_, [pending]) => (false, Some(immediate(builder, pending)?)),
        _ => return builder.refuse(),
    };
    Ok(Action::run(move |cx| {
        cx.observe(|observer, threads| {
            if commits {
                observer.commit_group(threads, queue);
            }
            if let Some(pending) = pending {
                observer.wait_group(threads, queue, pending, reads_only);
            }
        });
        Ok(())
    }))
}

fn immediate(builder: &Builder<'_, '_>, operand: &Operand) -> Result<u32> {
    match operand {
        Operand::Immediate(value) => Ok(value.bits(Type::U32) as u32),
        _ => builder.refuse(),
    }
}
