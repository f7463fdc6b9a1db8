//! Tensor maps: the 128 opaque bytes that describe a tensor in global memory, and the box that one copy moves.

mod encode;
mod transfer;

pub use encode::{Im2col, Invalid, Tensor, encode_im2col, encode_tiled, replace_address};
pub use transfer::{Illegal, Request, Run, Transfer};

use crate::Swizzle;

pub const MAX_RANK: usize = 5;
/// A multiprocessor's shared memory.
const MAX_BOX_BYTES: u64 = 228 << 10;

/// A `CUtensorMap`. The layout is ours. As on the GPU, all zeros is a tiled map of one byte, from which kernels build
/// their own with `tensormap.replace`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorMap(pub [u8; TensorMap::BYTES]);

/// In the order of `tensormap.replace.elemtype`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    Bf16,
    Tf32,
    Tf32Ftz,
}

impl Element {
    const ALL: [Element; 13] = {
        use Element::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, Bf16, Tf32, Tf32Ftz]
    };

    pub fn bytes(self) -> u32 {
        use Element::*;
        match self {
            U8 => 1,
            U16 | F16 | Bf16 => 2,
            U32 | S32 | F32 | F32Ftz | Tf32 | Tf32Ftz => 4,
            U64 | S64 | F64 => 8,
        }
    }

    /// Changes whole elements as a load does: it rounds tf32 to nearest, ties to even.
    pub fn convert_loaded(self, bytes: &mut [u8]) {
        if !matches!(self, Element::Tf32 | Element::Tf32Ftz) {
            return;
        }
        for word in bytes.as_chunks_mut().0 {
            let bits = u32::from_le_bytes(*word);
            let rounded = if f32::from_bits(bits).is_nan() { u32::MAX >> 1 } else { bits + 0xfff + (bits >> 13 & 1) };
            *word = (rounded & !0x1fff).to_le_bytes();
        }
    }

    pub fn is_float(self) -> bool {
        self as u8 >= Element::F16 as u8
    }
}

/// A field of a map. Those with an index have one value for each dimension, innermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Address,
    /// One less than the number of dimensions.
    Rank,
    Element,
    Interleave,
    Swizzle,
    Fill,
    GlobalDim(usize),
    /// In bytes. Stride 0 is that of dimension 1.
    GlobalStride(usize),
    BoxDim(usize),
    ElementStride(usize),
    /// 1 for an im2col map.
    Mode,
    Pixels,
    LowerCorner(usize),
    UpperCorner(usize),
}

/// Where a field is kept, and how.
struct Place {
    offset: usize,
    bytes: usize,
    /// The bits that the GPU keeps.
    mask: u64,
    /// Lengths are stored less one, so that zero bytes mean 1.
    bias: u64,
}

impl Field {
    fn place(self) -> Option<Place> {
        let (offset, bytes, mask, bias, index, count) = match self {
            Field::Address => (0, 8, u64::MAX, 0, 0, 1),
            Field::GlobalStride(i) => (8, 8, (1 << 40) - 16, 0, i, MAX_RANK - 1),
            Field::GlobalDim(i) => (40, 4, 0xffff_ffff, 1, i, MAX_RANK),
            Field::BoxDim(i) => (60, 1, 0xff, 1, i, MAX_RANK),
            Field::ElementStride(i) => (65, 1, 7, 1, i, MAX_RANK),
            Field::Rank => (70, 1, 7, 0, 0, 1),
            Field::Element => (71, 1, 15, 0, 0, 1),
            Field::Interleave => (72, 1, 3, 0, 0, 1),
            Field::Swizzle => (73, 1, 3, 0, 0, 1),
            Field::Fill => (74, 1, 1, 0, 0, 1),
            Field::Mode => (75, 1, 1, 0, 0, 1),
            Field::Pixels => (76, 2, 0x3ff, 1, 0, 1),
            Field::LowerCorner(i) => (78, 2, 0xffff, 0, i, MAX_RANK - 2),
            Field::UpperCorner(i) => (84, 2, 0xffff, 0, i, MAX_RANK - 2),
        };
        (index < count).then(|| Place { offset: offset + index * bytes, bytes, mask, bias })
    }

    /// Where a map keeps it, unless its index is too large. No two fields share a byte.
    pub fn bytes(self) -> Option<std::ops::Range<usize>> {
        self.place().map(|place| place.offset..place.offset + place.bytes)
    }
}

impl TensorMap {
    pub const BYTES: usize = 128;
    /// The rest mean nothing.
    pub const USED_BYTES: usize = 90;
    pub const ALIGNMENT: u64 = 64;

    /// `tensormap.replace`. Like the GPU, it keeps the bits that fit and checks nothing.
    pub fn replace(&mut self, field: Field, value: u64) {
        if let Some(Place { offset, bytes, mask, bias }) = field.place() {
            let stored = value.wrapping_sub(bias) & mask;
            self.0[offset..][..bytes].copy_from_slice(&stored.to_le_bytes()[..bytes]);
        }
    }

    pub fn get(&self, field: Field) -> u64 {
        let Some(Place { offset, bytes, mask, bias }) = field.place() else { return 0 };
        let mut stored = [0; 8];
        stored[..bytes].copy_from_slice(&self.0[offset..][..bytes]);
        (u64::from_le_bytes(stored) & mask) + bias
    }

    pub fn element(&self) -> Option<Element> {
        Element::ALL.get(self.get(Field::Element) as usize).copied()
    }

    pub fn swizzle(&self) -> Swizzle {
        Swizzle::ALL[self.get(Field::Swizzle) as usize]
    }
}
