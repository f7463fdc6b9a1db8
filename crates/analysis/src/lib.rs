//! Facts about PTX functions. Each analysis returns a table and leaves the module alone.

mod calls;
mod cfg;
mod definitions;
mod liveness;
mod loops;
mod provenance;
mod spin;

pub use calls::CallGraph;
pub use cfg::{Block, BlockId, Cfg};
pub use definitions::Definitions;
pub use liveness::Liveness;
pub use loops::{Loop, LoopNest};
pub use provenance::{Pointee, Provenance};
pub use spin::Spin;
