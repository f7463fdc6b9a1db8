//! Everything that is known of one function's values, computed together.

use warpcheck_ptx::{Function, Module, Opcode};

use crate::{Access, Affine, Bits, Flow, KnownBits, Pointers, Term, TermId, Terms, Uniformity};

#[derive(Clone, Debug)]
pub struct Facts<'f> {
    pub flow: Flow<'f>,
    pub terms: Terms,
    pub bits: KnownBits,
    pub pointers: Pointers,
    pub uniformity: Uniformity,
    pub accesses: Vec<Access>,
    decisive: Vec<bool>,
}

impl<'f> Facts<'f> {
    pub fn new(module: &Module, function: &'f Function) -> Facts<'f> {
        let flow = Flow::new(function);
        let terms = Terms::new(module, &flow);
        let accesses = Access::all(&flow, &terms);
        Facts {
            bits: KnownBits::new(module, &terms),
            pointers: Pointers::new(module, &terms),
            uniformity: Uniformity::new(&flow, &terms),
            decisive: decisive(&flow, &terms, &accesses),
            accesses,
            terms,
            flow,
        }
    }

    /// Whether an address or a condition is computed from the term.
    pub fn is_decisive(&self, id: TermId) -> bool {
        self.decisive[id.index()]
    }

    pub fn address_bits(&self, access: &Access) -> Bits {
        self.bits.of(access.base).plus(Bits::constant(access.offset as u64))
    }

    pub fn affine_address(&self, access: &Access) -> Affine {
        let base = Affine::new(&self.terms, &self.bits, access.base);
        Affine { constant: base.constant.wrapping_add(access.offset), ..base }
    }
}

fn decisive(flow: &Flow<'_>, terms: &Terms, accesses: &[Access]) -> Vec<bool> {
    let mut work: Vec<_> = accesses.iter().map(|access| access.base).collect();
    work.extend(flow.nest.order.iter().filter_map(|&block| terms.branch(block)));
    for id in flow.reachable() {
        work.extend(terms.guard(id));
        if matches!(flow.instruction(id).opcode, Opcode::Selp | Opcode::WgmmaMmaAsync) {
            let operands = flow.ssa.reads(id).iter().filter_map(|&read| terms.of(read));
            work.extend(operands.filter(|&operand| terms[operand].bits == 1));
        }
    }
    let mut decisive = vec![false; terms.ids().len()];
    while let Some(id) = work.pop() {
        if !std::mem::replace(&mut decisive[id.index()], true) && !matches!(terms[id].term, Term::Opaque { .. }) {
            work.extend(terms.operands(id));
        }
    }
    decisive
}
