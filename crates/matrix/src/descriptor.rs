//! Where a `wgmma` finds a matrix in shared memory.

use crate::Swizzle;

/// A matrix descriptor (ISA manual, "Matrix Descriptor Format").
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub start: u32,
    pub leading_offset: u32,
    pub stride_offset: u32,
    /// The 128-byte line, of every eight, at which the swizzle's pattern begins.
    pub base_offset: u32,
    pub swizzle: Swizzle,
}

impl Descriptor {
    /// Addresses wrap at 256 KiB.
    const ADDRESSES: u32 = 0x3ffff;

    pub fn from_bits(bits: u64) -> Descriptor {
        let field = |shift: u32| ((bits >> shift) as u32 & 0x3fff) << 4;
        let swizzle = [Swizzle::None, Swizzle::Bytes128, Swizzle::Bytes64, Swizzle::Bytes32][(bits >> 62) as usize];
        let base_offset = (bits >> 49) as u32 & 7;
        Descriptor { start: field(0), leading_offset: field(16), stride_offset: field(32), base_offset, swizzle }
    }

    /// The addresses of the eight 16-byte lines of one register's worth of the matrix: rows `8 * group..` of A, or
    /// those columns of B, and bytes `16 * part..` of k. If the matrix is `transposed`, each line is one k, and the
    /// block needs [`crate::fragment::transpose`].
    #[inline(always)]
    pub fn block(&self, transposed: bool, group: u32, part: u32) -> [u32; 8] {
        let width = self.swizzle.width();
        let chunks = width / 16;
        let (leading, stride) = (self.leading_offset, self.stride_offset);
        let offset = match (transposed, self.swizzle) {
            (_, Swizzle::None) => group * stride + part * leading,
            (false, _) => group * stride + part % chunks * 16 + part / chunks * leading,
            (true, _) => part * stride + group % chunks * 16 + group / chunks * leading,
        };
        let phase = self.base_offset * 128;
        let mut lines = [0; 8];
        for line in 0..8 {
            let address = self.start + offset + line as u32 * width;
            lines[line] = self.swizzle.apply(address.wrapping_sub(phase)).wrapping_add(phase) & Self::ADDRESSES;
        }
        lines
    }
}
