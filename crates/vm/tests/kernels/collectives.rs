//! Shuffles, votes and their masks.

use warpcheck_report::Rule::*;

use crate::harness::kernel;

#[test]
fn results() {
    kernel("shfl.sync.down.b32 %r0, tid, 3, 0x181f, -1;").gives(|lane| if lane % 8 < 5 { lane + 3 } else { lane });
    kernel("shfl.sync.up.b32 %r1|%p1, tid, 2, 0, -1; selp.u32 %r0, %r1, 99, %p1;")
        .gives(|lane| lane.checked_sub(2).unwrap_or(99));
    kernel("setp.lt.u32 %p1, tid, 4; vote.sync.ballot.b32 %r0, !%p1, -1;").threads(20).gives(|_| 0xffff0);
    kernel("shr.u32 %r1, tid, 3; match.any.sync.b32 %r0, %r1, -1;").gives(|lane| 0xff << (lane & 24));
    kernel("sub.u32 %r1, 9, tid; redux.sync.min.s32 %r0, %r1, -1;").gives(|_| -22i32 as u32);
    kernel("elect.sync %r1|%p1, -1; selp.u32 %r0, 7, %r1, %p1;").gives(|lane| if lane == 0 { 7 } else { 0 });
}

#[test]
fn lanes_meet_from_both_sides_of_a_branch() {
    kernel(
        "setp.lt.u32 %p1, tid, 16; add.u32 %r1, tid, 100; @%p1 bra LOW;
         shfl.sync.bfly.b32 %r0, tid, 16, 31, -1; bra END;
         LOW: shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1;",
    )
    .gives(|lane| if lane < 16 { lane + 16 } else { lane + 84 });
}

#[test]
fn each_group_has_its_own_mask() {
    kernel("and.b32 %r1, tid, 24; shl.b32 %r1, 0xff, %r1; redux.sync.add.u32 %r0, tid, %r1;")
        .gives(|lane| 8 * (lane & 24) + 28);
}

#[test]
fn wrong_masks() {
    kernel("bar.warp.sync «0xffff¦-1»; //!").reports(WarpMask, "leaves them out");
    kernel(
        "setp.ge.u32 %p1, tid, 4; @%p1 bra JOIN;
         shfl.sync.idx.b32 %r0, tid, 0, 31, «-1¦15»; //!
         JOIN: bar.sync 0;",
    )
    .reports(WarpMask, "never reach it");
}

#[test]
fn a_value_from_an_absent_lane_is_a_fault_only_if_it_is_used() {
    kernel(
        "shfl.sync.down.b32 %r1, tid, 4, 31, -1; //!
         setp.lt.u32 %p1, tid, «17¦16»; selp.u32 %r0, %r1, 0, %p1;",
    )
    .threads(20)
    .reports(WarpMask, "lane 20");
}
