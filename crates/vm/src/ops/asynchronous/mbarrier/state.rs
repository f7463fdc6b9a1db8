//! The counts of a cluster's mbarriers. They are kept beside shared memory, with what a report needs to know.

use rustc_hash::FxHashMap;
use warpcheck_events::{Barrier, ClusterObserver, Threads};
use warpcheck_simd::{Lanes, Row, each_lane};

use super::report::{self, Invalid};
use crate::access::{Spot, Target};
use crate::code::Pc;
use crate::context::Cx;

/// The largest count of arrivals or of bytes.
pub(super) const MOST: u32 = (1 << 20) - 1;
/// What shared memory holds in place of a valid mbarrier. Any other value shows that a store has hit it.
const SEAL: [u8; 8] = *b"mbarrier";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Mbarrier {
    pub(super) rank: u8,
    pub(super) offset: u32,
}

impl From<Mbarrier> for Barrier {
    fn from(Mbarrier { rank, offset }: Mbarrier) -> Barrier {
        Barrier::Mbarrier { block: rank.into(), offset }
    }
}

#[derive(Default)]
pub(crate) struct Mbarriers(pub(super) FxHashMap<Mbarrier, State>);

impl Mbarriers {
    #[inline(always)]
    pub fn reset(&mut self) {
        self.0.clear();
    }
}

#[derive(Default)]
pub(super) struct State {
    pub life: Life,
    /// The arrivals that the next phase will need.
    pub count: u32,
    pub phase: Phase,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Life {
    #[default]
    Unborn,
    UsedEarly(Pc),
    Initialised(Pc),
    Invalidated(Pc),
}

#[derive(Default)]
pub(super) struct Phase {
    pub number: u64,
    pub arrived: u32,
    pub pending: u32,
    pub expected_bytes: u64,
    pub delivered_bytes: u64,
    pub last_arrival: Option<Pc>,
    pub last_expectation: Option<Pc>,
    pub last_delivery: Option<Pc>,
}

/// What each lane of an arrival does.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub count: u32,
    /// To expect.
    pub bytes: u32,
    pub drops: bool,
    pub may_complete: bool,
}

impl Arrival {
    pub const ONE: Arrival = Arrival { count: 1, bytes: 0, drops: false, may_complete: true };
}

/// What each lane found when it arrived.
#[derive(Default)]
pub(super) struct Seen {
    pub parity: Row,
    pub pending: Row,
}

impl Phase {
    fn is_complete(&self) -> bool {
        self.pending == 0 && self.expected_bytes == self.delivered_bytes
    }
}

impl Mbarrier {
    pub fn spot(self) -> Spot {
        Spot { target: Target::Shared(self.rank), offset: self.offset.into() }
    }

    fn state<'a>(self, cx: &'a mut Cx<'_>) -> &'a mut State {
        cx.cluster.mbarriers.0.entry(self).or_default()
    }

    pub(super) fn parity(self, cx: &mut Cx<'_>) -> u32 {
        self.state(cx).phase.number as u32 & 1
    }

    pub(super) fn why_invalid(self, cx: &Cx<'_>) -> Option<Invalid> {
        let mut held = [0; 8];
        cx.read(self.spot(), &mut held);
        match cx.cluster.mbarriers.0.get(&self).map_or(Life::Unborn, |state| state.life) {
            Life::Initialised(_) if held == SEAL => None,
            Life::Initialised(pc) => Some(Invalid::Overwritten(pc)),
            Life::Invalidated(pc) => Some(Invalid::Invalidated(pc)),
            Life::Unborn | Life::UsedEarly(_) => Some(Invalid::NotInitialised),
        }
    }

    /// Reports a use by `lanes` unless it is initialised.
    pub(super) fn check_valid(self, cx: &mut Cx<'_>, lanes: Lanes) -> bool {
        let Some(invalid) = self.why_invalid(cx) else { return true };
        let here = site(cx);
        if let life @ Life::Unborn = &mut self.state(cx).life {
            *life = Life::UsedEarly(here);
        }
        report::invalid(cx, self, lanes, invalid);
        false
    }

    pub(super) fn initialise(self, cx: &mut Cx<'_>, count: u32) {
        let state =
            State { life: Life::Initialised(site(cx)), count, phase: Phase { pending: count, ..Phase::default() } };
        if let Life::UsedEarly(user) = std::mem::replace(self.state(cx), state).life {
            report::initialised_late(cx, self, user);
        }
        cx.write(self.spot(), &SEAL);
        cx.cluster.changes.note();
        cx.observe(|observer, threads| observer.initialise(threads, self.into()));
    }

    pub(super) fn invalidate(self, cx: &mut Cx<'_>) {
        self.state(cx).life = Life::Invalidated(site(cx));
    }

    pub(super) fn expect(self, cx: &mut Cx<'_>, bytes: u32) {
        let here = Some(site(cx));
        let phase = &mut self.state(cx).phase;
        (phase.expected_bytes, phase.last_expectation) = (phase.expected_bytes + u64::from(bytes), here);
        self.settle(cx);
    }

    /// Counts bytes that have been copied.
    pub fn deliver(self, cx: &mut Cx<'_>, bytes: u32) {
        let here = Some(site(cx));
        let phase = &mut self.state(cx).phase;
        (phase.delivered_bytes, phase.last_delivery) = (phase.delivered_bytes + u64::from(bytes), here);
        self.settle(cx);
    }

    /// The active lanes arrive, lowest first. `tell` gets those of each phase, before that phase completes.
    pub(super) fn arrive(
        self,
        cx: &mut Cx<'_>,
        arrival: Arrival,
        tell: impl Fn(&mut dyn ClusterObserver, Threads),
    ) -> Seen {
        let (Arrival { count, bytes, drops, may_complete }, here) = (arrival, Some(site(cx)));
        let (mut seen, mut left) = (Seen::default(), cx.lanes());
        while left != 0 {
            let State { count: next_count, phase, .. } = self.state(cx);
            let (mut together, mut surplus) = (0, 0);
            for lane in each_lane(left) {
                together |= 1 << lane;
                (seen.parity[lane], seen.pending[lane]) = (phase.number as u32 & 1, phase.pending);
                surplus |= Lanes::from(count > phase.pending) << lane;
                let counted = count.min(phase.pending);
                (phase.pending, phase.arrived) = (phase.pending - counted, phase.arrived + counted);
                phase.expected_bytes += u64::from(bytes);
                *next_count = next_count.saturating_sub(if drops { count } else { 0 });
                if phase.is_complete() {
                    break;
                }
            }
            phase.last_arrival = here.filter(|_| count > 0).or(phase.last_arrival);
            phase.last_expectation = here.filter(|_| bytes > 0).or(phase.last_expectation);
            if phase.is_complete() && !may_complete {
                report::completes_unasked(cx, self, together);
            }
            if surplus != 0 {
                report::surplus(cx, self, surplus, count);
            }
            cx.with_lanes(together, |cx| cx.observe(&tell));
            self.settle(cx);
            left &= !together;
        }
        seen
    }

    fn settle(self, cx: &mut Cx<'_>) {
        cx.cluster.changes.note();
        let State { count, phase, .. } = self.state(cx);
        if phase.is_complete() {
            *phase = Phase { number: phase.number + 1, pending: *count, ..Phase::default() };
            cx.cluster.observer.iter_mut().for_each(|observer| observer.complete(self.into()));
        }
    }
}

fn site(cx: &Cx<'_>) -> Pc {
    cx.own_site(cx.first_lane())
}
