//! What an H100's tensor cores and tensor memory accelerator compute. This crate knows nothing of the executor.

mod swizzle;
pub mod tensor_map;

pub use swizzle::Swizzle;
