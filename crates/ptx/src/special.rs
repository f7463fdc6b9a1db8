//! The special registers (PTX manual, chapter 10).

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::Type::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecialRegister {
    /// Without the `%`, such as `tid.x`.
    pub name: &'static str,
    pub ty: Type,
    pub min_sm: u32,
    pub description: &'static str,
}

impl SpecialRegister {
    pub fn from_name(name: &str) -> Option<SpecialRegister> {
        BY_NAME.get(name).copied()
    }

    /// Whether one thread may read different values from it.
    pub fn changes(self) -> bool {
        ["clock", "globaltimer", "pm", "smid", "warpid"].iter().any(|prefix| self.name.starts_with(prefix))
    }

    pub fn all() -> impl Iterator<Item = SpecialRegister> {
        TABLE.iter().flat_map(|&(names, ty, min_sm, description)| {
            names.split_whitespace().map(move |name| SpecialRegister { name, ty, min_sm, description })
        })
    }
}

static BY_NAME: LazyLock<FxHashMap<&str, SpecialRegister>> =
    LazyLock::new(|| SpecialRegister::all().map(|register| (register.name, register)).collect());

macro_rules! vector {
    ($name:literal) => {
        concat!($name, ".x ", $name, ".y ", $name, ".z ", $name, ".w")
    };
}

#[rustfmt::skip]
const TABLE: &[(&str, Type, u32, &str)] = &[
    (vector!("tid"), U32, 10, "The thread's position in its block."),
    (vector!("ntid"), U32, 10, "The size of a block, in threads."),
    (vector!("ctaid"), U32, 10, "The block's position in the grid."),
    (vector!("nctaid"), U32, 10, "The size of the grid, in blocks."),
    (vector!("clusterid"), U32, 90, "The cluster's position in the grid."),
    (vector!("nclusterid"), U32, 90, "The size of the grid, in clusters."),
    (vector!("cluster_ctaid"), U32, 90, "The block's position in its cluster."),
    (vector!("cluster_nctaid"), U32, 90, "The size of a cluster, in blocks."),
    ("cluster_ctarank", U32, 90, "The block's linear number in its cluster."),
    ("cluster_nctarank", U32, 90, "How many blocks a cluster has."),
    ("is_explicit_cluster", Pred, 90, "Whether the launch asked for clusters."),
    ("laneid", U32, 10, "The thread's position in its warp."),
    ("warpid", U32, 10, "The slot that the warp occupies at present, which may change."),
    ("nwarpid", U32, 20, "How many warp slots there are."),
    ("smid", U32, 10, "The multiprocessor that runs the thread at present."),
    ("nsmid", U32, 20, "A bound on the numbers of multiprocessors."),
    ("gridid", U64, 10, "A number that differs for each launch of a context."),
    ("lanemask_eq lanemask_le lanemask_lt lanemask_ge lanemask_gt", U32, 20,
        "A bit for each lane whose number compares in this way with the thread's own."),
    ("clock clock_hi", U32, 10, "The low or high half of the multiprocessor's cycle count."),
    ("clock64", U64, 20, "The multiprocessor's cycle count."),
    ("globaltimer", U64, 30, "The device's time in nanoseconds."),
    ("globaltimer_lo globaltimer_hi", U32, 30, "The low or high half of the device's time in nanoseconds."),
    ("pm0 pm1 pm2 pm3 pm4 pm5 pm6 pm7", U32, 10, "A performance counter."),
    ("pm0_64 pm1_64 pm2_64 pm3_64 pm4_64 pm5_64 pm6_64 pm7_64", U64, 50, "A 64-bit performance counter."),
    ("envreg0 envreg1 envreg2 envreg3 envreg4 envreg5 envreg6 envreg7 envreg8 envreg9 envreg10 envreg11 envreg12 \
      envreg13 envreg14 envreg15 envreg16 envreg17 envreg18 envreg19 envreg20 envreg21 envreg22 envreg23 envreg24 \
      envreg25 envreg26 envreg27 envreg28 envreg29 envreg30 envreg31", B32, 10,
        "A value that the driver sets before the launch."),
    ("reserved_smem_offset_begin reserved_smem_offset_end reserved_smem_offset_cap reserved_smem_offset_0 \
      reserved_smem_offset_1", B32, 80, "A position in the shared memory that the system keeps for itself."),
    ("total_smem_size", U32, 20, "The block's static and dynamic shared memory, in bytes."),
    ("aggr_smem_size", U32, 90, "The block's shared memory with the system's part, in bytes."),
    ("dynamic_smem_size", U32, 20, "The block's dynamic shared memory, in bytes."),
    ("current_graph_exec", U64, 50, "The device graph that the kernel belongs to, or zero."),
];
