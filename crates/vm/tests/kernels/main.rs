//! Small kernels, run at every SIMD level. Each fault has a correct twin in the same text.

mod addresses;
mod calls;
mod collectives;
mod control;
mod harness;
mod instructions;
mod shapes;
mod undefined;
