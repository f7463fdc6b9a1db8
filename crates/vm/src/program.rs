//! A loaded module: its variables in device memory, and its kernels lowered on demand.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use warpcheck_memory::{Allocation, CONSTANT_WINDOW, Kind, Memory, Origin};
use warpcheck_ptx::{FuncId, Initial, Linkage, Space, ValidModule, VarId, Variable};
use warpcheck_report::Unsupported;
use warpcheck_simd::Level;

use crate::{Kernel, lower};

/// Function pointers lie here, apart from all data. Each module has 4 GiB, and each function 16 bytes.
const CODE_WINDOW: u64 = 0x4500_0000_0000;

type Lowered = Result<Arc<Kernel>, Unsupported>;

pub struct Program {
    image: Arc<Image>,
    kernels: FxHashMap<String, (FuncId, OnceLock<Lowered>)>,
}

/// What a module's kernels share.
pub(crate) struct Image {
    pub module: Arc<ValidModule>,
    pub memory: Arc<Memory>,
    pub level: Level,
    variables: FxHashMap<VarId, Arc<Allocation>>,
    code_base: u64,
}

impl Program {
    /// Allocates and initialises the module's variables.
    pub fn load(module: Arc<ValidModule>, memory: Arc<Memory>, level: Level) -> Result<Arc<Program>, Unsupported> {
        static MODULES: AtomicU64 = AtomicU64::new(0);
        let mut variables = FxHashMap::default();
        for (index, variable) in module.variables.iter().enumerate() {
            let kind = match variable.space {
                _ if variable.linkage == Linkage::Extern => continue,
                Space::Global if variable.managed => Kind::Managed,
                Space::Global => Kind::Variable,
                Space::Const => Kind::Constant,
                _ => continue,
            };
            let name = source_name(&variable.name);
            let allocation = memory.allocate(kind, variable.size(), Some(name.clone()), Origin::default());
            let too_large =
                |_| Unsupported::new(format!("no memory for the {}-byte variable `{name}`", variable.size()));
            variables.insert(VarId(index as u32), allocation.map_err(too_large)?);
        }
        let functions = module.functions.iter().enumerate();
        let kernels = functions.filter(|(_, function)| function.is_kernel && function.is_defined);
        let kernels = kernels.map(|(index, kernel)| (kernel.name.clone(), (FuncId(index as u32), OnceLock::new())));
        let kernels = kernels.collect();
        let code_base = CODE_WINDOW + (MODULES.fetch_add(1, Ordering::Relaxed) << 32);
        let image = Image { module, memory, level, variables, code_base };
        for (id, allocation) in &image.variables {
            image.initialise(&image.module.variables[id.index()], allocation)?;
        }
        Ok(Arc::new(Program { image: Arc::new(image), kernels }))
    }

    pub fn module(&self) -> &Arc<ValidModule> {
        &self.image.module
    }

    /// A global or constant variable, by its name in the PTX.
    pub fn variable(&self, name: &str) -> Option<Arc<Allocation>> {
        let mut variables = self.image.variables.iter();
        variables.find(|(id, _)| self.module().variables[id.index()].name == name).map(|(_, found)| found.clone())
    }

    /// As in the PTX, and in its order.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        let functions = self.module().functions.iter();
        functions.map(|function| function.name.as_str()).filter(|name| self.kernels.contains_key(*name))
    }

    /// The kernel with this name in the PTX.
    pub fn kernel(self: &Arc<Self>, name: &str) -> Option<Result<Arc<Kernel>, Unsupported>> {
        let (id, lowered) = self.kernels.get(name)?;
        Some(lowered.get_or_init(|| lower::kernel(&self.image, *id).map(Arc::new)).clone())
    }

    /// Frees the module's variables.
    pub fn unload(&self) {
        for region in self.image.variables.values().map(|allocation| &allocation.region) {
            // It fails only if the variable is gone already, after a reset of the device.
            _ = self.image.memory.free(region.base, &[region.kind], Origin::default());
        }
    }
}

impl Image {
    /// The address of a global or constant variable: generic, or in its own state space.
    pub fn variable_address(&self, id: VarId, generic: bool) -> Result<u64, Unsupported> {
        let variable = &self.module.variables[id.index()];
        let Some(allocation) = self.variables.get(&id) else {
            let name = demangle(&variable.name);
            return Err(Unsupported::new(match variable.linkage {
                Linkage::Extern => format!("`{name}` is defined in another module; build without -rdc=true"),
                _ => format!("the address of `{name}` cannot be taken here"),
            }));
        };
        Ok(allocation.region.base - if variable.space == Space::Const && !generic { CONSTANT_WINDOW } else { 0 })
    }

    pub fn function_address(&self, id: FuncId) -> u64 {
        self.code_base + 16 * u64::from(id.0)
    }

    /// Whether this may be the address of a function that is not this module's own.
    pub fn is_foreign_function(&self, address: u64) -> bool {
        let function = self.module.functions.get((address.wrapping_sub(self.code_base) / 16) as usize);
        address.wrapping_sub(CODE_WINDOW) < 1 << 44 && function.is_none_or(|function| !function.is_defined)
    }

    fn initialise(&self, variable: &Variable, allocation: &Allocation) -> Result<(), Unsupported> {
        let (size, width) = (allocation.region.size as usize, variable.ty.bytes() as usize);
        let masked = |address: u64, mask: Option<u64>| {
            mask.map_or(address, |mask| (address & mask).unbounded_shr(mask.trailing_zeros()))
        };
        allocation.define(0, size);
        for (initial, at) in variable.initialiser.iter().flatten().zip((0..size).step_by(width)) {
            let value = match *initial {
                Initial::Value(value) => value.bits(variable.ty),
                Initial::Variable { variable, offset, generic, mask } => {
                    masked(self.variable_address(variable, generic)?.wrapping_add_signed(offset), mask)
                }
                Initial::Function { function, mask } => masked(self.function_address(function), mask),
            };
            allocation.data.write(at, &u128::from(value).to_le_bytes()[..width]);
        }
        Ok(())
    }
}

/// A C++ symbol as its source spells it. Any other name comes back unchanged.
pub fn demangle(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle(&Default::default()).ok()).unwrap_or_else(|| name.to_owned())
}

/// A variable's name without the function or namespace around it.
pub(crate) fn source_name(symbol: &str) -> String {
    let name = demangle(symbol);
    name.rsplit("::").next().unwrap_or(&name).to_owned()
}
