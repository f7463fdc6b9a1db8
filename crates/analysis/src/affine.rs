//! A term as a constant plus a sum of multiples of other terms, such as `base + 16 * %tid.x + 4`.
//!
//! Like a compiler's analysis of signed indices, it takes sums and products not to overflow.

use smallvec::SmallVec;

use crate::{KnownBits, Operation, Term, TermId, Terms, signed};

/// How many terms are taken apart, which bounds the time for an address at the end of a long chain.
const MOST_STEPS: usize = 32;

pub type Multiples = SmallVec<[(TermId, i64); 4]>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Affine {
    /// Sorted, with no factor of zero.
    pub multiples: Multiples,
    pub constant: i64,
}

impl Affine {
    pub fn new(terms: &Terms, bits: &KnownBits, of: TermId) -> Affine {
        let mut sum = Affine::default();
        let mut work: SmallVec<[(TermId, i64); 8]> = SmallVec::from_slice(&[(of, 1)]);
        let mut steps = 0;
        while let Some((id, factor)) = work.pop() {
            let constant = |id: TermId| terms.constant(id).map(|value| signed(value, terms[id].bits));
            steps += 1;
            match terms[id].term {
                Term::Constant(value) => {
                    sum.constant = sum.constant.wrapping_add(factor.wrapping_mul(signed(value, terms[id].bits)));
                }
                _ if steps > MOST_STEPS => sum.add(id, factor),
                Term::Convert { of, .. } => work.push((of, factor)),
                Term::Resize { of, .. } if terms[id].bits.min(terms[of].bits) >= 32 => work.push((of, factor)),
                Term::Binary(operation, a, b) => match (operation, constant(b)) {
                    (Operation::Add, _) => work.extend([(a, factor), (b, factor)]),
                    (Operation::Or, _) if bits.of(a).maximum() & bits.of(b).maximum() == 0 => {
                        work.extend([(a, factor), (b, factor)]);
                    }
                    (Operation::Sub, _) => work.extend([(a, factor), (b, factor.wrapping_neg())]),
                    (Operation::Mul, Some(by)) => work.push((a, factor.wrapping_mul(by))),
                    (Operation::Shl, Some(by @ 0..63)) => work.push((a, factor << by)),
                    _ => sum.add(id, factor),
                },
                _ => sum.add(id, factor),
            }
        }
        sum.multiples.retain(|multiple| multiple.1 != 0);
        sum.multiples.sort_unstable();
        sum
    }

    fn add(&mut self, id: TermId, factor: i64) {
        match self.multiples.iter_mut().find(|multiple| multiple.0 == id) {
            Some(multiple) => multiple.1 = multiple.1.wrapping_add(factor),
            None => self.multiples.push((id, factor)),
        }
    }
}
