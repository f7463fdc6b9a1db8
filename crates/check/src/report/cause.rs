//! Works out which barrier, fence, scope or wait is missing, while the clocks are still at hand.

use warpcheck_events::{Barrier, Order, Queue, Site, Strength};

use super::{Conflict, Side, Verdict};
use crate::clock::Layer;
use crate::order::Ordering;
use crate::stamp::{Reach, Stamp, Via};

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// Nothing orders the threads. This is the latest block barrier that the later one has passed.
    NoBarrier {
        since: Site,
    },
    /// Both accesses are atomic, but not towards each other.
    NarrowAtomic,
    /// The later thread's block has read a flag here that publishes the earlier access.
    NoAcquire {
        poll: Site,
    },
    /// This fence, or this read of a flag, does not reach the other thread.
    NarrowScope {
        site: Site,
    },
    /// The later thread's block has read a flag here, which does not publish the earlier access.
    NoRelease {
        poll: Site,
    },
    UnpublishedMbarrier,
    NoProxyFence,
    NoWait(Queue),
    NoCommit {
        queue: Queue,
        wait: Site,
    },
    /// The wait leaves `pending` groups in flight, and only `newer` were committed after the operation's.
    WaitsForTooFew {
        wait: Site,
        pending: u32,
        newer: usize,
    },
    WaitsForReadsOnly {
        wait: Site,
    },
    /// The issuing thread has waited, but the other thread has not heard.
    NoBarrierAfterWait {
        wait: Site,
    },
    NoMbarrierWait(Option<Barrier>),
}

impl Cause {
    pub fn between_clusters(conflict: &Conflict) -> Cause {
        let are_strong = conflict.earlier.stamp.reach.min(conflict.later.stamp.reach) != Reach::Weak;
        if are_strong && conflict.verdict == Verdict::Race {
            Cause::NarrowAtomic
        } else {
            Cause::NoBarrier { since: Site(0) }
        }
    }

    pub fn diagnose(conflict: &Conflict, order: &Ordering) -> Cause {
        let Conflict { earlier, later: Side { stamp: later, .. }, verdict, .. } = *conflict;
        let specific = match (verdict, Cause::between_clusters(conflict)) {
            (Verdict::Unfenced | Verdict::UnfencedOverwrite, _) => Some(Cause::NoProxyFence),
            (Verdict::Lockstep | Verdict::SameValue, _) => None,
            (_, Cause::NarrowAtomic) => Some(Cause::NarrowAtomic),
            _ if earlier.stamp.via != Via::Thread && earlier.stamp.cluster == later.cluster => {
                Some(in_flight(earlier, order))
            }
            _ => broken_handover(earlier, &later, order),
        };
        specific.unwrap_or(Cause::NoBarrier { since: order.latest_barrier(later.warp.block()) })
    }
}

fn in_flight(Side { stamp, lane }: Side, order: &Ordering) -> Cause {
    let Some(queue) = stamp.via.queue() else { return Cause::NoMbarrierWait(order.numbered_barrier(stamp.barrier)) };
    let (groups, lane) = (order.groups(stamp.warp, queue), lane.unwrap_or(0));
    let Some(wait) = groups.latest_wait else { return Cause::NoWait(queue) };
    if order.known_to_any(stamp.warp, 1 << lane, &stamp, Layer::Done) >> lane & 1 != 0 {
        return Cause::NoBarrierAfterWait { wait: wait.site };
    }
    match groups.committed(lane, stamp.time, wait.time) {
        // The times of `wgmma` count groups, so they cannot tell whether the wait came first.
        0 if wait.time < stamp.time || queue == Queue::Wgmma => Cause::NoWait(queue),
        0 => Cause::NoCommit { queue, wait: wait.site },
        count if count <= wait.pending as usize => {
            Cause::WaitsForTooFew { wait: wait.site, pending: wait.pending, newer: count - 1 }
        }
        _ if wait.reads_only => Cause::WaitsForReadsOnly { wait: wait.site },
        _ => Cause::NoWait(queue),
    }
}

/// If the later thread's block has read a flag, the half of the release and acquire pattern that fails.
fn broken_handover(earlier: Side, later: &Stamp, order: &Ordering) -> Option<Cause> {
    let (block, distance) = (later.warp.block(), earlier.stamp.distance(later));
    let (poll, reach) = order.latest_poll(block)?;
    let is_narrow = |scope| Reach::of(Strength::Strong(Order::Relaxed, scope)) < distance;
    Some(match order.latest_fence(later.warp) {
        _ if reach < distance => Cause::NarrowScope { site: poll },
        Some((site, scope)) if is_narrow(scope) => Cause::NarrowScope { site },
        _ if order.observed_by_block(block, &earlier.stamp, earlier.lane?) => Cause::NoAcquire { poll },
        _ if distance == Reach::Block && order.latest_barrier(block) > poll => return None,
        _ => Cause::NoRelease { poll },
    })
}
