//! Textures and surfaces (PTX manual, sections 9.7.10 and 9.7.11).

instructions! {
    /// Samples a texture at the given coordinates.
    Tex [reads] {
        "[base] $geometry v2|v4 $int32|f32|$half@4.2/53 s32|f32"
            => "out {d}|p, [texture ...], {offset*}:b32?, depth:f32?",
        "level $geometry v2|v4 $int32|f32|$half@4.2/53 s32|f32 @3.1/20"
            => "out {d}|p, [texture ...], level:b32, {offset*}:b32?, depth:f32?",
        "grad $geometry v2|v4 $int32|f32|$half@4.2/53 s32|f32 @3.1/20"
            => "out {d}|p, [texture ...], {dx*}:b32, {dy*}:b32, {offset*}:b32?, depth:f32?",
    }
    /// Fetches one channel of the four texels that bilinear filtering would blend.
    Tld4 since "2.2/20" [reads] {
        "r|g|b|a 2d|a2d|cube|acube v4 $int32|f32 f32" => "out {d}|p, [texture ...], {offset*}:b32?, depth:f32?",
    }
    /// Reads a property of a texture or sampler.
    Txq since "1.5" [stateful] {
        "$image_query|normalized_coords|num_mipmap_levels|num_samples|force_unnormalized_coords|filter_mode|\
         addr_mode_0|addr_mode_1|addr_mode_2 b32" => "out d, [texture]",
        "level width|height|depth b32 @4.3/30" => "out d, [texture], level",
    }
    /// Tests whether a handle is that of a texture, a sampler or a surface.
    Istypep since "4.0/30" { "texref|samplerref|surfref" => "out p:pred, a:u64" }
    /// Loads from a surface.
    Suld since "1.5" [reads] {
        "b $surface [ca|cg|cs|cv] [v2|v4] b8|$bits $outside" => "out {d}:t+, [surface ...]",
    }
    /// Stores to a surface, as raw bytes or in its format.
    Sust since "1.5" [writes] { "b|p $surface [wb|cg|cs|wt] [v2|v4] b8|$bits $outside" => "[surface ...], {c}:t+" }
    /// Combines `c` with a value in a surface in one indivisible step.
    Sured since "2.0/20" [reads, writes] {
        "b|p add|min|max|and|or $surface b32|b64|$int32|$int64 $outside" => "[surface ...], {c}",
    }
    /// Reads a property of a surface.
    Suq since "1.5" [stateful] { "$image_query|memory_layout b32" => "out d, [surface]" }
}
