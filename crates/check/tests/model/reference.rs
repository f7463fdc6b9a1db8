//! The model of `docs/ordering.md`, thread by thread and byte by byte, with nothing summarised or forgotten.
//!
//! Its vector clocks have one component for each access of each thread, so a component is one bit.

use std::collections::HashMap;

use warpcheck_events::{AccessKind, Async, Barrier, Fence, Order, Queue, Scope, Strength};
use warpcheck_simd::each_lane;

use crate::program::{Grid, Space, Step, Transfer, Who};

#[derive(Clone, Default)]
struct Clock(Vec<u64>);

/// What a clock can know of an access.
const DONE: usize = 0;
const FENCED: usize = 1;

impl Clock {
    fn add(&mut self, event: usize, what: usize) {
        let bit = 2 * event + what;
        self.0.resize(self.0.len().max(bit / 64 + 1), 0);
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    fn has(&self, event: usize, what: usize) -> bool {
        self.0.get(event / 32).is_some_and(|word| word >> (2 * (event % 32) + what) & 1 != 0)
    }

    fn join(&mut self, other: &Clock) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(mine, theirs)| *mine |= theirs);
    }
}

/// The arrays are by scope.
#[derive(Clone, Default)]
struct View {
    known: Clock,
    released: [Clock; 3],
    observed: [Clock; 3],
}

impl View {
    fn join(&mut self, other: &View) {
        self.known.join(&other.known);
        for scope in 0..3 {
            self.released[scope].join(&other.released[scope]);
            self.observed[scope].join(&other.observed[scope]);
        }
    }
}

/// Cluster, block, warp and lane.
type Thread = [usize; 4];
/// Space, the cluster that owns it if it is shared, and offset.
type Byte = (Space, usize, u32);

#[derive(Clone, Copy)]
struct Event {
    thread: Thread,
    space: Space,
    writes: bool,
    scope: Option<usize>,
    is_async: bool,
}

/// What strong writes have published through a word: each writer with its clock for each scope that it reaches.
#[derive(Default)]
struct Flag {
    published: Vec<(Thread, Vec<Clock>)>,
}

pub struct Reference {
    grid: Grid,
    events: Vec<Event>,
    by_byte: HashMap<Byte, Vec<usize>>,
    views: HashMap<Thread, View>,
    flags: HashMap<Byte, Flag>,
    /// The current and the completed phase, by cluster and barrier.
    barriers: HashMap<(usize, Barrier), [View; 2]>,
    /// Oldest first. The last is not committed yet.
    groups: HashMap<(Thread, Queue), Vec<Vec<usize>>>,
}

fn threads(who: Who) -> impl Iterator<Item = Thread> + Clone {
    each_lane(who.lanes).map(move |lane| [who.cluster, who.block, who.warp, lane])
}

/// The narrowest scope that holds both.
fn distance(one: Thread, other: Thread) -> usize {
    if one[0] != other[0] { 2 } else { usize::from(one[1] != other[1]) }
}

fn are_morally_strong(one: &Event, other: &Event) -> bool {
    one.scope.min(other.scope) >= Some(distance(one.thread, other.thread))
}

fn acquires(order: Order) -> bool {
    matches!(order, Order::Acquire | Order::AcquireRelease)
}

fn releases(order: Order) -> bool {
    matches!(order, Order::Release | Order::AcquireRelease)
}

fn semantics(strength: Strength) -> Option<(Order, usize)> {
    match strength {
        Strength::Strong(order, scope) => Some((order, scope.min(Scope::Gpu) as usize)),
        _ => None,
    }
}

fn bytes(thread: Thread, transfer: &Transfer) -> impl Iterator<Item = Byte> + use<> {
    let (start, space) = (transfer.offsets[thread[3]], transfer.space);
    let owner = if space == Space::Global { 0 } else { thread[0] };
    (start..start + transfer.size).map(move |offset| (space, owner, offset))
}

fn event(thread: Thread, transfer: &Transfer) -> Event {
    let (writes, scope) = (transfer.kind != AccessKind::Read, semantics(transfer.strength).map(|(_, scope)| scope));
    Event { thread, space: transfer.space, writes, scope, is_async: transfer.asynchronous.is_some() }
}

