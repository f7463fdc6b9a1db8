//! A sparse vector clock over the threads and asynchronous operations of one cluster.

use std::cmp::Reverse;

use warpcheck_events::AccessKind;
use warpcheck_simd::{ALL_LANES, Lanes};

use crate::stamp::{Stamp, Via, WarpId};

/// What is known of a thread's accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    /// They have happened.
    Done,
    /// The reads among them have happened.
    ReadsDone,
    /// A proxy fence for shared memory has followed them.
    FencedShared,
    /// A proxy fence for global memory has followed them.
    FencedGlobal,
}

/// Something whose accesses become known in the order of their times: a kind, a layer and an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Agent(u32);

const WARP: u32 = 0;
const BLOCK: u32 = 1;

impl Agent {
    #[inline(always)]
    fn new(kind: u32, index: u16) -> Agent {
        Agent(kind << 20 | u32::from(index))
    }

    fn kind(self) -> u32 {
        self.0 >> 20
    }

    #[inline(always)]
    pub fn warp(warp: WarpId) -> Agent {
        Agent::new(WARP, warp.0)
    }

    /// Stands for all the warps of a block.
    #[inline(always)]
    pub fn block(block: usize) -> Agent {
        Agent::new(BLOCK, block as u16)
    }

    pub fn cp_async(warp: WarpId) -> Agent {
        Agent::new(2, warp.0)
    }

    pub fn bulk_reads(warp: WarpId) -> Agent {
        Agent::new(3, warp.0)
    }

    pub fn bulk_writes(warp: WarpId) -> Agent {
        Agent::new(4, warp.0)
    }

    /// A commit group of `wgmma` belongs to the whole warpgroup.
    pub fn wgmma(warp: WarpId) -> Agent {
        Agent::new(5, warp.0 / 4)
    }

    /// The operations that complete on an mbarrier.
    pub fn barrier(number: u16) -> Agent {
        Agent::new(6, number)
    }

    #[inline(always)]
    pub fn of(stamp: &Stamp) -> Agent {
        match stamp.via {
            Via::Thread => Agent::warp(stamp.warp),
            Via::CpAsync => Agent::cp_async(stamp.warp),
            Via::BulkGroup if stamp.kind == AccessKind::Read => Agent::bulk_reads(stamp.warp),
            Via::BulkGroup => Agent::bulk_writes(stamp.warp),
            Via::Wgmma => Agent::wgmma(stamp.warp),
            Via::BulkBarrier | Via::StoreAsync => Agent::barrier(stamp.barrier),
        }
    }

    /// Moves an agent of `Layer::Done`.
    #[inline(always)]
    pub fn in_layer(self, layer: Layer) -> Agent {
        Agent(self.0 | (layer as u32) << 16)
    }

    /// Whether this is a warp or a block, in `Layer::Done`.
    fn is_plain(self) -> bool {
        self.kind() <= BLOCK && self.0 & 0xf_0000 == 0
    }

    /// A warp's block, in the same layer.
    #[inline(always)]
    fn parent(self) -> Option<Agent> {
        (self.kind() == WARP).then_some(Agent(BLOCK << 20 | self.0 & 0xf_0000 | ((self.0 & 0xffff) / 32)))
    }
}

/// The accesses of these lanes of an agent are known, up to and including this time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub agent: Agent,
    pub time: u32,
    pub lanes: Lanes,
}

impl Fact {
    pub fn all_lanes(agent: Agent, time: u32) -> Fact {
        Fact { agent, time, lanes: ALL_LANES }
    }

    fn rank(&self) -> (Agent, Reverse<u32>) {
        (self.agent, Reverse(self.time))
    }
}

/// Sorted by agent, then latest first. The facts about one agent have disjoint lanes.
#[derive(Clone, Debug, Default)]
pub struct Facts(Vec<Fact>);

