//! Vector clocks: sets of accesses that are known to have happened.

mod facts;
mod grid;

pub use facts::{Agent, Fact, Facts, Layer};
pub use grid::GridClock;
use warpcheck_simd::Lanes;

use crate::stamp::Stamp;

/// A set of accesses, as one cluster holds it.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// About the cluster itself.
    pub local: Facts,
    pub remote: GridClock,
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.local.is_empty() && self.remote.is_empty()
    }

    pub fn clear(&mut self) {
        self.local.clear();
        self.remote = GridClock::default();
    }

    #[inline]
    pub fn join(&mut self, other: &Clock) {
        self.local.join(&other.local);
        self.remote.join(&other.remote);
    }

    /// The lanes of the access that are in the set, which `cluster` holds.
    #[inline]
    pub fn knows(&self, cluster: u32, stamp: &Stamp, layer: Layer) -> Lanes {
        let facts = if stamp.cluster == cluster { Some(&self.local) } else { self.remote.get(stamp.cluster) };
        facts.map_or(0, |facts| facts.know(stamp, layer))
    }

    /// The set in the form that other clusters can read.
    pub fn export(&self, cluster: u32) -> GridClock {
        let mut all = self.remote.clone();
        all.join(&GridClock::single(cluster, self.local.clone()));
        all
    }

    pub fn import(cluster: u32, all: GridClock) -> Clock {
        Clock { local: all.get(cluster).cloned().unwrap_or_default(), remote: all }
    }
}
