//! An unrolled loop of inline asm whose copies all have the same inputs, so that the assembler keeps only one.

use warpcheck_ptx::{InstId, Opcode};
use warpcheck_report::{Rule, Severity};

use super::timing::Interval;
use super::{CHAIN_THE_ROUNDS, Usage, is_movable, is_own_asm};
use crate::out::Out;
use crate::routine::Routine;

const FEWEST_COPIES: usize = 4;

pub(super) fn check(routine: &Routine<'_>, out: &mut Out<'_>, usage: &Usage<'_>, timed: &[Interval]) {
    let flow = &routine.flow;
    let is_copy = |&a: &InstId, &b: &InstId| {
        let (first, second) = (flow.instruction(a), flow.instruction(b));
        first.opcode == second.opcode
            && flow.ssa.reads(a) == flow.ssa.reads(b)
            && first.modifiers == second.modifiers
            && first.operands.get(1..) == second.operands.get(1..)
    };
    for &block in &flow.nest.order {
        let asm: Vec<_> =
            flow.instructions(block).filter(|&id| routine.listing.is_inline_asm(routine.written(id).span)).collect();
        for copies in asm.chunk_by(is_copy).filter(|copies| copies.len() >= FEWEST_COPIES) {
            let (last, instruction) = (copies[copies.len() - 1], flow.instruction(copies[0]));
            let is_timed = timed.iter().any(|interval| interval.contains(last));
            // Generated code repeats loads and conversions of a broadcast value, and means nothing by it.
            let is_wasted = || {
                !matches!(instruction.opcode, Opcode::Ld | Opcode::Cvt)
                    && copies.iter().filter(|&&id| !usage.is_dead(id)).count() <= 1
            };
            if is_movable(instruction) && is_own_asm(routine, last) && (is_timed || is_wasted()) {
                out.report(Rule::DeadCode, Severity::Warning, last, |draft| {
                    let label = format!("of {} copies with the same inputs, the assembler keeps one", copies.len());
                    draft
                        .saying("this asm computes the same value each time, so it runs only once")
                        .at(routine.locations(last), label)
                        .help(CHAIN_THE_ROUNDS)
                });
            }
        }
    }
}
