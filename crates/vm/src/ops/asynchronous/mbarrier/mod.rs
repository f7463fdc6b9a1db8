//! The `mbarrier` instructions, and `cp.async.mbarrier.arrive`.
//!
//! A failed wait returns at once. The loop around it is then a spin like any other, which the scheduler gives way in
//! and, if it can never end, asks [`explain`] about.

mod report;
mod state;

use smallvec::SmallVec;
use warpcheck_events::{Order, Scope};
use warpcheck_ptx::{Instruction, Opcode, Operand, Type};
use warpcheck_simd::{Lanes, Row, Slot, each_lane};

pub(crate) use report::{Explanation, explain};
use state::{Arrival, MOST};
pub(crate) use state::{Mbarrier, Mbarriers};

use crate::access::{Address, Intent, Target};
use crate::code::{Action, Flow};
use crate::context::{Cx, Stop, first_lane, for_each_group};
use crate::lower::{Builder, Result};
use crate::ops::fence;
use crate::schedule::Awaited;

/// As on an H100, the top bit of the state that an arrival returns is its phase's parity. We keep the pending count
/// in the lower word.
const PARITY_BIT: u32 = 31;

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    use Opcode::*;
    let (space, scope) = (instruction.spaces().next(), fence::scope(instruction).unwrap_or(Scope::Block));
    match (instruction.opcode, &instruction.operands[..]) {
        (MbarrierInit, [address, count]) => {
            let (address, count) = (builder.address(address, space)?, builder.control(count, Type::U32)?);
            Ok(Action::run(move |cx| initialise(cx, &address, count)))
        }
        (MbarrierInval, [address]) => {
            let address = builder.address(address, space)?;
            Ok(on_each(address, vec![], |cx, mbarrier| mbarrier.invalidate(cx)))
        }
        (MbarrierExpectTx, [address, bytes]) => {
            let (address, bytes) = (builder.address(address, space)?, builder.control(bytes, Type::U32)?);
            Ok(on_each(address, vec![], move |cx, mbarrier| {
                each_lane(cx.lanes()).for_each(|lane| mbarrier.expect(cx, cx.word(bytes, lane)));
            }))
        }
        (MbarrierCompleteTx, [address, bytes]) => {
            let (address, bytes) = (builder.address(address, space)?, builder.control(bytes, Type::U32)?);
            Ok(on_each(address, vec![], move |cx, mbarrier| {
                cx.observe(|observer, threads| observer.arrive(threads, mbarrier.into(), Order::Relaxed, scope));
                each_lane(cx.lanes()).for_each(|lane| mbarrier.deliver(cx, cx.word(bytes, lane)));
            }))
        }
        (MbarrierArrive | MbarrierArriveDrop, [token, address, amount @ ..]) => {
            arrive(builder, instruction, [token, address], amount.first(), scope)
        }
        (CpAsyncMbarrierArrive, [address]) => {
            let (address, counts) = (builder.address(address, space)?, instruction.has("noinc"));
            Ok(on_each(address, vec![], move |cx, mbarrier| {
                // Without `.noinc` it adds one to the pending count, and the copies, being done, take it off again.
                let arrival = Arrival { count: counts.into(), ..Arrival::ONE };
                mbarrier
                    .arrive(cx, arrival, |observer, threads| observer.arrive_after_copies(threads, mbarrier.into()));
            }))
        }
        (MbarrierTestWait | MbarrierTryWait, [result, address, phase, ..]) => {
            wait(builder, instruction, [result, address, phase], scope)
        }
        (MbarrierPendingCount, [result, token]) => {
            let (token, result) = (builder.data(token, Type::B64)?, builder.result(result, Type::U32)?);
            builder.flow = Flow::Arithmetic;
            Ok(Action::Compute(Box::new(move |registers| registers.set(result, *registers.get(token)))))
        }
        _ => builder.refuse(),
    }
}

