//! Control flow, and instructions that talk to the machine (PTX manual, sections 9.7.12 and 9.7.19).

instructions! {
    /// Jumps to a label; `.uni` promises that all active lanes go the same way.
    Bra [jumps] { "[uni]" => ">target" }
    /// Jumps to the label at `index` in a `.branchtargets` list.
    Brx since "6.0/30" [jumps] { "idx [uni]" => "index:u32, >targets" }
    /// Calls a function, by name or through a pointer.
    Call [reads, writes, jumps, stateful] { "[uni]" => "out (results), (function), (arguments), (targets)?" }
    /// Returns from a function, or ends the thread if it is in the kernel itself.
    Ret [jumps] { "[uni]" => "" }
    /// Ends the thread.
    Exit [jumps] { "" => "" }
    /// Aborts the kernel with an error.
    Trap like Exit;
    /// Stops for the debugger.
    Brkpt since "1.0/11" [stateful] { "" => "" }
    /// Pauses the thread for up to about twice the given time.
    Nanosleep since "6.2/70" [stateful] { "u32" => "nanoseconds" }
    /// Signals an event to the profiler's counters.
    Pmevent since "1.4" [stateful] { "[mask@3.0/20]" => "#event" }
    /// Gives up, or waits to be given, registers for each thread of the warpgroup.
    Setmaxnreg since "8.0/90a" [collective, stateful] { "inc|dec sync aligned u32" => "#count" }
    /// Belongs to a version of PTX that is newer than this table, and so may do anything but jump.
    Unknown [reads, writes, asynchronous, collective, orders, stateful] { "" => "" }
}
