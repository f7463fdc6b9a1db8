//! Named barriers, cluster barriers and mbarriers.

use rustc_hash::FxHashMap;
use warpcheck_events::{Barrier, Order, Scope, Threads};
use warpcheck_simd::Lanes;

use super::view::{BLOCK, CLUSTER, View};
use super::{Ordering, acquires, releases};
use crate::clock::{Agent, Clock, Fact, Facts, Layer};
use crate::stamp::{Stamp, WarpId};

#[derive(Default)]
pub struct Barriers {
    numbers: FxHashMap<Barrier, usize>,
    gates: Vec<Gate>,
    /// The lanes of each warp that have arrived in the cluster barrier's current phase.
    at_cluster_barrier: FxHashMap<u16, Lanes>,
}

#[derive(Default)]
struct Gate {
    current: Phase,
    completed: Phase,
    init: Option<Init>,
}

/// An `mbarrier.init` that some threads may not know of yet.
struct Init {
    stamp: Stamp,
    lane: usize,
    /// A thread that knows of it has arrived at the cluster barrier.
    announced: bool,
}

#[derive(Default)]
struct Phase {
    arrivals: Vec<Arrivals>,
    /// The asynchronous operations that the phase waits for.
    operations: Facts,
}

/// What the threads of one block brought.
struct Arrivals {
    block: usize,
    /// Whether their scope reaches the other blocks.
    wide: bool,
    view: View,
}

impl Phase {
    fn add(&mut self, new: Arrivals) {
        match self.arrivals.iter_mut().find(|old| (old.block, old.wide) == (new.block, new.wide)) {
            Some(old) => old.view.join(&new.view),
            None => self.arrivals.push(new),
        }
    }
}

impl Barriers {
    pub fn clear(&mut self) {
        if !self.gates.is_empty() {
            self.numbers.clear();
            self.gates.clear();
            self.at_cluster_barrier.clear();
        }
    }

    fn number(&mut self, barrier: Barrier) -> usize {
        *self.numbers.entry(barrier).or_insert_with(|| {
            self.gates.push(Gate::default());
            self.gates.len() - 1
        })
    }

    fn gate(&mut self, barrier: Barrier) -> &mut Gate {
        let number = self.number(barrier);
        &mut self.gates[number]
    }
}

impl Ordering {
    /// The value of `Stamp::barrier`.
    pub fn barrier_number(&mut self, barrier: Barrier) -> u16 {
        self.barriers.number(barrier) as u16
    }

    pub fn numbered_barrier(&self, number: u16) -> Option<Barrier> {
        self.barriers.numbers.iter().find(|(_, at)| **at == usize::from(number)).map(|(barrier, _)| *barrier)
    }

    pub fn initialise(&mut self, stamp: Stamp, lanes: Lanes, barrier: Barrier) {
        let lane = lanes.trailing_zeros() as usize;
        *self.barriers.gate(barrier) = Gate { init: Some(Init { stamp, lane, announced: false }), ..Gate::default() };
    }

    /// The mbarrier's initialisation with its lane, and those of the threads that it does not happen before.
    pub fn unordered_init(&self, threads: Threads, barrier: Barrier) -> Option<(Stamp, usize, Lanes)> {
        let Init { stamp, lane, .. } = self.barriers.gates[*self.barriers.numbers.get(&barrier)?].init.as_ref()?;
        let (id, bit) = (WarpId::of(threads), 1 << lane);
        if self.known_to_block(id.block(), stamp, Layer::Done) & bit != 0 {
            return None;
        }
        let groups = self.known_to_lanes(id, threads.lanes, stamp, Layer::Done);
        let unaware = groups.filter(|(_, known)| known & bit == 0).fold(0, |all, (group, _)| all | group);
        let unaware = unaware & !(self.known_to_self(id, stamp, Layer::Done) & bit);
        (unaware != 0).then_some((*stamp, *lane, unaware))
    }

