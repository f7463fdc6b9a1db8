//! The carry flag, which no operand can name.

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_ptx::{Instruction, Opcode};
use warpcheck_report::Severity;

use super::{fault, keep_in_order};
use crate::body::Body;
use crate::fault::Fault;
use crate::paths::firsts;
use crate::rules::warning_if;
use crate::unit::{Asm, Unit};

/// Makes one report for each chain of statements that hand the flag on.
pub fn check(unit: &Unit<'_>, faults: &mut Vec<Fault>) {
    let body = |index: usize| unit.asms[index].valid_body();
    let readers: FxHashMap<usize, &Instruction> =
        (0..unit.asms.len()).filter_map(|index| Some((index, carry_in(body(index)?)?))).collect();
    let mut chains: Vec<Vec<usize>> = Vec::new();
    for sequence in unit.sequences.iter().filter(|_| !readers.is_empty()) {
        let mut current: Option<usize> = None;
        for step in sequence {
            let sets = body(step.asm).and_then(carry_out).is_some();
            match (readers.contains_key(&step.asm), current) {
                (true, Some(chain)) => chains[chain].push(step.asm),
                (false, _) if sets => {
                    current = Some(chains.len());
                    chains.push(vec![step.asm]);
                }
                _ => {}
            }
        }
    }
    chains.retain(|chain| chain.len() > 1);
    let chained: FxHashSet<usize> = chains.iter().flatten().copied().collect();
    chains
        .extend((0..unit.asms.len()).filter(|it| readers.contains_key(it) && !chained.contains(it)).map(|it| vec![it]));

    let is_ever_set = unit.asms.iter().any(|asm| asm.valid_body().is_none_or(|body| carry_out(body).is_some()));
    for chain in chains {
        let (first, reader) = (chain[0], chain[chain.len().min(2) - 1]);
        let (Some(readers_body), Some(read)) = (body(reader), readers.get(&reader)) else { continue };
        let origin = readers_body.origin(read.span);
        if !is_ever_set && unit.function(&unit.asms[reader]).is_some_and(|it| it.is_reached_by_kernel) {
            let fault = fault(Severity::Warning, "nothing sets the carry flag").at(origin, "this reads it");
            faults.push(fault.help("add `.cc` to the instruction whose carry is wanted"));
            continue;
        }
        let movable: Vec<&Asm<'_>> =
            chain.iter().map(|&it| &unit.asms[it]).filter(|it| !it.statement.is_volatile()).collect();
        let setter = body(first).filter(|_| first != reader).and_then(|body| Some(body.origin(carry_out(body)?.span)));
        let fault = fault(warning_if(!movable.is_empty()), "the carry flag is shared between asm statements")
            .at(origin, "the compiler does not know that this depends on another statement")
            .and_at(setter, "the flag is set here");
        faults.push(keep_in_order(fault, &movable, "join the statements into one"));
    }
}

fn reads_carry(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc)
}

/// The instruction that may read a carry flag which the template has not set.
fn carry_in<'b>(body: &'b Body<'_>) -> Option<&'b Instruction> {
    let uses = firsts(body.fragment.body(), None, |it| reads_carry(it) || it.has("cc"));
    uses.instructions.into_iter().find(|it| reads_carry(it))
}

fn carry_out<'b>(body: &'b Body<'_>) -> Option<&'b Instruction> {
    body.instructions().iter().rfind(|instruction| instruction.has("cc"))
}
