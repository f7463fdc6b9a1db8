//! Lays out a function's stack frame: its local variables, its results and parameters, and its calls' arguments.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpcheck_analysis::Cfg;
use warpcheck_ptx::{FuncId, Module, Parameter, Space, VarId};
use warpcheck_report::Unsupported;

use super::{Result, variables_of};

/// An H100's limit on a thread's local memory.
pub(crate) const MOST_STACK_BYTES: u64 = 512 << 10;

pub(super) struct Frame {
    offsets: FxHashMap<VarId, u32>,
    pub bytes: u32,
    pub align: u32,
    /// The end of the local variables and the results.
    pub local_bytes: u32,
    pub spill: Option<u32>,
}

impl Frame {
    pub fn new(module: &Module, id: FuncId, cfg: &Cfg) -> Result<Frame> {
        let function = &module.functions[id.index()];
        let declared = |list: &[Parameter]| -> Vec<VarId> {
            let variable = |it: &Parameter| if let Parameter::Variable(id) = it { Some(*id) } else { None };
            list.iter().filter_map(variable).collect()
        };
        let (results, parameters) = (declared(&function.results), declared(&function.parameters));
        // For each variable, the one block that names it, if there is just one.
        let mut users = BTreeMap::new();
        for (index, block) in cfg.blocks.iter().enumerate() {
            for variable in function.instructions[block.range.clone()].iter().flat_map(variables_of) {
                let user = users.entry(variable).or_insert(Some(index));
                *user = user.filter(|&user| user == index);
            }
        }
        users.retain(|id, _| !results.contains(id) && !parameters.contains(id));
        let of_space = |space| users.iter().filter(move |(id, _)| module.variables[id.index()].space == space);

        let (mut offsets, mut align) = (FxHashMap::default(), 16);
        let mut place = |start: u64, id: VarId| {
            let variable = &module.variables[id.index()];
            let offset = start.next_multiple_of(variable.align.max(4).into());
            align = align.max(variable.align);
            offsets.insert(id, offset as u32);
            (offset + variable.size().min(MOST_STACK_BYTES + 1)).next_multiple_of(4)
        };
        let local_bytes = of_space(Space::Local).map(|(&id, _)| id).chain(results.iter().copied()).fold(0, &mut place);
        let own = parameters.iter().copied().filter(|_| !function.is_kernel);
        let lasting = of_space(Space::Param).filter(|(_, user)| user.is_none()).map(|(&id, _)| id);
        let fixed_bytes = own.chain(lasting).fold(local_bytes, &mut place);
        // Every call declares its own arguments, so those of different blocks overlap.
        let mut ends = BTreeMap::new();
        for (&id, &block) in of_space(Space::Param).filter(|(_, user)| user.is_some()) {
            let end = ends.entry(block).or_insert(fixed_bytes);
            *end = place(*end, id);
        }
        let bytes = ends.into_values().max().unwrap_or(fixed_bytes);
        if bytes > MOST_STACK_BYTES || u64::from(align) > MOST_STACK_BYTES {
            return Err(Unsupported::new(format!("`{}` needs more than 512 KiB of local memory", function.name)));
        }
        Ok(Frame { offsets, bytes: bytes as u32, align, local_bytes: local_bytes as u32, spill: None })
    }

    pub fn offset(&self, variable: VarId) -> Option<u32> {
        self.offsets.get(&variable).copied()
    }

    pub fn reserve_spill(&mut self, rows: u32) {
        self.spill = Some(self.bytes);
        self.bytes += 4 * rows;
    }
}