/// Runs `body` for each group of the active lanes that agree in `address` and in `others`.
pub(super) fn for_each(
    cx: &mut Cx<'_>,
    address: &Address,
    others: &[Slot],
    mut body: impl FnMut(&mut Cx<'_>),
) -> std::result::Result<(), Stop> {
    for_each_group(cx, &keys(address, others), |cx| {
        body(cx);
        Ok(())
    })
}

fn keys(address: &Address, others: &[Slot]) -> SmallVec<[Slot; 4]> {
    (0..=usize::from(address.is_wide)).map(|word| address.base.word(word)).chain(others.iter().copied()).collect()
}

fn on_each(
    address: Address,
    others: Vec<Slot>,
    body: impl Fn(&mut Cx<'_>, Mbarrier) + Send + Sync + 'static,
) -> Action {
    Action::run(move |cx| {
        for_each(cx, &address, &others, |cx| find(cx, &address).into_iter().for_each(|it| body(cx, it)))
    })
}

/// The initialised mbarrier that the active lanes all name. `None` after a fault, which is reported.
pub(super) fn find(cx: &mut Cx<'_>, address: &Address) -> Option<Mbarrier> {
    find_at(cx, address, cx.lanes(), address.value(cx, cx.first_lane()))
}

pub(super) fn find_at(cx: &mut Cx<'_>, address: &Address, lanes: Lanes, value: u64) -> Option<Mbarrier> {
    locate(cx, address, lanes, value).filter(|mbarrier| mbarrier.check_valid(cx, lanes))
}

fn locate(cx: &mut Cx<'_>, address: &Address, lanes: Lanes, value: u64) -> Option<Mbarrier> {
    let spot = address.range_at(cx, first_lane(lanes), value, 8, 8, Intent::Write)?;
    let Target::Shared(rank) = spot.target else {
        report::outside_shared(cx, lanes, spot);
        return None;
    };
    Some(Mbarrier { rank, offset: spot.offset as u32 })
}

fn initialise(cx: &mut Cx<'_>, address: &Address, count: Slot) -> std::result::Result<(), Stop> {
    for_each_group(cx, &keys(address, &[count]), |cx| {
        let (lanes, lane) = (cx.lanes(), cx.first_lane());
        let count = cx.word(count, lane);
        if !(1..=MOST).contains(&count) {
            let message = format!("an mbarrier's count must be from 1 to {MOST}, but is {count}");
            return Err(cx.trap(lanes, message, "initialised here", "pass the number of arrivals in one phase"));
        }
        locate(cx, address, lanes, address.value(cx, lane))
            .into_iter()
            .for_each(|mbarrier| mbarrier.initialise(cx, count));
        Ok(())
    })
}

fn arrive(
    builder: &mut Builder<'_, '_>,
    instruction: &Instruction,
    [token, address]: [&Operand; 2],
    amount: Option<&Operand>,
    scope: Scope,
) -> Result<Action> {
    let address = builder.address(address, instruction.spaces().next())?;
    let amount = amount.map_or_else(|| Ok(None), |amount| builder.control(amount, Type::U32).map(Some))?;
    let (token, order) = (builder.result(token, Type::B64)?, fence::order(instruction).unwrap_or(Order::Release));
    let (drops, may_complete) = (instruction.opcode == Opcode::MbarrierArriveDrop, !instruction.has("noComplete"));
    let expects = instruction.has("expect_tx");
    Ok(on_each(address, amount.into_iter().collect(), move |cx, mbarrier| {
        let amount = amount.map_or(1, |amount| cx.word(amount, cx.first_lane()));
        let (count, bytes) = if expects { (1, amount) } else { (amount, 0) };
        let arrival = Arrival { count, bytes, drops, may_complete };
        let seen =
            mbarrier.arrive(cx, arrival, |observer, threads| observer.arrive(threads, mbarrier.into(), order, scope));
        cx.warp.registers.set(token, seen.pending);
        cx.warp.registers.set(token.word(1), Row::from_fn(|lane| seen.parity[lane] << PARITY_BIT));
    }))
}

fn wait(
    builder: &mut Builder<'_, '_>,
    instruction: &Instruction,
    [result, address, phase]: [&Operand; 3],
    scope: Scope,
) -> Result<Action> {
    let address = builder.address(address, instruction.spaces().next())?;
    let (phase, shift) = match instruction.has("parity") {
        true => (builder.control(phase, Type::U32)?, 0),
        false => (builder.control(phase, Type::B64)?.word(1), PARITY_BIT),
    };
    let (result, order) = (builder.result(result, Type::Pred)?, fence::order(instruction).unwrap_or(Order::Acquire));
    Ok(Action::run(move |cx| {
        for_each(cx, &address, &[phase], |cx| {
            let (lanes, lane) = (cx.lanes(), cx.first_lane());
            // A wait at a bad address passes, so that the fault has no hang for an echo.
            let is_complete = locate(cx, &address, lanes, address.value(cx, lane)).is_none_or(|mbarrier| {
                let is_complete =
                    mbarrier.check_valid(cx, lanes) && mbarrier.parity(cx) != cx.word(phase, lane) >> shift & 1;
                if is_complete {
                    cx.observe(|observer, threads| observer.depart(threads, mbarrier.into(), order, scope));
                } else if cx.cluster.changes.is_watched() {
                    cx.note_poll(Awaited::Mbarrier(mbarrier));
                }
                is_complete
            });
            cx.warp.registers.set(result, Row::splat(u32::from(is_complete).wrapping_neg()));
        })
    }))
}
