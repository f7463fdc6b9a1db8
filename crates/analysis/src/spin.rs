//! What decides whether a loop makes progress.

use std::collections::{BTreeSet, HashMap};

use warpcheck_ptx::{Function, Instruction, Opcode, RegId};

use crate::{Cfg, Liveness, Loop, LoopNest};

/// If `state` and memory are the same at the start of two rounds, the loop never ends.
#[derive(Clone, Debug)]
pub struct Spin {
    /// The registers that one round hands to the next, less those that only count: a tally of attempts or a
    /// back-off delay affects no branch and no memory.
    pub state: Vec<RegId>,
    /// Whether the loop may be waiting for another thread.
    pub polls: bool,
}

impl Spin {
    /// `is_pure` tells the instructions that do nothing but compute registers from registers.
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        liveness: &Liveness,
        nest: &LoopNest,
        of: &Loop,
        is_pure: impl Fn(&Instruction) -> bool,
    ) -> Spin {
        let body = || nest.blocks(of).iter().flat_map(|&block| &function.instructions[cfg.block(block).range.clone()]);
        let mut writers: HashMap<RegId, Vec<&Instruction>> = HashMap::new();
        let mut work = Vec::new();
        for instruction in body() {
            instruction.defs().for_each(|register| writers.entry(register).or_default().push(instruction));
            // The carry flag is a dependence that no operand shows.
            if instruction.has("cc") || !(is_pure(instruction) || instruction.opcode == Opcode::Nanosleep) {
                work.extend(instruction.uses());
            }
        }
        let mut relevant = BTreeSet::new();
        while let Some(register) = work.pop() {
            if let Some(writers) = writers.get(&register)
                && relevant.insert(register)
            {
                work.extend(writers.iter().flat_map(|writer| writer.uses()));
            }
        }
        let state = relevant.into_iter().filter(|&register| liveness.is_live_in(of.header, register)).collect();
        Spin { state, polls: body().any(polls) }
    }
}

fn polls(instruction: &Instruction) -> bool {
    match instruction.opcode {
        Opcode::Ld => ["volatile", "relaxed", "acquire", "cv", "cg"].iter().any(|modifier| instruction.has(modifier)),
        Opcode::Atom => {
            !instruction.has("add") || !instruction.spaces().any(|space| space == warpcheck_ptx::Space::Shared)
        }
        Opcode::Call | Opcode::Nanosleep | Opcode::MbarrierTestWait | Opcode::MbarrierTryWait => true,
        _ => false,
    }
}
