//! Loaded modules, and their kernels with the attributes that the program has set.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpcheck_events::Dim3;
use warpcheck_memory::Allocation;
use warpcheck_ptx::ValidModule;
use warpcheck_vm::{Kernel, Program};

use crate::{Device, Error, Model, Result};

pub struct Module {
    program: Arc<Program>,
    functions: FxHashMap<String, Arc<Function>>,
}

pub struct Function {
    program: Arc<Program>,
    symbol: String,
    model: &'static Model,
    attributes: Mutex<Attributes>,
}

/// What `cudaFuncSetAttribute` sets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    pub(crate) max_dynamic_shared: Option<u32>,
    /// In percent. Only a hint.
    pub carveout: Option<u32>,
    /// Zero where it is not set.
    pub required_cluster: [u32; 3],
    pub non_portable_clusters: bool,
    pub cluster_scheduling: u32,
}

impl Device {
    pub fn load(&self, module: impl Into<Arc<ValidModule>>) -> Result<Arc<Module>> {
        let program = Program::load(module.into(), self.0.memory.clone(), self.0.level)?;
        let function = |symbol: &str| {
            let (program, model) = (program.clone(), self.0.model);
            Arc::new(Function { program, symbol: symbol.into(), model, attributes: Mutex::default() })
        };
        let functions = program.kernel_names().map(|symbol| (symbol.into(), function(symbol))).collect();
        Ok(Arc::new(Module { program, functions }))
    }

    /// Waits for the work that may use the module, then frees its variables.
    pub fn unload(&self, module: &Module) {
        self.drain();
        module.program.unload();
    }
}

impl Module {
    /// The kernel with this name in the PTX.
    pub fn function(&self, symbol: &str) -> Option<&Arc<Function>> {
        self.functions.get(symbol)
    }

    /// In the order of the PTX.
    pub fn functions(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.program.kernel_names().filter_map(|symbol| self.function(symbol))
    }

    /// The global or constant variable with this name in the PTX.
    pub fn variable(&self, symbol: &str) -> Option<Arc<Allocation>> {
        self.program.variable(symbol)
    }
}

impl Function {
    /// Its name in the PTX.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    pub fn module(&self) -> &ValidModule {
        self.program.module()
    }

    /// It is lowered on first use, so an unsupported instruction matters only in a kernel that the program uses.
    pub fn kernel(&self) -> Result<Arc<Kernel>> {
        Ok(self.program.kernel(&self.symbol).expect("a function is made only for a kernel of its program")?)
    }

    pub fn attributes<T>(&self, access: impl FnOnce(&mut Attributes) -> T) -> T {
        access(&mut self.attributes.lock())
    }

    pub fn max_dynamic_shared(&self) -> Result<u32> {
        let default = Model::DEFAULT_SHARED.saturating_sub(self.kernel()?.static_shared_bytes());
        Ok(self.attributes.lock().max_dynamic_shared.unwrap_or(default))
    }

    pub fn set_max_dynamic_shared(&self, bytes: u64) -> Result {
        let (fixed, limit) = (self.kernel()?.static_shared_bytes(), self.model.shared_per_block());
        let most = limit.saturating_sub(fixed);
        if bytes > most.into() {
            let cause = format!(
                "{bytes} bytes of dynamic and {fixed} of static shared memory exceed the {limit} that a block can have \
                 on sm_{}",
                self.model.sm
            );
            return Err(Error::invalid(cause, format!("ask for at most {most} bytes")));
        }
        self.attributes.lock().max_dynamic_shared = Some(bytes as u32);
        Ok(())
    }

    /// The most threads in a block, given the kernel's launch bounds.
    pub fn max_threads(&self) -> Result<u32> {
        let kernel = self.kernel()?;
        let bound = kernel.tuning().max_threads.or(kernel.tuning().required_threads);
        Ok(bound.map_or(u64::MAX, |sides| Dim3(sides).count()).min(Model::MAX_THREADS.into()) as u32)
    }

    /// From `__cluster_dims__`, or else from the attributes.
    pub fn required_cluster(&self) -> Result<Option<Dim3>> {
        let set = self.attributes.lock().required_cluster;
        let set = (set != [0; 3]).then(|| set.map(|side| side.max(1)));
        Ok(self.kernel()?.tuning().required_cluster.or(set).map(Dim3))
    }

    /// The most blocks in a cluster.
    pub fn max_cluster(&self) -> Result<u32> {
        let limit = match (self.model.has_clusters(), self.attributes.lock().non_portable_clusters) {
            (false, _) => 1,
            (true, false) => Model::PORTABLE_CLUSTER,
            (true, true) => Model::LARGEST_CLUSTER,
        };
        Ok(self.kernel()?.tuning().max_cluster_rank.map_or(limit, |bound| bound.min(limit)))
    }

    pub(crate) fn model(&self) -> &'static Model {
        self.model
    }
}
