//! Arithmetic on bytes and halves of registers (PTX manual, section 9.7.18).

instructions! {
    /// Adds chosen parts of `a` and `b`, then may combine the result with `c` or merge it into `c`.
    Vadd since "2.0/20" { "$int32 $int32 $int32 [sat] [add|min|max]" => "out d, a, b, c?" }
    /// Subtracts a chosen part of `b` from one of `a`, and finishes as `vadd` does.
    Vsub like Vadd;
    /// Gives the distance between chosen parts of `a` and `b`, and finishes as `vadd` does.
    Vabsdiff like Vadd;
    /// Gives the lesser of chosen parts of `a` and `b`, and finishes as `vadd` does.
    Vmin like Vadd;
    /// Gives the greater of chosen parts of `a` and `b`, and finishes as `vadd` does.
    Vmax like Vadd;
    /// Shifts a chosen part of `a` left by one of `b`, and finishes as `vadd` does.
    Vshl since "2.0/20" { "$int32 $int32 u32 [sat] clamp|wrap [add|min|max]" => "out d, a, b, c?" }
    /// Shifts a chosen part of `a` right by one of `b`, and finishes as `vadd` does.
    Vshr like Vshl;
    /// Multiplies chosen parts of `a` and `b`, adds `c`, and may scale the sum down.
    Vmad since "2.0/20" { "$int32 $int32 $int32 [po] [sat] [shr7|shr15]" => "out d, a, b, c" }
    /// Compares chosen parts of `a` and `b` to give 0 or 1, and finishes as `vadd` does.
    Vset since "2.0/20" { "$int32 $int32 $ordered|$unsigned [add|min|max]" => "out d, a, b, c?" }

    /// Adds two pairs of halves, then merges the results into `c` or sums them with it.
    Vadd2 since "3.0/30" { "$int32 $int32 $int32 [sat] [add]" => "out d, a, b, c" }
    /// Subtracts two pairs of halves, and finishes as `vadd2` does.
    Vsub2 like Vadd2;
    /// Averages two pairs of halves, and finishes as `vadd2` does.
    Vavrg2 like Vadd2;
    /// Gives the distances within two pairs of halves, and finishes as `vadd2` does.
    Vabsdiff2 like Vadd2;
    /// Gives the lesser of each of two pairs of halves, and finishes as `vadd2` does.
    Vmin2 like Vadd2;
    /// Gives the greater of each of two pairs of halves, and finishes as `vadd2` does.
    Vmax2 like Vadd2;
    /// Compares two pairs of halves to give 0 or 1, and finishes as `vadd2` does.
    Vset2 since "3.0/30" { "$int32 $int32 $ordered|$unsigned [add]" => "out d, a, b, c" }

    /// Adds four pairs of bytes, then merges the results into `c` or sums them with it.
    Vadd4 like Vadd2;
    /// Subtracts four pairs of bytes, and finishes as `vadd4` does.
    Vsub4 like Vadd2;
    /// Averages four pairs of bytes, and finishes as `vadd4` does.
    Vavrg4 like Vadd2;
    /// Gives the distances within four pairs of bytes, and finishes as `vadd4` does.
    Vabsdiff4 like Vadd2;
    /// Gives the lesser of each of four pairs of bytes, and finishes as `vadd4` does.
    Vmin4 like Vadd2;
    /// Gives the greater of each of four pairs of bytes, and finishes as `vadd4` does.
    Vmax4 like Vadd2;
    /// Compares four pairs of bytes to give 0 or 1, and finishes as `vadd4` does.
    Vset4 like Vset2;
}
