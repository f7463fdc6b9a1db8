//! Moves between registers, and conversions (PTX manual, section 9.7.9).

instructions! {
    /// Copies a value, takes an address, reads a special register, or packs or unpacks a vector.
    Mov {
        "pred|$value|b128@8.3/70" => "out d, a",
        "v2|v4 pred|$value" => "out {d}, {a}",
        "b16" => "out d, {a*2}:b8",
        "b16" => "out {d*2}:b8, a",
        "b32" => "out d, {a*2}:b16",
        "b32" => "out {d*2}:b16, a",
        "b32" => "out d, {a*4}:b8",
        "b32" => "out {d*4}:b8, a",
        "b64" => "out d, {a*2}:b32",
        "b64" => "out {d*2}:b32, a",
        "b64" => "out d, {a*4}:b16",
        "b64" => "out {d*4}:b16, a",
        "b128 @8.3/70" => "out d, {a*2}:b64",
        "b128 @8.3/70" => "out {d*2}:b64, a",
        "b128 @8.3/70" => "out d, {a*4}:b32",
        "b128 @8.3/70" => "out {d*4}:b32, a",
    }
    /// Converts from the second type to the first, rounding and saturating as asked.
    Cvt {
        "[sat] $any_int $any_int" => "out d:t+, a:t1+",
        "$round_int [ftz] [sat] $any_int f16|f32|f64|bf16@7.8/90" => "out d:t+, a:t1+",
        "$round [ftz] [sat] f16|f32|f64|bf16@7.8/90 $any_int" => "out d:t+, a:t1+",
        "[$round|$round_int] [ftz] [sat] f16|f32|f64|bf16@7.0/80 f16|f32|f64|bf16@7.1/80" => "out d:t+, a:t1+",
        "rn|rz [ftz] [relu@7.0/80] [satfinite@8.1] f16|bf16@7.0/80 f32" => "out d:t+, a:t1+",
        "rn|rz [ftz] [relu] [satfinite@8.1] f16x2|bf16x2 f32 @7.0/80" => "out d:t+, a:t1+, b:t1+",
        "rna [satfinite@8.1] tf32 f32 @7.0/80" => "out d, a:t1",
        "rn|rz [relu] [satfinite@8.6/100] tf32 f32 @7.8/90" => "out d, a:t1",
        "rn satfinite [relu] $fp8x2|$narrow_x2@8.6/100a f32 @7.8/89" => "out d:t+, a:t1+, b:t1+",
        "rn satfinite [relu] $fp8x2|$narrow_x2@8.6/100a f16x2|bf16x2@9.1/100a @7.8/89" => "out d:t+, a:t1+",
        "rn [relu] f16x2 $fp8x2|$narrow_x2@8.6/100a @7.8/89" => "out d:t+, a:t1+",
        "rs [relu] [satfinite] f16x2|bf16x2 f32 @8.7/100a" => "out d:t+, a:t1+, b:t1+, random:b32",
        "rs [relu] satfinite e4m3x4|e5m2x4|e2m1x4|e2m3x4|e3m2x4 f32 @8.7/100a" => "out d:t+, {a*4}:t1, random:b32",
        "rz|rp [relu] [satfinite] ue8m0x2 f32 @8.6/100a" => "out d:t+, a:t1+, b:t1+",
        "rz|rp [relu] [satfinite] ue8m0x2 bf16x2 @8.6/100a" => "out d:t+, a:t1+",
        "rn bf16x2 ue8m0x2 @8.6/100a" => "out d:t+, a:t1+",
        "rn satfinite [relu] [scaled::n2::ue8m0] s2f6x2 f32 @9.1/100a" => "out d, a:t1, b:t1, scale:b16?scaled",
        "rn satfinite [relu] [scaled::n2::ue8m0] s2f6x2 bf16x2 @9.1/100a" => "out d, a:t1, scale:b16?scaled",
        "rn [satfinite] [relu] [scaled::n2::ue8m0] bf16x2 s2f6x2 @9.1/100a" => "out d, a:t1, scale:b16?scaled",
    }
    /// Saturates `a` and `b` to a narrow type and packs them, below the low bits of `c` if there is room.
    CvtPack since "6.5/72" {
        "sat u16|s16 s32" => "out d:b32, a:t1, b:t1",
        "sat u8|s8|u4@6.5/75|s4@6.5/75|u2@6.5/75|s2@6.5/75 s32 b32" => "out d:b32, a:t1, b:t1, c:b32",
    }
}
