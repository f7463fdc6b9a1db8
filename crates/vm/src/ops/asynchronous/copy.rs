//! `cp.async`.

use warpcheck_events::{AccessKind, Async, Queue};
use warpcheck_ptx::{Instruction, Operand, Space, Type};
use warpcheck_report::{Finding, Rule};
use warpcheck_simd::{ALL_LANES, Lanes, Row, Slot, each_lane};

use super::immediate;
use crate::access::{Address, Intent, Payload};
use crate::code::{Action, Execute, Predicate, Role};
use crate::context::{Cx, Stop};
use crate::faults::Fault;
use crate::lower::{Builder, Result};

const GROUP: Async = Async::Group(Queue::CpAsync);

/// How much of the source is read. The rest of the target gets zeros.
enum Length {
    Whole,
    Bytes(Slot),
    NoneIf(Predicate),
}

struct Copy<const SIZE: usize> {
    target: Address,
    source: Address,
    length: Length,
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let [target, source, size, rest @ ..] = &instruction.operands[..] else { return builder.refuse() };
    let (target, source) =
        (builder.address(target, Some(Space::Shared))?, builder.address(source, Some(Space::Global))?);
    // A cache policy comes last, and has 64 bits.
    let has_policy = instruction.has("L2::cache_hint")
        && rest.last().is_some_and(|last| builder.declared_type(last, Type::B64).bits() == 64);
    let length = match &rest[..rest.len() - usize::from(has_policy)] {
        [] => Length::Whole,
        [ignore] if matches!(ignore, Operand::Not(_)) || builder.declared_type(ignore, Type::U32) == Type::Pred => {
            Length::NoneIf(builder.predicate(ignore, Role::Control)?)
        }
        [bytes] => Length::Bytes(builder.control(bytes, Type::U32)?),
        _ => return builder.refuse(),
    };
    Ok(Action::Run(match immediate(builder, size)? {
        4 => Box::new(Copy::<4> { target, source, length }),
        8 => Box::new(Copy::<8> { target, source, length }),
        16 => Box::new(Copy::<16> { target, source, length }),
        _ => return builder.refuse(),
    }))
}

impl<const SIZE: usize> Execute for Copy<SIZE> {
    fn execute(&self, cx: &mut Cx<'_>) -> std::result::Result<(), Stop> {
        cx.kernel().image.level.run(
            #[inline(always)]
            || self.run(cx),
        );
        Ok(())
    }
}

impl<const SIZE: usize> Copy<SIZE> {
    /// The address of a lane that reads nothing may be anything.
    #[inline(always)]
    fn run(&self, cx: &mut Cx<'_>) {
        let mut payload = Payload::ZERO;
        let whole = match self.length {
            Length::Whole => ALL_LANES,
            Length::NoneIf(ignore) => !ignore.lanes(&cx.warp.registers),
            Length::Bytes(slot) => {
                let bytes = cx.warp.registers.get(slot);
                let whole = !Row::from_fn(|lane| bytes[lane] ^ SIZE as u32).lanes();
                let partial = bytes.lanes() & !whole & cx.lanes();
                if partial != 0 {
                    self.read_parts(cx, &mut payload, slot, partial);
                }
                whole
            }
        };
        cx.with_lanes(
            whole,
            #[inline(always)]
            |cx| payload.load::<SIZE>(cx, &self.source, Some(GROUP)),
        );
        payload.store::<SIZE>(cx, &self.target, Some(GROUP));
    }

    #[inline(never)]
    fn read_parts(&self, cx: &mut Cx<'_>, payload: &mut Payload, bytes: Slot, lanes: Lanes) {
        for lane in each_lane(lanes) {
            let len = cx.word(bytes, lane) as usize;
            if len > SIZE {
                cx.report(Fault::at(Rule::OutOfBounds, cx.pc), 1 << lane, |cx, lane| {
                    Finding::error(Rule::OutOfBounds, "the source size of a `cp.async` is larger than its copy size")
                        .at(cx.stack(lane), format!("copies {SIZE} bytes, but is told to read {}", len as i32))
                        .help(format!("clamp the source size to the range from 0 to {SIZE}"))
                });
            } else if let Some(spot) = self.source.range(cx, lane, len as u64, SIZE as u64, Intent::Read) {
                cx.announce_ranges(1 << lane, spot, std::slice::from_ref(&(0..len as u64)), AccessKind::Read, GROUP);
                payload.read(cx, spot, lane * SIZE, len);
            }
        }
    }
}
