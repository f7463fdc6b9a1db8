//! How many blocks of a kernel the device holds at once.

use crate::{Function, Model, Result};

/// Registers go to warps, and shared memory to blocks, in multiples of these.
const REGISTER_UNIT: u32 = 256;
const SHARED_UNIT: u64 = 128;

impl Function {
    /// Zero if such a block is beyond the device's limits. Like the driver, this ignores the kernel's launch bounds.
    pub fn blocks_per_multiprocessor(&self, threads: u32, dynamic_shared: u64) -> Result<u32> {
        if !(1..=Model::MAX_THREADS).contains(&threads) || dynamic_shared > self.max_dynamic_shared()?.into() {
            return Ok(0);
        }
        let (model, kernel, warps) = (self.model(), self.kernel()?, threads.div_ceil(32));
        let by_threads = model.threads_per_multiprocessor / 32 / warps;
        let by_registers = Model::REGISTERS / (kernel.registers().max(1) * 32).next_multiple_of(REGISTER_UNIT) / warps;
        let shared = dynamic_shared + u64::from(kernel.static_shared_bytes()) + u64::from(model.reserved_shared);
        let by_shared = u64::from(model.shared_per_multiprocessor) / shared.max(1).next_multiple_of(SHARED_UNIT);
        Ok(model.blocks_per_multiprocessor.min(by_threads).min(by_registers).min(by_shared as u32))
    }

    /// How many clusters of `size` blocks the whole device holds.
    pub fn resident_clusters(&self, threads: u32, dynamic_shared: u64, size: u32) -> Result<u32> {
        let rounds = self.blocks_per_multiprocessor(threads, dynamic_shared)?;
        Ok(rounds * self.model().groups.iter().map(|group| group / size.max(1)).sum::<u32>())
    }

    /// The largest block, of at most `limit` threads, that gives the highest occupancy, and the grid that fills the
    /// device with it: `(blocks, threads)`.
    pub fn best_block(&self, limit: u32, mut dynamic_shared: impl FnMut(u32) -> u64) -> Result<(u32, u32)> {
        let limit = limit.min(self.max_threads()?);
        let mut best = (0, 0);
        for warps in (1..=limit.div_ceil(32)).rev() {
            let threads = limit.min(warps * 32);
            let blocks = self.blocks_per_multiprocessor(threads, dynamic_shared(threads))?;
            if blocks * threads > best.0 * best.1 {
                best = (blocks, threads);
            }
        }
        Ok((best.0 * self.model().multiprocessors(), best.1))
    }

    /// The most dynamic shared memory that still lets a multiprocessor hold this many blocks.
    pub fn available_shared(&self, blocks: u32) -> Result<u32> {
        let (model, unit) = (self.model(), SHARED_UNIT as u32);
        let share = model.shared_per_multiprocessor / blocks.max(1) / unit * unit;
        let left = share.saturating_sub(model.reserved_shared).saturating_sub(self.kernel()?.static_shared_bytes());
        Ok(left.min(self.max_dynamic_shared()?))
    }
}
