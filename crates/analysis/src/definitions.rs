//! The instructions that write each register.

use std::collections::{HashSet, VecDeque};

use smallvec::SmallVec;
use warpcheck_ptx::{Function, InstId, Instruction, Opcode, RegId};

#[derive(Clone, Debug)]
pub struct Definitions(Vec<SmallVec<[InstId; 2]>>);

impl Definitions {
    pub fn new(function: &Function) -> Definitions {
        let mut table = vec![SmallVec::new(); function.registers.len()];
        for (index, instruction) in function.instructions.iter().enumerate() {
            instruction.defs().for_each(|register| table[register.index()].push(InstId(index as u32)));
        }
        Definitions(table)
    }

    pub fn of(&self, register: RegId) -> &[InstId] {
        &self.0[register.index()]
    }

    /// The nearest instruction that `is_wanted` among those that the address in `register` is computed by.
    pub fn trace_address(
        &self,
        function: &Function,
        register: RegId,
        is_wanted: impl Fn(&Instruction) -> bool,
    ) -> Option<InstId> {
        use Opcode::{Add, And, Cvt, Cvta, Mad, Mov, Or, Selp, Sub, Xor};
        let mut seen = HashSet::new();
        let mut work = VecDeque::from([register]);
        while let Some(register) = work.pop_front() {
            for &id in self.of(register).iter().filter(|&&id| seen.insert(id)) {
                let instruction = &function.instructions[id.index()];
                if is_wanted(instruction) {
                    return Some(id);
                }
                if matches!(instruction.opcode, Add | And | Cvt | Cvta | Mad | Mov | Or | Selp | Sub | Xor) {
                    work.extend(instruction.uses());
                }
            }
        }
        None
    }
}
