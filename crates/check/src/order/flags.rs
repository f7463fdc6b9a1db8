//! Synchronisation through memory: release and acquire patterns (PTX manual, 8.8).
//!
//! A location that a strong write has published through holds one clock for each distance at which a reader may be.
//! A store replaces them, and a read-modify-write adds to them, which makes release sequences.

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpcheck_events::{AccessKind, Order, Scope, Strength};
use warpcheck_simd::{Lanes, each_lane};

use super::view::{BLOCK, CLUSTER, GPU, Tier};
use super::{Ordering, acquires, releases};
use crate::clock::{Clock, GridClock};
use crate::pattern::Pattern;
use crate::stamp::{Stamp, WarpId};

/// The memory that a strong access goes to.
#[derive(Clone, Copy)]
pub enum Flag<'a> {
    Shared { block: usize },
    Global { base: u64, flags: &'a GridFlags },
}

/// A thread of the launch: its cluster, warp and lane.
type Thread = (u32, WarpId, usize);

/// What the threads of this cluster have published to each other, by space, object and offset.
pub type LocalFlags = FxHashMap<(bool, u64, u64), LocalFlag>;

#[derive(Default)]
pub struct LocalFlag {
    /// For the threads of one block, or with `None` for the whole cluster.
    clocks: SmallVec<[(Option<usize>, Clock); 1]>,
    releaser: Option<Thread>,
    /// The value of `GridFlag::stores` that the clocks belong to.
    stores: u64,
}

/// What one launch has published to the whole device, by address.
#[derive(Default)]
pub struct GridFlags(Mutex<FxHashMap<u64, GridFlag>>);

#[derive(Default)]
struct GridFlag {
    clock: GridClock,
    releaser: Option<Thread>,
    /// Counts the stores that ended a release sequence.
    stores: u64,
    /// Whether `clock` also stands for what was published at narrower scopes.
    is_shared_by_lanes: bool,
    published: bool,
    read: bool,
}

/// The locations through which a finished launch may have synchronised with another.
#[derive(Default)]
pub struct Signals {
    published: Vec<u64>,
    read: FxHashSet<u64>,
}

impl GridFlags {
    /// Frees the clocks, which mean nothing after the launch.
    pub fn retire(&self) -> Signals {
        let mut signals = Signals::default();
        for (address, flag) in std::mem::take(&mut *self.0.lock()) {
            signals.published.extend(flag.published.then_some(address));
            signals.read.extend(flag.read.then_some(address));
        }
        signals
    }
}

impl Signals {
    /// Whether this launch published through a location that the other read.
    pub fn feed(&self, other: &Signals) -> bool {
        self.published.iter().any(|address| other.read.contains(address))
    }
}

/// One lane's strong access, or a read by several.
#[derive(Clone, Copy)]
struct Operation {
    warp: WarpId,
    lanes: Lanes,
    order: Order,
    tier: Tier,
    kind: AccessKind,
}

impl Ordering {
    fn has_released(&self, id: WarpId, lanes: Lanes, tier: Tier) -> bool {
        let (warp, common) = (self.warp(id), &self.blocks[id.block()].view);
        let views = warp.views.of(lanes).map(|(_, view)| view).chain([common]);
        warp.own_released[tier..].iter().any(|facts| !facts.is_empty())
            || views.flat_map(|view| &view.released[tier..]).any(|clock| !clock.is_empty())
    }

    /// Applies a strong access that is already stamped.
    pub fn strong_access(&mut self, stamp: &Stamp, pattern: &Pattern<'_>, strength: Strength, flag: Flag<'_>) {
        let (order, scope) = semantics(strength);
        let (tier, space, object, mut grid) = match flag {
            Flag::Shared { block } => (self.tier(scope.min(Scope::Cluster)), false, block as u64, None),
            Flag::Global { base, flags } => (self.tier(scope), true, base, Some(flags.0.lock())),
        };
        let publishes = stamp.writes() && (releases(order) || self.has_released(stamp.warp, pattern.lanes, BLOCK));
        if stamp.kind == AccessKind::Reduce && !publishes {
            return;
        }
        if stamp.observes() {
            self.blocks[stamp.warp.block()].poll = Some((stamp.site, stamp.reach));
        }
        if let (Some(grid), GPU, Order::AcquireRelease, 2..) = (&mut grid, tier, order, pattern.lanes.count_ones())
            && stamp.kind == AccessKind::Atomic
        {
            return self.exchange_together(stamp.warp, pattern, object, grid);
        }
        for (start, lanes) in pattern.places() {
            // Lanes that only read, or only pass a sequence on, all find the same.
            let together = !publishes && stamp.kind != AccessKind::Write;
            for lane in each_lane(if together { 1 } else { lanes }) {
                let lanes = if together { lanes } else { 1 << lane };
                let operation = Operation { warp: stamp.warp, lanes, order, tier, kind: stamp.kind };
                for offset in (start..start + u64::from(pattern.size)).step_by(4) {
                    let key = (space, object, offset);
                    let mut grid = grid.as_mut().map(|flags| flags.entry(object + offset).or_default());
                    if grid.as_ref().is_some_and(|grid| self.flags.get(&key).is_some_and(|f| f.stores != grid.stores)) {
                        self.flags.remove(&key);
                    }
                    if stamp.observes() {
                        self.read_flag(operation, key, grid.as_deref_mut());
                    }
                    if !together {
                        self.write_flag(operation, key, grid);
                    }
                }
            }
        }
        if publishes {
            self.tick();
        }
    }

