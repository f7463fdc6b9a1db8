//! Floating-point arithmetic, with the integer forms that share its opcodes (PTX manual, sections 9.7.1 to 9.7.5).

instructions! {
    /// Adds `a` and `b`.
    Add {
        "$int|u16x2@8.0/90|s16x2@8.0/90" => "out d, a, b",
        "sat s32" => "out d, a, b",
        "cc $int32|$int64@4.3/20" => "out d, a, b",
        "[$round] [ftz] [sat] f32" => "out d, a, b",
        "[$round] f64" => "out d, a, b",
        "[rn] [ftz] [sat] $half @4.2/53" => "out d, a, b",
        "[rn] $brain @7.8/90" => "out d, a, b",
        "[$round] [ftz] f32x2 @8.6/100" => "out d, a, b",
        "[$round] [sat] f32 f16|bf16 @8.6/100" => "out d, a:t1, b",
    }
    /// Subtracts `b` from `a`.
    Sub like Add;
    /// Multiplies `a` by `b`; for integers, it keeps the low half, the high half or all of the product.
    Mul {
        "hi|lo $int" => "out d, a, b",
        "wide u16|s16|$int32" => "out d:wide, a, b",
        "[$round] [ftz] [sat] f32" => "out d, a, b",
        "[$round] f64" => "out d, a, b",
        "[rn] [ftz] [sat] $half @4.2/53" => "out d, a, b",
        "[rn] $brain @7.8/90" => "out d, a, b",
        "[$round] [ftz] f32x2 @8.6/100" => "out d, a, b",
    }
    /// Multiplies `a` by `b` and adds `c`.
    Mad {
        "hi|lo $int" => "out d, a, b, c",
        "wide u16|s16|$int32" => "out d:wide, a, b, c:wide",
        "hi sat s32" => "out d, a, b, c",
        "hi|lo cc $int32|$int64@4.3 @3.0/20" => "out d, a, b, c",
        "$round [ftz] [sat] f32" => "out d, a, b, c",
        "$round f64" => "out d, a, b, c",
        "[ftz] [sat] f32 <3.2/20" => "out d, a, b, c",
        "f64 <1.4" => "out d, a, b, c",
    }
    /// Computes `a * b + c` with a single rounding.
    Fma since "1.4" {
        "$round [ftz] [sat] f32 @2.0/20" => "out d, a, b, c",
        "$round f64" => "out d, a, b, c",
        "rn [ftz] [sat|relu@7.0/80] [oob@8.1/90] $half @4.2/53" => "out d, a, b, c",
        "$round [relu] [oob@8.1/90] $brain @7.0/80" => "out d, a, b, c",
        "$round [ftz] f32x2 @8.6/100" => "out d, a, b, c",
        "$round [sat] f32 f16|bf16 @8.6/100" => "out d, a:t1, b:t1, c",
    }
    /// Divides `a` by `b`.
    Div {
        "$int" => "out d, a, b",
        "approx|full|$round [ftz] f32" => "out d, a, b",
        "$round f64" => "out d, a, b",
        "f32|f64 <1.4" => "out d, a, b",
    }
    /// Gives the magnitude of `a`.
    Abs {
        "s16|s32|s64|f64" => "out d, a",
        "[ftz] f32|$half@6.0/53" => "out d, a",
        "$brain @7.0/80" => "out d, a",
    }
    /// Changes the sign of `a`.
    Neg like Abs;
    /// Gives the least of its sources.
    Min {
        "$int|f64|u16x2@8.0/90|s16x2@8.0/90" => "out d, a, b",
        "relu s32|s16x2 @8.0/90" => "out d, a, b",
        "[ftz] [NaN@7.0/80] f32|$half@7.0/80" => "out d, a, b",
        "[ftz] [NaN] xorsign abs f32|$half @7.2/86" => "out d, a, b",
        "[NaN] $brain @7.0/80" => "out d, a, b",
        "[NaN] xorsign abs $brain @7.2/86" => "out d, a, b",
        "[ftz] [NaN] [abs] f32 @8.6/100" => "out d, a, b, c",
    }
    /// Gives the greatest of its sources.
    Max like Min;
    /// Gives `b` with the sign of `a`.
    Copysign since "2.0/20" { "f32|f64" => "out d, a, b" }
    /// Gives one divided by `a`.
    Rcp {
        "approx|$round [ftz] f32" => "out d, a",
        "$round f64" => "out d, a",
        "f32|f64 <1.4" => "out d, a",
        "approx|$round ftz f64" => "out d, a",
    }
    /// Gives the square root of `a`.
    Sqrt {
        "approx|$round [ftz] f32" => "out d, a",
        "$round f64" => "out d, a",
        "f32|f64 <1.4" => "out d, a",
    }
    /// Estimates one divided by the square root of `a`.
    Rsqrt {
        "approx [ftz] f32|f64" => "out d, a",
        "f32|f64 <1.4" => "out d, a",
    }
    /// Estimates the sine of `a` radians.
    Sin {
        "approx [ftz] f32" => "out d, a",
        "f32 <1.4" => "out d, a",
    }
    /// Estimates the cosine of `a` radians.
    Cos like Sin;
    /// Estimates the logarithm of `a` to base two.
    Lg2 like Sin;
    /// Estimates two to the power of `a`.
    Ex2 {
        "approx [ftz] f32" => "out d, a",
        "f32 <1.4" => "out d, a",
        "approx $half @7.0/75" => "out d, a",
        "approx ftz $brain @7.8/90" => "out d, a",
    }
    /// Estimates the hyperbolic tangent of `a`.
    Tanh since "7.0/75" { "approx f32|$half|$brain@7.8/90" => "out d, a" }
}
