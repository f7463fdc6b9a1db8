use warpcheck_report::Rule::DeadCode;

use crate::{quiet, twins};

#[test]
fn invariant_asm() {
    twins(
        DeadCode,
        "
        ld.global.f32 %f1, [%in]; mov.f32 %f2, %f1;
        NEXT:
        // begin inline asm
        add.f32 %f2, %f1, %f1;  //~ WARNING runs only once //@ faulty
        add.f32 %f2, %f2, %f1;  //@ fixed
        // end inline asm
        sub.u32 %n, %n, 1; setp.ne.u32 %p1, %n, 0;
        @%p1 bra NEXT;          //~ LABEL nothing to do
        st.global.f32 [%out], %f2;",
    );
}

#[test]
fn chain_that_nothing_uses() {
    twins(
        DeadCode,
        "
        ld.global.f32 %f1, [%in];
        NEXT:
        // begin inline asm
        mul.f32 %f1, %f1, %f1;      //~ WARNING removed from its loop
        // end inline asm
        sub.u32 %n, %n, 1; setp.ne.u32 %p1, %n, 0;
        @%p1 bra NEXT;
        st.global.f32 [%out], %f1;  //@ fixed",
    );
}

#[test]
fn timed_work_that_nothing_uses() {
    twins(
        DeadCode,
        "
        ld.global.f32 %f1, [%in];
        mov.u32 %r1, %clock;          //~ LABEL read here
        sqrt.rn.f32 %f2, %f1;         //~ WARNING store the result
        mov.u32 %r2, %clock;
        sub.u32 %r3, %r2, %r1; st.global.u32 [%out], %r3;
        st.global.f32 [%out+4], %f2;  //@ fixed",
    );
}

#[test]
fn loop_that_the_compiler_emptied() {
    twins(
        DeadCode,
        "
        ld.global.f32 %f1, [%in];
        NEXT:           //@ fixed
        // begin inline asm
        ex2.approx.f32 %f1, %f1;
        // end inline asm
        NEXT:           //@ faulty
        sub.u32 %n, %n, 1; setp.ne.u32 %p1, %n, 0;
        @%p1 bra NEXT;  //~ WARNING `ex2.approx.f32`
        st.global.f32 [%out], %f1;",
    );
}

#[test]
fn unrolled_copies() {
    twins(
        DeadCode,
        "
        ld.global.f32 %f1, [%in];
        // begin inline asm
        add.f32 %f2, %f1, %f1; add.f32 %f3, %f1, %f1; add.f32 %f4, %f1, %f1;  //@ faulty
        add.f32 %f2, %f1, %f1; add.f32 %f3, %f2, %f1; add.f32 %f1, %f3, %f1;  //@ fixed
        add.f32 %f5, %f1, %f1;                                                //~ WARNING of 4 copies
        // end inline asm
        st.global.f32 [%out], %f5;",
    );
}

#[test]
fn cost_of_reading_the_clock() {
    quiet(
        DeadCode,
        "
        mov.u32 %r1, %clock; mov.u32 %r2, %clock;
        sub.u32 %r3, %r2, %r1; st.global.u32 [%out], %r3;",
    );
}

#[test]
fn loop_that_waits() {
    quiet(
        DeadCode,
        "
        NEXT:
        // begin inline asm
        ld.volatile.global.u32 %r1, [%in];
        // end inline asm
        setp.eq.u32 %p1, %r1, 0;
        @%p1 bra NEXT;",
    );
}
