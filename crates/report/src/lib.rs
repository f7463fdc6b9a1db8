//! Findings, the list of rules, and their renderers. This crate knows nothing of PTX.

mod finding;
mod rule;

pub use finding::{Finding, Location, Severity, Unsupported};
pub use rule::Rule;
