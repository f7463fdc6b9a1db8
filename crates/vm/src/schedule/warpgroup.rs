//! Holds a warp at `wgmma.wait_group` until the other three of its warpgroup have issued the same products.

use warpcheck_report::{Finding, Rule};

use super::Wait;
use super::barriers::barrier_at;
use super::cluster::Resident;
use crate::code::Pc;
use crate::faults::Fault;
use crate::launch::Launched;
use crate::ops::barrier::BarrierOp;
use crate::ops::matrix::in_flight;

const WARPS: usize = 4;

/// The number of groups that the wait at `pc` leaves pending.
pub(super) fn wait_at(launch: &Launched, pc: Pc) -> Option<u32> {
    if let BarrierOp::WarpgroupWait(pending) = *barrier_at(launch, pc)? { Some(pending) } else { None }
}

impl Resident {
    /// Lets go of the warps that have been waiting for this one, and of this one.
    #[inline]
    pub(super) fn settle_warpgroup(&mut self, launch: &Launched, index: usize) {
        if launch.kernel.has_warpgroups {
            self.release_warpgroup(launch, index);
        }
    }

    fn release_warpgroup(&mut self, launch: &Launched, index: usize) {
        let place = self.warps[index].index;
        let first = index - place % WARPS;
        let members = first..(first + WARPS).min(index - place + launch.geometry.warps_per_block());
        for member in members.clone() {
            let mut waits = self.warps[member].waiting.iter().enumerate();
            let found = waits.find_map(|(position, wait)| Some((position, wait_at(launch, wait.pc)?)));
            let Some((position, pending)) = found else { continue };
            let awaited = self.warps[member].in_flight.awaited(pending);
            let behind = || self.warps[members.clone()].iter().filter(|warp| warp.in_flight.issued < awaited);
            if behind().any(|warp| warp.live != 0) {
                continue;
            }
            let present = members.len() - behind().count();
            let Wait { pc, lanes, .. } = self.warps[member].waiting.swap_remove(position);
            let cx = &mut self.context(launch, member, pc);
            cx.warp.registers.activate(lanes);
            if awaited > 0 && present < WARPS {
                cx.report(Fault::at(Rule::BarrierDivergence, pc), lanes, |cx, lane| {
                    Finding::error(Rule::BarrierDivergence, "only part of a warpgroup runs a `wgmma`")
                        .at(cx.stack(lane), format!("waits for a product that {present} of the {WARPS} warps started"))
                        .help("run it in all 128 threads from a multiple of 128, and launch whole warpgroups")
                });
            }
            in_flight::finish_wait(cx, pending);
        }
    }
}
