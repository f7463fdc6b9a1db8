//! `cp.async.bulk` and `cp.reduce.async.bulk`.

use warpcheck_alu::atomic::Update;
use warpcheck_events::{AccessKind, Async};
use warpcheck_ptx::{Instruction, Opcode, Space, Type};
use warpcheck_report::{Finding, Rule};
use warpcheck_simd::{Slot, each_lane};

use super::parcel::{Effect, Parcel};
use super::route::{GROUP, Route};
use crate::access::{Address, Intent, Spot};
use crate::code::Action;
use crate::context::Cx;
use crate::faults::Fault;
use crate::lower::{Builder, Result};

/// Of both addresses and of the size.
const ALIGN: u64 = 16;

enum Destination {
    Global(Address),
    Shared(Route),
}

struct Bulk {
    source: Address,
    destination: Destination,
    size: Slot,
    effect: Effect,
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let spaces: Vec<_> = instruction.spaces().collect();
    let ([target, source, size, rest @ ..], &[to, from]) = (&instruction.operands[..], &spaces[..]) else {
        return builder.refuse();
    };
    let destination = match (to, from, rest) {
        (Space::Global, Space::Shared, _) if !instruction.has("cp_mask") => {
            Destination::Global(builder.address(target, Some(to))?)
        }
        (Space::Shared | Space::SharedCluster, _, [mbarrier, rest @ ..]) => {
            Destination::Shared(Route::bind(builder, instruction, [target, mbarrier], rest)?)
        }
        _ => return builder.refuse(),
    };
    let effect = match instruction.opcode {
        Opcode::CpReduceAsyncBulk => Effect::Reduce { update: Update::decode(instruction)?, flushes: false },
        _ => Effect::Write,
    };
    let bulk = Bulk {
        source: builder.address(source, Some(from))?,
        destination,
        size: builder.control(size, Type::U32)?,
        effect,
    };
    Ok(Action::run(move |cx| {
        each_lane(cx.lanes()).for_each(|lane| bulk.run(cx, lane));
        Ok(())
    }))
}

impl Bulk {
    fn run(&self, cx: &mut Cx<'_>, lane: usize) {
        let size = cx.word(self.size, lane);
        let len = u64::from(size);
        if !len.is_multiple_of(ALIGN) {
            cx.report(Fault::at(Rule::MisalignedAccess, cx.pc), 1 << lane, |cx, lane| {
                Finding::error(Rule::MisalignedAccess, format!("the size of a bulk copy must be a multiple of {ALIGN}"))
                    .at(cx.stack(lane), format!("copies {len} bytes"))
                    .help(
                        "pad the buffers to a multiple of 16 bytes, or move the last few bytes with ordinary accesses",
                    )
            });
        }
        let source = (len > 0).then(|| self.source.range(cx, lane, len, ALIGN, Intent::Read)).flatten();
        match &self.destination {
            Destination::Global(target) => {
                // Only a source in shared memory vouches for the size.
                let target = source.and_then(|_| target.range(cx, lane, len, ALIGN, self.effect.intent()));
                self.copy(cx, lane, source, &[(target, Some(GROUP))], len);
            }
            Destination::Shared(route) => {
                let legs = route.legs(cx, lane, len, ALIGN, self.effect.intent());
                let targets: Vec<_> = legs.iter().map(|leg| (leg.target, leg.completion())).collect();
                self.copy(cx, lane, source, &targets, len);
                legs.iter().for_each(|leg| leg.count(cx, size));
            }
        }
    }

    /// A source that faulted gives zeros.
    fn copy(
        &self,
        cx: &mut Cx<'_>,
        lane: usize,
        source: Option<Spot>,
        targets: &[(Option<Spot>, Option<Async>)],
        len: u64,
    ) {
        let mut targets = targets.iter().filter_map(|&(target, completion)| Some((target?, completion))).peekable();
        let Some(&(_, completion)) = targets.peek() else { return };
        let (mut parcel, whole) = (Parcel::new(vec![0; len as usize]), 0..len);
        let announce = |cx: &mut Cx<'_>, spot, kind, completion: Option<Async>| {
            completion
                .into_iter()
                .for_each(|how| cx.announce_ranges(1 << lane, spot, std::slice::from_ref(&whole), kind, how));
        };
        if let Some(source) = source {
            announce(cx, source, AccessKind::Read, completion);
            parcel.read(cx, 0..len as usize, source);
        }
        for (target, completion) in targets {
            announce(cx, target, self.effect.kind(), completion);
            parcel.deliver(cx, lane, 0..len as usize, target, self.effect);
        }
    }
}