impl Reference {
    pub fn new(grid: Grid) -> Reference {
        let (events, by_byte, views, flags, barriers, groups) = Default::default();
        Reference { grid, events, by_byte, views, flags, barriers, groups }
    }

    /// Whether the access would race with an earlier one, or its lanes with each other.
    pub fn races(&self, who: Who, transfer: &Transfer) -> bool {
        let is_weak_write = transfer.kind == AccessKind::Write && transfer.strength == Strength::Weak;
        threads(who).any(|thread| {
            let is_twin = |other: Thread| other != thread && transfer.offsets[other[3]] == transfer.offsets[thread[3]];
            let mut known = self.views.get(&thread).map(|view| view.known.clone()).unwrap_or_default();
            if semantics(transfer.strength).is_some_and(|(order, _)| acquires(order)) {
                self.found(thread, transfer).iter().for_each(|(_, clock)| known.join(clock));
            }
            (is_weak_write && threads(who).any(is_twin))
                || bytes(thread, transfer).any(|byte| self.races_at(byte, &event(thread, transfer), transfer, &known))
        })
    }

    fn races_at(&self, byte: Byte, new: &Event, transfer: &Transfer, known: &Clock) -> bool {
        for &id in self.by_byte.get(&byte).into_iter().flatten().rev() {
            let old = &self.events[id];
            let needs_fence = transfer.is_bulk() && !new.writes && !old.is_async && old.thread[0] == new.thread[0];
            let is_ordered = known.has(id, DONE) && (!needs_fence || known.has(id, FENCED));
            if (old.writes || new.writes) && !are_morally_strong(old, new) && !is_ordered {
                return true;
            }
            // A copy is issued after what it overwrites, so whoever has waited for it comes after that too.
            if old.is_async && old.writes {
                break;
            }
        }
        false
    }

    /// What a strong read finds in a flag, with the distance of each writer.
    fn found(&self, thread: Thread, transfer: &Transfer) -> Vec<(usize, Clock)> {
        let flag = bytes(thread, transfer).next().and_then(|byte| self.flags.get(&byte));
        let reads = matches!(transfer.kind, AccessKind::Read | AccessKind::Atomic);
        let (Some(flag), Some((_, scope)), true) = (flag, semantics(transfer.strength), reads) else {
            return Vec::new();
        };
        let published = flag.published.iter().map(|(writer, clocks)| (distance(*writer, thread), clocks));
        published.filter_map(|(far, clocks)| Some((far, clocks.get(far).filter(|_| scope >= far)?.clone()))).collect()
    }

    pub fn apply(&mut self, who: Who, step: &Step) {
        match *step {
            Step::Access(ref transfer) => threads(who).for_each(|thread| self.access(thread, transfer)),
            Step::Fence(fence) => threads(who).for_each(|thread| self.fence(thread, fence)),
            Step::WarpSync => self.meet(threads(who)),
            Step::BlockSync => {
                self.meet((0..self.grid.warps).flat_map(move |warp| threads(Who { warp, lanes: !0, ..who })))
            }
            Step::Arrive(barrier) => {
                let [current, _] = self.barriers.entry((who.cluster, barrier)).or_default();
                threads(who).for_each(|thread| current.join(self.views.entry(thread).or_default()));
            }
            Step::ArriveAfterCopies(barrier) => {
                let [current, _] = self.barriers.entry((who.cluster, barrier)).or_default();
                let groups = threads(who).filter_map(|thread| self.groups.get(&(thread, Queue::CpAsync)));
                groups.flatten().flatten().for_each(|&copy| current.known.add(copy, DONE));
            }
            Step::Complete(barrier) => {
                let [current, completed] = self.barriers.entry((who.cluster, barrier)).or_default();
                if !matches!(barrier, Barrier::Mbarrier { .. }) {
                    *completed = View::default();
                }
                completed.join(&std::mem::take(current));
            }
            Step::Depart(barrier) => {
                let [_, completed] = self.barriers.entry((who.cluster, barrier)).or_default();
                threads(who).for_each(|thread| self.views.entry(thread).or_default().join(completed));
            }
            Step::Commit(queue) => threads(who).for_each(|thread| self.groups(thread, queue).push(Vec::new())),
            Step::Wait { queue, pending, reads_only } => {
                for thread in threads(who) {
                    let finished = self.groups(thread, queue).iter().rev().skip(1 + pending as usize);
                    for copy in finished.flatten().copied().collect::<Vec<_>>() {
                        if !(reads_only && self.events[copy].writes) {
                            self.views.entry(thread).or_default().known.add(copy, DONE);
                        }
                    }
                }
            }
        }
    }

