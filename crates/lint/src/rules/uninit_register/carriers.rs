//! How a value that was never written passes from an instruction's operands to its results.

use smallvec::SmallVec;
use warpcheck_analysis::{Source, TermId, ValueId};
use warpcheck_ptx::{InstId, Opcode, Operand, Parameter};

use crate::routine::Routine;

pub(super) type Values = SmallVec<[ValueId; 4]>;

/// When a result is wholly unset.
pub(super) enum Carrier {
    Never,
    /// If any of these is: the instruction computes with them.
    Any(Values),
    /// If all of these are: it only moves bits, so one set operand may be all that matters.
    All(Values),
    /// If the one that the condition picks is.
    Choice(TermId, Option<ValueId>, Option<ValueId>),
}

/// The initial values that hold nothing.
pub(super) fn is_never_written(routine: &Routine<'_>, value: ValueId) -> bool {
    let register = routine.flow.ssa.register(value);
    matches!(routine.flow.ssa.source(value), Source::Initial)
        && !routine.inlined.is_slot(register)
        && !routine.flow.function.parameters.contains(&Parameter::Register(register))
}

pub(super) fn value_of(routine: &Routine<'_>, by: InstId, operand: &Operand) -> Option<ValueId> {
    match *operand {
        Operand::Register(register) | Operand::Not(register) => routine.flow.ssa.read(by, register),
        _ => None,
    }
}

pub(super) fn carrier(routine: &Routine<'_>, by: InstId, result: ValueId) -> Carrier {
    use Opcode::*;
    let (instruction, ssa) = (routine.flow.instruction(by), &routine.flow.ssa);
    let operand = |index: usize| value_of(routine, by, instruction.operands.get(index)?);
    let condition = |index: usize| routine.terms.of(operand(index)?);
    let sources = || Values::from_slice(&ssa.reads(by)[usize::from(instruction.guard.is_some())..]);
    // Only the accumulator counts in a product of matrices: other operands may feed rows that nobody reads.
    let accumulator = |index: usize| {
        let nth = (result.0 - ssa.results(by).next()?.0) as usize;
        value_of(routine, by, instruction.operands.get(index)?.parts().get(nth)?)
    };
    match instruction.opcode {
        Selp => condition(3).map_or(Carrier::Never, |it| Carrier::Choice(it, operand(1), operand(2))),
        Mma | WmmaMma => Carrier::Any(accumulator(3).into_iter().collect()),
        WgmmaMmaAsync => {
            let adds = condition(if instruction.has("sp") { 5 } else { 3 });
            adds.map_or(Carrier::Never, |adds| Carrier::Choice(adds, accumulator(0), None))
        }
        Mov | Cvta | And | Or | Lop3 | Prmt | Bfi | Bfe | Shf | Shl | Shr | CvtPack | Slct => Carrier::All(sources()),
        Cvt if instruction.operands.len() > 2 || !instruction.types().any(|ty| ty.is_float()) => {
            Carrier::All(sources())
        }
        Setp if instruction.operands.len() > 3 => Carrier::All(sources()),
        Add | Addc | Sub | Subc | Mul | Mul24 | Mad | Mad24 | Madc | Fma | Div | Rem | Min | Max | Abs | Neg | Not
        | Xor | Cvt | Setp | Set | Rcp | Sqrt | Rsqrt | Sin | Cos | Ex2 | Lg2 | Tanh | Popc | Clz | Dp4a | Dp2a
        | Sad => Carrier::Any(sources()),
        _ => Carrier::Never,
    }
}

impl Carrier {
    pub fn inputs(&self) -> Values {
        match self {
            Carrier::Never => Values::new(),
            Carrier::Any(values) | Carrier::All(values) => values.clone(),
            Carrier::Choice(_, a, b) => a.iter().chain(b).copied().collect(),
        }
    }
}
