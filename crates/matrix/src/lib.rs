//! What an H100's tensor cores and tensor memory accelerator compute. This crate knows nothing of the executor.
//!
//! Every matrix instruction comes down to a [`Product`] of fragments in the layout of `mma.m16n8`.

mod chunks;
mod descriptor;
pub mod fragment;
mod kind;
mod mma;
mod product;
mod quad_pairs;
mod swizzle;
pub mod tensor_map;
pub mod wmma;

pub use chunks::merge_chunks;
pub use descriptor::Descriptor;
pub use kind::Kind;
pub use mma::{Mma, Shape};
pub use product::{Method, Product, Rounding, Sparsity};
pub use quad_pairs::QuadPairs;
pub use swizzle::Swizzle;
