//! Exchanges between the lanes of a warp (PTX manual, sections 9.7.9 and 9.7.13).

instructions! {
    /// Reads `a` from the lane that `b` picks, within the bounds in `c`; it orders no memory.
    Shfl since "3.0/30" [collective] {
        "sync up|down|bfly|idx b32 @6.0" => "out d|p, a, b, c, mask",
        "up|down|bfly|idx b32 <6.4/70" => "out d|p, a, b, c",
    }
    /// Gathers a predicate from each lane, into one answer or a bit for each.
    Vote since "1.2/12" [collective] {
        "sync all|any|uni pred @6.0/30" => "out d, a, mask:b32",
        "sync ballot b32 @6.0/30" => "out d, a:pred, mask",
        "all|any|uni pred <6.4/70" => "out d, a",
        "ballot b32 @2.0/20 <6.4/70" => "out d, a:pred",
    }
    /// Finds the lanes whose `a` equals this one's, or tests whether all are equal.
    Match since "6.0/70" [collective] {
        "any sync b32|b64" => "out d:b32/t, a, mask:b32",
        "all sync b32|b64" => "out d|p:b32/t, a, mask:b32",
    }
    /// Combines `a` over the lanes in `mask`, and gives each the result.
    Redux since "7.0/80" [collective] {
        "sync add|min|max $int32" => "out d, a, mask:b32",
        "sync $bool b32" => "out d, a, mask",
        "sync min|max [abs] [NaN] f32 @8.6/100a" => "out d, a, mask:b32",
    }
    /// Picks one of the lanes in `mask`, and tells each lane which, and whether it is the one.
    Elect since "8.0/90" [collective] { "sync" => "out lane|p:u32/pred, mask:b32" }
    /// Gives a bit for each lane that happens to execute it at the same time.
    Activemask since "6.2/30" [collective] { "b32" => "out d" }
}
