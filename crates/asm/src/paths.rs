//! Follows the ways through a template. `@p` and `@!p` are never both taken on one way, unless `p` changes.

use rustc_hash::FxHashSet;
use warpcheck_ptx::{Function, Instruction, Label, LabelId, LabelKind, Opcode, Operand, RegId};

/// A search that visits more states gives up, and so finds nothing more.
const MOST_STATES: usize = 20_000;

/// Where the ways from one point first meet an instruction that matters.
#[derive(Default)]
pub struct Firsts<'f> {
    /// In the order of the text.
    pub instructions: Vec<&'f Instruction>,
    /// Some way reaches the end of the template without meeting one.
    pub may_be_none: bool,
}

/// Searches from the template's start, or else from after the instruction at `start`, which counts as executed.
pub fn firsts(function: &Function, start: Option<usize>, matters: impl Fn(&Instruction) -> bool) -> Firsts<'_> {
    let forget = |mut facts: Vec<(RegId, bool)>, instruction: &Instruction| {
        instruction.defs().for_each(|changed| facts.retain(|&(predicate, _)| predicate != changed));
        facts
    };
    let mut pending = vec![start.map_or((0, Vec::new()), |start| {
        let instruction = &function.instructions[start];
        (start + 1, forget(instruction.guard.iter().map(|it| (it.predicate, !it.negated)).collect(), instruction))
    })];
    let (mut seen, mut found) = (FxHashSet::default(), Firsts::default());
    while let Some((index, mut facts)) = pending.pop() {
        if seen.len() > MOST_STATES || !seen.insert((index, facts.clone())) {
            continue;
        }
        let Some(instruction) = function.instructions.get(index) else {
            found.may_be_none = true;
            continue;
        };
        let is_seen = matters(instruction);
        if let Some(guard) = instruction.guard.filter(|_| is_seen || instruction.effects().jumps) {
            let (taken, skipped) = ((guard.predicate, !guard.negated), (guard.predicate, guard.negated));
            if facts.contains(&skipped) {
                pending.push((index + 1, facts));
                continue;
            } else if !facts.contains(&taken) {
                pending.push((index + 1, [&facts[..], &[skipped]].concat()));
                facts.push(taken);
            }
        }
        if is_seen {
            found.instructions.push(instruction);
        } else {
            let facts = forget(facts, instruction);
            pending.extend(successors(function, index).into_iter().map(|next| (next, facts.clone())));
        }
    }
    found.instructions.sort_by_key(|instruction| instruction.span.start);
    found
}

/// Of an instruction that is executed. A jump out of the template has none.
fn successors(function: &Function, index: usize) -> Vec<usize> {
    let instruction = &function.instructions[index];
    let place = |label: &LabelId| match &function.labels[label.index()] {
        Label { name, kind: LabelKind::Code(target) } if !name.is_empty() => Some(target.index()),
        _ => None,
    };
    match (instruction.opcode, instruction.operands.last()) {
        (Opcode::Bra | Opcode::Brx, Some(Operand::Label(label))) => match &function.labels[label.index()].kind {
            LabelKind::BranchTargets(targets) => targets.iter().filter_map(place).collect(),
            _ => place(label).into_iter().collect(),
        },
        (Opcode::Ret | Opcode::Exit | Opcode::Trap, _) => Vec::new(),
        _ => vec![index + 1],
    }
}
