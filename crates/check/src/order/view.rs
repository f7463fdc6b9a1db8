//! What a thread knows, and what its next fence or flag would add or pass on.

use smallvec::{SmallVec, smallvec};
use warpcheck_simd::{ALL_LANES, Lanes};

use crate::clock::Clock;

/// Indexes the arrays that hold one item for each scope.
pub type Tier = usize;
pub const BLOCK: Tier = 0;
pub const CLUSTER: Tier = 1;
pub const GPU: Tier = 2;
pub const TIERS: usize = 3;

/// Barriers pass on all three parts. So one thread may fence and another set the flag after a barrier, as much
/// published code does and the hardware honours.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// What happens before the thread's next access.
    pub known: Clock,
    /// What release fences of each scope have covered, for a later strong write to publish.
    pub released: [Clock; TIERS],
    /// What strong reads have found in flags, for a later acquire fence of each scope to add to `known`.
    pub observed: [Clock; TIERS],
}

impl View {
    pub fn knowing(known: Clock) -> View {
        View { known, ..View::default() }
    }

    pub fn join(&mut self, other: &View) {
        self.known.join(&other.known);
        for tier in 0..TIERS {
            self.released[tier].join(&other.released[tier]);
            self.observed[tier].join(&other.observed[tier]);
        }
    }

    pub fn clear(&mut self) {
        self.known.clear();
        self.released.iter_mut().chain(&mut self.observed).for_each(Clock::clear);
    }
}

/// A value for each lane of a warp, stored once for lanes that have stayed together.
#[derive(Clone, Debug)]
pub struct PerLane<T>(SmallVec<[(Lanes, T); 1]>);

impl<T: Default> Default for PerLane<T> {
    fn default() -> Self {
        PerLane(smallvec![(ALL_LANES, T::default())])
    }
}

impl<T: Clone + Default> PerLane<T> {
    /// The values of these lanes, each with those of the lanes that have it.
    #[inline]
    pub fn of(&self, lanes: Lanes) -> impl Iterator<Item = (Lanes, &T)> {
        self.0.iter().map(move |(group, value)| (group & lanes, value)).filter(|(group, _)| *group != 0)
    }

    pub fn update(&mut self, lanes: Lanes, mut change: impl FnMut(&mut T)) {
        for at in 0..self.0.len() {
            let group = self.0[at].0;
            if group & lanes == 0 {
                continue;
            }
            if group & !lanes != 0 {
                self.0.push((group & !lanes, self.0[at].1.clone()));
                self.0[at].0 = group & lanes;
            }
            change(&mut self.0[at].1);
        }
    }

    /// Gives the lanes one value, which `merge` builds from theirs, and returns it.
    pub fn unite(&mut self, lanes: Lanes, merge: impl Fn(&mut T, &T)) -> &mut T {
        let at = self.0.iter().position(|(group, _)| *group == lanes).unwrap_or_else(|| {
            let mut united = T::default();
            self.of(lanes).for_each(|(_, value)| merge(&mut united, value));
            self.0.retain(|(group, _)| {
                *group &= !lanes;
                *group != 0
            });
            self.0.push((lanes, united));
            self.0.len() - 1
        });
        &mut self.0[at].1
    }
}