    /// Triton's atomics acquire and release in every lane. Exact clocks would split the warp 32 ways at each, so the
    /// lanes count as one thread: all acquire from every location, and then all release to every location.
    fn exchange_together(
        &mut self,
        warp: WarpId,
        pattern: &Pattern<'_>,
        base: u64,
        grid: &mut FxHashMap<u64, GridFlag>,
    ) {
        let words = || pattern.places().flat_map(|(start, _)| (start..start + u64::from(pattern.size)).step_by(4));
        let operation =
            Operation { warp, lanes: pattern.lanes, order: Order::Acquire, tier: GPU, kind: AccessKind::Atomic };
        let (mut found, mut previous) = (GridClock::default(), GridClock::default());
        for offset in words() {
            let flag = grid.entry(base + offset).or_default();
            if !flag.clock.is(&previous) {
                previous = flag.clock.clone();
                found.join(&previous);
            }
            if self.flags.get(&(true, base, offset)).is_some_and(|local| local.stores == flag.stores) {
                self.read_flag(operation, (true, base, offset), None);
            }
        }
        self.receive(warp, pattern.lanes, Order::Acquire, GPU, &Clock::import(self.cluster, found));
        let together = self.publishable(warp, pattern.lanes, Order::Release, GPU);
        self.receive(warp, pattern.lanes, Order::Acquire, GPU, &together);
        let published = together.export(self.cluster);
        for offset in words() {
            let flag = grid.entry(base + offset).or_default();
            (flag.clock, flag.releaser, flag.published, flag.read) = (published.clone(), None, true, true);
            flag.is_shared_by_lanes = true;
        }
        self.tick();
    }

    fn read_flag(&mut self, operation: Operation, key: (bool, u64, u64), grid: Option<&mut GridFlag>) {
        let Operation { warp, lanes, tier, .. } = operation;
        let order = if acquires(operation.order) { Order::Acquire } else { Order::Relaxed };
        if let Some(flag) = self.flags.remove(&key) {
            for (audience, clock) in &flag.clocks {
                match *audience {
                    Some(block) if block == warp.block() => self.receive(warp, lanes, order, BLOCK, clock),
                    None if tier >= CLUSTER => self.receive(warp, lanes, order, CLUSTER, clock),
                    _ => {}
                }
            }
            self.flags.insert(key, flag);
        }
        if let Some(flag) = grid.filter(|flag| tier == GPU || flag.is_shared_by_lanes) {
            flag.read = true;
            let distance = if flag.is_shared_by_lanes { BLOCK } else { GPU };
            self.receive(warp, lanes, order, distance, &Clock::import(self.cluster, flag.clock.clone()));
        }
    }

    fn write_flag(&mut self, operation: Operation, key: (bool, u64, u64), mut grid: Option<&mut GridFlag>) {
        let Operation { warp, lanes, order, tier, kind } = operation;
        let me = Some((self.cluster, warp, lanes.trailing_zeros() as usize));
        let releaser = match &grid {
            Some(flag) => flag.releaser,
            None => self.flags.get(&key).and_then(|flag| flag.releaser),
        };
        // A thread's own later stores continue its release.
        if kind == AccessKind::Write && releaser != me {
            self.flags.remove(&key);
            if let Some(flag) = &mut grid {
                (flag.clock, flag.releaser, flag.stores) = (GridClock::default(), None, flag.stores + 1);
            }
        }
        let stores = grid.as_ref().map_or(0, |flag| flag.stores);
        let many_blocks = self.blocks.len() > 1;
        for tier in (BLOCK..=tier).filter(|&tier| tier != CLUSTER || many_blocks) {
            let clock = self.publishable(warp, lanes, order, tier);
            if clock.is_empty() {
                break;
            }
            if let Some(flag) = &mut grid {
                flag.releaser = me;
                if tier == GPU {
                    flag.clock.join(&clock.export(self.cluster));
                    flag.published = true;
                    break;
                }
            }
            let flag = self.flags.entry(key).or_default();
            (flag.releaser, flag.stores) = (me, stores);
            let audience = (tier == BLOCK).then_some(warp.block());
            match flag.clocks.iter_mut().find(|(old, _)| *old == audience) {
                Some((_, old)) => old.join(&clock),
                None => flag.clocks.push((audience, clock)),
            }
        }
    }
}

fn semantics(strength: Strength) -> (Order, Scope) {
    match strength {
        Strength::Strong(order, scope) => (order, scope),
        Strength::Weak | Strength::Volatile => (Order::Relaxed, Scope::System),
    }
}
