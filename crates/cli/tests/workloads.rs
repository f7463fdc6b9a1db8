//! The benchmark's programs at small sizes. Each checks its own result.

mod support;

use support::{build, finish, root, warpcheck};

#[test]
fn each_workload_is_right_and_has_no_finding() {
    for (name, size) in [
        ("hgemm", "256"),
        ("histogram", "100001"),
        ("mandelbrot", "100"),
        ("reduce", "300001"),
        ("saxpy", "100001"),
        ("sgemm", "96"),
        ("spmv", "5001"),
        ("stencil", "150"),
    ] {
        let program = build(&root().join(format!("tests/workloads/{name}.cu")), &["-O2".into(), "-arch=sm_90".into()]);
        let finished = finish(warpcheck(["run"]).arg(program).arg(size));
        assert!(finished.stdout.ends_with("\nok\n"), "{name}: {}{}", finished.stdout, finished.stderr);
        assert!(finished.stderr.starts_with("warpcheck: no findings in "), "{name}: {}", finished.stderr);
        assert_eq!(finished.status, Some(0));
    }
}
