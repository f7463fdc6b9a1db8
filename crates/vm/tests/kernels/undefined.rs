//! Undefined values: what may be done with them, and what may not.

use warpcheck_report::Rule::*;

use crate::harness::kernel;

#[test]
fn a_register_that_some_lanes_never_set() {
    let set = "setp.lt.u32 %p1, tid, «8¦32»; @%p1 mov.u32 %r1, 5;\n";
    kernel(&format!("{set} add.u32 %r0, %r1, 1; //!")).reports(UninitRegister, "24 threads");
    kernel(&format!("{set} st.global.u32 [zero], %r1; //!")).reports(UninitRegister, "`%r1`");
    kernel(&format!("{set} setp.eq.u32 %p2, %r1, 0; //!\n @%p2 bra END;")).reports(UninitRegister, "decides a branch");
    kernel("«¦mov.u64 %rd1, in;» ld.global.u32 %r0, [%rd1]; //!").reports(UninitRegister, "address");
}

#[test]
fn memory_that_nothing_wrote() {
    kernel("ld.global.u32 %r1, [«fresh¦in»+8]; //!\n add.u32 %r0, %r1, 1;").reports(UninitMemory, "offset 8");
    kernel("red.global.add.u32 [«fresh¦zero»], 1; //!").reports(UninitMemory, "atomically");
    for space in ["shared", "local"] {
        let body = format!(
            ".{space} .u32 cell; «¦st.{space}.u32 [cell], 1;» ld.{space}.u32 %r1, [cell]; //!\n neg.s32 %r0, %r1;"
        );
        kernel(&body).reports(UninitMemory, space);
    }
    kernel(
        ".shared .u32 cell; «¦st.shared.u32 [cell], 0;» red.shared.add.u32 [cell], 1; //!\n ld.shared.u32 %r0, [cell];",
    )
    .reports(UninitMemory, "`cell`");
}

#[test]
fn the_origin_survives_shared_memory_and_shuffles() {
    kernel(
        ".shared .u32 cell; ld.global.u32 %r1, [«fresh¦in»]; //!
         st.shared.u32 [cell], %r1; ld.shared.u32 %r2, [cell]; shfl.sync.idx.b32 %r3, %r2, 0, 31, -1; mul.lo.u32 %r0, %r3, 3;",
    )
    .reports(UninitMemory, "device allocation");
}

#[test]
fn a_copy_stays_undefined_in_global_memory() {
    kernel(
        "ld.global.u32 %r1, [«fresh¦in»]; st.global.u32 [zero], %r1;
         ld.global.u32 %r2, [zero]; //!
         add.u32 %r0, %r2, 1;",
    )
    .reports(UninitMemory, "offset 0");
}

#[test]
fn only_the_undefined_bits_count() {
    // The low half of the word is written, and the high half is padding.
    let word = "st.global.u16 [fresh], 3; ld.global.u32 %r1, [fresh]; //!\n";
    for uses in [
        "and.b32 %r2, %r1, «0x1ffff¦0xffff»;",
        "«shr.u32¦shl.b32» %r2, %r1, 16;",
        "prmt.b32 %r2, %r1, 0, «0x4420¦0x4410»;",
        "setp.eq.u32 %p1, tid, «0¦99»; selp.u32 %r2, %r1, 1, %p1;",
        "add.u32 %r3, %r1, 1; and.b32 %r2, %r3, «0xff0000¦0xffff»;",
        "add.f16x2 %r3, %r1, %r1; and.b32 %r2, %r3, «0xff0000¦0xffff»;",
    ] {
        kernel(&format!("{word}{uses} mul.hi.u32 %r0, %r2, 7;")).reports(UninitMemory, "offset 2");
    }
}

#[test]
fn each_block_finds_its_shared_memory_undefined() {
    kernel(
        ".shared .u32 cell; setp.lt.u32 %p1, id, «32¦64»; @%p1 st.shared.u32 [cell], 1;
         ld.shared.u32 %r1, [cell]; //!
         add.u32 %r0, %r1, 1;",
    )
    .blocks(2)
    .reports(UninitMemory, "block (1,0,0)");
}
