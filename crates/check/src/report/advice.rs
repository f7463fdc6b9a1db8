//! Says what to add, and where.

use warpcheck_events::{AccessKind, Barrier, KernelInfo, Queue, Site};

use super::wording::line;
use super::{Cause, Conflict, Verdict};
use crate::stamp::{Reach, Stamp};

pub struct Advice {
    pub help: String,
    /// A third place to show.
    pub culprit: Option<(Site, String)>,
}

pub fn advise(kernel: &dyn KernelInfo, conflict: &Conflict, cause: Cause) -> Advice {
    let (earlier, later) = (conflict.earlier.stamp, conflict.later.stamp);
    let at = |site| line(kernel, site);
    let first = at(earlier.site);
    let second = if conflict.verdict == Verdict::Abandoned { "the block exits".into() } else { at(later.site) };
    let is_sure = conflict.earlier.lane.and(conflict.later.lane).is_some();
    let distance = if is_sure { earlier.distance(&later) } else { Reach::Gpu };
    let barrier = match distance {
        Reach::Block if conflict.verdict == Verdict::Lockstep => "`__syncwarp()`",
        Reach::Block => "`__syncthreads()`",
        Reach::Cluster => "`cluster.sync()`",
        _ => "`grid.sync()`",
    };
    let fence = if distance == Reach::Block { "`__threadfence_block()`" } else { "`__threadfence()`" };
    let is_one_thread = earlier.same_warp(&later) && conflict.earlier.lane == conflict.later.lane;
    let then_meet = if is_one_thread { String::new() } else { format!(", and then {barrier},") };
    let (help, culprit) = match cause {
        Cause::NoBarrier { since } => (missing_barrier(kernel, conflict, distance, barrier, since), None),
        Cause::NarrowAtomic => {
            let narrow = if earlier.reach < later.reach { first } else { second };
            let scope = if distance == Reach::Cluster { "`.cluster`" } else { "`.gpu`" };
            (
                format!(
                    "widen the scope at {narrow} to {scope}: use `atomicAdd`, not `atomicAdd_block`, or `cuda::thread_scope_device`"
                ),
                None,
            )
        }
        Cause::NoAcquire { poll } => (
            format!("put {fence} after {} and before {second}, or make that read an acquire", at(poll)),
            Some((poll, "sees that the other thread is done, but no acquire fence follows".into())),
        ),
        Cause::NarrowScope { site } => (
            format!(
                "widen the scope at {} to hold both threads: use `__threadfence()` and atomics without `_block`",
                at(site)
            ),
            Some((site, "its scope does not reach the other thread".into())),
        ),
        Cause::NoRelease { poll } => (
            format!(
                "if the flag or lock read at {} is meant to order them, put {fence} between {first} and the write that \
                 sets it, and give that write the same scope; otherwise put {barrier} between the accesses",
                at(poll)
            ),
            Some((poll, "reads a flag, but the other access was not released through it".into())),
        ),
        Cause::UnpublishedMbarrier => {
            (format!("put {barrier} after the `mbarrier.init` at {first} and before {second}"), None)
        }
        Cause::NoProxyFence => (
            format!(
                "have the writing threads run `fence.proxy.async` after {first}, before the barrier that leads to {second}"
            ),
            None,
        ),
        Cause::NoWait(queue) => {
            let wait = match queue {
                Queue::CpAsync => "`cp.async.wait_group` or `cp.async.wait_all`",
                Queue::Bulk if earlier.writes() => "`cp.async.bulk.wait_group`",
                Queue::Bulk => "`cp.async.bulk.wait_group.read`",
                Queue::Wgmma => "`wgmma.wait_group`",
            };
            (
                format!("have the thread that runs {first} commit it and wait with {wait}{then_meet} before {second}"),
                None,
            )
        }
        Cause::NoCommit { queue, wait } => {
            let commit = if queue == Queue::Bulk { "cp.async.bulk.commit_group" } else { "cp.async.commit_group" };
            let label = "waits only for committed groups, and the copy is in none";
            (format!("put `{commit}` after {first} and before {}", at(wait)), Some((wait, label.into())))
        }
        Cause::WaitsForTooFew { wait, pending, newer } => (
            format!(
                "wait with a count of {newer}{then_meet} before {second}; at the tail of a pipeline, commit an \
                 empty group in each round that issues nothing"
            ),
            Some((wait, format!("a count of {pending} leaves the group of that operation in flight"))),
        ),
        Cause::WaitsForReadsOnly { wait } => (
            format!("drop `.read` from the wait at {}", at(wait)),
            Some((wait, "waits until the source is read, not until the target is written".into())),
        ),
        Cause::NoBarrierAfterWait { wait } => (
            format!("put {barrier} after the wait at {} and before {second}", at(wait)),
            Some((wait, "tells only the waiting thread that its own operations are complete".into())),
        ),
        Cause::NoMbarrierWait(mbarrier) => {
            let name = mbarrier_name(kernel, mbarrier);
            (
                format!(
                    "before {second}, wait with `mbarrier.try_wait` for the phase of {name} that the copy completes"
                ),
                None,
            )
        }
    };
    Advice { help, culprit }
}

