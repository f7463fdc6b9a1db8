//! Commit groups of `cp.async`, bulk copies and `wgmma`.

use std::collections::VecDeque;

use warpcheck_events::{Queue, Site, Threads};

use super::Ordering;
use super::view::PerLane;
use crate::clock::{Agent, Fact};
use crate::stamp::WarpId;

/// More groups than the hardware lets a wait leave in flight.
const REMEMBERED: usize = 256;

/// One warp's groups in one queue.
#[derive(Default)]
pub struct Groups {
    /// The time of each commit, latest first.
    commits: PerLane<VecDeque<u32>>,
    count: u32,
    pub latest_wait: Option<Wait>,
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub site: Site,
    pub reads_only: bool,
    pub pending: u32,
    /// Comparable with the stamps of the queue's operations.
    pub time: u32,
}

impl Groups {
    /// How many groups the lane had committed from `from` until `until`.
    pub fn committed(&self, lane: usize, from: u32, until: u32) -> usize {
        let times = self.commits.of(1 << lane).flat_map(|(_, times)| times);
        times.filter(|time| (from..until).contains(time)).count()
    }
}

impl Ordering {
    pub fn groups(&self, warp: WarpId, queue: Queue) -> &Groups {
        &self.warp(warp).groups[queue as usize]
    }

    /// The time of an operation that the warp issues now. The four warps of a `wgmma` issue it at different times,
    /// but agree on the number of its group.
    pub fn issue_time(&self, warp: WarpId, queue: Queue) -> u32 {
        if queue == Queue::Wgmma { self.groups(warp, queue).count.saturating_add(1) } else { self.now }
    }

    pub fn commit_group(&mut self, threads: Threads, queue: Queue) {
        let id = WarpId::of(threads);
        let time = self.issue_time(id, queue);
        self.tick();
        let groups = &mut self.warp_mut(id).0.groups[queue as usize];
        groups.count = groups.count.saturating_add(1);
        groups.commits.update(threads.lanes, |times| {
            times.truncate(REMEMBERED - 1);
            times.push_front(time);
        });
    }

    pub fn wait_group(&mut self, threads: Threads, queue: Queue, pending: u32, reads_only: bool) {
        let id = WarpId::of(threads);
        let wait = Wait { site: threads.site, reads_only, pending, time: self.issue_time(id, queue) };
        self.tick();
        let (warp, _) = self.warp_mut(id);
        let groups = &mut warp.groups[queue as usize];
        groups.latest_wait = Some(wait);
        for (lanes, times) in groups.commits.of(threads.lanes) {
            let Some(&time) = times.get(pending as usize) else { continue };
            let mut finish = |agent| warp.own.add(Fact { agent, time, lanes });
            match queue {
                Queue::CpAsync => finish(Agent::cp_async(id)),
                Queue::Bulk => {
                    finish(Agent::bulk_reads(id));
                    if !reads_only {
                        finish(Agent::bulk_writes(id));
                    }
                }
                Queue::Wgmma => {
                    warp.views.update(lanes, |view| view.known.local.add(Fact::all_lanes(Agent::wgmma(id), time)));
                }
            }
        }
    }
}
