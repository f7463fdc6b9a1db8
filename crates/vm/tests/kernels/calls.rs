//! Functions, stacks and the driver's calls.

use warpcheck_report::Rule::*;

use crate::harness::kernel;

/// Calls a function of one 32-bit or 64-bit argument.
fn call(result: &str, function: &str, bits: u32, argument: &str) -> String {
    let result_bits = if result.starts_with("%rd") { 64 } else { 32 };
    format!(
        "{{ .param .b{bits} x; .param .b{result_bits} y; st.param.b{bits} [x], {argument}; call (y), {function}, (x); \
         ld.param.b{result_bits} {result}, [y]; }}"
    )
}

#[test]
fn recursion_to_different_depths() {
    let fibonacci = format!(
        ".func (.param .b32 r) fib(.param .b32 p) {{ .reg .b32 n, a, b; .reg .pred small;
         ld.param.b32 n, [p]; mov.u32 a, n; setp.lt.u32 small, n, 2; @small bra DONE;
         sub.u32 n, n, 1; {} sub.u32 n, n, 1; {} add.u32 a, a, b;
         DONE: st.param.b32 [r], a; ret; }}",
        call("a", "fib", 32, "n"),
        call("b", "fib", 32, "n")
    );
    kernel(&format!("and.b32 %r1, tid, 7; {}", call("%r0", "fib", 32, "%r1")))
        .after(&fibonacci)
        .gives(|lane| [0, 1, 1, 2, 3, 5, 8, 13][lane as usize % 8]);
}

#[test]
fn endless_recursion_overflows_the_stack() {
    let function =
        ".func (.reg .b32 r) down(.reg .b32 n) { .local .b8 room[4096]; .reg .pred more; st.local.u8 [room], 1;
        mov.u32 r, 0; setp.ne.u32 more, n, 0; sub.u32 n, n, «0¦1»; @more call (r), down, (n); //!
        ret; }";
    kernel("mov.u32 %r1, 3; call (%r0), down, (%r1);").after(function).reports(Trap, "stack overflow");
}

#[test]
fn calls_through_pointers() {
    let functions = ".func (.reg .b32 r) twice(.reg .b32 n) { add.u32 r, n, n; ret; }
        .func (.reg .b32 r) next(.reg .b32 n) { add.u32 r, n, 1; ret; }
        .global .u64 table[3] = {twice, next, 0};";
    let indirect = kernel(
        "rem.u32 %r1, tid, «3¦2»; mov.u64 %rd1, table; mad.wide.u32 %rd1, %r1, 8, %rd1; ld.global.u64 %rd2, [%rd1];
         P: .callprototype (.reg .b32 _) _ (.reg .b32 _);
         call (%r0), %rd2, (tid), P; //!",
    )
    .after(functions);
    indirect.gives(|lane| if lane % 2 == 0 { 2 * lane } else { lane + 1 });
    indirect.reports(Trap, "no device function");
}

#[test]
fn alloca_lasts_until_the_stack_is_restored() {
    let body = "stacksave.u64 %rd1; mad.wide.u32 %rd2, tid, 4, 4; alloca.u64 %rd3, %rd2, 16; add.u64 %rd3, %rd3, %rd2;
        st.local.u32 [%rd3+-4], tid; «stackrestore.u64 %rd1;¦»
        ld.local.u32 %r0, [%rd3+-4]; //!";
    kernel(body).gives(|lane| lane);
    kernel(body).reports(OutOfBounds, "stack");
}

#[test]
fn the_device_heap() {
    let heap = |tail: &str| {
        kernel(&format!("{} st.u32 [%rd1+4], tid;\n{tail}", call("%rd1", "malloc", 64, "8")))
            .after(".extern .func (.param .b64 r) malloc(.param .b64 n); .extern .func free(.param .b64 p);")
    };
    let free = "{ .param .b64 x; st.param.b64 [x], %rd1; call free, (x); }";
    heap(&format!("«{free}¦» ld.u32 %r0, [%rd1+4]; //!")).reports(UseAfterFree, "8-byte device heap block");
    heap(&format!("«{free}¦»\n{free} //!")).reports(InvalidFree, "twice");
    heap("ld.u32 %r0, [%rd1+4];").gives(|lane| lane);
}

#[test]
fn printf() {
    let format: Vec<_> = "%+03d %5.1f %llx %s %q%%\n\0".bytes().map(|byte| byte.to_string()).collect();
    let declarations = format!(
        ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);
         .global .b8 format[] = {{{}}}; .global .b8 word[] = {{104, 105, 0}};",
        format.join(",")
    );
    let outcome = kernel(
        ".local .align 8 .b8 list[32]; st.local.u32 [list], tid; st.local.f64 [list+8], 2.25; st.local.u64 [list+16], -1;
         cvta.global.u64 %rd1, word; st.local.u64 [list+24], %rd1; cvta.global.u64 %rd1, format; cvta.local.u64 %rd2, list;
         { .param .b64 f; .param .b64 a; .param .b32 r; st.param.b64 [f], %rd1; st.param.b64 [a], %rd2; call (r), vprintf, (f, a); }",
    )
    .after(&declarations)
    .threads(2)
    .outcome();
    assert_eq!(outcome.findings, []);
    assert_eq!(
        String::from_utf8(outcome.stdout).unwrap(),
        "+00   2.2 ffffffffffffffff hi %q%\n+01   2.2 ffffffffffffffff hi %q%\n"
    );
}
