//! Names the accesses behind the bytes that two clusters contest.

use rustc_hash::FxHashSet;
use warpcheck_events::Site;

use super::{ByteSet, Footprint, Sighting, Use};
use crate::report::{Cause, Conflict, Place, Tally, Verdict};

/// How many words of each set are explained.
const EXPLAINED: usize = 1 << 14;

/// Stores that overlap may be harmless, so they are kept apart and cannot crowd out the rest.
#[derive(Default)]
pub struct Contested {
    stores: ByteSet,
    others: ByteSet,
}

impl Contested {
    pub(super) fn set(&mut self, one: Use, other: Use) -> &mut ByteSet {
        if one == other { &mut self.stores } else { &mut self.others }
    }

    pub(super) fn unite(&mut self, other: Contested) {
        self.stores.unite(other.stores);
        self.others.unite(other.others);
    }

    pub fn explain(self, footprint: &Footprint, place: Place<'_>, tally: &mut Tally) {
        let mut agreeing = FxHashSet::default();
        for (set, are_stores) in [(self.others, false), (self.stores, true)] {
            let offsets: Vec<u64> = set.words().take(EXPLAINED).collect();
            if offsets.is_empty() {
                continue;
            }
            for (&offset, sightings) in offsets.iter().zip(footprint.sightings(&offsets)) {
                for (earlier, later) in pairs(&sightings, are_stores) {
                    let verdict = verdict(earlier, later, &mut agreeing);
                    let conflict = Conflict { earlier: earlier.side, later: later.side, offset, verdict };
                    tally.add(place, conflict, later.side.lanes(), || Cause::between_clusters(&conflict));
                }
            }
        }
    }
}

/// Pairs each sighting with the first that it conflicts with. Unsure ones serve only if no sure pair does.
fn pairs(sightings: &[Sighting], are_stores: bool) -> Vec<(&Sighting, &Sighting)> {
    let mut pairs = Vec::new();
    for (at, later) in sightings.iter().enumerate() {
        let is_sure = later.side.lane.is_some();
        if !is_sure && !pairs.is_empty() {
            break;
        }
        let conflicts = |earlier: &&Sighting| {
            let is_apart = !is_sure || earlier.side.stamp.cluster != later.side.stamp.cluster;
            is_apart && earlier.how.conflicts_with(later.how) && (earlier.how == later.how) == are_stores
        };
        let pair = sightings[..=at].iter().find(conflicts);
        // A report starts at the second of a pair, which should be the surer.
        pairs.extend(pair.map(|earlier| if is_sure { (earlier, later) } else { (later, earlier) }));
    }
    pairs
}

/// Where the values were not recorded, two instructions that have stored equal values elsewhere are taken to agree.
fn verdict(earlier: &Sighting, later: &Sighting, agreeing: &mut FxHashSet<(Site, Site)>) -> Verdict {
    let (one, other) = (earlier.side.stamp, later.side.stamp);
    let sites = (one.site.min(other.site), one.site.max(other.site));
    match (earlier.value, later.value) {
        (Some(value), Some(other_value)) if value == other_value => {
            agreeing.insert(sites);
            Verdict::SameValue
        }
        (None, _) | (_, None) if agreeing.contains(&sites) => Verdict::SameValue,
        _ => Verdict::Race,
    }
}
