//! Values that no instruction changes: constants, parameters, addresses and most special registers. Each has its own
//! rows, filled before a warp starts, so operations only ever read registers.

use std::sync::atomic::{AtomicU64, Ordering};

use warpcheck_events::Dim3;
use warpcheck_simd::{LANES, Registers, Row, Slot};

use crate::access::{RANK_SHIFT, SHARED_START};
use crate::launch::Launched;

const MULTIPROCESSORS: u64 = 132;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Invariant {
    Constant(u64),
    Parameter {
        offset: usize,
        bytes: usize,
        signed: bool,
    },
    /// An offset from the shared object with this index.
    Shared(usize, i64),
    Special(Special, usize),
}

/// With the axis or number that follows in [`Invariant::Special`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Special {
    Thread,
    Lane,
    /// Its bits say whether the lanes below, at and above this one are set.
    LaneMask,
    Warp,
    BlockSize,
    Block,
    GridSize,
    Cluster,
    Clusters,
    BlockInCluster,
    ClusterSize,
    Rank,
    Ranks,
    IsExplicitCluster,
    Multiprocessor,
    Grid,
    Environment,
    DynamicShared,
    TotalShared,
}

/// Which thread a row is being filled for.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub cluster: u64,
    pub rank: usize,
    pub block: Dim3,
    pub warp: usize,
}

impl Invariant {
    /// The special register with this name, unless it is a clock or unknown.
    pub fn special(name: &str) -> Option<Invariant> {
        let (stem, axis) = name.split_once('.').unwrap_or((name, "x"));
        let axis = ["x", "y", "z"].iter().position(|it| *it == axis);
        let along = |special| Some(axis.map_or(Invariant::Constant(0), |axis| Invariant::Special(special, axis)));
        let lane_mask = |bits| Some(Invariant::Special(Special::LaneMask, bits));
        match stem {
            "tid" => along(Special::Thread),
            "ntid" => along(Special::BlockSize),
            "ctaid" => along(Special::Block),
            "nctaid" => along(Special::GridSize),
            "clusterid" => along(Special::Cluster),
            "nclusterid" => along(Special::Clusters),
            "cluster_ctaid" => along(Special::BlockInCluster),
            "cluster_nctaid" => along(Special::ClusterSize),
            "cluster_ctarank" => along(Special::Rank),
            "cluster_nctarank" => along(Special::Ranks),
            "is_explicit_cluster" => along(Special::IsExplicitCluster),
            "laneid" => along(Special::Lane),
            "warpid" => along(Special::Warp),
            "smid" => along(Special::Multiprocessor),
            "gridid" => along(Special::Grid),
            "dynamic_smem_size" => along(Special::DynamicShared),
            "total_smem_size" => along(Special::TotalShared),
            "lanemask_lt" => lane_mask(0b001),
            "lanemask_le" => lane_mask(0b011),
            "lanemask_eq" => lane_mask(0b010),
            "lanemask_ge" => lane_mask(0b110),
            "lanemask_gt" => lane_mask(0b100),
            "nwarpid" => Some(Invariant::Constant(64)),
            "nsmid" => Some(Invariant::Constant(MULTIPROCESSORS)),
            "reserved_smem_offset_begin" | "current_graph_exec" => Some(Invariant::Constant(0)),
            "reserved_smem_offset_cap" => Some(Invariant::Constant(SHARED_START.into())),
            _ => Some(Invariant::Special(Special::Environment, stem.strip_prefix("envreg")?.parse().ok()?)),
        }
    }

    /// Whether it changes when a warp's registers are used again for another cluster.
    pub fn depends_on_cluster(self) -> bool {
        matches!(self, Invariant::Special(Special::Block | Special::Cluster | Special::Multiprocessor, _))
    }

