//! Which terms may differ between the threads of a block, and why.

use rustc_hash::FxHashMap;
use warpcheck_ptx::Opcode;

use crate::{BlockId, Flow, Source, Term, TermId, Terms};

#[derive(Clone, Debug)]
pub struct Uniformity(Vec<Option<TermId>>);

impl Uniformity {
    pub fn new(flow: &Flow<'_>, terms: &Terms) -> Uniformity {
        let mut gated: FxHashMap<TermId, Vec<BlockId>> = FxHashMap::default();
        let mut seen = vec![None; flow.cfg.blocks.len()];
        for &join in flow.nest.order.iter().filter(|&&block| !flow.ssa.merges(block).is_empty()) {
            for condition in gates(flow, join, &mut seen).into_iter().filter_map(|block| terms.branch(block)) {
                gated.entry(condition).or_default().push(join);
            }
        }

        let mut causes = vec![None; terms.ids().len()];
        // The thread's index spreads first, since it is the cause that a reader knows best.
        let indices = terms.ids().filter(|&id| matches!(terms[id].term, Term::Thread(_) | Term::Lane));
        let others = terms.ids().filter(|&id| match terms[id].term {
            Term::Special(name) => name.starts_with("lanemask") || name == "warpid",
            term => matches!(term, Term::Opaque { varies: true, .. }),
        });
        let mut work = Vec::new();
        for cause in indices.chain(others) {
            work.push(cause);
            while let Some(id) = work.pop() {
                if causes[id.index()].is_none() && !is_agreed(flow, terms, id) {
                    causes[id.index()] = Some(cause);
                    work.extend(terms.users(id));
                    let joins = gated.get(&id).into_iter().flatten();
                    work.extend(joins.flat_map(|&join| flow.ssa.merges(join)).filter_map(|&merge| terms.of(merge)));
                }
            }
        }
        Uniformity(causes)
    }

    /// The source of the difference, such as the thread's index or an atomic's result. `None` for a uniform term.
    pub fn cause(&self, id: TermId) -> Option<TermId> {
        self.0[id.index()]
    }
}

/// A barrier's reduction gives every thread the same result.
fn is_agreed(flow: &Flow<'_>, terms: &Terms, id: TermId) -> bool {
    let Term::Opaque { value, .. } = terms[id].term else { return false };
    let Source::Written { by, .. } = flow.ssa.source(value) else { return false };
    matches!(flow.instruction(by).opcode, Opcode::Bar | Opcode::Barrier)
}

/// The blocks whose branches decide by which edge a thread comes to `join`, or how often it goes round the loop there.
fn gates(flow: &Flow<'_>, join: BlockId, seen: &mut [Option<BlockId>]) -> Vec<BlockId> {
    let mut gates = Vec::new();
    let (headed, top) = (flow.loop_headed_by(join), flow.dominators.parent(join));
    let is_forward = |from: &&BlockId| flow.position(**from) < flow.position(join);
    let has_one_way_in = flow.cfg.block(join).predecessors.iter().filter(is_forward).count() <= 1;
    let is_open = |block: BlockId| {
        flow.post_dominators.parent(block).is_none_or(|meeting| flow.position(meeting) >= flow.position(join))
    };
    for &from in flow.cfg.block(join).predecessors.iter().filter(is_forward).filter(|_| !has_one_way_in) {
        let mut runner = Some(from);
        while let Some(block) = runner.filter(|block| seen[block.index()].replace(join) != Some(join)) {
            gates.extend(is_open(block).then_some(block));
            runner = flow.dominators.parent(block).filter(|_| runner != top);
        }
    }
    if let Some(of) = headed {
        let ends_round = |&next: &BlockId| next == join || !flow.nest.contains(of, next);
        gates.extend(flow.nest.blocks(of).iter().filter(|&&it| flow.cfg.block(it).successors.iter().any(ends_round)));
    }
    gates
}
