//! The vocabulary of the PTX memory model (ISA manual, chapter 8).

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Block,
    Cluster,
    Gpu,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strength {
    Weak,
    /// Relaxed at system scope, but no way for the lanes of a warp to exchange data.
    Volatile,
    Strong(Order, Scope),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// `fence` or `membar`. `fence.sc` is `AcquireRelease`.
    Memory(Order, Scope),
    /// `fence.mbarrier_init.release.cluster`.
    MbarrierInit,
    /// `fence.proxy.async`, for the spaces that it names.
    AsyncProxy { shared: bool, global: bool },
}

/// Something that threads arrive at and wait for, phase after phase. Blocks are named by rank in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    Named { block: usize, id: u32 },
    Cluster,
    Mbarrier { block: usize, offset: u32 },
}

/// Each thread has one queue of commit groups of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    CpAsync,
    Bulk,
    Wgmma,
}
