//! Holds the checker to a slow reference on random kernels, and tests what is too large for the reference.

mod generate;
mod harness;
mod program;
mod reference;
mod scale;
mod streams;

use warpcheck_report::Severity;
use warpcheck_simd::Level;

/// Each kernel is free of races up to its last access, so the reference and the checker must agree on that access and
/// on every one before it. `KERNELS` in the environment runs more.
#[test]
fn random_kernels_agree_with_the_reference() {
    let kernels = std::env::var("KERNELS").map_or(3000, |count| count.parse().unwrap());
    let (levels, mut racy) = (Level::available(), 0);
    for seed in 0..kernels {
        let (program, has_race) = generate::program(seed);
        let findings = program.check(levels[seed as usize % levels.len()]);
        let errors: Vec<_> = findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
        assert_eq!(!errors.is_empty(), has_race, "seed {seed}\n{program}\n{errors:#?}");
        let last = Some(program.steps.len() as u32 - 1);
        for error in errors {
            assert!(error.locations[..2].iter().any(|at| at.line == last), "seed {seed}\n{program}\n{error:#?}");
        }
        racy += u64::from(has_race);
    }
    assert!((kernels / 3..kernels * 9 / 10).contains(&racy), "{racy} of {kernels} kernels race");
}
