use warpcheck_report::Rule::{BankConflict, LocalMemory, MissedVectorization, Uncoalesced};

use crate::{quiet, twins};

#[test]
fn adjacent_scalar_loads() {
    twins(
        MissedVectorization,
        "
        mad.wide.u32 %rd1, %t, 16, %in;
        ld.global.f32 %f0, [%rd1]; //~ NOTE float4 //@ faulty
        ld.global.f32 %f1, [%rd1+4]; ld.global.f32 %f2, [%rd1+8]; ld.global.f32 %f3, [%rd1+12];  //@ faulty
        ld.global.v4.f32 {%f0, %f1, %f2, %f3}, [%rd1];                                           //@ fixed",
    );
}

#[test]
fn store_between_the_loads() {
    twins(
        MissedVectorization,
        "
        mad.wide.u32 %rd1, %t, 8, %in;
        ld.global.f32 %f0, [%rd1];            //~ NOTE __restrict__ //@ faulty
        ld.global.v2.f32 {%f0, %f1}, [%rd1];  //@ fixed
        st.global.f32 [%out], %f0;            //~ LABEL comes between
        ld.global.f32 %f1, [%rd1+4];          //@ faulty",
    );
}

#[test]
fn stencil_cannot_be_vectorized() {
    quiet(
        MissedVectorization,
        "
        mad.wide.u32 %rd1, %t, 4, %in;
        ld.global.f32 %f0, [%rd1]; ld.global.f32 %f1, [%rd1+4];",
    );
}

#[test]
fn constant_stride() {
    twins(
        Uncoalesced,
        "
        mad.wide.u32 %rd1, %t, 128, %in;  //@ faulty
        mad.wide.u32 %rd1, %t, 4, %in;    //@ fixed
        ld.global.f32 %f0, [%rd1];        //~ NOTE 32 sectors of global memory where 4",
    );
}

#[test]
fn stride_from_an_argument() {
    twins(
        Uncoalesced,
        "
        mov.u32 %r1, %tid.y;
        mad.lo.u32 %r2, %t, %n, %r1;  //@ faulty
        mad.lo.u32 %r2, %r1, %n, %t;  //@ fixed
        mad.wide.u32 %rd1, %r2, 4, %out;
        st.global.u32 [%rd1], %t;     //~ NOTE grows with argument 3",
    );
}

#[test]
fn column_of_a_tile() {
    twins(
        BankConflict,
        "
        mov.u32 %r1, tile;
        mad.lo.u32 %r1, %t, 128, %r1;  //@ faulty
        mad.lo.u32 %r1, %t, 132, %r1;  //@ fixed
        ld.shared.f32 %f0, [%r1];      //~ NOTE from 128 to 132 bytes",
    );
}

#[test]
fn matrix_rows_with_no_swizzle() {
    twins(
        BankConflict,
        "
        and.b32 %r2, %t, 7; mul.lo.u32 %r3, %t, 128;
        shl.b32 %r2, %r2, 4; xor.b32 %r3, %r3, %r2;                  //@ fixed
        mov.u32 %r1, tile; add.u32 %r1, %r1, %r3;
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r4, %r5}, [%r1];  //~ NOTE 16 wavefronts where 2",
    );
}

#[test]
fn scalars_that_the_assembler_merges() {
    twins(
        BankConflict,
        "
        mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 8, %r1;
        ld.shared.f32 %f0, [%r1];    //~ NOTE 2 wavefronts where 1
        ld.shared.f32 %f1, [%r1+4];  //@ fixed",
    );
}

#[test]
fn array_indexed_by_an_argument() {
    twins(
        LocalMemory,
        "
        .local .align 4 .b8 own[32];
        mov.u64 %rd1, own; st.local.u32 [%rd1], %t;
        mad.wide.u32 %rd1, %n, 4, %rd1;  //@ faulty
        ld.local.u32 %r1, [%rd1];        //~ NOTE argument 3",
    );
}
