//! Accesses that reach the wrong thing, or nothing.

use warpcheck_report::Rule::*;

use crate::harness::kernel;

const TILES: &str = ".shared .align 4 .b8 a[128]; .shared .align 4 .b8 b[128];";

#[test]
fn global_bounds() {
    kernel("mad.wide.u32 %rd1, tid, 4, in; ld.global.u32 %r0, [%rd1+«3976¦3968»]; //!")
        .reports(OutOfBounds, "2 threads of k, first thread (30,0,0)");
    kernel("st.u32 [zero+«-4¦0»], 1; //!").reports(OutOfBounds, "4 bytes before its start");
    kernel("mov.u32 %r1, «-1¦1»; mad.wide.u32 %rd1, %r1, 4, in; ld.global.u32 %r0, [%rd1]; //!")
        .reports(OutOfBounds, "negative index");
    kernel("mov.u64 %rd1, «64¦in»; ld.global.u32 %r0, [%rd1]; //!").reports(OutOfBounds, "null pointer");
}

#[test]
fn a_bad_load_gives_zero_and_the_rest_of_the_warp_goes_on() {
    let outcome = kernel(
        "mad.wide.u32 %rd1, tid, 4, in; ld.global.u32 %r1, [%rd1+4032]; setp.lt.u32 %p1, tid, 16;
         add.u32 %r2, tid, 1008; selp.u32 %r2, %r2, 0, %p1; setp.ne.u32 %p1, %r1, %r2; @%p1 trap;",
    )
    .outcome();
    assert_eq!((outcome.findings.len(), outcome.findings[0].count, outcome.failure), (1, 16, None));
}

#[test]
fn shared_bounds_hold_even_inside_a_neighbour() {
    let overrun =
        |offset| kernel(&format!("st.shared.u32 [b], 0; mov.u32 %r1, a; st.shared.u32 [%r1+«{offset}¦124»], 1; //!"));
    for offset in [128, 1152, -4] {
        overrun(offset).after(TILES).reports(OutOfBounds, "128-byte shared array `a`");
    }
    kernel("st.shared.u32 [rest+«64¦60»], 1; //!")
        .after(".extern .shared .align 4 .b8 rest[];")
        .dynamic_shared(64)
        .reports(OutOfBounds, "third argument");
}

#[test]
fn local_constant_and_parameter_bounds() {
    kernel(
        ".local .align 4 .b8 depot[32]; .reg .b64 %SPL; mov.u64 %SPL, depot; add.u64 %rd1, %SPL, 0;
         add.u64 %rd2, %SPL, 16; st.local.u32 [%rd2], 1;
         st.local.u32 [%rd1+«16¦12»], 1; //!",
    )
    .reports(OutOfBounds, "16-byte local array");
    kernel("ld.const.u32 %r0, [table+«8¦4»]; //!")
        .after(".const .u32 table[2] = {5, 6};")
        .reports(OutOfBounds, "`table`");
    kernel("mov.u64 %rd1, p4; ld.param.u32 %r1, [%rd1+«8¦4»]; //!").reports(OutOfBounds, "40 bytes of parameters");
}

#[test]
fn a_local_array_keeps_its_bounds_in_a_callee() {
    kernel(
        ".local .align 4 .b8 depot[32]; .reg .b64 %SP; cvta.local.u64 %SP, depot;
         add.u64 %rd1, %SP, 0; add.u64 %rd2, %SP, 16; call set, (%rd1); call set, (%rd2);",
    )
    .after(".func set(.reg .b64 array) { st.u32 [array+«16¦12»], 1; //!\n ret; }")
    .reports(OutOfBounds, "16-byte local array");
}

#[test]
fn freed_memory() {
    kernel("ld.global.u32 %r0, [«freed¦in»+8]; //!\n st.global.u32 [«freed¦zero»], 1;")
        .reports(UseAfterFree, "offset 8");
}

#[test]
fn misalignment() {
    kernel("mad.wide.u32 %rd1, tid, «24¦32», in; ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%rd1]; //!")
        .reports(MisalignedAccess, "16 threads");
    kernel("st.shared.u32 [a+«2¦4»], 1; //!").after(TILES).reports(MisalignedAccess, "aligned only to 2");
}

#[test]
fn pointers_in_the_wrong_space_are_used_as_they_were_meant() {
    for (store, words) in [
        ("st.shared.u32 [«%rd2¦%rd1»], 7;", "generic pointer used as a shared-memory address"),
        ("cvt.u32.u64 %r1, «%rd2¦%rd1»; st.shared.u32 [%r1], 7;", "cast to 32 bits"),
        ("cvta.to.shared.u64 %rd3, «%rd1¦%rd2»; st.shared.u32 [%rd3], 7;", "twice"),
        ("st.u32 [«%rd1¦%rd2»], 7;", "offset used as a generic pointer"),
        ("st«.global¦».u32 [%rd2], 7;", "pointer to shared memory used as a global"),
        ("cvta.shared.u64 %rd3, «%rd2¦%rd1»; st.u32 [%rd3], 7;", "already generic"),
    ] {
        // A lost store would show as a second finding.
        let check = "ld.shared.u32 %r0, [a]; add.u32 %r0, %r0, 1;";
        let body = format!("mov.u64 %rd1, a; cvta.shared.u64 %rd2, %rd1;\n{store} //!\n{check}");
        kernel(&body).after(TILES).reports(AddressSpace, words);
    }
    kernel("ld.«shared¦global».u32 %r0, [in]; //!").reports(AddressSpace, "pointer to global memory used as a shared");
    kernel("mov.u64 %rd1, «0x7ffd00001000¦in»; ld.u32 %r0, [%rd1]; //!").reports(AddressSpace, "host memory");
}

#[test]
fn memory_that_refuses_the_access() {
    kernel("cvta.const.u64 %rd1, table; «st.u32 [%rd1], 1¦ld.u32 %r0, [%rd1]»; //!")
        .after(".const .u32 table[2];")
        .reports(AddressSpace, "only read");
    kernel(".local .u32 own; cvta.local.u64 %rd1, own; atom.add.u32 %r1, [«%rd1¦zero»], 1; //!")
        .reports(AddressSpace, "local memory");
}

#[test]
fn truncated_pointers() {
    kernel("and.b64 %rd1, in, «0xffffff80¦-128»;\n ld.global.u32 %r0, [%rd1+4]; //!")
        .reports(TruncatedPointer, "the upper half is lost here");
    kernel("«cvt.u32.u64 %r1, in; cvt.s64.s32 %rd1, %r1¦mov.u64 %rd1, in»; ld.u32 %r0, [%rd1]; //!")
        .reports(TruncatedPointer, "offset 0 of the 4096-byte device allocation");
}

#[test]
fn another_blocks_shared_memory() {
    let exchange = |store: &str, first_barrier: &str| {
        let body = format!(
            "mov.u32 %r1, %cluster_ctarank; xor.b32 %r2, %r1, 1; mov.u32 %r3, a; mapa.shared::cluster.u32 %r3, %r3, %r2;
             {store} //!\n {first_barrier} ld.shared.u32 %r0, [a];"
        );
        kernel(&body).after(TILES).cluster(2)
    };
    let sync = "barrier.cluster.arrive; barrier.cluster.wait;";
    exchange("st.shared::cluster.u32 [%r3], %r1;", sync).gives(|id| 1 - id / 32);
    exchange("st.shared::cluster.u32 [%r3], %r1;", &format!("«exit;¦»{sync}")).reports(UseAfterFree, "has exited");
}
