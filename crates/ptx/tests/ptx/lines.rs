//! From instructions to source lines.

use warpcheck_ptx::{FuncId, InstId, is_system_header};

use crate::{kernel, load};

fn places(body: &str) -> Vec<(String, u32)> {
    let files = r#".file 1 "/home/zo\303\253/app.cu" .file 2 "/usr/local/cuda/include/cuda_fp16.hpp""#;
    let locations = load(&(kernel(body) + files)).locations(FuncId(1), InstId(0));
    for location in &locations {
        assert_eq!((location.ptx_line, location.instruction.as_deref()), (Some(9), Some("mov.b32 r1, 0;")));
    }
    locations.into_iter().map(|location| (location.file.unwrap(), location.line.unwrap())).collect()
}

#[test]
fn the_users_innermost_line_comes_first() {
    let body = ".loc 1 30 1 .loc 1 20 1, function_name f, inlined_at 1 30 1 \
                .loc 2 10 1, function_name g, inlined_at 1 20 1 mov.b32\tr1,  0;";
    assert_eq!(places(body), [("/home/zoë/app.cu".into(), 20), ("/home/zoë/app.cu".into(), 30)]);
}

#[test]
fn a_header_is_better_than_nothing() {
    assert_eq!(places(".loc 2 10 1 mov.b32 r1, 0;"), [("/usr/local/cuda/include/cuda_fp16.hpp".into(), 10)]);
}

#[test]
fn with_no_source_line_the_place_is_in_the_ptx() {
    for loc in ["", ".loc 1 0 0", ".loc 7 10 1"] {
        assert_eq!(places(&format!("{loc} mov.b32 r1, 0;")), [("test.ptx".into(), 9)]);
    }
}

#[test]
fn system_headers() {
    for (system, user) in [
        ("/usr/local/cuda-12.4/include/mma.h", "/home/me/cuda-play/include/mma.h"),
        ("/opt/x/bin/../targets/x86_64-linux/include/cub/block/block_scan.cuh", "/work/cub/scan.cuh"),
        ("/opt/x/bin/..//include/cuda_pipeline.h", "/work/bin/../include/tile.h"),
        ("sm_30_intrinsics.hpp", "sm_kernels.hpp"),
        ("/usr/include/c++/12/cmath", "/usr/src/app/main.cu"),
        ("/venv/lib/site-packages/triton/language/standard.py", "/work/triton/kernels.py"),
    ] {
        assert!(is_system_header(system), "{system}");
        assert!(!is_system_header(user), "{user}");
    }
}
