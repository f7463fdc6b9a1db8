//! Deletes each barrier, fence and wait of a correct program in turn. Every deletion must be reported, unless
//! `tests/cases/harmless.txt` says why it does no harm and the program's output stays the same.

use std::fs;
use std::ops::Range;

use libtest_mimic::Failed;

use crate::case::Case;
use crate::support::{build, finish, root, warpcheck};

const DELETED: [&str; 12] = [
    "bar.",
    "barrier.sync",
    "barrier.cluster.wait",
    "cp.async.bulk.commit_group",
    "cp.async.bulk.wait_group",
    "cp.async.commit_group",
    "cp.async.wait_",
    "fence.",
    "mbarrier.test_wait",
    "mbarrier.try_wait",
    "membar.",
    "wgmma.wait_group",
];

/// Whether the case is about ordering, and its source may synchronise.
pub fn applies_to(case: &Case, name: &str) -> bool {
    let source = fs::read_to_string(&case.path).unwrap();
    let synchronises = ["sync", "fence", "barrier"].iter().any(|word| source.contains(word));
    !case.is_ptx() && synchronises && (name.starts_with("ordering/") || name.starts_with("correct/sync-"))
}

pub fn check(case: &Case, name: &str) -> Result<(), Failed> {
    // The PTX lies in the built file as plain text, so a mutant needs no compiler.
    let mut flags = case.flags.clone();
    flags.extend(["-DFIXED", "--no-compress", "-gencode=arch=compute_90a,code=compute_90a"].map(String::from));
    flags.extend(case.launch.is_some().then(|| "-fatbin".into()));
    let original = build(&case.path, &flags);
    let (bytes, scratch) = (fs::read(&original)?, tempfile::tempdir()?);
    let run = |bytes: &[u8]| {
        let mutant = scratch.path().join("mutant");
        fs::copy(&original, &mutant).and_then(|_| fs::write(&mutant, bytes)).unwrap();
        let mut command = warpcheck([if case.launch.is_some() { "launch" } else { "run" }, "--threads", "1"]);
        finish(command.args(case.launch.iter().flatten()).arg(mutant).args(&case.arguments))
    };
    let expected = run(&bytes);
    assert_eq!(expected.status, Some(0), "{}", expected.stderr);

    let mut silent = Vec::new();
    for (number, span) in (1..).zip(synchronisation(&bytes)) {
        let instruction = str::from_utf8(&bytes[span.clone()])?;
        let mut mutant = bytes.clone();
        mutant[span.clone()].copy_from_slice(format!("{:1$}", replacement(instruction), span.len()).as_bytes());
        let finished = run(&mutant);
        if !finished.stderr.lines().any(|line| line.starts_with("error[") || line.starts_with("warning[")) {
            assert_eq!(finished.status, Some(0), "without `{instruction}`:\n{}", finished.stderr);
            assert_eq!(finished.stdout, expected.stdout, "deleting `{instruction}` changes the output unreported");
            silent.push(format!("{name} {number} {}", instruction.split([' ', '\t', ';']).next().unwrap()));
        }
    }
    let list = fs::read_to_string(root().join("tests/cases/harmless.txt"))?;
    let listed = list.lines().filter(|line| line.starts_with(name)).filter_map(|line| Some(line.split_once(": ")?.0));
    match listed.eq(&silent) {
        true => Ok(()),
        false => Err(format!("the deletions that go unreported are:\n{}", silent.join("\n")).into()),
    }
}

/// The instructions to delete, with their semicolons.
fn synchronisation(bytes: &[u8]) -> Vec<Range<usize>> {
    let find = |from: usize, text: &[u8]| Some(from + bytes[from..].windows(text.len()).position(|it| it == text)?);
    let start = find(0, b".address_size 64").expect("the PTX is not compressed");
    let is_deleted = |&at: &usize| {
        bytes[at - 1].is_ascii_whitespace() && DELETED.iter().any(|name| bytes[at..].starts_with(name.as_bytes()))
    };
    (start..find(start, b"\0").unwrap()).filter(is_deleted).map(|at| at..find(at, b";").unwrap() + 1).collect()
}

/// A wait for an mbarrier succeeds at once, and anything else does nothing.
fn replacement(instruction: &str) -> String {
    match instruction.strip_prefix("mbarrier.").and_then(|rest| rest.split([' ', '\t', ',']).nth(1)) {
        Some(predicate) => format!("setp.eq.u32 {predicate}, 0, 0;"),
        None => String::new(),
    }
}
