//! The threads in which each value is certainly unset.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpcheck_analysis::{Arrival, BlockId, Round, Source, TermId, ValueId, Visit};

use super::carriers::{Carrier, carrier, is_never_written};
use crate::routine::Routine;

const EVERY_LANE: u32 = u32::MAX;

pub(super) struct Suspects {
    /// Whether some path may leave the value unset.
    may: Vec<bool>,
    /// `EVERY_LANE` for a value that is unset on all paths.
    always: Vec<u32>,
    /// For each block, its suspect values in order.
    of_block: Vec<Vec<ValueId>>,
}

impl Suspects {
    /// `None` if every read has a write on each path to it, which is the usual case.
    pub fn new(routine: &Routine<'_>) -> Option<Suspects> {
        let (flow, ssa) = (&routine.flow, &routine.flow.ssa);
        let is_initial = |value: &ValueId| value.index() < flow.function.registers.len();
        let merged = flow.nest.order.iter().flat_map(|&block| ssa.merges(block)).flat_map(|&merge| ssa.inputs(merge));
        let read = flow.reachable().flat_map(|id| {
            let kept =
                ssa.results(id).take(usize::from(flow.instruction(id).guard.is_some())).flat_map(|it| ssa.inputs(it));
            ssa.reads(id).iter().copied().chain(kept)
        });
        if !merged.chain(read).filter(is_initial).any(|value| is_never_written(routine, value)) {
            return None;
        }

        let may = ssa.values().map(|value| is_initial(&value) && is_never_written(routine, value)).collect();
        let mut suspects = Suspects { may, always: Vec::new(), of_block: vec![Vec::new(); flow.cfg.blocks.len()] };
        // A second pass takes in what comes round a loop. What takes more rounds than that is missed.
        (0..2).for_each(|_| suspects.spread(routine));
        suspects.always = suspects.may.iter().map(|&may| if may { EVERY_LANE } else { 0 }).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in flow.nest.order.iter().flat_map(|block| &suspects.of_block[block.index()]) {
                let lanes = unset_lanes(routine, &suspects.always, value, None);
                changed |= std::mem::replace(&mut suspects.always[value.index()], lanes) != lanes;
            }
        }
        Some(suspects)
    }

    fn spread(&mut self, routine: &Routine<'_>) {
        let (flow, ssa) = (&routine.flow, &routine.flow.ssa);
        for &block in &flow.nest.order {
            self.of_block[block.index()].clear();
            let results = flow.instructions(block).flat_map(|id| ssa.results(id));
            for value in ssa.merges(block).iter().copied().chain(results) {
                let may = |input: &ValueId| self.may[input.index()];
                let is_suspect = ssa.inputs(value).any(|it| may(&it))
                    && match ssa.source(value) {
                        Source::Written { by, kept } => {
                            kept.iter().any(may)
                                || match carrier(routine, by, value) {
                                    Carrier::All(inputs) => inputs.iter().all(may) && !inputs.is_empty(),
                                    other => other.inputs().iter().any(may),
                                }
                        }
                        _ => true,
                    };
                self.may[value.index()] = is_suspect;
                self.of_block[block.index()].extend(is_suspect.then_some(value));
            }
        }
    }

    pub fn contains(&self, value: ValueId) -> bool {
        self.may[value.index()]
    }

    pub fn is_always_unset(&self, value: ValueId) -> bool {
        self.always[value.index()] != 0
    }

    pub fn of_block(&self, block: BlockId) -> &[ValueId] {
        &self.of_block[block.index()]
    }
}

/// The marks as a trial goes along.
pub(super) struct Marks<'a> {
    suspects: &'a Suspects,
    lanes: Vec<u32>,
    /// How threads last came to each block that has suspects.
    arrivals: Vec<SmallVec<[Arrival; 2]>>,
}

impl<'a> Marks<'a> {
    pub fn new(suspects: &'a Suspects) -> Self {
        Marks { suspects, lanes: suspects.always.clone(), arrivals: vec![SmallVec::new(); suspects.of_block.len()] }
    }

    pub fn update(&mut self, routine: &Routine<'_>, visit: &Visit<'_>) {
        let is_summary = visit.round == Round::Any && routine.flow.loop_headed_by(visit.block).is_some();
        for &value in self.suspects.of_block(visit.block) {
            let is_merge = matches!(routine.flow.ssa.source(value), Source::Merged(_));
            self.lanes[value.index()] = unset_lanes(routine, &self.lanes, value, Some(visit));
            if is_merge && is_summary {
                self.lanes[value.index()] = self.suspects.always[value.index()];
            }
        }
        if !self.suspects.of_block(visit.block).is_empty() {
            self.arrivals[visit.block.index()] = visit.arrivals.into();
        }
    }

    pub fn lanes(&self, value: ValueId) -> u32 {
        self.lanes[value.index()]
    }

    /// The values that one lane's unset value came through, back to the register that was never written.
    pub fn trace(&self, routine: &Routine<'_>, mut value: ValueId, lane: usize) -> Vec<ValueId> {
        let ssa = &routine.flow.ssa;
        let (mut path, mut seen) = (Vec::new(), FxHashSet::default());
        loop {
            path.push(value);
            seen.insert(value);
            let inputs: SmallVec<[ValueId; 4]> = match ssa.source(value) {
                Source::Initial => return path,
                Source::Written { by, kept } => carrier(routine, by, value).inputs().into_iter().chain(kept).collect(),
                Source::Merged(merge) => {
                    let came = self.arrivals[merge.block.index()].iter().filter(|arrival| arrival.1 >> lane & 1 != 0);
                    came.filter_map(|arrival| merge.input(arrival.0)).collect()
                }
            };
            let unset = inputs.into_iter().filter(|input| self.lanes(*input) >> lane & 1 != 0 && !seen.contains(input));
            // Of several ways, the longer shows what was computed with the value.
            match unset.min_by_key(|&input| matches!(ssa.source(input), Source::Initial)) {
                Some(input) => value = input,
                None => return path,
            }
        }
    }
}

/// With no visit, any path and any condition is possible.
fn unset_lanes(routine: &Routine<'_>, lanes: &[u32], value: ValueId, visit: Option<&Visit<'_>>) -> u32 {
    let of = |input: ValueId| lanes[input.index()];
    let choose = |condition: TermId, then: u32, otherwise: u32| {
        let may_be = |wanted: bool| visit.map_or(EVERY_LANE, |visit| visit.trial.when(condition, wanted).lanes);
        (then | !may_be(true)) & (otherwise | !may_be(false))
    };
    match (routine.flow.ssa.source(value), visit) {
        (Source::Initial, _) => of(value),
        (Source::Merged(merge), None) => merge.inputs.iter().fold(EVERY_LANE, |all, input| all & of(input.1)),
        (Source::Merged(merge), Some(visit)) => {
            let set = visit.arrivals.iter().map(|&(from, came)| came & !merge.input(from).map_or(0, of));
            visit.reach.lanes & !set.fold(0, |all, it| all | it)
        }
        (Source::Written { by, kept }, _) => {
            let result = match carrier(routine, by, value) {
                Carrier::Never => 0,
                Carrier::Any(inputs) => inputs.into_iter().fold(0, |all, input| all | of(input)),
                Carrier::All(inputs) => inputs.into_iter().map(of).reduce(|all, it| all & it).unwrap_or(0),
                Carrier::Choice(condition, a, b) => choose(condition, a.map_or(0, of), b.map_or(0, of)),
            };
            routine.terms.guard(by).zip(kept).map_or(result, |(guard, kept)| choose(guard, result, of(kept)))
        }
    }
}
