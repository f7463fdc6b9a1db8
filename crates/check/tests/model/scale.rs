//! Runs that outgrow the log, the epochs and the witness records still show their one race, and no other.

use std::sync::Arc;

use warpcheck_check::Races;
use warpcheck_events::{
    Access, AccessKind, ClusterObserver, DeviceObserver, Features, Object, Rewrites, Shape, Site, Strength, Threads,
};
use warpcheck_memory::{Allocation, Memory};
use warpcheck_report::{Finding, Severity};
use warpcheck_simd::Row;

use crate::harness::{allocate, geometry, kernel, task};

struct Block<'a> {
    index: u32,
    observer: &'a mut dyn ClusterObserver,
    data: &'a Arc<Allocation>,
}

/// Every lane stores this value over a different one.
#[derive(Debug)]
struct Stored(u32);

impl Rewrites for Stored {
    fn same_as_memory(&self, _: usize) -> bool {
        false
    }

    fn same_as_lane(&self, _: usize, _: usize) -> bool {
        true
    }

    fn digests(&self) -> Row {
        Row::splat(self.0)
    }
}

impl Block<'_> {
    /// Lane `i` reads, or stores to, word `first + i * stride` of global memory.
    fn access(&mut self, line: u32, warp: usize, first: u32, stride: u32, stored: Option<u32>) {
        let stored = stored.map(Stored);
        self.observer.access(&Access {
            threads: Threads { block: 0, warp, lanes: !0, site: Site(line) },
            object: Object::Global(self.data),
            kind: if stored.is_some() { AccessKind::Write } else { AccessKind::Read },
            strength: Strength::Weak,
            asynchronous: None,
            size: 4,
            base: 0,
            offsets: &Row::from_fn(|lane| 4 * (first + lane as u32 * stride)),
            end: 64 << 20,
            shape: Shape::Scattered,
            rewrites: stored.as_ref().map(|stored| stored as _),
        });
    }
}

/// Runs blocks of two warps, dealt in turn to this many observers.
fn run(blocks: u32, observers: usize, body: impl Fn(&mut Block<'_>)) -> Vec<Finding> {
    let data = &allocate(&Memory::default(), 64 << 20);
    let launch = Races::new().launch(task(0, 1, &[]), kernel(geometry(blocks as usize, 1, 2), Features::default(), 4));
    let mut all: Vec<_> = (0..observers).map(|_| launch.clone().cluster()).collect();
    for index in 0..blocks {
        let observer = &mut *all[index as usize % observers];
        observer.start(index.into());
        body(&mut Block { index, observer, data });
        observer.finish();
    }
    drop(all);
    launch.finish()
}

fn labels(findings: &[Finding]) -> Vec<&str> {
    findings.iter().flat_map(|finding| &finding.locations).map(|location| &*location.label).collect()
}

#[test]
fn a_read_is_remembered_after_the_log_overflows() {
    for (writer, races) in [(0, 0), (1, 1)] {
        let findings = run(1, 1, |block| {
            (0..60_000).for_each(|row| block.access(1, 0, 32 * row, 1, None));
            block.access(2, writer, 0, 1, Some(7));
        });
        assert_eq!(findings.len(), races);
    }
}

#[test]
fn epochs_wrap_around() {
    for (reader, races) in [(0, 0), (1, 1)] {
        let findings = run(1, 1, |block| {
            for round in 0..70_000 {
                block.access(1, round % 2, 0, 1, Some(7));
                block.observer.block_sync(0, Site(2));
            }
            block.access(3, 0, 0, 1, Some(7));
            block.access(4, reader, 0, 1, None);
        });
        assert_eq!(findings.len(), races);
    }
}

#[test]
fn one_late_race_names_both_threads_however_the_blocks_are_dealt() {
    for observers in [1, 2, 7] {
        let findings = run(50_000, observers, |block| {
            (0..2).for_each(|warp| block.access(1, warp, 64 * block.index + 32 * warp as u32, 1, Some(block.index)));
            if block.index == 49_999 {
                block.access(2, 1, 64 * 41_234 + 37, 0, None);
            }
        });
        let expected = [
            "thread (32,0,0) of block (49999,0,0) reads offset 10556052",
            "thread (37,0,0) of block (41234,0,0) writes it, with nothing to order the two",
        ];
        assert_eq!(labels(&findings), expected);
    }
}

#[test]
fn a_race_with_an_unrecorded_scattered_read_is_still_an_error() {
    let findings = run(20_000, 2, |block| {
        block.access(1, 0, 64 * block.index, 2, None);
        if block.index == 19_999 {
            block.access(2, 0, 64 * 19_000, 1, Some(7));
        }
    });
    assert_eq!(findings.iter().map(|finding| finding.severity).collect::<Vec<_>>(), [Severity::Error]);
    assert_eq!(findings[0].locations.iter().map(|location| location.line).collect::<Vec<_>>(), [Some(2), Some(1)]);
}

#[test]
fn blocks_that_store_one_value_get_a_note_however_they_are_dealt() {
    for observers in [1, 2, 5] {
        for (odd_one_out, severity) in [(u32::MAX, Severity::Note), (3_210, Severity::Error)] {
            let findings =
                run(4_000, observers, |block| block.access(1, 0, 0, 1, Some(u32::from(block.index == odd_one_out))));
            assert_eq!(findings.iter().map(|finding| finding.severity).collect::<Vec<_>>(), [severity]);
        }
    }
}
