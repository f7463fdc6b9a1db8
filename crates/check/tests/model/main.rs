//! Holds the checker to a slow reference on random kernels, and tests what is too large for the reference.

mod generate;
mod harness;
mod program;
mod reference;
mod scale;
mod streams;

use warpcheck_report::{Finding, Severity};
use warpcheck_simd::Level;

/// Each kernel is free of races up to its last access, so the reference and the checker must agree on that access and
/// on every one before it. `KERNELS` in the environment runs more.
#[test]
fn random_kernels_agree_with_the_reference() {
    let kernels = std::env::var("KERNELS").map_or(2000, |count| count.parse().unwrap());
    let (levels, mut racy) = (Level::available(), 0);
    let mut wrong = Vec::new();
    for seed in 0..kernels {
        let (program, has_race) = generate::program(seed);
        let findings = program.check(levels[seed as usize % levels.len()]);
        let errors: Vec<_> = findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
        let last = Some(program.steps.len() as u32 - 1);
        let is_at_last = |error: &&Finding| error.locations[..2].iter().any(|at| at.line == last);
        if errors.is_empty() == has_race || !errors.iter().all(is_at_last) {
            let labels: Vec<_> =
                errors.iter().flat_map(|error| &error.locations).map(|at| (at.line, &at.label)).collect();
            wrong.push((program.steps.len(), format!("seed {seed}, racy: {has_race}\n{program}{labels:?}")));
        }
        racy += u64::from(has_race);
    }
    wrong.sort();
    let shortest: Vec<_> = wrong.iter().take(3).map(|(_, text)| &**text).collect();
    assert!(wrong.is_empty(), "{} kernels disagree, such as\n{}", wrong.len(), shortest.join("\n"));
    assert!((kernels / 3..kernels * 9 / 10).contains(&racy), "{racy} of {kernels} kernels race");
}
