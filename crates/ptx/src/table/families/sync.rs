//! Barriers, fences and mbarriers (PTX manual, section 9.7.13).

instructions! {
    /// Meets other warps of the block at a numbered barrier; each warp must execute it as a whole.
    Bar [collective, orders] {
        "[cta@7.8] sync" => "barrier:u32, threads:u32?",
        "[cta@7.8] arrive @2.0/20" => "barrier:u32, threads:u32",
        "[cta@7.8] red popc u32 @2.0/20" => "out d, barrier:u32, threads:u32?, c:pred",
        "[cta@7.8] red and|or pred @2.0/20" => "out d, barrier:u32, threads:u32?, c:pred",
    }
    /// Meets other threads of the block at a numbered barrier; without `.aligned`, a warp may arrive in parts.
    Barrier since "6.0/30" [collective, orders] {
        "[cta@7.8] sync [aligned]" => "barrier:u32, threads:u32?",
        "[cta@7.8] arrive [aligned]" => "barrier:u32, threads:u32",
        "[cta@7.8] red popc [aligned] u32" => "out d, barrier:u32, threads:u32?, c:pred",
        "[cta@7.8] red and|or [aligned] pred" => "out d, barrier:u32, threads:u32?, c:pred",
    }
    /// Waits for the lanes in `mask`, and orders memory among them.
    BarWarpSync since "6.0/30" [collective, orders] { "" => "mask:b32" }
    /// Arrives at, or waits for, the barrier that all threads of a cluster share.
    BarrierCluster since "7.8/90" [collective, orders] {
        "arrive [release|relaxed]@8.0 [aligned]" => "",
        "wait [acquire@8.0] [aligned]" => "",
    }
    /// Orders the thread's earlier accesses before its later ones, as seen within a scope or through another proxy.
    Fence since "6.0/70" [orders] {
        "[sc|acq_rel|acquire|release] $scope" => "",
        "acquire|release sync_restrict::shared::cluster|sync_restrict::shared::cta cluster @8.6/90" => "",
        "mbarrier_init release cluster @8.0/90" => "",
        "proxy alias @7.5" => "",
        "proxy async [global|$shared] @8.0/90" => "",
        "proxy tensormap::generic release $scope @8.3/90" => "",
        "proxy tensormap::generic acquire $scope @8.3/90" => "[map], #size",
        "proxy async::generic acquire|release sync_restrict::shared::cluster|sync_restrict::shared::cta cluster @8.6/90"
            => "",
    }
    /// Is the older name of `fence.sc`.
    Membar since "1.4" [orders] {
        "cta|gl|sys@2.0/20" => "",
        "proxy alias @7.5/60" => "",
        "proxy async [global|$shared] @8.0/90" => "",
    }
    /// Lets the next grid start early, or waits for the grids that this one depends on.
    Griddepcontrol since "7.8/90" [orders] { "launch_dependents|wait" => "" }
    /// Tries to take over a cluster that has not started yet, or reads the answer.
    Clusterlaunchcontrol since "8.6/100" [writes, asynchronous, stateful] {
        "try_cancel async [$cta] $complete [multicast::cluster::all@8.6/100a] b128" => "[answer], [mbarrier]",
        "query_cancel is_canceled pred b128" => "out p, answer:b128",
        "query_cancel get_first_ctaid v4 b32 b128" => "out {d}, answer:b128",
        "query_cancel get_first_ctaid::x|get_first_ctaid::y|get_first_ctaid::z b32 b128" => "out d, answer:b128",
    }

    /// Makes 8 bytes of shared memory an mbarrier that expects `count` arrivals in each phase.
    MbarrierInit since "7.0/80" [writes] { "[$cta] b64" => "[mbarrier], count:u32" }
    /// Ends the life of an mbarrier, so that its memory may be used for something else.
    MbarrierInval since "7.0/80" [writes] { "[$cta] b64" => "[mbarrier]" }
    /// Makes the present phase of an mbarrier wait for that many more bytes.
    MbarrierExpectTx since "8.0/90" [reads, writes] { "[relaxed] [cta|cluster] [$shared] b64" => "[mbarrier], bytes:u32" }
    /// Tells an mbarrier that some of the bytes which it waits for have come.
    MbarrierCompleteTx like MbarrierExpectTx;
    /// Arrives at an mbarrier without waiting, and gives a token for its phase.
    MbarrierArrive since "7.0/80" [reads, writes, orders] {
        "[release|relaxed@8.0/90]@8.0 [cta|cluster@8.0/90]@8.0 [$shared] b64" => "out state, [mbarrier], count:u32?",
        "expect_tx@8.0/90|noComplete [release|relaxed]@8.0 [cta|cluster]@8.0 [$shared] b64"
            => "out state, [mbarrier], count:u32",
    }
    /// Arrives at an mbarrier, and lowers the count that its later phases expect.
    MbarrierArriveDrop like MbarrierArrive;
    /// Tests, without waiting, whether a phase of an mbarrier has finished.
    MbarrierTestWait since "7.0/80" [reads, orders] {
        "[acquire|relaxed@8.0/90]@8.0 [cta|cluster@8.0/90]@8.0 [$cta] b64" => "out p:pred, [mbarrier], state",
        "parity [acquire|relaxed@8.0/90]@8.0 [cta|cluster@8.0/90]@8.0 [$cta] b64 @7.1" => "out p:pred, [mbarrier], parity:u32",
    }
    /// Waits a limited time for a phase of an mbarrier, and tells whether it has finished.
    MbarrierTryWait since "7.8/90" [reads, orders] {
        "[acquire|relaxed]@8.0 [cta|cluster]@8.0 [$cta] b64" => "out p:pred, [mbarrier], state, nanoseconds:u32?",
        "parity [acquire|relaxed]@8.0 [cta|cluster]@8.0 [$cta] b64" => "out p:pred, [mbarrier], parity:u32, nanoseconds:u32?",
    }
    /// Reads from a token how many arrivals were outstanding when it was made.
    MbarrierPendingCount since "7.0/80" { "b64" => "out count:u32, state" }
}
