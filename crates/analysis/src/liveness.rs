//! Which registers hold a value that a thread may still read.

use fixedbitset::FixedBitSet;
use warpcheck_ptx::{Function, Opcode, Parameter, RegId};

use crate::{BlockId, Cfg};

#[derive(Clone, Debug)]
pub struct Liveness {
    /// The registers that are live into any block. Most are not, and the sets leave them out.
    crossing: Vec<RegId>,
    live_in: Vec<FixedBitSet>,
}

impl Liveness {
    pub fn new(function: &Function, cfg: &Cfg) -> Liveness {
        let (exposed, killed): (Vec<_>, Vec<_>) = summarise(function, cfg).into_iter().unzip();
        let mut crossing: Vec<_> = exposed.iter().flatten().copied().collect();
        crossing.sort_unstable();
        crossing.dedup();
        let to_set = |registers: &Vec<RegId>| {
            let mut set = FixedBitSet::with_capacity(crossing.len());
            set.extend(registers.iter().filter_map(|register| crossing.binary_search(register).ok()));
            set
        };
        let mut live_in: Vec<_> = exposed.iter().map(to_set).collect();
        let killed: Vec<_> = killed.iter().map(to_set).collect();

        let mut work: Vec<_> = (0..cfg.blocks.len()).collect();
        let mut queued = vec![true; cfg.blocks.len()];
        while let Some(block) = work.pop() {
            queued[block] = false;
            for predecessor in cfg.blocks[block].predecessors.iter().map(|id| id.index()) {
                let mut passed = live_in[block].clone();
                passed.difference_with(&killed[predecessor]);
                if !passed.is_subset(&live_in[predecessor]) {
                    live_in[predecessor].union_with(&passed);
                    if !std::mem::replace(&mut queued[predecessor], true) {
                        work.push(predecessor);
                    }
                }
            }
        }
        Liveness { crossing, live_in }
    }

    /// For the entry block, these are the parameters and the registers that some path reads before it writes them.
    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = RegId> + '_ {
        self.live_in[block.index()].ones().map(|index| self.crossing[index])
    }

    pub fn is_live_in(&self, block: BlockId, register: RegId) -> bool {
        self.crossing.binary_search(&register).is_ok_and(|index| self.live_in[block.index()].contains(index))
    }
}

/// For each block, the registers that it reads before writing, and those that it certainly writes.
fn summarise(function: &Function, cfg: &Cfg) -> Vec<(Vec<RegId>, Vec<RegId>)> {
    let results = || {
        function.results.iter().filter_map(|result| match result {
            Parameter::Register(register) => Some(*register),
            Parameter::Variable(_) => None,
        })
    };
    let mut written_in = vec![usize::MAX; function.registers.len()];
    let mut summaries = Vec::new();
    for (index, block) in cfg.blocks.iter().enumerate() {
        let (mut exposed, mut killed) = (Vec::new(), Vec::new());
        for instruction in &function.instructions[block.range.clone()] {
            let returned = results().filter(|_| instruction.opcode == Opcode::Ret);
            exposed.extend(instruction.uses().chain(returned).filter(|read| written_in[read.index()] != index));
            for written in instruction.defs().filter(|_| instruction.guard.is_none()) {
                written_in[written.index()] = index;
                killed.push(written);
            }
        }
        if block.range.is_empty() {
            exposed.extend(results());
        }
        summaries.push((exposed, killed));
    }
    summaries
}
