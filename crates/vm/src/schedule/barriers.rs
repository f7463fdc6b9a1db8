//! Counts warps at a block's sixteen barriers and at the cluster's, and lets them go.
//!
//! A warp arrives at a block's barrier once all its live lanes wait there, and then counts as 32 threads.

use smallvec::SmallVec;
use warpcheck_events::{Barrier, Order, Scope, Site};
use warpcheck_report::{Finding, Rule};
use warpcheck_simd::{LANES, Lanes, Row, each_lane};

use super::Wait;
use super::cluster::Resident;
use crate::code::{Action, Pc};
use crate::context::first_lane;
use crate::faults::Fault;
use crate::launch::Launched;
use crate::ops::barrier::{BARRIERS, BarrierOp, Mode, Named, Reduction};

#[derive(Default)]
pub(crate) struct BlockBarriers {
    live_warps: usize,
    /// A bit for each barrier at which a warp has arrived.
    open: u32,
    pub(super) named: [Phase; BARRIERS],
}

#[derive(Default)]
pub(super) struct Phase {
    pub arrived_warps: usize,
    /// In threads. `None` waits for every warp that has not exited.
    pub count: Option<u32>,
    /// Indices into the cluster's warps.
    waiters: Vec<u16>,
}

impl BlockBarriers {
    pub(super) fn reset(&mut self, warps: usize) {
        self.live_warps = warps;
        for id in each_lane(std::mem::take(&mut self.open)) {
            (self.named[id].arrived_warps, self.named[id].count) = (0, None);
        }
    }

    pub fn has_exited(&self) -> bool {
        self.live_warps == 0
    }

    fn is_complete(&self, id: usize) -> bool {
        let Phase { arrived_warps, count, .. } = self.named[id];
        arrived_warps > 0 && arrived_warps >= count.map_or(self.live_warps, |count| (count as usize).div_ceil(LANES))
    }
}

pub(super) fn barrier_at(launch: &Launched, pc: Pc) -> Option<&BarrierOp> {
    match &launch.kernel.ops[pc].action {
        Action::Barrier(barrier) => Some(barrier),
        _ => None,
    }
}

pub(super) fn named_at(launch: &Launched, pc: Pc) -> Option<&Named> {
    match barrier_at(launch, pc) {
        Some(BarrierOp::Named(named)) => Some(named),
        _ => None,
    }
}

impl Resident {
    /// Acts on what the warp's last turn ended with.
    pub fn settle_barriers(&mut self, launch: &Launched, index: usize) {
        let warp = &mut self.warps[index];
        let rank = warp.block;
        if warp.live == 0 {
            self.cluster.blocks[rank].live_warps -= 1;
            for id in each_lane(self.cluster.blocks[rank].open) {
                self.complete_named(launch, rank, id);
            }
        } else if let Some(&Wait { key: id, .. }) = warp.waiting.first()
            && warp.waiting_lanes() == warp.live
            && warp.waiting.iter().all(|wait| wait.key == id && named_at(launch, wait.pc).is_some())
        {
            self.arrive_named(launch, index, id);
            self.complete_named(launch, rank, id as usize);
        }
        self.settle_warpgroup(launch, index);
        if self.cluster.is_barrier_open && self.warps.iter().all(|warp| warp.live & !warp.cluster_arrived == 0) {
            self.complete_cluster(launch);
        }
    }

