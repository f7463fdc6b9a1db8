//! The kinds of fault that warpcheck reports.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    AddressSpace,
    TruncatedPointer,
    MisalignedAccess,
    OutOfBounds,
    UseAfterFree,
    InvalidFree,
    Leak,
    UninitRegister,
    UninitMemory,
    DataRace,
    AsyncHazard,
    BarrierDivergence,
    WarpMask,
    Deadlock,
    ApiError,
    Trap,
}
