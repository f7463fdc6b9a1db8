//! The commands as a user calls them.

mod configuration;
mod launch;
mod lint;
mod manual;
mod run;
#[path = "../support/mod.rs"]
mod support;