    fn arrive_named(&mut self, launch: &Launched, index: usize, id: u32) {
        let Wait { pc, lanes, .. } = self.warps[index].waiting[0];
        let Some(named) = named_at(launch, pc) else { return };
        let cx = &mut self.context(launch, index, pc);
        let (block, count) = (cx.warp.block, named.count.map(|count| cx.word(count, first_lane(lanes))));
        cx.cluster.blocks[block].open |= 1 << id;
        let phase = &mut cx.cluster.blocks[block].named[id as usize];
        let expected = phase.count;
        phase.count = expected.or(count);
        phase.arrived_warps += 1;
        if named.mode == Mode::Arrive {
            while let Some(Wait { pc, lanes, .. }) = cx.warp.waiting.pop() {
                cx.pc = pc;
                cx.warp.registers.activate(lanes);
                cx.observe(|observer, threads| {
                    observer.arrive(threads, Barrier::Named { block, id }, Order::Release, Scope::Block);
                });
                cx.warp.schedule(pc + 1, lanes);
            }
        } else {
            phase.waiters.push(index as u16);
        }
        if let (Some(expected), Some(count)) = (expected, count)
            && expected != count
        {
            cx.report(Fault::at(Rule::BarrierDivergence, pc), lanes, |cx, lane| {
                Finding::error(Rule::BarrierDivergence, format!("threads disagree on the count of barrier {id}"))
                    .at(cx.stack(lane), format!("waits for {count} threads, while others there wait for {expected}"))
                    .help("give every use of a barrier the same count, or give each group its own barrier")
            });
        }
    }

    #[inline]
    fn complete_named(&mut self, launch: &Launched, block: usize, id: usize) {
        if !self.cluster.blocks[block].is_complete(id) {
            return;
        }
        self.cluster.blocks[block].open &= !(1 << id);
        let phase = &mut self.cluster.blocks[block].named[id];
        let mut waiters = std::mem::take(&mut phase.waiters);
        let is_whole_block = phase.count.take().is_none();
        phase.arrived_warps = 0;
        if is_whole_block {
            self.check_convergence(launch, &waiters);
        }
        self.announce_named(launch, Barrier::Named { block, id: id as u32 }, &waiters, is_whole_block);
        self.reduce(launch, &waiters);
        for index in waiters.drain(..) {
            let warp = &mut self.warps[usize::from(index)];
            while let Some(Wait { pc, lanes, .. }) = warp.waiting.pop() {
                warp.schedule(pc + 1, lanes);
            }
        }
        self.cluster.blocks[block].named[id].waiters = waiters;
    }

    fn waits<'a>(&'a self, waiters: &'a [u16]) -> impl Iterator<Item = (usize, Wait)> + 'a {
        let waiters = waiters.iter().map(|&index| usize::from(index));
        waiters.flat_map(|index| self.warps[index].waiting.iter().map(move |&wait| (index, wait)))
    }

    fn announce_named(&mut self, launch: &Launched, barrier: Barrier, waiters: &[u16], is_whole_block: bool) {
        let Some(mut observer) = self.cluster.observer.take() else { return };
        let first = self.waits(waiters).next();
        if let (true, Some((index, wait))) = (is_whole_block, first) {
            observer.block_sync(self.warps[index].block, Site(wait.pc as u32));
        } else {
            let waits: SmallVec<[_; 32]> = self.waits(waiters).collect();
            let threads =
                waits.into_iter().map(|(index, wait)| self.context(launch, index, wait.pc).threads(wait.lanes));
            let threads: SmallVec<[_; 32]> = threads.collect();
            threads.iter().for_each(|&threads| observer.arrive(threads, barrier, Order::Release, Scope::Block));
            observer.complete(barrier);
            threads.iter().for_each(|&threads| observer.depart(threads, barrier, Order::Acquire, Scope::Block));
        }
        self.cluster.observer = Some(observer);
    }

    /// Gives each `bar.red` its result.
    fn reduce(&mut self, launch: &Launched, waiters: &[u16]) {
        let reduction = |pc| named_at(launch, pc).and_then(|named| named.reduction.as_ref());
        if self.waits(waiters).next().is_none_or(|(_, wait)| reduction(wait.pc).is_none()) {
            return;
        }
        let waits: Vec<_> =
            self.waits(waiters).filter_map(|(index, wait)| Some((index, wait, reduction(wait.pc)?))).collect();
        let (mut ayes, mut voters) = (0, 0);
        for &(index, wait, Reduction { vote, .. }) in &waits {
            ayes += (vote.lanes(&self.warps[index].registers) & wait.lanes).count_ones();
            voters += wait.lanes.count_ones();
        }
        for (index, wait, Reduction { result, combine, .. }) in waits {
            let warp = &mut self.warps[index];
            warp.registers.activate(wait.lanes);
            warp.registers.set(*result, Row::splat(combine(ayes, voters)));
            warp.undefined.clear(*result, wait.lanes);
        }
    }

