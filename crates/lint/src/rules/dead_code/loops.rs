//! A loop whose inline asm computes the same thing in every round, or something that nothing uses, or has
//! already been moved out of it.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use warpcheck_analysis::{BlockId, Loop, ValueId};
use warpcheck_ptx::{InstId, Instruction, Opcode};
use warpcheck_report::{Rule, Severity};

use super::timing::Interval;
use super::{CHAIN_THE_ROUNDS, Usage, is_movable, is_own_asm};
use crate::out::Out;
use crate::routine::Routine;

/// How many instructions may stand between hoisted asm and its loop.
const LONGEST_PRELUDE: usize = 4;

pub(super) fn check(routine: &Routine<'_>, out: &mut Out<'_>, usage: &Usage<'_>, timed: &[Interval]) {
    let flow = &routine.flow;
    let is_innermost = |&(index, of): &(usize, &Loop)| {
        flow.nest.loops.get(index + 1).is_none_or(|next| !of.positions.contains(&next.positions.start))
    };
    let productive = OnceCell::new();
    for (_, of) in flow.nest.loops.iter().enumerate().filter(is_innermost) {
        let body = || flow.nest.blocks(of).iter().flat_map(|&block| flow.instructions(block));
        let is_timed = body().take(1).any(|first| timed.iter().any(|interval| interval.contains(first)));
        let is_inert = body().all(|id| is_movable(flow.instruction(id)) || flow.instruction(id).opcode == Opcode::Bra);
        // A loop that stores or waits has a purpose, whatever becomes of its asm.
        if !is_inert && !is_timed {
            continue;
        }
        let work: Vec<_> = body().filter(|&id| is_own_asm(routine, id)).collect();
        let Some(&last) = work.last() else {
            if body().all(|id| only_counts(flow.instruction(id)))
                && !productive.get_or_init(|| productive_loops(routine)).contains(&of.header)
            {
                report_empty(routine, out, of, is_timed);
            }
            continue;
        };
        let changing = changing_values(routine, of);
        let is_invariant = |id: InstId| flow.ssa.results(id).all(|result| !changing.contains(&result));
        let control = control_values(routine, of);
        let steers = |id: InstId| flow.ssa.results(id).any(|result| control.contains(&result));
        let can_move =
            |id: InstId| is_inert || (is_movable(flow.instruction(id)) && flow.instruction(id).opcode != Opcode::Ld);
        if !work.iter().all(|&id| can_move(id) && !steers(id) && (is_invariant(id) || usage.is_dead(id))) {
            continue;
        }
        let is_idle = is_inert && body().all(|id| is_invariant(id) || steers(id) || usage.is_dead(id));
        let severity = if is_idle || is_timed { Severity::Warning } else { Severity::Note };
        out.report(Rule::DeadCode, severity, last, |draft| {
            let back = flow.nest.blocks(of).last().and_then(|&block| flow.instructions(block).next_back());
            let (message, label, help) = match work.iter().all(|&id| usage.is_dead(id)) {
                true => (
                    "nothing uses the result of this asm, so it is removed from its loop",
                    "the assembler drops this, `volatile` or not",
                    "store the result after the loop, or feed it into a value that is stored",
                ),
                false => (
                    "this asm computes the same value in every round, so it runs only once",
                    "its inputs do not change, and the assembler hoists it, `volatile` or not",
                    CHAIN_THE_ROUNDS,
                ),
            };
            let left = if is_idle { "this loop is left with nothing to do" } else { "it is moved out of this loop" };
            draft
                .saying(message)
                .at(routine.locations(last), label)
                .at(back.and_then(|it| routine.location(it)), left)
                .help(help)
        });
    }
}

fn only_counts(instruction: &Instruction) -> bool {
    let counts = matches!(instruction.opcode, Opcode::Add | Opcode::Sub | Opcode::Mov | Opcode::Setp);
    instruction.opcode == Opcode::Bra || (counts && is_movable(instruction))
}

/// The compiler hoists asm that is not `volatile`, and then keeps the loop.
fn report_empty(routine: &Routine<'_>, out: &mut Out<'_>, of: &Loop, is_timed: bool) {
    let flow = &routine.flow;
    let before = flow.dominators.parent(of.header).into_iter().flat_map(|block| flow.instructions(block).rev());
    let hoisted = before.take(LONGEST_PRELUDE).find(|&id| is_own_asm(routine, id) && is_movable(flow.instruction(id)));
    // Hoisted code has no line, and what follows it may inherit that.
    let body = flow.nest.blocks(of).iter().flat_map(|&block| flow.instructions(block));
    let Some(at) = body.max_by_key(|&id| routine.line(id).is_some()) else { return };
    if routine.is_in_system_header(at) {
        return;
    }
    let severity = if is_timed || hoisted.is_some() { Severity::Warning } else { Severity::Note };
    out.report(Rule::DeadCode, severity, at, |draft| {
        let label = match hoisted {
            Some(id) => {
                format!("its `{}` has inputs that never change, and was moved out", routine.written(id).mnemonic())
            }
            None => "the compiler removed its body, or moved it out".into(),
        };
        draft.saying("this loop does nothing but count").at(routine.locations(at), label).help(CHAIN_THE_ROUNDS)
    });
}

/// The headers of the loops that compute something which is read outside them.
fn productive_loops(routine: &Routine<'_>) -> FxHashSet<BlockId> {
    let (flow, ssa) = (&routine.flow, &routine.flow.ssa);
    let mut productive = FxHashSet::default();
    for &block in &flow.nest.order {
        let merged = ssa.merges(block).iter().flat_map(|&merge| ssa.inputs(merge));
        let inputs = flow.instructions(block).flat_map(|id| ssa.reads(id)).copied().chain(merged);
        let loops = inputs.filter_map(|input| flow.innermost_loop(flow.block_of_value(input)?));
        productive.extend(loops.filter(|of| !flow.nest.contains(of, block)).map(|of| of.header));
    }
    productive
}

/// The values of the loop that may differ from one round to the next.
fn changing_values(routine: &Routine<'_>, of: &Loop) -> FxHashSet<ValueId> {
    let (flow, ssa) = (&routine.flow, &routine.flow.ssa);
    let mut changing = FxHashSet::default();
    for &block in flow.nest.blocks(of) {
        changing.extend(ssa.merges(block));
        for result in flow.instructions(block).flat_map(|id| ssa.results(id)) {
            if ssa.inputs(result).any(|input| changing.contains(&input)) {
                changing.insert(result);
            }
        }
    }
    changing
}

/// The values of the loop that its branches depend on.
fn control_values(routine: &Routine<'_>, of: &Loop) -> FxHashSet<ValueId> {
    let (flow, ssa) = (&routine.flow, &routine.flow.ssa);
    let ends = flow.nest.blocks(of).iter().filter_map(|&block| flow.instructions(block).next_back());
    let branches = ends.filter(|&id| flow.instruction(id).opcode == Opcode::Bra);
    let mut work: Vec<_> = branches.flat_map(|id| ssa.reads(id)).copied().collect();
    let mut control = FxHashSet::default();
    while let Some(value) = work.pop() {
        if flow.block_of_value(value).is_some_and(|block| flow.nest.contains(of, block)) && control.insert(value) {
            work.extend(ssa.inputs(value));
        }
    }
    control
}
