//! Blackwell's tensor cores and their memory (PTX manual, section 9.7.16).

instructions! {
    /// Allocates, fills, reads and multiplies matrices in Blackwell's tensor memory.
    Tcgen05 since "8.6/100a" [reads, writes, asynchronous, collective, orders, stateful] {
        "alloc $cta_group sync [aligned] [$cta] b32" => "[result], columns",
        "dealloc $cta_group sync [aligned] b32" => "address, columns",
        "relinquish_alloc_permit $cta_group sync [aligned]" => "",
        "ld sync [aligned] 16x64b|16x128b|16x256b|32x32b|16x32bx2 $count [pack::16b] b32"
            => "out {r*}, [address], #split?16x32bx2",
        "ld red sync [aligned] 32x32b|16x32bx2 $count min|max [abs] [NaN] f32|$int32 @8.8"
            => "out {r*}, out reduced, [address], #split?16x32bx2",
        "st sync [aligned] 16x64b|16x128b|16x256b|32x32b|16x32bx2 $count [unpack::16b] b32"
            => "[address], #split?16x32bx2, {r*}",
        "wait::ld|wait::st sync [aligned]" => "",
        "cp $cta_group 128x256b|4x256b|128x128b|64x128b|32x128b [warpx2::02_13|warpx2::01_23|warpx4] [b8x16] \
         [b6x16_p32|b4x16_p64]" => "[address], descriptor:b64",
        "shift $cta_group down" => "[address]",
        "mma [sp] $cta_group $kind [ashift] [$collector_a]"
            => "[d], a:b64, b:b64, [metadata]?sp, descriptor:b32, {disabled*}:b32, keep_d:pred, #scale_d?",
        "mma [sp] $cta_group $kind [ashift] [$collector_a]"
            => "[d], a:b64, b:b64, [metadata]?sp, descriptor:b32, keep_d:pred, #scale_d?",
        "mma [sp] $cta_group $scaled_kind block_scale [$scale_vec|block16|block32] [$collector_a]"
            => "[d], a:b64, b:b64, [metadata]?sp, descriptor:b32, [scale_a], [scale_b], keep_d:pred",
        "mma ws [sp] cta_group::1 $kind [$collector_b]"
            => "[d], a:b64, b:b64, [metadata]?sp, descriptor:b32, keep_d:pred, zero_columns:b64?",
        "mma [sp] $cta_group $kind [ashift] [$collector_a]"
            => "[d], [a], b:b64, [metadata]?sp, descriptor:b32, {disabled*}:b32, keep_d:pred, #scale_d?",
        "mma [sp] $cta_group $kind [ashift] [$collector_a]"
            => "[d], [a], b:b64, [metadata]?sp, descriptor:b32, keep_d:pred, #scale_d?",
        "mma [sp] $cta_group $scaled_kind block_scale [$scale_vec|block16|block32] [$collector_a]"
            => "[d], [a], b:b64, [metadata]?sp, descriptor:b32, [scale_a], [scale_b], keep_d:pred",
        "mma ws [sp] cta_group::1 $kind [$collector_b]"
            => "[d], [a], b:b64, [metadata]?sp, descriptor:b32, keep_d:pred, zero_columns:b64?",
        "fence::before_thread_sync|fence::after_thread_sync" => "",
        "commit $cta_group mbarrier::arrive::one [shared::cluster] [multicast::cluster] b64"
            => "[mbarrier], blocks:b16?multicast",
    }
}
