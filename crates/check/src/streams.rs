//! Races between launches, copies and memsets that no stream, event or wait orders.

use std::sync::Arc;

use parking_lot::Mutex;
use warpcheck_events::{KernelInfo, Task};
use warpcheck_memory::{Allocation, Region};
use warpcheck_report::Finding;

use crate::footprint::Footprint;
use crate::order::Signals;
use crate::report::{self, Party};

/// How many tasks an allocation remembers, and how many bytes beyond half its own size they may take.
const MOST_TASKS: usize = 256;
const SPARE_BYTES: usize = 1 << 20;

/// A task that has finished.
pub struct Work {
    pub task: Arc<Task>,
    pub kernel: Option<Arc<dyn KernelInfo>>,
    pub signals: Signals,
}

/// The tasks that have touched an allocation, oldest first, less the bytes that later ones have taken over.
pub struct Ledger {
    pub region: Arc<Region>,
    entries: Mutex<Vec<Entry>>,
}

struct Entry {
    work: Arc<Work>,
    footprint: Footprint,
    /// As it was before later tasks took any bytes over.
    weight: usize,
}

impl Ledger {
    pub fn of(allocation: &Allocation) -> Arc<Ledger> {
        let new = || Arc::new(Ledger { region: allocation.region.clone(), entries: Mutex::default() });
        let shadow = allocation.shadow.get_or_init(|| Box::new(new()));
        shadow.downcast_ref::<Arc<Ledger>>().expect("only this crate keeps a shadow in an allocation").clone()
    }

    /// Compares a task with those that finished before it, and remembers it.
    pub fn enter(&self, work: Arc<Work>, footprint: Footprint) -> Vec<Finding> {
        let (mut entries, mut finding) = (self.entries.lock(), None);
        for old in entries.iter_mut().rev() {
            if old.work.task.happens_before(&work.task) {
                old.footprint.yield_to(&footprint);
            } else if finding.is_none() {
                finding = self.race(old, &work, &footprint);
            }
        }
        entries.retain(|old| !old.footprint.is_empty());
        self.make_room(&mut entries);
        entries.push(Entry { work, weight: footprint.weight(), footprint });
        finding.into_iter().collect()
    }

    fn race(&self, old: &Entry, work: &Work, footprint: &Footprint) -> Option<Finding> {
        let (offset, old_use, new_use, bytes) = old.footprint.conflict(footprint)?;
        // Kernels that signal each other through a flag may well be in order, and their clocks are gone.
        if old.work.signals.feed(&work.signals) || work.signals.feed(&old.work.signals) {
            return None;
        }
        let earlier = Party { work: &old.work, how: old_use, witness: old.footprint.witness(offset, old_use) };
        let later = Party { work, how: new_use, witness: footprint.witness(offset, new_use) };
        Some(report::between_streams(&self.region, offset, bytes.len(), earlier, later))
    }

    /// Forgets first who made the oldest tasks' accesses, and then those tasks.
    fn make_room(&self, entries: &mut Vec<Entry>) {
        let budget = self.region.size as usize / 2 + SPARE_BYTES;
        let mut total: usize = entries.iter().map(|entry| entry.weight).sum();
        for entry in entries.iter_mut() {
            if total <= budget {
                break;
            }
            entry.footprint.forget_witnesses();
            total -= entry.weight;
            entry.weight = entry.footprint.weight();
            total += entry.weight;
        }
        while total > budget || entries.len() >= MOST_TASKS {
            total -= entries.remove(0).weight;
        }
    }
}
