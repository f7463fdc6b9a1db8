//! The patterns that spread a tile's rows over the banks of shared memory.

/// Permutes the 16-byte chunks of each row of this width, by the address of the 128-byte line that holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Swizzle {
    #[default]
    None,
    Bytes32,
    Bytes64,
    Bytes128,
}

impl Swizzle {
    /// In the order of `CUtensorMapSwizzle`, which `tensormap.replace` shares.
    pub(crate) const ALL: [Swizzle; 4] = [Swizzle::None, Swizzle::Bytes32, Swizzle::Bytes64, Swizzle::Bytes128];

    /// The bytes in a row. Without a swizzle, a row is one chunk.
    #[inline(always)]
    pub fn width(self) -> u32 {
        16 << self as u32
    }

    /// Where the byte that would be at `address` really is.
    #[inline(always)]
    pub fn apply(self, address: u32) -> u32 {
        address ^ (address >> 3 & (self.width() - 16))
    }
}
