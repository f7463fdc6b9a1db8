//! Runs of accesses in one block that a thread makes to adjacent bytes, and that one wider access could replace.

use smallvec::SmallVec;
use warpcheck_analysis::{Access, Multiples};
use warpcheck_ptx::{Opcode, Space};

use crate::routine::Routine;

const WIDEST: u32 = 16;
const SECTOR: i64 = 32;

pub(crate) struct Run {
    /// Indices into `Facts::accesses`, by address.
    pub members: SmallVec<[usize; 4]>,
    pub bytes: u32,
}

#[derive(Default)]
pub(crate) struct Runs {
    pub all: Vec<Run>,
    run_of: Vec<Option<u32>>,
    has_neighbour: Vec<bool>,
}

/// What accesses must have in common to be merged.
type Kind = (u8, bool, u32, Multiples);

impl Runs {
    pub fn new(routine: &Routine<'_>) -> Runs {
        let count = routine.accesses.len();
        let mut runs = Runs { all: Vec::new(), run_of: vec![None; count], has_neighbour: vec![false; count] };
        for of_block in routine.accesses_of_block.iter().filter(|range| range.len() > 1) {
            let mut sorted: Vec<_> = of_block.clone().filter_map(|index| classify(routine, index)).collect();
            sorted.sort_unstable();
            for alike in sorted.chunk_by(|a, b| a.0 == b.0) {
                let mut placed: Vec<_> = alike.iter().map(|&(_, at, index)| (at, index)).collect();
                placed.dedup_by_key(|it| it.0);
                runs.find_among(routine, &placed);
            }
        }
        runs
    }

    pub fn containing(&self, access: usize) -> Option<&Run> {
        self.run_of[access].map(|run| &self.all[run as usize])
    }

    /// Whether the thread makes another such access within a sector's length.
    pub fn has_neighbour(&self, access: usize) -> bool {
        self.has_neighbour[access]
    }

    fn find_among(&mut self, routine: &Routine<'_>, mut placed: &[(i64, usize)]) {
        for pair in placed.windows(2).filter(|pair| pair[1].0.wrapping_sub(pair[0].0) < SECTOR) {
            pair.iter().for_each(|it| self.has_neighbour[it.1] = true);
        }
        while let Some(&(start, first)) = placed.first() {
            let access = &routine.accesses[first];
            let guard = |index: usize| routine.terms.guard(routine.accesses[index].instruction);
            let adjacent = |&(nth, &(at, index)): &(usize, &(i64, usize))| {
                at.wrapping_sub(start) == nth as i64 * i64::from(access.bytes) && guard(index) == guard(first)
            };
            let length = placed.iter().take(WIDEST as usize).enumerate().take_while(adjacent).count() as u32;
            let aligned = 1 << routine.address_bits(access).trailing_zeros().min(WIDEST.ilog2());
            let bytes = (1 << (length * access.bytes).ilog2()).min(aligned).max(access.bytes);
            let (members, rest) = placed.split_at((bytes / access.bytes) as usize);
            if members.len() > 1 {
                members.iter().for_each(|it| self.run_of[it.1] = Some(self.all.len() as u32));
                self.all.push(Run { members: members.iter().map(|it| it.1).collect(), bytes });
            }
            placed = rest;
        }
    }
}

fn classify(routine: &Routine<'_>, index: usize) -> Option<(Kind, i64, usize)> {
    let access: &Access = &routine.accesses[index];
    let instruction = routine.flow.instruction(access.instruction);
    let is_strong =
        instruction.modifiers.iter().any(|it| matches!(*it, "volatile" | "relaxed" | "acquire" | "release"));
    let space = routine.space_of(access).filter(|space| matches!(space, Space::Global | Space::Shared))?;
    if !matches!(instruction.opcode, Opcode::Ld | Opcode::St) || is_strong || !access.bytes.is_power_of_two() {
        return None;
    }
    let address = routine.affine_address(access);
    Some(((space as u8, access.writes, access.bytes, address.multiples), address.constant, index))
}
