//! Grows and shrinks a thread's stack: `alloca`, `stacksave` and `stackrestore`.

use warpcheck_ptx::{Immediate, Instruction, Opcode, Operand, Type};
use warpcheck_simd::{Row, Slot};

use crate::access::{LOCAL_START, PARAMETER_START, Word};
use crate::code::{Action, FRAME, STACK_TOP};
use crate::context::{Cx, Stop, for_each_group};
use crate::lower::{Builder, MOST_STACK_BYTES, Result};

/// The address of `bytes` new bytes at or above `top`, unless the stack overflows.
pub(super) fn claim(cx: &mut Cx<'_>, top: u32, align: u32, bytes: u64) -> std::result::Result<u32, Stop> {
    let limit = cx.launch.settings.stack_bytes.clamp(MOST_STACK_BYTES, (PARAMETER_START - LOCAL_START).into());
    let start = u64::from(top).next_multiple_of(align.into());
    if start.saturating_add(bytes) > u64::from(LOCAL_START) + limit {
        let message = format!("stack overflow: a thread needs more than {} KiB of local memory", limit >> 10);
        return Err(cx.trap(cx.lanes(), message, "the stack runs out here", "bound the recursion, or make it a loop"));
    }
    Ok(start as u32)
}

/// Extends the stack to `top`, and makes the active lanes' `bytes` bytes at `start` undefined.
pub(super) fn open(cx: &mut Cx<'_>, start: u32, bytes: u32, top: u32) {
    cx.warp.local.grow_to(top);
    for address in (start..start + bytes).step_by(4) {
        cx.warp.local.set_word(address, &Word::default(), cx.warp.registers.mask());
    }
}

fn set_address(cx: &mut Cx<'_>, result: Slot, ty: Type, address: Row) {
    cx.warp.registers.set(result, address);
    if ty.bits() == 64 {
        cx.warp.registers.set(result.word(1), Row::ZERO);
    }
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let ty = builder.ty(instruction)?;
    Ok(match (instruction.opcode, &instruction.operands[..]) {
        (Opcode::Stacksave, [result]) => {
            let result = builder.result(result, ty)?;
            Action::run(move |cx| {
                set_address(cx, result, ty, *cx.warp.registers.get(STACK_TOP));
                Ok(())
            })
        }
        (Opcode::Stackrestore, [saved]) => {
            let saved = builder.control(saved, ty)?;
            Action::run(move |cx| for_each_group(cx, &[saved, FRAME, STACK_TOP], |cx| restore(cx, saved)))
        }
        (Opcode::Alloca, [result, size, align @ ..]) => {
            let align = match align {
                [Operand::Immediate(Immediate::Integer(align))] => (*align).clamp(8, 1 << 23) as u32,
                _ => 8,
            };
            let (size, result) = (builder.control(size, ty)?, builder.result(result, ty)?);
            let upper = if ty.bits() == 64 { size.word(1) } else { builder.constant(0) };
            let allocate = move |cx: &mut Cx<'_>| {
                let lane = cx.first_lane();
                let bytes = u64::from(cx.word(size, lane)) | u64::from(cx.word(upper, lane)) << 32;
                let start = claim(cx, cx.word(STACK_TOP, lane), align, bytes)?;
                open(cx, start, bytes as u32, start + bytes as u32);
                cx.warp.registers.set(STACK_TOP, Row::splat(start + bytes as u32));
                set_address(cx, result, ty, Row::splat(start));
                Ok(())
            };
            Action::run(move |cx| for_each_group(cx, &[size, upper, STACK_TOP], allocate))
        }
        _ => return builder.refuse(),
    })
}

fn restore(cx: &mut Cx<'_>, saved: Slot) -> std::result::Result<(), Stop> {
    let lane = cx.first_lane();
    let lowest = cx.word(FRAME, lane) + cx.kernel().routine_at(cx.pc).frame_bytes;
    let top = cx.word(saved, lane);
    if !(lowest..=cx.word(STACK_TOP, lane)).contains(&top) {
        let message = "`stackrestore` is given a value that this call did not get from `stacksave`".into();
        return Err(cx.trap(cx.lanes(), message, "corrupts the stack", "restore only what the same call saved"));
    }
    cx.warp.registers.set(STACK_TOP, Row::splat(top));
    Ok(())
}
