//! Findings, the list of rules, and their renderers. This crate knows nothing of PTX.

mod finding;
mod json;
mod merge;
mod rule;
mod session;
#[cfg(feature = "text")]
pub mod text;

pub use finding::{Finding, Location, Severity, Unsupported};
pub use merge::{Entry, KernelTotals, Policy, Report};
pub use rule::{Rule, RuleSet, UnknownRule};
pub use session::{Message, Session};
