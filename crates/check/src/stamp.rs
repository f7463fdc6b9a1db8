//! Who made an access, when, and how.

use warpcheck_events::{AccessKind, Queue, Scope, Site, Strength, Threads};

/// A warp of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WarpId(pub u16);

impl WarpId {
    #[inline(always)]
    pub fn new(block: usize, warp: usize) -> WarpId {
        WarpId((block * 32 + warp) as u16)
    }

    #[inline(always)]
    pub fn of(threads: Threads) -> WarpId {
        WarpId::new(threads.block, threads.warp)
    }

    #[inline(always)]
    pub fn block(self) -> usize {
        usize::from(self.0 / 32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0 % 32)
    }
}

/// The threads towards which an access is strong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Weak,
    Block,
    Cluster,
    /// Also the system scope: there is one device, and the host's own accesses are not seen.
    Gpu,
    Volatile,
}

impl Reach {
    #[inline(always)]
    pub fn of(strength: Strength) -> Reach {
        match strength {
            Strength::Weak => Reach::Weak,
            Strength::Volatile => Reach::Volatile,
            Strength::Strong(_, Scope::Block) => Reach::Block,
            Strength::Strong(_, Scope::Cluster) => Reach::Cluster,
            Strength::Strong(_, Scope::Gpu | Scope::System) => Reach::Gpu,
        }
    }
}

/// What performs an access: the thread itself, or an asynchronous operation that it issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Via {
    Thread,
    CpAsync,
    BulkGroup,
    BulkBarrier,
    StoreAsync,
    Wgmma,
}

impl Via {
    pub fn of(queue: Queue) -> Via {
        match queue {
            Queue::CpAsync => Via::CpAsync,
            Queue::Bulk => Via::BulkGroup,
            Queue::Wgmma => Via::Wgmma,
        }
    }

    pub fn queue(self) -> Option<Queue> {
        [Queue::CpAsync, Queue::Bulk, Queue::Wgmma].into_iter().find(|&queue| Via::of(queue) == self)
    }

    pub fn uses_async_proxy(self) -> bool {
        matches!(self, Via::BulkGroup | Via::BulkBarrier | Via::Wgmma)
    }
}

/// What the lanes of one warp access have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub cluster: u32,
    /// On the cluster's clock. For a `wgmma`, the number of its commit group.
    pub time: u32,
    pub site: Site,
    pub warp: WarpId,
    /// Numbers the mbarrier that an operation of `BulkBarrier` or `StoreAsync` completes on.
    pub barrier: u16,
    pub kind: AccessKind,
    pub reach: Reach,
    pub via: Via,
}

impl Stamp {
    #[inline(always)]
    pub fn writes(&self) -> bool {
        self.kind != AccessKind::Read
    }

    /// Whether this is a strong read of the latest write. A `red` is not (PTX manual, 8.11.1).
    pub fn observes(&self) -> bool {
        self.reach != Reach::Weak && matches!(self.kind, AccessKind::Read | AccessKind::Atomic)
    }

    #[inline(always)]
    pub fn same_warp(&self, other: &Stamp) -> bool {
        self.warp == other.warp && self.cluster == other.cluster
    }

    /// The narrowest scope that holds the threads of both accesses.
    pub fn distance(&self, other: &Stamp) -> Reach {
        if self.cluster != other.cluster {
            Reach::Gpu
        } else if self.warp.block() != other.warp.block() {
            Reach::Cluster
        } else {
            Reach::Block
        }
    }

    /// Whether each access is strong towards the other's thread, so that they cannot race (PTX manual, 8.7).
    pub fn morally_strong(&self, other: &Stamp) -> bool {
        self.reach.min(other.reach) >= self.distance(other)
    }
}
