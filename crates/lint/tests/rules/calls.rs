use warpcheck_report::Rule::{AddressSpace, BarrierDivergence, OutOfBounds, TruncatedPointer};

use crate::{quiet, twins};

#[test]
fn pointer_passed_to_a_function() {
    twins(
        AddressSpace,
        "
        .func put(.param .b64 where) {
            .reg .b64 %at; ld.param.u64 %at, [where];
            st.shared.u32 [%at], 0;  //~ ERROR generic pointer
            ret;
        }
        KERNEL
        mov.u64 %rd1, tile;
        { .param .b64 a; st.param.b64 [a], %rd1; call put, (a); }
        cvta.shared.u64 %rd1, %rd1;  //~ LABEL formed here //@ faulty
        { .param .b64 a; st.param.b64 [a], %rd1; call put, (a); }",
    );
}

#[test]
fn pointer_returned_in_a_register() {
    twins(
        TruncatedPointer,
        "
        .func (.reg .b64 %rounded) round(.reg .b64 %at) {
            and.b64 %rounded, %at, 0xfffffff0;  //~ LABEL clears //@ faulty
            and.b64 %rounded, %at, -16;         //@ fixed
            ret;
        }
        KERNEL
        call (%rd1), round, (%in);
        st.global.u32 [%rd1], %t;               //~ ERROR upper 32 bits",
    );
}

#[test]
fn barrier_in_a_guarded_call() {
    twins(
        BarrierDivergence,
        "
        .func wait() {
            bar.sync 0;          //~ ERROR only part of the block
            ret;
        }
        KERNEL
        setp.lt.u32 %p1, %t, 8;  //@ faulty
        setp.lt.u32 %p1, %n, 8;  //@ fixed
        @%p1 call wait;
        bar.sync 0;",
    );
}

#[test]
fn recursion_ends() {
    quiet(
        OutOfBounds,
        "
        .func again(.param .b32 depth) {
            .reg .b32 %d; .reg .pred %more; ld.param.u32 %d, [depth];
            sub.u32 %d, %d, 1; setp.ne.u32 %more, %d, 0;
            { .param .b32 a; st.param.b32 [a], %d; @%more call again, (a); }
            ret;
        }
        KERNEL
        { .param .b32 a; st.param.b32 [a], %n; call again, (a); }",
    );
}
