//! Every shape of warp access moves the bytes that a loop over the lanes would.

use crate::harness::kernel;

/// Stores at lane-dependent places under a mask, in each space and size, and reads each lane's bytes back.
#[test]
fn random_patterns_agree_with_a_loop() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..150 {
        let (ty, size, value) = random
            .choice([
                ("u8", 1, "%r5"),
                ("u16", 2, "%r5"),
                ("u32", 4, "%r5"),
                ("v2.u32", 8, "{%r6, %r5}"),
                ("v4.u32", 16, "{%r6, %r7, %r8, %r5}"),
            ])
            .unwrap();
        let space = random.choice(["global", "shared", "local"]).unwrap();
        let pattern = |random: &mut fastrand::Rng| {
            let any = random.u32(..);
            let lanes = random.choice([u32::MAX, u32::MAX, 0xffff, 0xffff_0000, 0x7fff_fffe, any]).unwrap();
            // Element `start + step * (lane % 16) + jump * (lane / 16)`, of 128.
            (lanes, random.u32(0..32), random.choice([0, 1, 1, 3]).unwrap(), random.choice([0, 16, 16, 48]).unwrap())
        };
        let (stored, loaded) = (pattern(&mut random), pattern(&mut random));
        let locate = |(lanes, start, step, jump): (u32, u32, u32, u32)| {
            format!(
                "shr.u32 %r1, {lanes}, tid; and.b32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 1; and.b32 %r1, tid, 15;
                 shr.u32 %r2, tid, 4; mad.lo.u32 %r1, %r1, {step}, {start}; mad.lo.u32 %r1, %r2, {jump}, %r1;
                 mad.wide.u32 %rd2, %r1, {size}, %rd1;"
            )
        };
        let base = if space == "global" {
            "mov.u64 %rd1, zero;".into()
        } else {
            format!(".{space} .align 16 .b8 cells[2048]; mov.u64 %rd1, cells;")
        };
        let body = format!(
            "{base} mov.u64 %rd2, 0;
             CLEAR: add.u64 %rd3, %rd1, %rd2; st.{space}.v2.u64 [%rd3], {{0, 0}}; add.u64 %rd2, %rd2, 16;
             setp.lt.u64 %p1, %rd2, 2048; @%p1 bra CLEAR;
             {} add.u32 %r5, %r1, 1; mov.u32 %r6, 9; mov.u32 %r7, 9; mov.u32 %r8, 9; @%p1 st.{space}.{ty} [%rd2], {value};
             {} mov.u32 %r5, 1000; @%p1 ld.{space}.{ty} {value}, [%rd2]; mov.u32 %r0, %r5;",
            locate(stored),
            locate(loaded)
        );
        let place = |(lanes, start, step, jump): (u32, u32, u32, u32), lane: u32| {
            (lanes >> lane & 1 == 1).then_some(start + step * (lane % 16) + jump * (lane / 16))
        };
        kernel(&body).gives(|lane| {
            let Some(wanted) = place(loaded, lane) else { return 1000 };
            let mut writers = if space == "local" { lane..lane + 1 } else { 0..32 };
            if writers.any(|writer| place(stored, writer) == Some(wanted)) { wanted + 1 } else { 0 }
        });
    }
}

#[test]
fn lanes_reach_different_objects_at_once() {
    kernel(
        ".shared .u32 cell; st.shared.u32 [cell], 77; cvta.shared.u64 %rd1, cell; mad.wide.u32 %rd2, tid, 4, in;
         and.b32 %r1, tid, 1; setp.eq.u32 %p1, %r1, 0; selp.u64 %rd1, %rd1, %rd2, %p1; ld.u32 %r0, [%rd1];",
    )
    .gives(|lane| if lane % 2 == 0 { 77 } else { lane });
}

#[test]
fn narrow_elements_are_packed_and_extended() {
    kernel(
        "mov.u16 %h0, 0x1281; mov.u16 %h1, 0x34fe; st.global.v2.u8 [zero], {%h0, %h1};
         ld.global.s8 %rd1, [zero]; ld.global.v2.u8 {%h2, %h3}, [zero]; mov.b64 {%r1, %r2}, %rd1;
         mov.b32 %r0, {%h2, %h3}; xor.b32 %r0, %r0, %r1; and.b32 %r0, %r0, %r2;",
    )
    .gives(|_| 0x00fe_0081 ^ 0xffff_ff81);
}

#[test]
fn atomics_take_effect_lowest_lane_first() {
    kernel("atom.global.add.u32 %r0, [zero], 2;").threads(64).gives(|id| 2 * id);
    kernel("add.u32 %r1, tid, 1; atom.global.cas.b32 %r0, [zero], tid, %r1;").gives(|lane| lane);
}

#[test]
fn atomics_on_several_cores_hand_out_each_ticket_once() {
    // The order varies, so each thread takes its ticket's own number out of `in`, where it lies only once.
    kernel(
        "atom.global.add.u32 %r1, [zero], 1; mad.wide.u32 %rd1, %r1, 4, in;
         atom.global.exch.b32 %r2, [%rd1], -1; sub.u32 %r0, %r2, %r1;",
    )
    .blocks(32)
    .schedule(4, 3)
    .gives(|_| 0);
}
