//! Divergence, barriers, waiting and hanging.

use warpcheck_report::Rule::*;
use warpcheck_vm::Failure;

use crate::harness::kernel;

#[test]
fn lanes_reconverge_after_loops_of_different_lengths() {
    kernel(
        "mov.u32 %r1, 0; mov.u32 %r2, 0;
         LOOP: add.u32 %r2, %r2, %r1; add.u32 %r1, %r1, 1; setp.le.u32 %p1, %r1, tid; @%p1 bra LOOP;
         activemask.b32 %r3; xor.b32 %r0, %r2, %r3;",
    )
    .gives(|lane| !(lane * (lane + 1) / 2));
}

#[test]
fn a_loop_with_two_ways_in() {
    kernel(
        "and.b32 %r1, tid, 1; setp.eq.u32 %p1, %r1, 1; @%p1 bra B;
         A: add.u32 %r0, %r0, 3;
         B: add.u32 %r0, %r0, 4; setp.lt.u32 %p1, %r0, 20; @%p1 bra A;",
    )
    .gives(|lane| if lane % 2 == 0 { 21 } else { 25 });
}

#[test]
fn jump_tables() {
    let switch = "TABLE: .branchtargets A, B; rem.u32 %r1, tid, «3¦2»;
         brx.idx %r1, TABLE; //!
         A: add.u32 %r0, %r0, 1; B: add.u32 %r0, %r0, 10;";
    kernel(switch).gives(|lane| 11 - lane % 2);
    kernel(switch).reports(Trap, "index 2");
}

#[test]
fn barriers_count_and_let_exited_threads_go() {
    kernel("setp.ge.u32 %p1, tid, 70; @%p1 bra END; setp.lt.u32 %p1, tid, 40; bar.red.popc.u32 %r0, 0, %p1;")
        .threads(128)
        .gives(|id| if id < 70 { 40 } else { 0 });
}

#[test]
fn divergent_barriers() {
    kernel("setp.lt.u32 %p1, tid, «32¦64»; @%p1 bra A;\n bar.sync 0; //!\n bra END; A: bar.sync 0;")
        .threads(64)
        .reports(BarrierDivergence, "different barriers");
    kernel(
        "shr.u32 %r2, tid, «5¦6»;
         LOOP: setp.ne.u32 %p1, %r0, %r2; @%p1 bra NEXT;
         bar.sync 0; //!
         NEXT: add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 2; @%p1 bra LOOP;",
    )
    .threads(64)
    .reports(BarrierDivergence, "different rounds");
}

#[test]
fn a_lock_within_a_warp_and_across_blocks() {
    let locked = kernel(
        "SPIN: atom.acquire.gpu.cas.b32 %r1, [zero], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra SPIN;
         ld.u32 %r0, [zero+4]; add.u32 %r1, %r0, 1; st.u32 [zero+4], %r1; st.release.gpu.u32 [zero], 0;",
    );
    let mut turns = locked.threads(64).blocks(3).results();
    turns.sort_unstable();
    assert_eq!(turns, (0..192).collect::<Vec<_>>());
}

#[test]
fn a_block_waits_for_a_later_one_if_both_fit() {
    let waiting = |last: u32| {
        let body = format!(
            "mov.u32 %r1, %ctaid.x; setp.eq.u32 %p1, %r1, {last}; @%p1 st.volatile.u32 [zero], 1;
             SPIN: ld.volatile.u32 %r0, [zero]; setp.eq.u32 %p1, %r0, 0; @%p1 bra SPIN;"
        );
        kernel(&body).blocks(last + 1)
    };
    for (threads, seed) in [(1, 0), (3, 5)] {
        waiting(7).schedule(threads, seed).gives(|_| 1);
        assert_eq!(waiting(8).schedule(threads, seed).outcome().failure, Some(Failure::Deadlock));
    }
}

#[test]
fn hangs() {
    kernel("SPIN: ld.volatile.u32 %r1, [in+«0¦4»]; //!\n add.u32 %r0, %r0, 1; setp.eq.u32 %p1, %r1, 0; @%p1 bra SPIN;")
        .reports(Deadlock, "which stays 0");
    kernel("bar.sync 1, «96¦64»; //!").threads(64).reports(Deadlock, "only 64 arrive");
}

#[test]
fn a_long_loop_is_no_hang() {
    kernel("LOOP: ld.volatile.u32 %r1, [zero]; add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 30000; @%p1 bra LOOP;")
        .gives(|_| 30000);
}

#[test]
fn an_unsupported_instruction_matters_only_if_it_runs() {
    let counter = kernel("setp.lt.u32 %p1, tid, «1¦0»; @%p1 mov.u32 %r0, %pm0;");
    let outcome = counter.outcome();
    assert!(outcome.findings.is_empty());
    assert!(
        matches!(outcome.failure, Some(Failure::Unsupported(it)) if it.message.contains("%pm0") && !it.locations.is_empty())
    );
    counter.gives(|_| 0);
}