    pub fn value(self, launch: &Launched, seat: &Seat, lane: usize) -> u64 {
        let geometry = &launch.geometry;
        let (special, index) = match self {
            Invariant::Constant(value) => return value,
            Invariant::Parameter { offset, bytes, signed } => {
                let mut value = [0; 8];
                launch.parameters.read(offset, &mut value[8 - bytes..]);
                let (value, unused) = (u64::from_le_bytes(value), 64 - 8 * bytes);
                return if signed { (value as i64 >> unused) as u64 } else { value >> unused };
            }
            Invariant::Shared(object, offset) => {
                let start = u64::from(launch.shared[object].offset) | (seat.rank as u64) << RANK_SHIFT;
                return start.wrapping_add_signed(offset);
            }
            Invariant::Special(special, index) => (special, index),
        };
        let along = |dimensions: Dim3| u64::from(dimensions.0[index]);
        match special {
            Special::Thread => along(geometry.block.position((seat.warp * LANES + lane) as u64)),
            Special::Lane => lane as u64,
            Special::LaneMask => {
                let parts = [(1u32 << lane) - 1, 1 << lane, !1 << lane];
                (0..3).filter(|part| index >> part & 1 == 1).map(|part| u64::from(parts[part])).sum()
            }
            Special::Warp => seat.warp as u64,
            Special::BlockSize => along(geometry.block),
            Special::Block => along(seat.block),
            Special::GridSize => along(geometry.grid),
            Special::Cluster => along(geometry.clusters().position(seat.cluster)),
            Special::Clusters => along(geometry.clusters()),
            Special::BlockInCluster => along(geometry.cluster.position(seat.rank as u64)),
            Special::ClusterSize => along(geometry.cluster),
            Special::Rank => seat.rank as u64,
            Special::Ranks => geometry.cluster.count(),
            Special::IsExplicitCluster => {
                let tuning = launch.kernel.tuning();
                let declared = tuning.explicit_cluster || tuning.required_cluster.is_some();
                u64::from(declared || geometry.cluster.count() > 1).wrapping_neg()
            }
            Special::Multiprocessor => (seat.cluster * geometry.cluster.count() + seat.rank as u64) % MULTIPROCESSORS,
            Special::Grid => launch.grid_id,
            // The driver leaves the address of a cooperative launch's workspace in these two.
            Special::Environment => match (index, &launch.workspace) {
                (1, Some(workspace)) => workspace.region.base >> 32,
                (2, Some(workspace)) => workspace.region.base & 0xffff_ffff,
                _ => 0,
            },
            Special::DynamicShared => launch.dynamic_shared.into(),
            Special::TotalShared => {
                (launch.kernel.static_shared_bytes() + launch.dynamic_shared).next_multiple_of(128).into()
            }
        }
    }

    /// Fills the `rows` rows at `slot`.
    pub fn fill(self, registers: &mut Registers, slot: Slot, rows: usize, launch: &Launched, seat: &Seat) {
        if matches!(self, Invariant::Special(Special::Thread | Special::Lane | Special::LaneMask, _)) {
            fill(registers, slot, rows, |lane| self.value(launch, seat, lane));
        } else {
            let value = self.value(launch, seat, 0);
            fill(registers, slot, rows, |_| value);
        }
    }
}

#[inline(always)]
pub(crate) fn fill(registers: &mut Registers, slot: Slot, rows: usize, value: impl Fn(usize) -> u64) {
    for word in 0..rows {
        *registers.row_mut(slot.word(word)) = Row::from_fn(|lane| value(lane).unbounded_shr(32 * word as u32) as u32);
    }
}

/// Reads `%clock` or one of its relatives.
///
/// Time passes only when it is read, so runs repeat exactly. A step is about as long as one round of a delay loop
/// takes here, so such a loop lasts about as long as it was meant to.
pub(crate) fn clock(name: &str) -> Option<fn() -> u64> {
    fn cycles() -> u64 {
        static CYCLES: AtomicU64 = AtomicU64::new(0);
        CYCLES.fetch_add(256, Ordering::Relaxed)
    }
    fn nanoseconds() -> u64 {
        cycles() / 2
    }
    Some(match name {
        "clock" | "clock64" => cycles,
        "clock_hi" => || cycles() >> 32,
        "globaltimer" | "globaltimer_lo" => nanoseconds,
        "globaltimer_hi" => || nanoseconds() >> 32,
        _ => return None,
    })
}