fn missing_barrier(
    kernel: &dyn KernelInfo,
    conflict: &Conflict,
    distance: Reach,
    barrier: &str,
    since: Site,
) -> String {
    let (earlier, later) = (conflict.earlier.stamp, conflict.later.stamp);
    let is_store = |stamp: Stamp| stamp.kind == AccessKind::Write;
    if conflict.verdict == Verdict::SameValue {
        return "this is harmless while the values agree; to be sure, let one thread store, or use a relaxed atomic store".into();
    }
    if earlier.site == later.site && is_store(later) {
        return format!(
            "give each thread its own element, let one thread store, or update it atomically; if they store in different rounds of a loop, put {barrier} between the rounds"
        );
    }
    // Both threads have come from the same barrier, so the access that is nearer to it is meant to be first.
    let mut sites = [earlier.site, later.site];
    sites.sort_by_key(|site| site.0.wrapping_sub(since.0));
    let [first, second] = sites.map(|site| line(kernel, site));
    let place = match sites[0] > sites[1] {
        _ if first == second => format!("between the two accesses at {first}"),
        _ if distance == Reach::Gpu => format!("between {first} and {second}"),
        true => format!("after {first} and before the loop comes round to {second}"),
        false => format!("after {first} and before {second}"),
    };
    let atomically = if first == second { "update it atomically, or " } else { "" };
    let features = kernel.features();
    match distance {
        Reach::Gpu if features.fences && !features.grid_fences && !features.async_proxy => format!(
            "no fence of this kernel reaches another block: if a flag or lock is meant to come {place}, use \
             `__threadfence()` before it is set and after it is read, not `__threadfence_block()`"
        ),
        Reach::Gpu => format!(
            "no barrier spans blocks: {atomically}split the kernel {place}, or put {barrier} there in a cooperative \
             launch; a flag or lock orders blocks only with `__threadfence()` before it is set and after it is read"
        ),
        Reach::Block if earlier.same_warp(&later) && conflict.verdict == Verdict::Race => {
            format!("{atomically}put {barrier} {place}; lanes need not run in lockstep, and shuffles order no memory")
        }
        Reach::Block if features.partial_barriers => format!(
            "{atomically}put {barrier} {place}; a named barrier or mbarrier orders only the threads that arrive at it, \
             so call `__syncwarp()` before one lane arrives for its warp"
        ),
        _ => format!("{atomically}put {barrier} {place}"),
    }
}

fn mbarrier_name(kernel: &dyn KernelInfo, mbarrier: Option<Barrier>) -> String {
    if let Some(Barrier::Mbarrier { offset, .. }) = mbarrier
        && let Some(object) = kernel.shared_objects().iter().rfind(|object| object.offset <= offset)
    {
        return format!("the mbarrier at offset {} of {}", offset - object.offset, object.description);
    }
    "its mbarrier".into()
}
