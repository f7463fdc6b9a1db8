//! The registers that a `wgmma` holds until its group has been waited for, and the instructions that manage groups.
//!
//! A group belongs to the four warps of a warpgroup. Once one of them has waited for it, it is complete in all:
//! CUTLASS lets a single thread release a stage of shared memory then.

use std::collections::VecDeque;

use warpcheck_events::Queue;
use warpcheck_ptx::{Instruction, Opcode};
use warpcheck_report::{Finding, Rule, Severity};
use warpcheck_simd::Slot;

use super::{by_whole_warp, immediate};
use crate::code::{Action, Pc};
use crate::context::Cx;
use crate::faults::Fault;
use crate::lower::{Builder, Result};
use crate::ops::barrier::BarrierOp;

/// One warp's products, numbered from 1.
#[derive(Default)]
pub(crate) struct InFlight {
    pub issued: u64,
    /// For each committed group that has not been waited for, oldest first, the number of its last product.
    groups: VecDeque<u64>,
    is_fenced: bool,
    /// By slot.
    holds: Vec<Option<Hold>>,
    /// The slots that have a hold, and maybe some more.
    held: Vec<Slot>,
}

#[derive(Clone, Copy)]
struct Hold {
    product: u64,
    pc: Pc,
    role: Held,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Held {
    /// It may still be read.
    Factor,
    Accumulator,
    /// Compilers `mov` accumulators in flight, and the assembler makes both one register. It may be overwritten.
    Copy,
}

impl InFlight {
    #[inline(always)]
    pub fn reset(&mut self) {
        if self.is_fenced || !self.groups.is_empty() {
            *self = InFlight::default();
        }
    }

    /// The last product that a wait for all but `pending` groups covers, or 0.
    pub fn awaited(&self, pending: u32) -> u64 {
        self.groups.iter().rev().nth(pending as usize).copied().unwrap_or(0)
    }

    fn get(&self, slot: Slot) -> Option<Hold> {
        *self.holds.get(slot.index())?
    }
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    Ok(match instruction.opcode {
        Opcode::WgmmaFence => by_whole_warp(|cx| cx.warp.in_flight.is_fenced = true),
        Opcode::WgmmaCommitGroup => by_whole_warp(|cx| {
            cx.warp.in_flight.groups.push_back(cx.warp.in_flight.issued);
            cx.observe(|observer, threads| observer.commit_group(threads, Queue::Wgmma));
        }),
        _ => {
            let [pending] = builder.operands(instruction)?;
            Action::Barrier(Box::new(BarrierOp::WarpgroupWait(immediate(builder, pending)? as u32)))
        }
    })
}

/// The warp has started a product with these registers.
pub(super) fn issue(cx: &mut Cx<'_>, factors: &[Slot], accumulators: &[Slot]) {
    if !std::mem::replace(&mut cx.warp.in_flight.is_fenced, true) {
        cx.report(Fault::at(Rule::AsyncHazard, cx.pc), cx.lanes(), |cx, lane| {
            Finding::new(Rule::AsyncHazard, Severity::Warning, "no `wgmma.fence` comes before a warp's first `wgmma`")
                .at(cx.stack(lane), "may start before its registers are ready")
                .help("run `wgmma.fence.sync.aligned` after setting the accumulators, and before this")
        });
    }
    cx.warp.in_flight.issued += 1;
    // An unoptimised build stores every result at once. The assembler then waits after each product.
    if cx.kernel().image.module.target.iter().any(|word| word == "debug") {
        return;
    }
    let mut accumulating = factors.iter().filter_map(|&slot| cx.warp.in_flight.get(slot));
    if let Some(hold) = accumulating.find(|hold| hold.role != Held::Factor) {
        report(cx, hold, "read");
    }
    let (product, pc) = (cx.warp.in_flight.issued, cx.pc);
    for (slots, role) in [(factors, Held::Factor), (accumulators, Held::Accumulator)] {
        slots.iter().for_each(|&slot| set(cx, slot, Some(Hold { product, pc, role })));
    }
}

/// The active lanes pass a `wgmma.wait_group`. The rest of the warpgroup has issued the products that it covers.
pub(crate) fn finish_wait(cx: &mut Cx<'_>, pending: u32) {
    let in_flight = &mut cx.warp.in_flight;
    let awaited = in_flight.awaited(pending);
    in_flight.groups.drain(..in_flight.groups.len().saturating_sub(pending as usize));
    let mut held = std::mem::take(&mut in_flight.held);
    held.retain(|&slot| {
        let stays = cx.warp.in_flight.get(slot).is_some_and(|hold| hold.product > awaited);
        if !stays {
            set(cx, slot, None);
        }
        stays
    });
    cx.warp.in_flight.held = held;
    cx.observe(|observer, threads| observer.wait_group(threads, Queue::Wgmma, pending, false));
    cx.warp.schedule(cx.pc + 1, cx.lanes());
}

/// Checks an operation that may touch a held register, before it runs.
pub(crate) fn check(cx: &mut Cx<'_>) {
    if cx.warp.in_flight.held.is_empty() {
        return;
    }
    let (info, opcode) = (&cx.kernel().infos[cx.pc], cx.kernel().instruction_at(cx.pc).map(|it| it.opcode));
    if opcode == Some(Opcode::WgmmaMmaAsync) {
        return;
    }
    let mut sources = info.reads.iter().filter_map(|read| cx.warp.in_flight.get(read.slot));
    let source = sources.find(|hold| hold.role != Held::Factor);
    let copied = source.filter(|_| opcode == Some(Opcode::Mov));
    if let (Some(hold), None) = (source, copied) {
        report(cx, hold, "read");
    }
    for &slot in &info.writes {
        match (cx.warp.in_flight.get(slot), copied) {
            (Some(Hold { role: Held::Accumulator, .. }), Some(_)) | (None, None) => {}
            (Some(hold), _) if hold.role != Held::Copy => report(cx, hold, "written"),
            _ => set(cx, slot, copied.map(|hold| Hold { role: Held::Copy, ..hold })),
        }
    }
}

fn set(cx: &mut Cx<'_>, slot: Slot, hold: Option<Hold>) {
    let (rows, InFlight { holds, held, .. }) = (cx.launch.kernel.rows, &mut cx.warp.in_flight);
    holds.resize(rows, None);
    if std::mem::replace(&mut holds[slot.index()], hold).is_some() != hold.is_some() {
        held.extend(hold.map(|_| slot));
        cx.warp.undefined.hold(slot, hold.is_some());
    }
}

#[cold]
fn report(cx: &mut Cx<'_>, hold: Hold, verb: &str) {
    let fault = Fault::at(Rule::AsyncHazard, cx.pc).because(format!("registers of {}", hold.pc));
    cx.report(fault, cx.lanes(), |cx, lane| {
        let register = if hold.role == Held::Factor { "a register of A" } else { "an accumulator" };
        let newer = cx.warp.in_flight.groups.iter().rev().take_while(|&&last| last >= hold.product).count();
        let help = match newer.checked_sub(1) {
            None => "first run `wgmma.commit_group`, and then `wgmma.wait_group 0`".into(),
            Some(newer) => format!(
                "first run `wgmma.wait_group {newer}`; in inline asm, name the accumulators as its \"+f\" operands"
            ),
        };
        Finding::error(Rule::AsyncHazard, format!("{register} is {verb} while a `wgmma` still uses it"))
            .at(cx.stack(lane), format!("{verb} here, before the wait"))
            .at(cx.kernel().stack(hold.pc, std::iter::empty()), "the `wgmma` starts here")
            .help(help)
    });
}
