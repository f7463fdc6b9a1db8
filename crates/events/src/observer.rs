//! The hooks.

use std::ops::Range;
use std::sync::Arc;

use warpcheck_memory::Allocation;
use warpcheck_report::Finding;

use crate::{Access, AccessKind, Barrier, Fence, KernelInfo, Order, Queue, RangeAccess, Scope, Site, Task, Threads};

/// Sees every task, in an order that agrees with happens-before. Launches of different streams may overlap.
pub trait DeviceObserver: Send + Sync {
    fn launch(&self, task: Arc<Task>, kernel: Arc<dyn KernelInfo>) -> Arc<dyn LaunchObserver>;

    /// A copy or memset reads or writes these ranges of an allocation.
    fn transfer(&self, task: &Arc<Task>, object: &Allocation, kind: AccessKind, ranges: &[Range<u64>]) -> Vec<Finding>;
}

pub trait LaunchObserver: Send + Sync {
    /// An observer for one resident cluster. The executor uses it again for later clusters.
    fn cluster(self: Arc<Self>) -> Box<dyn ClusterObserver>;

    /// Called once, after every cluster's observer has been dropped.
    fn finish(&self) -> Vec<Finding>;
}

/// Sees one cluster's events in the order they ran. Other clusters run on other threads meanwhile; only strong
/// accesses to one allocation are serialised with them.
pub trait ClusterObserver: Send {
    /// Cluster `index` of the grid starts, with fresh shared memory.
    fn start(&mut self, index: u64);

    fn access(&mut self, access: &Access<'_>);

    fn range_access(&mut self, access: &RangeAccess<'_>);

    fn fence(&mut self, threads: Threads, fence: Fence);

    /// These lanes met at `bar.warp.sync`.
    fn warp_sync(&mut self, threads: Threads);

    /// Every thread of the block has exited or met at a barrier with no thread count.
    fn block_sync(&mut self, block: usize, site: Site);

    /// `mbarrier.init`: the barrier's earlier phases are forgotten.
    fn initialise(&mut self, threads: Threads, barrier: Barrier);

    /// The threads arrive in the barrier's current phase. `order` is `Release` or `Relaxed`.
    fn arrive(&mut self, threads: Threads, barrier: Barrier, order: Order, scope: Scope);

    /// `cp.async.mbarrier.arrive`: the current phase also waits for these threads' earlier `cp.async` copies.
    fn arrive_after_copies(&mut self, threads: Threads, barrier: Barrier);

    /// The barrier's current phase completes, and the next begins.
    fn complete(&mut self, barrier: Barrier);

    /// The threads see that the barrier's latest phase has completed. `order` is `Acquire` or `Relaxed`.
    fn depart(&mut self, threads: Threads, barrier: Barrier, order: Order, scope: Scope);

    fn commit_group(&mut self, threads: Threads, queue: Queue);

    /// The threads wait until at most `pending` of their groups are in flight. With `reads_only`, they wait only
    /// until the groups have read their sources.
    fn wait_group(&mut self, threads: Threads, queue: Queue, pending: u32, reads_only: bool);

    /// Every thread of the cluster has exited.
    fn finish(&mut self);
}
