//! Comparison and selection (PTX manual, sections 9.7.6 and 9.7.7).

instructions! {
    /// Compares `a` with `b`, and gives all ones or 1.0 for true, and zero for false.
    Set {
        "$compare|$unsigned [ftz] $int32|f32|f16@4.2/53|bf16@7.8/90 $value" => "out d, a:t1, b:t1",
        "$compare|$unsigned $bool [ftz] $int32|f32|f16@4.2/53|bf16@7.8/90 $value" => "out d, a:t1, b:t1, c:pred",
        "$compare [ftz] u16|s16|$int32|$half|$brain $half|$brain@7.8/90 @4.2/53" => "out d, a:t1, b:t1",
        "$compare $bool [ftz] u16|s16|$int32|$half|$brain $half|$brain@7.8/90 @4.2/53" => "out d, a:t1, b:t1, c:pred",
    }
    /// Compares `a` with `b` into a predicate; a second predicate gets the opposite, or the upper half's result.
    Setp {
        "$ordered|$unsigned $bits|$int" => "out d|p:pred, a, b",
        "$ordered|$unsigned $bool $bits|$int" => "out d|p:pred, a, b, c:pred",
        "$compare [ftz] f32|f64|$half@4.2/53|$brain@7.8/90" => "out d|p:pred, a, b",
        "$compare $bool [ftz] f32|f64|$half@4.2/53|$brain@7.8/90" => "out d|p:pred, a, b, c:pred",
    }
    /// Gives `a` if the predicate `c` is true, and otherwise `b`.
    Selp { "$value" => "out d, a, b, c:pred" }
    /// Gives `b` if `c` is negative or not a number, and otherwise `a`.
    Slct {
        "$value s32" => "out d, a, b, c:t1",
        "[ftz] $value f32" => "out d, a, b, c:t1",
    }
    /// Tests which class of floating-point value `a` is in.
    Testp since "2.0/20" { "finite|infinite|number|notanumber|normal|subnormal f32|f64" => "out p:pred, a" }
}
