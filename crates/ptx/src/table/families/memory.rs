//! Loads, stores, atomics, addresses and cache hints (PTX manual, sections 9.7.9, 9.7.13 and 9.7.17).

instructions! {
    /// Loads from memory.
    Ld [reads] {
        "[weak@6.0/70|volatile] [$space] [ca|cg|cs|lu|cv] [nc@3.1/32] [$evict1]@7.4/70 [$evict2]@8.8/100 [$hint] \
         [$prefetch] [v2|v4|v8] $stored" => "out {d}:t+, [a], policy:b64?L2::cache_hint",
        "relaxed|acquire $scope [mmio@8.2] [$space] [$evict1]@7.4 [$evict2]@8.8/100 [$hint] [$prefetch] [v2|v4|v8] \
         $stored @6.0/70" => "out {d}:t+, [a], policy:b64?L2::cache_hint",
    }
    /// Loads read-only global memory from an address that the whole warp shares.
    Ldu since "2.0" [reads] { "[global] [v2|v4] $stored" => "out {d}:t+, [a]" }
    /// Stores to memory.
    St [writes] {
        "[weak@6.0/70|volatile] [global|local|$param|$shared] [wb|cg|cs|wt] [$evict1]@7.4/70 [$evict2]@8.8/100 [$hint] \
         [v2|v4|v8] $stored" => "[a], {b}:t+, policy:b64?L2::cache_hint",
        "relaxed|release $scope [mmio@8.2] [global|$shared] [$evict1]@7.4 [$evict2]@8.8/100 [$hint] [v2|v4|v8] \
         $stored @6.0/70" => "[a], {b}:t+, policy:b64?L2::cache_hint",
    }
    /// Fills `size` bytes of shared memory with zeros.
    StBulk since "8.6/100" [writes] { "[weak] [$cta]" => "[a], size:u64/u32, #zero" }
    /// Combines `b` with a value in memory in one indivisible step, and gives the old value.
    Atom since "1.1/11" [reads, writes] {
        "[$order]@6.0/70 [$scope]@5.0/60 [global|$shared] $bool|exch [$hint] b32|b64|b128@8.3/90"
            => "out d, [a], b, policy:b64?L2::cache_hint",
        "[$order]@6.0/70 [$scope]@5.0/60 [global|$shared] cas b16@6.3/70|b32|b64|b128@8.3/90" => "out d, [a], b, c",
        "[$order]@6.0/70 [$scope]@5.0/60 [global|$shared] add|min|max|inc|dec [$hint] $int32|$int64"
            => "out d, [a], b, policy:b64?L2::cache_hint",
        "[$order]@6.0/70 [$scope]@5.0/60 [global|$shared] add [$hint] [v2|v4]@8.1/90 f32@2.0/20|f64@5.0/60"
            => "out {d}, [a], {b}, policy:b64?L2::cache_hint",
        "[$order]@6.0/70 [$scope] [global|$shared] add|min|max noftz [$hint] [v2|v4|v8]@8.1/90 \
         f16@6.3/70|f16x2|$brain@7.8/90 @6.2/60" => "out {d}, [a], {b}, policy:b64?L2::cache_hint",
    }
    /// Combines `b` with a value in memory in one indivisible step, and gives nothing back.
    Red since "1.2/11" [reads, writes] {
        "[relaxed|release]@6.0/70 [$scope]@5.0/60 [global|$shared] $bool [$hint] b32|b64"
            => "[a], b, policy:b64?L2::cache_hint",
        "[relaxed|release]@6.0/70 [$scope]@5.0/60 [global|$shared] add|min|max|inc|dec [$hint] $int32|$int64"
            => "[a], b, policy:b64?L2::cache_hint",
        "[relaxed|release]@6.0/70 [$scope]@5.0/60 [global|$shared] add [$hint] [v2|v4]@8.1/90 f32@2.0/20|f64@5.0/60"
            => "[a], {b}, policy:b64?L2::cache_hint",
        "[relaxed|release]@6.0/70 [$scope] [global|$shared] add|min|max noftz [$hint] [v2|v4|v8]@8.1/90 \
         f16@6.3/70|f16x2|$brain@7.8/90 @6.2/60" => "[a], {b}, policy:b64?L2::cache_hint",
    }
    /// Loads from every device that a multicast address covers, and combines the values.
    MultimemLdReduce since "8.1/90" [reads] {
        "[weak|relaxed|acquire] [$scope] [global] $bool|add|min|max [acc::f32@8.2|acc::f16@8.6/100a] [v2|v4|v8] \
         $multimem" => "out {d}, [a]",
    }
    /// Stores to every device that a multicast address covers.
    MultimemSt since "8.1/90" [writes] { "[weak|relaxed|release] [$scope] [global] [v2|v4|v8] $multimem" => "[a], {b}" }
    /// Combines `b` with the value on every device that a multicast address covers.
    MultimemRed since "8.1/90" [reads, writes] {
        "[relaxed|release] [$scope] [global] $bool|add|min|max [v2|v4|v8] $multimem" => "[a], {b}",
    }

    /// Turns an address in a state space into a generic one or, with `.to`, back again.
    Cvta since "2.0/20" { "[to] const|global|local|$shared|$param@7.7/70 u32|u64" => "out d, a" }
    /// Tests whether a generic address lies in a state space.
    Isspacep since "2.0/20" { "const|global|local|$shared|$param@7.7/70" => "out p:pred, a:u64/u32" }
    /// Gives the address of the same place as `a` in the shared memory of another block of the cluster.
    Mapa since "7.8/90" { "[shared::cluster] $int32|$int64" => "out d, a, rank:u32" }
    /// Gives the rank of the block whose shared memory holds `a`.
    Getctarank since "7.8/90" { "[shared::cluster] u32|u64" => "out d:u32, a" }

    /// Takes `size` bytes from the thread's stack, and gives their local address.
    Alloca since "7.3/52" [stateful] { "[local] u32|u64" => "out d, size, #align?" }
    /// Reads the stack pointer.
    Stacksave since "7.3/52" [stateful] { "u32|u64" => "out d" }
    /// Sets the stack pointer to a saved value, which frees what `alloca` has taken since.
    Stackrestore since "7.3/52" [stateful] { "u32|u64" => "a" }

    /// Asks for the line at `a` to be brought into a cache.
    Prefetch since "2.0/20" [stateful] {
        "[global|local] L1|L2|$evict2@7.4/80" => "[a]",
        "[const|global|$param] tensormap @8.0/90" => "[a]",
    }
    /// Asks for the line at `a` to be brought into the cache for uniform loads.
    Prefetchu since "2.0/20" [stateful] { "L1" => "[a]" }
    /// Changes how soon a line will be evicted from L2.
    Applypriority since "7.4/80" [stateful] { "[global] L2::evict_normal" => "[a], #size" }
    /// Drops a line from L2 without writing it back, which leaves its bytes undefined.
    Discard since "7.4/80" [writes] { "[global] L2" => "[a], #size" }
    /// Makes an eviction policy for accesses that have `.L2::cache_hint`.
    Createpolicy since "7.4/80" {
        "range [global] $evict2 [$evict2] b64" => "out policy, [a], primary_size:u32, total_size:u32",
        "fractional $evict2 [$evict2] b64" => "out policy, fraction:f32?",
        "cvt L2 b64" => "out policy, property",
    }
}
