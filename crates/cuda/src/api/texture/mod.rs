//! CUDA arrays, and texture and surface objects.

pub mod array;
pub mod copy;
mod format;
pub mod object;
mod resource;
mod sampler;
