//! Findings, the list of rules, and their renderers. This crate knows nothing of PTX.

mod finding;
mod rule;
mod session;

pub use finding::{Finding, Location, Severity, Unsupported};
pub use rule::{Rule, RuleSet, UnknownRule};
pub use session::{Message, Session};
