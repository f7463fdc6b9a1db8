//! One run of a small kernel, as the executor would announce it.

use std::fmt;

use warpcheck_check::Races;
use warpcheck_events::{
    Access, AccessKind, Async, Barrier, DeviceObserver, Features, Fence, Object, Order, Queue, RangeAccess, Scope,
    Site, Strength, Threads,
};
use warpcheck_memory::Memory;
use warpcheck_report::Finding;
use warpcheck_simd::{Lanes, Level, Row, each_lane};

use crate::harness;

/// Of the shared array and of the allocation.
pub const SIZE: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub clusters: usize,
    pub blocks: usize,
    pub warps: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Who {
    pub cluster: usize,
    pub block: usize,
    pub warp: usize,
    pub lanes: Lanes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Shared(usize),
    Global,
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub space: Space,
    pub kind: AccessKind,
    pub strength: Strength,
    pub asynchronous: Option<Async>,
    pub size: u32,
    pub offsets: Row,
}

#[derive(Clone, Debug)]
pub enum Step {
    Access(Box<Transfer>),
    Fence(Fence),
    WarpSync,
    BlockSync,
    Arrive(Barrier),
    ArriveAfterCopies(Barrier),
    Complete(Barrier),
    Depart(Barrier),
    Commit(Queue),
    Wait { queue: Queue, pending: u32, reads_only: bool },
}

pub struct Program {
    pub grid: Grid,
    pub features: Features,
    /// Whether the clusters run side by side, or one after another under one observer.
    pub is_interleaved: bool,
    pub steps: Vec<(Who, Step)>,
}

impl Transfer {
    pub fn is_bulk(&self) -> bool {
        matches!(self.asynchronous, Some(Async::Bulk(_) | Async::Group(Queue::Bulk)))
    }
}

impl Program {
    pub fn check(&self, level: Level) -> Vec<Finding> {
        let Grid { clusters, blocks, warps } = self.grid;
        let kernel = harness::kernel(harness::geometry(clusters, blocks, warps), self.features, SIZE);
        let global = harness::allocate(&Memory::default(), SIZE.into());
        let launch = Races::with_level(level).launch(harness::task(0, 1, &[]), kernel);
        let mut observers: Vec<_> = (0..clusters).map(|_| (launch.clone().cluster(), None)).collect();
        for (site, (who, step)) in self.steps.iter().enumerate() {
            let (observer, running) = &mut observers[if self.is_interleaved { who.cluster } else { 0 }];
            if running.replace(who.cluster) != Some(who.cluster) {
                observer.finish();
                observer.start(who.cluster as u64);
            }
            let threads = Threads { block: who.block, warp: who.warp, lanes: who.lanes, site: Site(site as u32) };
            match *step {
                Step::Access(ref transfer) => {
                    let Transfer { space, kind, strength, asynchronous, size, ref offsets } = **transfer;
                    let object = match space {
                        Space::Shared(block) => Object::Shared(block),
                        Space::Global => Object::Global(&global),
                    };
                    if let (true, Some(asynchronous)) = (transfer.is_bulk(), asynchronous) {
                        let start = u64::from(offsets[who.lanes.trailing_zeros() as usize]);
                        let range = start..start + u64::from(size);
                        observer.range_access(&RangeAccess { threads, object, kind, asynchronous, ranges: &[range] });
                    } else {
                        let (shape, rewrites) = (harness::shape(offsets, who.lanes, size), None);
                        let starts = each_lane(who.lanes).map(|lane| offsets[lane]);
                        let (least, most) = (starts.clone().min().unwrap(), starts.max().unwrap());
                        let offsets = &Row::from_fn(|lane| offsets[lane].wrapping_sub(least));
                        let (base, end) = (least.into(), (most + size).into());
                        let access = Access {
                            threads,
                            object,
                            kind,
                            strength,
                            asynchronous,
                            size,
                            base,
                            end,
                            offsets,
                            shape,
                            rewrites,
                        };
                        observer.access(&access);
                    }
                }
                Step::Fence(fence) => observer.fence(threads, fence),
                Step::WarpSync => observer.warp_sync(threads),
                Step::BlockSync => observer.block_sync(who.block, threads.site),
                Step::Arrive(barrier) => observer.arrive(threads, barrier, Order::Release, Scope::Cluster),
                Step::ArriveAfterCopies(barrier) => observer.arrive_after_copies(threads, barrier),
                Step::Complete(barrier) => observer.complete(barrier),
                Step::Depart(barrier) => observer.depart(threads, barrier, Order::Acquire, Scope::Cluster),
                Step::Commit(queue) => observer.commit_group(threads, queue),
                Step::Wait { queue, pending, reads_only } => observer.wait_group(threads, queue, pending, reads_only),
            }
        }
        observers.into_iter().for_each(|(mut observer, _)| observer.finish());
        launch.finish()
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?} {:?}, interleaved: {}", self.grid, self.features, self.is_interleaved)?;
        for (site, (Who { cluster, block, warp, lanes }, step)) in self.steps.iter().enumerate() {
            writeln!(f, "{site}: {cluster}.{block}.{warp} {lanes:08x} {step:?}")?;
        }
        Ok(())
    }
}
