//! A block's barriers and the cluster's. Lanes only sign in here; the scheduler counts them and lets them go.

use warpcheck_events::{Barrier, Order, Scope};
use warpcheck_ptx::{Instruction, Opcode, Operand, Type};
use warpcheck_simd::{LANES, Slot};

use super::fence;
use crate::code::{Action, Predicate, Role};
use crate::context::{Cx, Stop, for_each_group};
use crate::lower::{Builder, Result};

pub(crate) const BARRIERS: usize = 16;

pub(crate) enum BarrierOp {
    Named(Named),
    ClusterArrive(Order),
    ClusterWait,
    /// `wgmma.wait_group`, with the number of groups that it leaves pending.
    WarpgroupWait(u32),
}

pub(crate) struct Named {
    id: Slot,
    has_constant_id: bool,
    /// In threads. Without one, the barrier is for the whole block.
    pub count: Option<Slot>,
    pub mode: Mode,
    pub is_aligned: bool,
    /// See [`Builder::rounds`].
    pub rounds: Vec<Slot>,
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Wait,
    Arrive,
}

pub(crate) struct Reduction {
    pub vote: Predicate,
    pub result: Slot,
    /// From the numbers of ayes and of voters.
    pub combine: fn(u32, u32) -> u32,
}

/// Whether this is a barrier that orders some threads only.
pub(super) fn is_partial(instruction: &Instruction) -> bool {
    let without_count = if instruction.has("red") { 3 } else { 1 };
    let is_named = matches!(instruction.opcode, Opcode::Bar | Opcode::Barrier);
    instruction.opcode == Opcode::BarrierCluster || (is_named && instruction.operands.len() > without_count)
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    Ok(Action::Barrier(Box::new(match (instruction.opcode, instruction.has("arrive")) {
        (Opcode::BarrierCluster, true) => BarrierOp::ClusterArrive(fence::order(instruction).unwrap_or(Order::Release)),
        (Opcode::BarrierCluster, false) => BarrierOp::ClusterWait,
        _ => BarrierOp::Named(named(builder, instruction)?),
    })))
}

fn named(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Named> {
    let (operands, reduction) = match &instruction.operands[..] {
        [result, operands @ .., vote] if instruction.has("red") => {
            let combine: fn(u32, u32) -> u32 = match (instruction.has("popc"), instruction.has("and")) {
                (true, _) => |ayes, _| ayes,
                (_, true) => |ayes, voters| u32::from(ayes == voters).wrapping_neg(),
                _ => |ayes, _| u32::from(ayes > 0).wrapping_neg(),
            };
            let (vote, result) = (builder.predicate(vote, Role::Control)?, builder.result(result, Type::B32)?);
            (operands, Some(Reduction { vote, result, combine }))
        }
        operands => (operands, None),
    };
    let [id, count @ ..] = operands else { return builder.refuse() };
    Ok(Named {
        id: builder.control(id, Type::U32)?,
        has_constant_id: matches!(id, Operand::Immediate(_)),
        count: count.first().map(|count| builder.control(count, Type::U32)).transpose()?,
        mode: if instruction.has("arrive") { Mode::Arrive } else { Mode::Wait },
        is_aligned: instruction.opcode == Opcode::Bar || instruction.has("aligned"),
        rounds: builder.rounds(),
        reduction,
    })
}

impl BarrierOp {
    #[inline(always)]
    pub fn arrive(&self, cx: &mut Cx<'_>) -> std::result::Result<(), Stop> {
        let lanes = cx.lanes();
        match *self {
            BarrierOp::Named(ref named) if named.has_constant_id => return named.sign_in(cx),
            BarrierOp::Named(ref named) => {
                return for_each_group(
                    cx,
                    &[named.id],
                    #[inline(always)]
                    |cx| named.sign_in(cx),
                );
            }
            BarrierOp::ClusterArrive(order) => {
                cx.warp.cluster_arrived |= lanes;
                cx.cluster.is_barrier_open = true;
                cx.observe(|observer, threads| observer.arrive(threads, Barrier::Cluster, order, Scope::Cluster));
                cx.warp.schedule(cx.pc + 1, lanes);
            }
            BarrierOp::WarpgroupWait(_) => cx.warp.wait(cx.pc, lanes, 0),
            BarrierOp::ClusterWait => {
                let (passed, early) = (lanes & cx.warp.cluster_passed, lanes & !cx.warp.cluster_passed);
                if early != 0 {
                    cx.warp.wait(cx.pc, early, 0);
                }
                if passed != 0 {
                    cx.warp.registers.activate(passed);
                    leave_cluster_barrier(cx);
                }
            }
        }
        Ok(())
    }
}

impl Named {
    #[inline(always)]
    fn sign_in(&self, cx: &mut Cx<'_>) -> std::result::Result<(), Stop> {
        let (lanes, lane) = (cx.lanes(), cx.first_lane());
        let id = cx.word(self.id, lane);
        if id as usize >= BARRIERS {
            let message = format!("there is no barrier {id}: a block has {BARRIERS}");
            return Err(cx.trap(lanes, message, "names a barrier that does not exist", "use a number from 0 to 15"));
        }
        if let Some(count) = self.count.map(|count| cx.word(count, lane))
            && !(count as usize).is_multiple_of(LANES)
        {
            let message = format!("a barrier's thread count must be a multiple of {LANES}, but is {count}");
            return Err(cx.trap(lanes, message, "barriers count whole warps", "round the count up to whole warps"));
        }
        cx.warp.wait(cx.pc, lanes, id);
        Ok(())
    }
}

/// The active lanes have seen the cluster barrier's phase complete.
pub(crate) fn leave_cluster_barrier(cx: &mut Cx<'_>) {
    let lanes = cx.lanes();
    cx.warp.cluster_passed &= !lanes;
    cx.observe(|observer, threads| observer.depart(threads, Barrier::Cluster, Order::Acquire, Scope::Cluster));
    cx.warp.schedule(cx.pc + 1, lanes);
}
