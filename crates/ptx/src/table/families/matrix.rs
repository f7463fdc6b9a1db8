//! Tensor-core instructions up to Hopper's (PTX manual, sections 9.7.14 and 9.7.15).

instructions! {
    /// Loads a matrix into a warp's registers, in a layout that only `wmma` knows.
    WmmaLoad since "6.0/70" [reads, collective] {
        "a sync [aligned] $layout $wmma_shape [global|$shared] $wmma_input" => "out {r*mk}, [p], stride:u32?",
        "b sync [aligned] $layout $wmma_shape [global|$shared] $wmma_input" => "out {r*kn}, [p], stride:u32?",
        "c sync [aligned] $layout $wmma_shape [global|$shared] f16|f32|s32|f64" => "out {r*mn}, [p], stride:u32?",
    }
    /// Stores the result of `wmma.mma` as a matrix.
    WmmaStore since "6.0/70" [writes, collective] {
        "d sync [aligned] $layout $wmma_shape [global|$shared] f16|f32|s32|f64" => "[p], {r*mn}, stride:u32?",
    }
    /// Computes `a * b + c` on matrices that a warp has loaded with `wmma.load`.
    WmmaMma since "6.0/70" [collective] {
        "sync [aligned] $layout $layout $wmma f16|f32 f16|f32 [satfinite]"
            => "out {d*mn}, {a*mk}:f16, {b*kn}:f16, {c*mn}:t1",
        "[xor|and@7.1/80] [popc] sync [aligned] $layout $layout $wmma_shape [$round] [satfinite] \
         s32|f32|f64 $wmma_input $wmma_input s32|f32|f64 @6.3/72" => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3",
    }

    /// Computes `a * b + c` on matrices spread over a warp's registers; with `.sp`, half of `a` is zeros.
    Mma since "6.4/70" [collective] {
        "sync aligned m8n8k4 $layout $layout f16|f32 f16 f16 f16|f32" => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3",
        "[$sparse]@7.1/80 sync aligned m16n8k8@6.5/75|m16n8k16@7.0/80|m16n8k32 row col f16|f32 f16 f16 f16|f32"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3, metadata:b32?sp, #selector?sp",
        "[$sparse]@7.1/80 sync aligned m16n8k8|m16n8k16|m16n8k32 row col f32 bf16 bf16 f32 @7.0/80"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3, metadata:b32?sp, #selector?sp",
        "[$sparse]@7.1/80 sync aligned m16n8k4|m16n8k8|m16n8k16 row col f32 tf32 tf32 f32 @7.0/80"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3, metadata:b32?sp, #selector?sp",
        "[$sparse]@7.1/80 sync aligned m16n8k16|m16n8k32|m16n8k64 row col f16@8.7|f32 $fp8 $fp8 f16|f32 @8.4/89"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3, metadata:b32?sp, #selector?sp",
        "sync aligned m8n8k4|m16n8k4@7.8/90|m16n8k8@7.8/90|m16n8k16@7.8/90 row col [$round] f64 f64 f64 f64 @7.0/80"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3",
        "[$sparse]@7.1/80 sync aligned m8n8k16|m16n8k16@7.0/80|m16n8k32@7.0/80|m16n8k64 row col [satfinite] \
         s32 u8|s8 u8|s8 s32 @6.5/75"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3, metadata:b32?sp, #selector?sp",
        "[$sparse]@7.1/80 sync aligned m8n8k32|m16n8k32@7.0/80|m16n8k64@7.0/80|m16n8k128 row col [satfinite] \
         s32 u4|s4 u4|s4 s32 @6.5/75"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3, metadata:b32?sp, #selector?sp",
        "sync aligned m8n8k128|m16n8k128@7.0/80|m16n8k256@7.0/80 row col s32 b1 b1 s32 xor|and@7.1/80 popc @7.0/75"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3",
        "[$sparse] sync aligned m16n8k32|m16n8k64 row col kind::f8f6f4 f16|f32 $narrow $narrow f16|f32 @8.6/100a"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3, metadata:b32?sp, #selector?sp",
        "[$sparse] sync aligned m16n8k32|m16n8k64|m16n8k128 row col $scaled_kind block_scale [$scale_vec] \
         f32 $narrow $narrow f32 ue8m0|ue4m3 @8.7/120a"
            => "out {d*mn}, {a*mk}:t1, {b*kn}:t2, {c*mn}:t3, metadata:b32?sp, #selector?sp, \
                scale_a:b32, {place_a*2}:b16, scale_b:b32, {place_b*2}:b16",
    }
    /// Loads 8 by 8 matrices from shared memory in the layout of `mma`; each lane gives the address of a row.
    Ldmatrix since "6.5/75" [reads, collective] {
        "sync aligned m8n8 x1|x2|x4 [trans] [$cta] b16" => "out {r}:b32, [p]",
        "sync aligned m16n16 x1|x2 trans [$cta] b8 @8.6/100a" => "out {r*}:b32, [p]",
        "sync aligned m8n16|m16n16 x1|x2|x4 [trans] [$cta] b8x16 b6x16_p32|b4x16_p64 @8.6/100a" => "out {r*}:b32, [p]",
    }
    /// Stores 8 by 8 matrices in the layout of `mma` to shared memory; each lane gives the address of a row.
    Stmatrix since "7.8/90" [writes, collective] {
        "sync aligned m8n8 x1|x2|x4 [trans] [$cta] b16" => "[p], {r}:b32",
        "sync aligned m16n8 x1|x2|x4 trans [$cta] b8 @8.6/100a" => "[p], {r}:b32",
    }
    /// Transposes an 8 by 8 matrix that is spread over a warp's registers.
    Movmatrix since "7.8/75" [collective] { "sync aligned m8n8 trans b16" => "out d:b32, a:b32" }

    /// Starts adding `a * b` to `d` across four warps; `b`, and perhaps `a`, is a descriptor of shared memory.
    WgmmaMmaAsync since "8.0/90a" [reads, asynchronous, collective] {
        "sync [aligned] $k16 f16|f32 f16 f16"
            => "inout {d*mn}, a:b64, b:b64, keep_d:pred, #sign_a, #sign_b, #flip_a, #flip_b",
        "sync [aligned] $k16 f16|f32 f16 f16"
            => "inout {d*mn}, {a*4}:b32, b:b64, keep_d:pred, #sign_a, #sign_b, #flip_b",
        "sp sync [aligned] $k32 f16|f32 f16 f16 @8.2"
            => "inout {d*mn}, a:b64, b:b64, metadata:b32, #selector, keep_d:pred, #sign_a, #sign_b, \
                #flip_a, #flip_b",
        "sp sync [aligned] $k32 f16|f32 f16 f16 @8.2"
            => "inout {d*mn}, {a*4}:b32, b:b64, metadata:b32, #selector, keep_d:pred, #sign_a, #sign_b, \
                #flip_b",
        "sync [aligned] $k16 f32 bf16 bf16"
            => "inout {d*mn}, a:b64, b:b64, keep_d:pred, #sign_a, #sign_b, #flip_a, #flip_b",
        "sync [aligned] $k16 f32 bf16 bf16" => "inout {d*mn}, {a*4}:b32, b:b64, keep_d:pred, #sign_a, #sign_b, #flip_b",
        "sp sync [aligned] $k32 f32 bf16 bf16 @8.2"
            => "inout {d*mn}, a:b64, b:b64, metadata:b32, #selector, keep_d:pred, #sign_a, #sign_b, \
                #flip_a, #flip_b",
        "sp sync [aligned] $k32 f32 bf16 bf16 @8.2"
            => "inout {d*mn}, {a*4}:b32, b:b64, metadata:b32, #selector, keep_d:pred, #sign_a, #sign_b, \
                #flip_b",
        "sync [aligned] $k8 f32 tf32 tf32" => "inout {d*mn}, a:b64, b:b64, keep_d:pred, #sign_a, #sign_b",
        "sync [aligned] $k8 f32 tf32 tf32" => "inout {d*mn}, {a*4}:b32, b:b64, keep_d:pred, #sign_a, #sign_b",
        "sp sync [aligned] $k16 f32 tf32 tf32 @8.2"
            => "inout {d*mn}, a:b64, b:b64, metadata:b32, #selector, keep_d:pred, #sign_a, #sign_b",
        "sp sync [aligned] $k16 f32 tf32 tf32 @8.2"
            => "inout {d*mn}, {a*4}:b32, b:b64, metadata:b32, #selector, keep_d:pred, #sign_a, #sign_b",
        "sync [aligned] $k32 f16|f32 $fp8 $fp8" => "inout {d*mn}, a:b64, b:b64, keep_d:pred, #sign_a, #sign_b",
        "sync [aligned] $k32 f16|f32 $fp8 $fp8" => "inout {d*mn}, {a*4}:b32, b:b64, keep_d:pred, #sign_a, #sign_b",
        "sp sync [aligned] $k64 f16|f32 $fp8 $fp8 @8.2"
            => "inout {d*mn}, a:b64, b:b64, metadata:b32, #selector, keep_d:pred, #sign_a, #sign_b",
        "sp sync [aligned] $k64 f16|f32 $fp8 $fp8 @8.2"
            => "inout {d*mn}, {a*4}:b32, b:b64, metadata:b32, #selector, keep_d:pred, #sign_a, #sign_b",
        "sync [aligned] $k32 [satfinite] s32 s8|u8 s8|u8" => "inout {d*mn}, a:b64, b:b64, keep_d:pred",
        "sync [aligned] $k32 [satfinite] s32 s8|u8 s8|u8" => "inout {d*mn}, {a*4}:b32, b:b64, keep_d:pred",
        "sp sync [aligned] $k64 [satfinite] s32 s8|u8 s8|u8 @8.2"
            => "inout {d*mn}, a:b64, b:b64, metadata:b32, #selector, keep_d:pred",
        "sp sync [aligned] $k64 [satfinite] s32 s8|u8 s8|u8 @8.2"
            => "inout {d*mn}, {a*4}:b32, b:b64, metadata:b32, #selector, keep_d:pred",
        "sync [aligned] $k256 s32 b1 b1 and popc" => "inout {d*mn}, a:b64, b:b64, keep_d:pred",
        "sync [aligned] $k256 s32 b1 b1 and popc" => "inout {d*mn}, {a*4}:b32, b:b64, keep_d:pred",
    }
    /// Orders earlier accesses to registers before the `wgmma.mma_async` instructions that follow.
    WgmmaFence since "8.0/90a" [collective, orders] { "sync [aligned]" => "" }
    /// Closes a group of `wgmma.mma_async` instructions, so that it can be waited for.
    WgmmaCommitGroup since "8.0/90a" [collective, stateful] { "sync [aligned]" => "" }
    /// Waits until at most the latest `n` groups of `wgmma.mma_async` are unfinished.
    WgmmaWaitGroup since "8.0/90a" [collective, orders] { "sync [aligned]" => "#n" }
}
