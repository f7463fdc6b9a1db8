//! Where a copy into shared memory goes: to one block or, by multicast, to several, each with its own mbarrier.

use smallvec::SmallVec;
use warpcheck_events::{Async, Queue};
use warpcheck_ptx::{Instruction, Operand, Type};
use warpcheck_report::{Finding, Rule};
use warpcheck_simd::{Slot, each_lane};

use super::mbarrier::{self, Mbarrier};
use crate::access::{Address, Intent, RANK_SHIFT, Spot};
use crate::context::Cx;
use crate::faults::Fault;
use crate::lower::{Builder, Result};

pub(super) const GROUP: Async = Async::Group(Queue::Bulk);

pub(super) struct Route {
    target: Address,
    mbarrier: Address,
    /// The ranks of a multicast.
    mask: Option<Slot>,
}

/// What is `None` has been reported as a fault.
pub(super) struct Leg {
    pub target: Option<Spot>,
    pub mbarrier: Option<Mbarrier>,
}

impl Leg {
    /// Without a barrier, nothing is announced: every use of the bytes would be an echo of that fault.
    pub fn completion(&self) -> Option<Async> {
        self.mbarrier.map(|mbarrier| Async::Bulk(mbarrier.into()))
    }

    pub fn count(&self, cx: &mut Cx<'_>, bytes: u32) {
        self.mbarrier.into_iter().for_each(|mbarrier| mbarrier.deliver(cx, bytes));
    }
}

impl Route {
    /// `rest` are the operands after the mbarrier and any im2col offsets.
    pub fn bind(
        builder: &mut Builder<'_, '_>,
        instruction: &Instruction,
        [target, mbarrier]: [&Operand; 2],
        rest: &[Operand],
    ) -> Result<Route> {
        let space = instruction.spaces().next();
        let mask = match (instruction.has("multicast::cluster"), rest.first()) {
            (true, Some(mask)) => Some(builder.control(mask, Type::B16)?),
            (true, None) => return builder.refuse(),
            (false, _) => None,
        };
        Ok(Route { target: builder.address(target, space)?, mbarrier: builder.address(mbarrier, space)?, mask })
    }

    /// The address of one lane's target, which has the same low bits in every block.
    pub fn address(&self, cx: &Cx<'_>, lane: usize) -> u32 {
        self.target.value(cx, lane) as u32
    }

    /// The legs of one lane's copy of `len` bytes, the block's own first.
    pub fn legs(&self, cx: &mut Cx<'_>, lane: usize, len: u64, align: u64, intent: Intent) -> SmallVec<[Leg; 2]> {
        let addresses = [&self.target, &self.mbarrier].map(|address| address.value(cx, lane));
        let leg = |cx: &mut Cx<'_>, [target, mbarrier]: [u64; 2]| Leg {
            target: (len > 0).then(|| self.target.range_at(cx, lane, target, len, align, intent)).flatten(),
            mbarrier: mbarrier::find_at(cx, &self.mbarrier, 1 << lane, mbarrier),
        };
        let Some(mask) = self.mask.map(|mask| cx.word(mask, lane) & 0xffff) else {
            let leg = leg(cx, addresses);
            check_same_block(cx, lane, leg.target, leg.mbarrier);
            return [leg].into_iter().collect();
        };
        let own = 1 << cx.warp.block;
        let in_rank =
            |rank: usize| addresses.map(|address| address % (1 << RANK_SHIFT) + ((rank as u64) << RANK_SHIFT));
        each_lane(mask & own).chain(each_lane(mask & !own)).map(|rank| leg(cx, in_rank(rank))).collect()
    }
}

pub(super) fn check_same_block(cx: &mut Cx<'_>, lane: usize, target: Option<Spot>, mbarrier: Option<Mbarrier>) {
    if target.zip(mbarrier).is_some_and(|(target, mbarrier)| target.target != mbarrier.spot().target) {
        cx.report(Fault::at(Rule::AddressSpace, cx.pc), 1 << lane, |cx, lane| {
            Finding::error(Rule::AddressSpace, "the target of a copy and its mbarrier are in different blocks")
                .at(cx.stack(lane), "can only signal an mbarrier in the shared memory that it writes")
                .help("map both addresses to the same rank with `mapa`")
        });
    }
}
