//! Arithmetic that only integers have (PTX manual, sections 9.7.1 and 9.7.2).

instructions! {
    /// Adds `a`, `b` and the carry flag.
    Addc since "1.2" [stateful] { "[cc] $int32|$int64" => "out d, a, b" }
    /// Subtracts `b` and the borrow in the carry flag from `a`.
    Subc like Addc;
    /// Adds `c` and the carry flag to one half of the product of `a` and `b`.
    Madc since "3.0/20" [stateful] { "hi|lo [cc] $int32|$int64" => "out d, a, b, c" }
    /// Multiplies the low 24 bits of `a` and `b`, and keeps the top or bottom 32 bits of the 48.
    Mul24 { "hi|lo $int32" => "out d, a, b" }
    /// Multiplies as `mul24` does, then adds `c`.
    Mad24 {
        "hi|lo $int32" => "out d, a, b, c",
        "hi sat s32" => "out d, a, b, c",
    }
    /// Adds the distance between `a` and `b` to `c`.
    Sad { "$int" => "out d, a, b, c" }
    /// Gives what is left when `a` is divided by `b`.
    Rem { "$int" => "out d, a, b" }
    /// Multiplies the four bytes of `a` with those of `b`, and adds all the products to `c`.
    Dp4a since "5.0/61" { "$int32 $int32" => "out d, a, b:t1, c" }
    /// Multiplies the two halves of `a` with two bytes of `b`, and adds both products to `c`.
    Dp2a since "5.0/61" { "lo|hi $int32 $int32" => "out d, a, b:t1, c" }
}