impl Facts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The lanes whose accesses at `time` are known.
    #[inline]
    pub fn lanes(&self, agent: Agent, time: u32) -> Lanes {
        if self.0.is_empty() {
            return 0;
        }
        match agent.parent() {
            Some(block) if self.stated(block, time) != 0 => ALL_LANES,
            _ => self.stated(agent, time),
        }
    }

    #[inline(always)]
    fn stated(&self, agent: Agent, time: u32) -> Lanes {
        let facts = self.0[self.first(agent)..].iter().take_while(|fact| fact.agent == agent && fact.time >= time);
        facts.fold(0, |lanes, fact| lanes | fact.lanes)
    }

    #[inline(always)]
    fn first(&self, agent: Agent) -> usize {
        self.0.partition_point(|fact| fact.agent < agent)
    }

    /// The lanes of an access of this cluster that are known in `layer`.
    #[inline]
    pub fn know(&self, stamp: &Stamp, layer: Layer) -> Lanes {
        let agent = Agent::of(stamp);
        let lanes = self.lanes(agent.in_layer(layer), stamp.time);
        if lanes == ALL_LANES || stamp.writes() {
            return lanes;
        }
        lanes | self.lanes(agent.in_layer(Layer::ReadsDone), stamp.time)
    }

    pub fn covers(&self, other: &Facts) -> bool {
        other.0.iter().all(|fact| fact.lanes & !self.lanes(fact.agent, fact.time) == 0)
    }

    pub fn add(&mut self, mut fact: Fact) {
        let mut at = self.first(fact.agent);
        while let Some(later) = self.0.get(at).filter(|old| old.agent == fact.agent && old.time > fact.time) {
            fact.lanes &= !later.lanes;
            at += 1;
        }
        match self.0.get_mut(at) {
            _ if fact.lanes == 0 => return,
            Some(old) if old.rank() == fact.rank() => old.lanes |= fact.lanes,
            Some(old) if old.agent == fact.agent && old.lanes & !fact.lanes == 0 => *old = fact,
            _ => self.0.insert(at, fact),
        }
        at += 1;
        while let Some(earlier) = self.0.get_mut(at).filter(|old| old.agent == fact.agent) {
            earlier.lanes &= !fact.lanes;
            if earlier.lanes == 0 {
                self.0.remove(at);
            } else {
                at += 1;
            }
        }
    }

    #[inline]
    pub fn join(&mut self, other: &Facts) {
        if other.0.len() <= 4 {
            other.0.iter().for_each(|&fact| self.add(fact));
        } else {
            self.merge(other);
        }
    }

    fn merge(&mut self, other: &Facts) {
        let mut merged: Vec<Fact> = Vec::with_capacity(self.0.len().max(other.0.len()) + 2);
        let (mut left, mut right) = (self.0.iter().peekable(), other.0.iter().peekable());
        let mut seen = 0;
        while let Some(&fact) = match (left.peek(), right.peek()) {
            (Some(a), Some(b)) if a.rank() > b.rank() => right.next(),
            _ => left.next().or_else(|| right.next()),
        } {
            let last = merged.last_mut().filter(|last| last.agent == fact.agent);
            if last.is_none() {
                seen = 0;
            }
            let lanes = fact.lanes & !seen;
            seen |= lanes;
            match last {
                Some(last) if last.time == fact.time => last.lanes |= lanes,
                _ if lanes != 0 => merged.push(Fact { lanes, ..fact }),
                _ => {}
            }
        }
        self.0 = merged;
    }

    /// Adds what `other` says about these lanes only.
    pub fn join_lanes(&mut self, other: &Facts, lanes: Lanes) {
        other.0.iter().for_each(|fact| self.add(Fact { lanes: fact.lanes & lanes, ..*fact }));
    }

    /// What is known of threads' own accesses, restated in another layer.
    pub fn restated(&self, layer: Layer) -> Facts {
        let plain = self.0.iter().filter(|fact| fact.agent.is_plain());
        Facts(plain.map(|fact| Fact { agent: fact.agent.in_layer(layer), ..*fact }).collect())
    }

    /// The same knowledge, but for the threads' writes.
    pub fn without_writes(&self) -> Facts {
        let mut rest = Facts(self.0.iter().filter(|fact| !fact.agent.is_plain()).copied().collect());
        rest.join(&self.restated(Layer::ReadsDone));
        rest
    }

    /// Records that all the block's threads are known up to `time`, which makes facts about its warps redundant.
    #[inline]
    pub fn add_block(&mut self, block: usize, time: u32) {
        let agent = Agent::block(block);
        match &mut self.0[..] {
            [only] if only.agent == agent => only.time = time,
            _ => {
                self.0.retain(|fact| fact.agent.parent() != Some(agent));
                self.add(Fact::all_lanes(agent, time));
            }
        }
    }
}
