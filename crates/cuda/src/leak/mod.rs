//! The `leak` rule: a block is lost if no word of the program's host or device memory points into it.
//!
//! The search runs as the process starts to exit, before destructors take its pools and statics apart. The report
//! comes after them, so a block that one of them frees is no leak.

mod heap;
mod search;

use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_device::Device;
use warpcheck_memory::{Kind, Region};
use warpcheck_report::{Finding, Message, Rule, Severity};

use crate::process::{session, stack::Stack};

/// For each call stack that has allocated, the id of its block if it has made only one.
static SITES: LazyLock<Mutex<FxHashMap<Stack, Option<u64>>>> = LazyLock::new(Mutex::default);

/// The ids of the blocks that are lost.
static LOST: OnceLock<FxHashSet<u64>> = OnceLock::new();

pub fn allocated(stack: &Stack, region: &Region) {
    SITES.lock().entry(stack.clone()).and_modify(|only| *only = None).or_insert(Some(region.id));
}

/// Only the first call searches. Until `main` has returned, the frames on the stack count as the program's memory.
pub fn search(device: &Device, main_has_returned: bool) -> &'static FxHashSet<u64> {
    LOST.get_or_init(|| {
        let (session, blocks) = (session::current(), device.unfreed());
        if blocks.is_empty() || !session.checks.contains(Rule::Leak) || session.full_leak_check || search::is_futile() {
            return FxHashSet::default();
        }
        search::unreferenced(device, &blocks, main_has_returned)
    })
}

pub fn report(device: &Device) {
    let (lost, reports_all) = (search(device, false), session::current().full_leak_check);
    let made_once: FxHashSet<u64> = SITES.lock().values().flatten().copied().collect();
    let mut sites: Vec<Vec<_>> = Vec::new();
    let mut index = FxHashMap::default();
    for block in device.unfreed().iter().filter(|block| reports_all || lost.contains(&block.region.id)) {
        let site = *index.entry(block.region.origin.locations()).or_insert(sites.len());
        sites.resize_with(index.len(), Vec::new);
        sites[site].push(block.region.clone());
    }
    for regions in sites {
        let (first, bytes) = (&regions[0], regions.iter().map(|region| region.size).sum::<u64>());
        let locations = first.origin.locations();
        let function = locations.first().and_then(|location| location.function.as_deref()).unwrap_or_default();
        let is_mains = made_once.contains(&first.id) && function.split('+').next() == Some("main");
        let subject = match regions.len() {
            1 => format!("{first} is"),
            count => format!("{count} blocks of {bytes} bytes in all are"),
        };
        let (severity, rest) = match (reports_all, is_mains) {
            (true, _) => (Severity::Error, "never freed"),
            (false, true) => (Severity::Note, "left for the exit to free"),
            (false, false) => (Severity::Error, "never freed, and lost: no pointer is left at exit"),
        };
        let free = match first.kind {
            Kind::Pinned => "cudaFreeHost",
            Kind::Array => "cudaFreeArray",
            Kind::Heap => "free, in a kernel,",
            _ => "cudaFree",
        };
        let finding = Finding::new(Rule::Leak, severity, format!("{subject} {rest}")).at(locations, "allocated here");
        let finding = finding.help(format!("call {free} on every path, early returns included"));
        session::send(Message::Finding(Finding { count: regions.len() as u64, ..finding }));
    }
}
