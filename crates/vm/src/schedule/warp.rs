//! A warp's registers, and where each of its lanes is.

use smallvec::SmallVec;
use warpcheck_simd::{Lanes, Registers};

use super::spin::Spins;
use crate::Kernel;
use crate::access::Local;
use crate::code::Pc;
use crate::ops::call::Calls;
use crate::ops::matrix::in_flight::InFlight;
use crate::undefined::Undefined;

#[derive(Clone, Copy)]
pub(super) struct Group {
    pub pc: Pc,
    pub lanes: Lanes,
}

/// Lanes that wait for others at a barrier, a collective or an aligned instruction.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub pc: Pc,
    pub lanes: Lanes,
    /// The barrier's number, or the collective's mask.
    pub key: u32,
}

/// Each live lane is running, runnable, resting or waiting.
pub(crate) struct Warp {
    pub registers: Registers,
    pub undefined: Undefined,
    pub local: Local,
    pub calls: Calls,
    pub in_flight: InFlight,
    /// Its block's rank in the cluster.
    pub block: usize,
    /// Its index in its block.
    pub index: usize,
    /// The lanes that exist and have not exited.
    pub live: Lanes,
    pub waiting: SmallVec<[Wait; 2]>,
    /// The lanes that have arrived in the cluster barrier's current phase.
    pub cluster_arrived: Lanes,
    /// The lanes whose phase of the cluster barrier has completed, but that have not waited for it yet.
    pub cluster_passed: Lanes,
    /// By falling `pc`, so the next to run is last.
    pub(super) runnable: SmallVec<[Group; 4]>,
    /// Lanes that spin, and have given way until the warp's next turn.
    pub(super) resting: SmallVec<[Group; 2]>,
    pub(super) spins: Spins,
}

impl Warp {
    pub(super) fn new(kernel: &Kernel, block: usize, index: usize) -> Warp {
        Warp {
            registers: Registers::with_level(kernel.rows, kernel.image.level),
            undefined: Undefined::new(kernel.rows),
            local: Local::default(),
            calls: Calls::default(),
            in_flight: InFlight::default(),
            block,
            index,
            live: 0,
            waiting: SmallVec::new(),
            cluster_arrived: 0,
            cluster_passed: 0,
            runnable: SmallVec::new(),
            resting: SmallVec::new(),
            spins: Spins::default(),
        }
    }

    /// Readies a warp that is new or has exited to run from `entry`.
    #[inline(always)]
    pub(super) fn start(&mut self, entry: Pc, lanes: Lanes) {
        self.undefined.reset();
        self.calls.reset();
        self.in_flight.reset();
        self.registers.activate(lanes);
        (self.live, self.cluster_arrived, self.cluster_passed) = (lanes, 0, 0);
        self.spins.reset();
        self.runnable.push(Group { pc: entry, lanes });
    }

    /// Makes lanes runnable, together with any that are at `pc` already.
    #[inline]
    pub fn schedule(&mut self, pc: Pc, lanes: Lanes) {
        if lanes == 0 {
            return;
        }
        let later = self.runnable.iter().take_while(|group| group.pc > pc).count();
        match self.runnable.get_mut(later) {
            Some(group) if group.pc == pc => group.lanes |= lanes,
            Some(_) => self.runnable.insert(later, Group { pc, lanes }),
            None => self.runnable.push(Group { pc, lanes }),
        }
    }

    #[inline]
    pub fn wait(&mut self, pc: Pc, lanes: Lanes, key: u32) {
        match self.waiting.iter_mut().find(|wait| (wait.pc, wait.key) == (pc, key)) {
            Some(wait) => wait.lanes |= lanes,
            None => self.waiting.push(Wait { pc, lanes, key }),
        }
    }

    #[inline]
    pub(super) fn can_run(&self) -> bool {
        !(self.runnable.is_empty() && self.resting.is_empty())
    }

    #[inline]
    pub fn waiting_lanes(&self) -> Lanes {
        self.waiting.iter().fold(0, |all, wait| all | wait.lanes)
    }
}
