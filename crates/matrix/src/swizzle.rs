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

    /// Swizzles, or unswizzles, whole 128-byte lines whose first is at `address`.
    pub fn permute(self, address: u32, bytes: &mut [u8]) {
        if self == Swizzle::None {
            return;
        }
        for (line, address) in bytes.as_chunks_mut::<128>().0.iter_mut().zip((address & !127..).step_by(128)) {
            let (chunks, flip): ([[u8; 16]; 8], _) = (bytemuck::cast(*line), (self.apply(address) ^ address) / 16);
            *line = bytemuck::cast::<[[u8; 16]; 8], _>(std::array::from_fn(|chunk| chunks[chunk ^ flip as usize]));
        }
    }
}
