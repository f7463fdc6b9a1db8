//! Random copies in three streams, against a comparison of every pair.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use warpcheck_check::Races;
use warpcheck_events::{AccessKind, DeviceObserver, Task};
use warpcheck_memory::Memory;

use crate::harness::{allocate, task};

const SIZE: u64 = 70_000;

#[test]
fn copies_race_exactly_when_they_overlap_unordered() {
    let mut racy = 0;
    for seed in 0..300 {
        let (mut rng, races) = (Rng::with_seed(seed), Races::new());
        let object = allocate(&Memory::default(), SIZE);
        let mut clocks = [[0; 3]; 3];
        let mut earlier: Vec<(Arc<Task>, bool, Range<u64>)> = Vec::new();
        let ends: Vec<u64> = (0..5).map(|_| rng.u64(..SIZE)).chain([0, 1, 16 << 10, 48 << 10, SIZE]).collect();
        for _ in 0..30 {
            let stream = rng.usize(..3);
            for other in clocks.into_iter().filter(|_| rng.u8(..5) > 0).collect::<Vec<_>>() {
                clocks[stream] = std::array::from_fn(|at| clocks[stream][at].max(other[at]));
            }
            let task = task(stream, clocks[stream][stream] + 1, &clocks[stream]);
            clocks[stream][stream] += 1;
            let ([one, other], writes) = ([(); 2].map(|()| ends[rng.usize(..ends.len())]), rng.u8(..3) == 0);
            let range = one.min(other)..one.max(other);
            let has_race = earlier.iter().any(|(old, wrote, old_range)| {
                (writes || *wrote)
                    && !old.happens_before(&task)
                    && range.start.max(old_range.start) < range.end.min(old_range.end)
            });
            let kind = if writes { AccessKind::Write } else { AccessKind::Read };
            let findings = races.transfer(&task, &object, kind, std::slice::from_ref(&range));
            assert_eq!(!findings.is_empty(), has_race, "seed {seed}");
            racy += u32::from(has_race);
            earlier.push((task, writes, range));
        }
    }
    assert!(racy > 300);
}
