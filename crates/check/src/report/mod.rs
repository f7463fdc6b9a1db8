//! Collects conflicts, and words one finding for each object and kind of fault.

mod advice;
mod cause;
mod streams;
mod wording;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use cause::Cause;
use rustc_hash::FxHashMap;
pub use streams::{Party, between_streams};
use warpcheck_events::{KernelInfo, SharedObject, Site};
use warpcheck_memory::Region;
use warpcheck_report::{Finding, Rule, Severity};
use warpcheck_simd::Lanes;

use crate::stamp::{Stamp, Via};

/// The memory that an access goes to.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// The block's rank, and what its shared memory holds.
    Shared(usize, &'a [SharedObject]),
    Global(&'a Arc<Region>),
}

/// One thread's access.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub stamp: Stamp,
    /// `None` if the thread was not recorded, and the instruction is only one that may have made the access.
    pub lane: Option<usize>,
}

impl Side {
    pub fn new(stamp: Stamp, lane: usize) -> Side {
        Side { stamp, lane: Some(lane) }
    }

    pub fn lanes(self) -> Lanes {
        self.lane.map_or(0, |lane| 1 << lane)
    }
}

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Race,
    /// A race with an asynchronous operation.
    Hazard,
    /// The async proxy reads a write that no proxy fence has followed.
    Unfenced,
    /// Lanes exchange data through volatile shared memory.
    Lockstep,
    /// A block exits while a bulk store may still read its shared memory. Both sides are that store.
    Abandoned,
    UnfencedOverwrite,
    /// Racing stores of one value.
    SameValue,
}

impl Verdict {
    pub fn between(one: &Stamp, other: &Stamp) -> Verdict {
        if one.via == Via::Thread && other.via == Via::Thread { Verdict::Race } else { Verdict::Hazard }
    }

    fn rule(self) -> (Rule, Severity) {
        match self {
            Verdict::Race => (Rule::DataRace, Severity::Error),
            Verdict::Hazard | Verdict::Unfenced => (Rule::AsyncHazard, Severity::Error),
            Verdict::Lockstep => (Rule::DataRace, Severity::Warning),
            Verdict::Abandoned => (Rule::AsyncHazard, Severity::Warning),
            Verdict::UnfencedOverwrite => (Rule::AsyncHazard, Severity::Note),
            Verdict::SameValue => (Rule::DataRace, Severity::Note),
        }
    }
}

/// Two accesses to one byte, in the order they ran.
#[derive(Clone, Copy, Debug)]
pub struct Conflict {
    pub earlier: Side,
    pub later: Side,
    pub offset: u64,
    pub verdict: Verdict,
}

impl Conflict {
    /// How far apart two racing threads are. A report shows the farthest, since its fix must reach them.
    fn width(&self) -> u8 {
        let (earlier, later) = (&self.earlier.stamp, &self.later.stamp);
        if self.verdict != Verdict::Race || earlier.same_warp(later) { 0 } else { earlier.distance(later) as u8 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum ObjectId {
    /// Its position among the kernel's shared objects.
    Shared(usize),
    Global(u64),
}

#[derive(Default)]
pub struct Tally(FxHashMap<(ObjectId, Verdict, Site, Site), Case>);

/// The conflicts between two instructions over one object.
struct Case {
    first: Conflict,
    cause: Cause,
    home: Home,
    /// Orders the cases of one cluster as they were found.
    found: usize,
    /// Those that made the later access, by cluster and warp.
    threads: FxHashMap<(u32, u16), Lanes>,
}

enum Home {
    Shared { block: usize, object: SharedObject },
    Global(Arc<Region>),
}

impl Case {
    fn rank(&self) -> (bool, Reverse<u8>, u32, usize) {
        let Conflict { earlier, later, .. } = self.first;
        (earlier.lane.and(later.lane).is_none(), Reverse(self.first.width()), later.stamp.cluster, self.found)
    }

    fn absorb_threads(&mut self, other: &mut Case) {
        other.threads.drain().for_each(|(warp, lanes)| *self.threads.entry(warp).or_default() |= lanes);
    }
}

impl Tally {
    /// `lanes` are those of the later access that conflict in this way.
    pub fn add(&mut self, place: Place<'_>, conflict: Conflict, lanes: Lanes, cause: impl Fn() -> Cause) {
        let position = |objects: &[SharedObject]| {
            objects.partition_point(|object| u64::from(object.offset) <= conflict.offset).saturating_sub(1)
        };
        let object = match place {
            Place::Shared(_, objects) => ObjectId::Shared(position(objects)),
            Place::Global(region) => ObjectId::Global(region.id),
        };
        let (later, found) = (conflict.later.stamp, self.0.len());
        let case =
            self.0.entry((object, conflict.verdict, conflict.earlier.stamp.site, later.site)).or_insert_with(|| {
                let home = match place {
                    Place::Shared(block, objects) => Home::Shared { block, object: objects[position(objects)].clone() },
                    Place::Global(region) => Home::Global(region.clone()),
                };
                Case { first: conflict, cause: cause(), home, found, threads: FxHashMap::default() }
            });
        if conflict.width() > case.first.width() && conflict.earlier.lane.and(conflict.later.lane).is_some() {
            (case.first, case.cause) = (conflict, cause());
            if let (Home::Shared { block: old, .. }, Place::Shared(block, _)) = (&mut case.home, place) {
                *old = block;
            }
        }
        *case.threads.entry((later.cluster, later.warp.0)).or_default() |= lanes;
    }

    pub fn absorb(&mut self, other: Tally) {
        for (key, mut case) in other.0 {
            if let Some(mut old) = self.0.remove(&key) {
                if old.rank() < case.rank() {
                    std::mem::swap(&mut old, &mut case);
                }
                case.absorb_threads(&mut old);
            }
            self.0.insert(key, case);
        }
    }

    /// One missing barrier makes many pairs of lines race, so a finding shows the first pair and lists the rest.
    pub fn into_findings(self, kernel: &dyn KernelInfo) -> Vec<Finding> {
        let mut groups: BTreeMap<(ObjectId, Verdict), Vec<Case>> = BTreeMap::new();
        self.0
            .into_iter()
            .for_each(|((object, verdict, ..), case)| groups.entry((object, verdict)).or_default().push(case));
        let (mut findings, mut faulty) = (Vec::new(), None);
        for ((object, verdict), mut cases) in groups {
            if verdict.rule().1 == Severity::Error {
                faulty = Some(object);
            } else if faulty == Some(object) {
                continue;
            }
            cases.sort_by_key(|case| (case.rank(), case.first.earlier.stamp.site, case.first.later.stamp.site));
            let Some((case, others)) = cases.split_first_mut() else { continue };
            others.iter_mut().for_each(|other| case.absorb_threads(other));
            findings.push((case.rank(), wording::finding(kernel, case, others)));
        }
        findings.sort_by_key(|(rank, _)| *rank);
        findings.into_iter().map(|(_, finding)| finding).collect()
    }
}
