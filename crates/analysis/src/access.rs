//! The memory accesses of a function: for each address operand, its space, size and alignment.

use warpcheck_ptx::{Address, Base, Immediate, InstId, Instruction, Opcode, Operand, Space};

use crate::{AddressOperand, Flow, TermId, Terms};

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub instruction: InstId,
    pub operand: usize,
    /// `None` is generic.
    pub space: Option<Space>,
    pub base: TermId,
    pub offset: i64,
    /// What each thread certainly touches, which is 0 where that is not known.
    pub bytes: u32,
    pub align: u32,
    pub writes: bool,
    /// Whether the operand has a variable's name in place of a register.
    pub names_variable: bool,
    /// The lanes whose addresses count.
    pub lanes: u32,
}

impl Access {
    /// In the order of [`Terms::addresses`]. Parameters, hints and tensor maps are left out.
    pub fn all(flow: &Flow<'_>, terms: &Terms) -> Vec<Access> {
        terms.addresses().iter().filter_map(|it| Access::new(flow.instruction(it.instruction), it)).collect()
    }

    fn new(instruction: &Instruction, address: &AddressOperand) -> Option<Access> {
        use Opcode::*;
        let operands = &instruction.operands;
        let is_address = |it: &&Operand| matches!(it, Operand::Address(_) | Operand::Indexed(..));
        let nth = operands[..address.operand].iter().filter(is_address).count();
        // A copy names its destination's space and then its source's. Its mbarrier is beside the destination.
        let space = instruction.spaces().nth(nth).or_else(|| instruction.spaces().next());
        let count = |prefix: char| instruction.modifiers.iter().find_map(|it| it.strip_prefix(prefix)?.parse().ok());
        let literal = |index: usize| match operands.get(index) {
            Some(&Operand::Immediate(Immediate::Integer(value))) => u32::try_from(value).ok(),
            _ => None,
        };
        let mut lanes = u32::MAX;
        let (bytes, align) = match (instruction.opcode, nth) {
            _ if space == Some(Space::Param) => return None,
            (Ld | Ldu | St | Atom | Red | StAsync | RedAsync, 0) => {
                let bytes = instruction.types().next()?.bytes() * count('v').unwrap_or(1);
                (bytes, bytes)
            }
            (Ldmatrix | Stmatrix, _) => {
                lanes = u32::MAX >> (32 - 8 * count('x').unwrap_or(1u32).clamp(1, 4));
                (16, 16)
            }
            (CpAsync, 1) if operands.len() > 3 => (0, literal(2)?),
            (CpAsync, _) => (literal(2)?, literal(2)?),
            (CpAsyncBulk | CpReduceAsyncBulk, 0 | 1) => (literal(2).unwrap_or(0), 16),
            (CpAsyncBulkTensor | CpReduceAsyncBulkTensor, 0 | 1) => (0, 128),
            (WmmaLoad | WmmaStore, _) => (0, 1),
            (
                CpAsyncBulk
                | CpReduceAsyncBulk
                | CpAsyncBulkTensor
                | StAsync
                | RedAsync
                | CpAsyncMbarrierArrive
                | MbarrierInit
                | MbarrierInval
                | MbarrierExpectTx
                | MbarrierCompleteTx
                | MbarrierArrive
                | MbarrierArriveDrop
                | MbarrierTestWait
                | MbarrierTryWait,
                _,
            ) => (8, 8),
            _ => return None,
        };
        let writes = address.operand == 0 || instruction.opcode == Atom;
        let names_variable =
            matches!(operands[address.operand], Operand::Address(Address { base: Base::Variable(_), .. }));
        let AddressOperand { instruction, operand, base, offset } = *address;
        let align = if align.is_power_of_two() { align } else { 1 };
        Some(Access { instruction, operand, space, base, offset, bytes, align, writes, names_variable, lanes })
    }
}