    fn groups(&mut self, thread: Thread, queue: Queue) -> &mut Vec<Vec<usize>> {
        self.groups.entry((thread, queue)).or_insert_with(|| vec![Vec::new()])
    }

    fn meet(&mut self, threads: impl Iterator<Item = Thread> + Clone) {
        let mut all = View::default();
        threads.clone().for_each(|thread| all.join(self.views.entry(thread).or_default()));
        self.views.extend(threads.map(|thread| (thread, all.clone())));
    }

    fn access(&mut self, thread: Thread, transfer: &Transfer) {
        let (id, new) = (self.events.len(), event(thread, transfer));
        self.events.push(new);
        match transfer.asynchronous {
            None => self.views.entry(thread).or_default().known.add(id, DONE),
            Some(Async::Group(queue)) => self.groups(thread, queue).last_mut().unwrap().push(id),
            Some(Async::Bulk(barrier) | Async::StoreAsync(barrier)) => {
                self.barriers.entry((thread[0], barrier)).or_default()[0].known.add(id, DONE);
            }
        }
        for byte in bytes(thread, transfer) {
            let earlier = self.by_byte.entry(byte).or_default();
            if matches!(transfer.kind, AccessKind::Read | AccessKind::Atomic) {
                let seen = earlier
                    .iter()
                    .filter(|&&old| self.events[old].writes && are_morally_strong(&self.events[old], &new));
                seen.for_each(|&old| self.views.entry(thread).or_default().known.add(old, DONE));
            }
            earlier.push(id);
        }
        if let Some((order, scope)) = semantics(transfer.strength) {
            self.read_flag(thread, transfer, order);
            if new.writes {
                self.write_flag(thread, transfer, order, scope);
            }
        }
    }

    fn read_flag(&mut self, thread: Thread, transfer: &Transfer, order: Order) {
        for (far, clock) in self.found(thread, transfer) {
            if acquires(order) {
                self.views.entry(thread).or_default().known.join(&clock);
                continue;
            }
            for lane in 0..32 {
                self.views.entry([thread[0], thread[1], thread[2], lane]).or_default().observed[far].join(&clock);
            }
        }
    }

    fn write_flag(&mut self, thread: Thread, transfer: &Transfer, order: Order, scope: usize) {
        let view = &self.views[&thread];
        let clock = |far: usize| {
            let mut all = if releases(order) { view.known.clone() } else { Clock::default() };
            view.released[far..].iter().for_each(|released| all.join(released));
            all
        };
        let flag = self.flags.entry(bytes(thread, transfer).next().unwrap()).or_default();
        if transfer.kind == AccessKind::Write && flag.published.last().is_some_and(|(writer, _)| *writer != thread) {
            flag.published.clear();
        }
        if !clock(0).0.is_empty() {
            flag.published.push((thread, (0..=scope).map(clock).collect()));
        }
    }

    fn fence(&mut self, thread: Thread, fence: Fence) {
        let View { known, released, observed } = self.views.entry(thread).or_default();
        match fence {
            Fence::Memory(order, scope) => {
                let scope = scope.min(Scope::Gpu) as usize;
                if acquires(order) {
                    observed[..=scope].iter().for_each(|clock| known.join(clock));
                }
                if releases(order) {
                    // Even a thread that has done nothing releases.
                    released[scope].0.resize(released[scope].0.len().max(1), 0);
                    released[scope].join(known);
                }
            }
            Fence::AsyncProxy { shared, global } => {
                for (id, event) in self.events.iter().enumerate() {
                    if known.has(id, DONE) && if event.space == Space::Global { global } else { shared } {
                        known.add(id, FENCED);
                    }
                }
            }
            Fence::MbarrierInit => {}
        }
    }
}