    pub fn arrive(&mut self, threads: Threads, barrier: Barrier, order: Order, scope: Scope) {
        let (id, lanes, block) = (WarpId::of(threads), threads.lanes, threads.block);
        if barrier == Barrier::Cluster {
            self.announce_inits(id, lanes);
            *self.barriers.at_cluster_barrier.entry(id.0).or_default() |= lanes;
        }
        let wide = barrier == Barrier::Cluster || self.tier(scope) > BLOCK;
        if releases(order) {
            let mut view = self.outlook(id, lanes);
            if self.blocks.len() > 1 {
                view.join(&self.blocks[block].view);
            }
            self.barriers.gate(barrier).current.add(Arrivals { block, wide, view });
        } else {
            for tier in BLOCK..=if wide { CLUSTER } else { BLOCK } {
                let view = View::knowing(self.publishable(id, lanes, order, tier));
                self.barriers.gate(barrier).current.add(Arrivals { block, wide: tier == CLUSTER, view });
            }
        }
        self.tick();
    }

    /// Libraries publish an `mbarrier.init` with a relaxed cluster barrier, not always with its special fence.
    fn announce_inits(&mut self, id: WarpId, lanes: Lanes) {
        for number in 0..self.barriers.gates.len() {
            let init = self.barriers.gates[number].init.as_ref();
            if init.is_some_and(|init| self.known_to_any(id, lanes, &init.stamp, Layer::Done) >> init.lane & 1 != 0) {
                self.barriers.gates[number].init.iter_mut().for_each(|init| init.announced = true);
            }
        }
    }

    pub fn arrive_after_copies(&mut self, threads: Threads, barrier: Barrier) {
        let copies = Fact { agent: Agent::cp_async(WarpId::of(threads)), time: self.tick(), lanes: threads.lanes };
        self.barriers.gate(barrier).current.operations.add(copies);
    }

    pub fn complete(&mut self, barrier: Barrier) {
        if barrier == Barrier::Cluster {
            self.arrive_for_exited_threads();
            self.barriers.gates.iter_mut().for_each(|gate| _ = gate.init.take_if(|init| init.announced));
        }
        let operations = Fact::all_lanes(Agent::barrier(self.barrier_number(barrier)), self.tick());
        let gate = self.barriers.gate(barrier);
        let phase = std::mem::take(&mut gate.current);
        if let Barrier::Mbarrier { .. } = barrier {
            // Arrivals are atomic updates of one word, so a phase also passes on the earlier ones.
            phase.arrivals.into_iter().for_each(|arrivals| gate.completed.add(arrivals));
            gate.completed.operations.join(&phase.operations);
            gate.completed.operations.add(operations);
        } else {
            gate.completed = phase;
        }
    }

    /// The cluster barrier waits for every thread that has not exited, so those that did not arrive have.
    fn arrive_for_exited_threads(&mut self) {
        for block in 0..self.blocks.len() {
            let id = |warp| WarpId::new(block, warp);
            let arrived = |warp| self.barriers.at_cluster_barrier.get(&id(warp).0).copied().unwrap_or(0);
            let absent: Vec<_> = (0..self.blocks[block].warps.len()).map(|warp| (id(warp), !arrived(warp))).collect();
            for (id, lanes) in absent.into_iter().filter(|(_, lanes)| *lanes != 0) {
                let view = self.outlook(id, lanes);
                self.barriers.gate(Barrier::Cluster).current.add(Arrivals { block, wide: true, view });
            }
        }
        self.barriers.at_cluster_barrier.clear();
    }

    pub fn depart(&mut self, threads: Threads, barrier: Barrier, order: Order, scope: Scope) {
        let (id, lanes) = (WarpId::of(threads), threads.lanes);
        let wide = barrier == Barrier::Cluster || self.tier(scope) > BLOCK;
        let phase = std::mem::take(&mut self.barriers.gate(barrier).completed);
        if !phase.operations.is_empty() {
            self.receive(id, lanes, order, BLOCK, &Clock { local: phase.operations.clone(), ..Clock::default() });
        }
        for arrivals in &phase.arrivals {
            let near = arrivals.block == threads.block;
            let is_in_scope = near || (wide && arrivals.wide);
            if !is_in_scope {
                // CUTLASS frees a multicast buffer with arrivals and waits of block scope. Those publish no writes,
                // but the reads before them are over.
                let local = arrivals.view.known.local.without_writes();
                self.receive(id, lanes, order, BLOCK, &Clock { local, ..Clock::default() });
            } else if acquires(order) {
                self.warp_mut(id).0.views.update(lanes, |view| view.join(&arrivals.view));
            } else {
                self.receive(id, lanes, order, if near { BLOCK } else { CLUSTER }, &arrivals.view.known);
            }
        }
        self.barriers.gate(barrier).completed = phase;
    }
}