    /// Threads that meet at aligned barriers must be at one instruction, in the same round of the loops around it.
    fn check_convergence(&mut self, launch: &Launched, waiters: &[u16]) {
        let aligned = |pc| named_at(launch, pc).filter(|named| named.is_aligned);
        let mut waits =
            self.waits(waiters).filter_map(|(index, wait)| Some((index, wait, aligned(wait.pc)?))).peekable();
        let Some(&(leader, leading, named)) = waits.peek() else { return };
        let round = |slot| self.warps[leader].registers.get(slot)[first_lane(leading.lanes)];
        let strays = |index: usize, wait: Wait| -> Lanes {
            if wait.pc != leading.pc {
                return wait.lanes;
            }
            named.rounds.iter().fold(0, |strays, &slot| {
                let (row, round) = (self.warps[index].registers.get(slot), round(slot));
                let all_agree = row.iter().fold(0, |differences, it| differences | (it ^ round)) == 0;
                let differing = each_lane(if all_agree { 0 } else { wait.lanes }).filter(|&lane| row[lane] != round);
                differing.fold(strays, |strays, lane| strays | 1 << lane)
            })
        };
        let mut found = Vec::new();
        for (index, wait, _) in waits {
            found.extend(Some((index, wait.pc, strays(index, wait))).filter(|it| it.2 != 0));
        }
        for (index, pc, lanes) in found {
            let other = self.context(launch, leader, leading.pc).stack(first_lane(leading.lanes));
            let (block, warp) = (self.warps[leader].block, self.warps[leader].index);
            let name = launch.geometry.thread_name(self.cluster.index, block, warp, first_lane(leading.lanes));
            // After one mismatch the threads stay out of step, so later ones are the same fault.
            let fault = Fault::at(Rule::BarrierDivergence, pc).because("out of step".into());
            self.context(launch, index, pc).report(fault, lanes, |cx, lane| match pc == leading.pc {
                true => Finding::error(Rule::BarrierDivergence, "threads meet at a barrier in different rounds of a loop")
                    .at(cx.stack(lane), format!("these threads are not in the same round as {name}"))
                    .help("make every thread of the block reach the barrier in every round: guard the work, not the barrier"),
                false => Finding::error(Rule::BarrierDivergence, "threads of one block wait at different barriers")
                    .at(cx.stack(lane), "only part of the block reaches this barrier")
                    .at(other, format!("{name} waits at this one instead"))
                    .help("move the barrier to where both paths have rejoined, and give every thread the same number of rounds of a loop around it"),
            });
        }
    }

    fn complete_cluster(&mut self, launch: &Launched) {
        self.cluster.is_barrier_open = false;
        self.cluster.observer.iter_mut().for_each(|observer| observer.complete(Barrier::Cluster));
        for index in 0..self.warps.len() {
            let cx = &mut self.context(launch, index, 0);
            cx.warp.cluster_passed |= std::mem::take(&mut cx.warp.cluster_arrived);
            let is_cluster_wait = |wait: &Wait| matches!(barrier_at(launch, wait.pc), Some(BarrierOp::ClusterWait));
            while let Some(position) = cx.warp.waiting.iter().position(is_cluster_wait) {
                let Wait { pc, lanes, .. } = cx.warp.waiting.swap_remove(position);
                cx.pc = pc;
                cx.warp.registers.activate(lanes);
                crate::ops::barrier::leave_cluster_barrier(cx);
            }
        }
    }
}
