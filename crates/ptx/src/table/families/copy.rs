//! Asynchronous copies and stores, and tensor maps (PTX manual, sections 9.7.9 and 9.7.13).

instructions! {
    /// Starts copying 4, 8 or 16 bytes from global to shared memory, with zeros after the first `source_size`.
    CpAsync since "7.0/80" [reads, writes, asynchronous] {
        "ca|cg shared|shared::cta global [$hint] [$prefetch]"
            => "[to], [from], #size, source_size:u32/pred?, policy:b64?L2::cache_hint",
    }
    /// Closes a group of the thread's `cp.async` copies, so that it can be waited for.
    CpAsyncCommitGroup since "7.0/80" [stateful] { "" => "" }
    /// Waits until at most the latest `n` of the thread's `cp.async` groups are unfinished.
    CpAsyncWaitGroup since "7.0/80" [orders] { "" => "#n" }
    /// Waits for all of the thread's `cp.async` copies.
    CpAsyncWaitAll since "7.0/80" [orders] { "" => "" }
    /// Arrives at an mbarrier once the thread's `cp.async` copies so far have finished.
    CpAsyncMbarrierArrive since "7.0/80" [reads, writes, asynchronous, orders] { "[noinc] [$cta] b64" => "[mbarrier]" }

    /// Starts copying `size` bytes, a multiple of 16, to or from shared memory.
    CpAsyncBulk since "8.0/90" [reads, writes, asynchronous] {
        "shared::cluster|$cta@8.6 global $complete [multicast::cluster] [$hint]"
            => "[to], [from], size:u32, [mbarrier], blocks:b16?multicast, policy:b64?L2::cache_hint",
        "shared::cluster $cta $complete" => "[to], [from], size:u32, [mbarrier]",
        "global $cta bulk_group [$hint] [cp_mask@8.6/100]"
            => "[to], [from], size:u32, policy:b64?L2::cache_hint, bytes:b16?cp_mask",
    }
    /// Starts combining `size` bytes of shared memory, element by element, into their destination.
    CpReduceAsyncBulk since "8.0/90" [reads, writes, asynchronous] {
        "shared::cluster $cta $complete $reduce b32|b64|$int32|$int64" => "[to], [from], size:u32, [mbarrier]",
        "global $cta bulk_group [$hint] $reduce [noftz] f16|bf16|$stored32|$stored64"
            => "[to], [from], size:u32, policy:b64?L2::cache_hint",
    }
    /// Starts bringing `size` bytes of global memory into L2.
    CpAsyncBulkPrefetch since "8.0/90" [stateful] { "L2 global [$hint]" => "[from], size:u32, policy:b64?L2::cache_hint" }
    /// Starts copying a box of a tensor, which a tensor map describes, to or from shared memory.
    CpAsyncBulkTensor since "8.0/90" [reads, writes, asynchronous] {
        "$dimensions shared::cluster|$cta@8.6 global [$gather] $complete [multicast::cluster] [$cta_group]@8.6/100a \
         [$hint]" => "[to], [map ...], [mbarrier], {offsets*}:b16?im2col, blocks:b16?multicast, policy:b64?L2::cache_hint",
        "$dimensions global $cta [tile|tile::scatter4@8.6/100a|im2col_no_offs] bulk_group [$hint]"
            => "[map ...], [from], policy:b64?L2::cache_hint",
    }
    /// Starts combining shared memory, element by element, into a box of a tensor.
    CpReduceAsyncBulkTensor since "8.0/90" [reads, writes, asynchronous] {
        "$dimensions global $cta $reduce [tile|im2col_no_offs] bulk_group [$hint]"
            => "[map ...], [from], policy:b64?L2::cache_hint",
    }
    /// Starts bringing a box of a tensor into L2.
    CpAsyncBulkPrefetchTensor since "8.0/90" [stateful] {
        "$dimensions L2 global [$gather] [$hint]" => "[map ...], {offsets*}:b16?im2col, policy:b64?L2::cache_hint",
    }
    /// Closes a group of the thread's bulk copies, so that it can be waited for.
    CpAsyncBulkCommitGroup since "8.0/90" [stateful] { "" => "" }
    /// Waits until at most the latest `n` bulk groups are unfinished or, with `.read`, still reading their sources.
    CpAsyncBulkWaitGroup since "8.0/90" [orders] { "[read]" => "#n" }
    /// Starts copying, or combining, shared memory into every device that a multicast address covers.
    MultimemCp since "9.1/90" [reads, writes, asynchronous] {
        "async bulk global $cta bulk_group [cp_mask@9.1/100]" => "[to], [from], size:u32, bytes:b16?cp_mask",
        "reduce async bulk global $cta bulk_group $reduce [noftz] f16|bf16|$stored32|$stored64" => "[to], [from], size:u32",
    }

    /// Starts a store, usually to another block's shared memory, whose bytes count toward an mbarrier there.
    StAsync since "8.1/90" [writes, asynchronous] {
        "[weak|cluster] [shared::cluster] $complete [v2|v4] $stored32|$stored64" => "[a], {b}, [mbarrier]",
        "[mmio] release $scope [global] b8|u8|s8|$value @8.7/100" => "[a], b:t+",
    }
    /// Starts an atomic update, usually of another block's shared memory, whose bytes count toward an mbarrier there.
    RedAsync since "8.1/90" [reads, writes, asynchronous] {
        "relaxed cluster [shared::cluster] $complete $reduce b32|$int32|$int64" => "[a], b, [mbarrier]",
        "[mmio] release $scope [global] add $int32|$int64 @8.7/100" => "[a], b",
    }

    /// Changes one field of a tensor map in memory.
    TensormapReplace since "8.3/90a" [reads, writes] {
        "tile global_address|rank [global|$cta] b1024 b32|b64" => "[map], value",
        "tile box_dim|global_dim|global_stride|element_stride [global|$cta] b1024 b32|b64" => "[map], #dimension, value",
        "tile elemtype|interleave_layout|swizzle_mode|fill_mode|swizzle_atomicity@8.6/100a [global|$cta] b1024 b32"
            => "[map], #value",
    }
    /// Copies a tensor map from shared to global memory, and releases it to the copies that will use it.
    TensormapCpFenceproxy since "8.3/90" [reads, writes, collective, orders] {
        "global $cta tensormap::generic release $scope sync aligned" => "[to], [from], #size",
    }
}
