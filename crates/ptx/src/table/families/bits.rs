//! Logic, shifts and bit fields (PTX manual, sections 9.7.1 and 9.7.8).

instructions! {
    /// Sets each bit that is set in both `a` and `b`.
    And { "pred|$bits" => "out d, a, b" }
    /// Sets each bit that is set in `a` or in `b`.
    Or like And;
    /// Sets each bit in which `a` and `b` differ.
    Xor like And;
    /// Flips every bit of `a`.
    Not { "pred|$bits" => "out d, a" }
    /// Gives 1 if `a` is zero, and 0 if it is not.
    Cnot { "$bits" => "out d, a" }
    /// Combines `a`, `b` and `c` bit by bit, through the truth table in `table`.
    Lop3 since "4.3/50" {
        "b32" => "out d, a, b, c, #table",
        "or|and b32 @8.2/70" => "out d|p, a, b, c, #table, q:pred",
    }
    /// Shifts `a` left by `b` bits; a count past the width gives zero.
    Shl { "$bits" => "out d, a, b:u32" }
    /// Shifts `a` right by `b` bits, filling with the sign if the type is signed.
    Shr { "$bits|$int" => "out d, a, b:u32" }
    /// Shifts the 64 bits that `b` and `a` make by `c`, and keeps the half that the bits move toward.
    Shf since "3.1/32" { "l|r clamp|wrap b32" => "out d, a, b, c:u32" }
    /// Counts the set bits of `a`.
    Popc since "2.0/20" { "b32|b64" => "out d:u32, a" }
    /// Counts the zeros above the highest set bit of `a`.
    Clz like Popc;
    /// Finds the highest bit of `a` that is not a copy of the sign, or gives all ones.
    Bfind since "2.0/20" { "[shiftamt] $int32|$int64" => "out d:u32, a" }
    /// Finds the set bit of `mask` that is the `offset`th, counting up or down from bit `base`.
    Fns since "6.0/30" { "b32" => "out d, mask, base, offset" }
    /// Reverses the order of the bits of `a`.
    Brev since "2.0/20" { "b32|b64" => "out d, a" }
    /// Extracts `length` bits of `a` from bit `start`, and extends them.
    Bfe since "2.0/20" { "$int32|$int64" => "out d, a, start:u32, length:u32" }
    /// Gives `b` with `length` bits from bit `start` replaced by the low bits of `a`.
    Bfi since "2.0/20" { "b32|b64" => "out d, a, b, start:u32, length:u32" }
    /// Extends the low `b` bits of `a` to 32.
    Szext since "7.6/70" { "clamp|wrap $int32" => "out d, a, b:u32" }
    /// Makes a mask of `length` ones from bit `start`.
    Bmsk since "7.6/70" { "clamp|wrap b32" => "out d, start, length" }
    /// Builds a word from any four of the bytes of `a` and `b`, as `c` picks them.
    Prmt since "2.0/20" { "b32 [f4e|b4e|rc8|ecl|ecr|rc16]" => "out d, a, b, c" }
}
