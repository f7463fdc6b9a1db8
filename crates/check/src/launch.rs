//! What the clusters of one launch share.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use warpcheck_events::{ClusterObserver, Features, Geometry, KernelInfo, LaunchObserver, Task};
use warpcheck_report::Finding;
use warpcheck_simd::Level;

use crate::cluster::ClusterCheck;
use crate::footprint::Footprint;
use crate::order::GridFlags;
use crate::report::{Place, Tally};
use crate::shadow::{GridHistory, Policy};
use crate::streams::{Ledger, Work};

pub struct LaunchCheck {
    task: Arc<Task>,
    pub kernel: Arc<dyn KernelInfo>,
    pub geometry: Geometry,
    pub features: Features,
    pub policy: Policy,
    pub level: Level,
    pub flags: GridFlags,
    /// All accesses to global memory, if fences may order those of different clusters.
    pub history: Option<GridHistory>,
    results: Mutex<Results>,
}

#[derive(Default)]
struct Results {
    tally: Tally,
    /// By the allocation's number.
    footprints: BTreeMap<u64, (Arc<Ledger>, Footprint)>,
}

impl LaunchCheck {
    pub fn new(task: Arc<Task>, kernel: Arc<dyn KernelInfo>, level: Level) -> LaunchCheck {
        let (geometry, features) = (kernel.geometry(), kernel.features());
        let history = (features.grid_fences && geometry.clusters().count() > 1).then(GridHistory::default);
        let (policy, flags, results) = (Policy::new(geometry, features, level), GridFlags::default(), Mutex::default());
        LaunchCheck { task, kernel, geometry, features, policy, level, flags, history, results }
    }

    /// Takes over what an observer has found in all the clusters that it watched.
    pub fn collect(&self, tally: Tally, footprints: Vec<(Arc<Ledger>, Footprint)>) {
        let mut results = self.results.lock();
        results.tally.absorb(tally);
        for (ledger, footprint) in footprints {
            results.footprints.entry(ledger.region.id).or_insert((ledger, Footprint::default())).1.absorb(footprint);
        }
    }
}

impl LaunchObserver for LaunchCheck {
    fn cluster(self: Arc<Self>) -> Box<dyn ClusterObserver> {
        Box::new(ClusterCheck::new(self))
    }

    fn finish(&self) -> Vec<Finding> {
        let Results { mut tally, footprints } = std::mem::take(&mut *self.results.lock());
        let (task, kernel) = (self.task.clone(), Some(self.kernel.clone()));
        let work = Arc::new(Work { task, kernel, signals: self.flags.retire() });
        let mut between_streams = Vec::new();
        for (ledger, mut footprint) in footprints.into_values() {
            let contested = footprint.take_contested();
            if self.history.is_none() {
                contested.explain(&footprint, Place::Global(&ledger.region), &mut tally);
            }
            between_streams.extend(ledger.enter(work.clone(), footprint));
        }
        let mut findings = tally.into_findings(&*self.kernel);
        findings.append(&mut between_streams);
        findings
    }
}
