//! `cargo bench -p warpcheck [NAME...]`: what checking costs, and what cores and SIMD give, on `tests/workloads`.
//!
//! Machines differ and drift, so all but the first column compare two times of the same run. Each time is the best of
//! three, of the kernel alone.

#[path = "../tests/support/mod.rs"]
mod support;

use std::path::Path;

use serde_json::Value;
use support::{build, files_in, finish, root, warpcheck};

const COLUMNS: [&str; 4] = ["checked G/s", "checked/unchecked", "all-cores speedup", "SIMD speedup"];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("{:16}{}", "", COLUMNS.map(|title| format!("{title:>19}")).concat());
    let mut rows = Vec::new();
    for source in files_in(&root().join("tests/workloads")) {
        let name = source.file_name().unwrap().to_str().unwrap().strip_suffix(".cu");
        if let Some(name) = name.filter(|name| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
            let row = measure(&build(&source, &["-O2".into(), "-arch=sm_90".into()]));
            print_row(name, row);
            rows.push(row);
        }
    }
    assert!(!rows.is_empty(), "no workload has such a name");
    let mean = |column| (rows.iter().map(|row: &[f64; 4]| f64::ln(row[column])).sum::<f64>() / rows.len() as f64).exp();
    print_row("geometric mean", std::array::from_fn(mean));
}

fn print_row(name: &str, row: [f64; 4]) {
    println!("{name:16}{}", row.map(|value| format!("{value:19.2}")).concat());
}

fn measure(program: &Path) -> [f64; 4] {
    let best = |options: &[&str]| (0..3).map(|_| time(program, options)).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let (checked, instructions) = best(&["--threads", "1"]);
    [
        instructions / checked / 1e9,
        checked / best(&["--threads", "1", "--checks", "none"]).0,
        checked / best(&[]).0,
        best(&["--threads", "1", "--simd", "portable"]).0 / checked,
    ]
}

/// Seconds in the kernel, and PTX thread-instructions. A run counts only if its result is right and it has no fault.
fn time(program: &Path, options: &[&str]) -> (f64, f64) {
    let finished = finish(warpcheck(["run", "--format", "json"]).args(options).arg(program));
    let ["kernel_seconds", seconds, "ok"] = finished.stdout.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{}{}", finished.stdout, finished.stderr)
    };
    assert_eq!(finished.status, Some(0), "{}", finished.stderr);
    let report: Value = serde_json::from_str(&finished.stderr).unwrap();
    let kernels = report["kernels"].as_array().unwrap();
    (seconds.parse().unwrap(), kernels.iter().map(|kernel| kernel["thread_instructions"].as_f64().unwrap()).sum())
}
