//! `cuTensorMapEncode*`, with the driver's checks.

use super::{Element, Field, MAX_BOX_BYTES, MAX_RANK, TensorMap};

/// Why the driver answers `CUDA_ERROR_INVALID_VALUE`. The text names the argument as `cuda.h` does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(Invalid(format!($($message)*)));
        }
    };
}

/// The arguments that both kinds of map take. Enumerations have the driver's values.
#[derive(Clone, Copy, Debug)]
pub struct Tensor<'a> {
    pub data_type: u32,
    pub address: u64,
    /// One for each dimension, innermost first: its length is the rank.
    pub dimensions: &'a [u64],
    /// In bytes, for every dimension but the first.
    pub strides: &'a [u64],
    /// One for each dimension.
    pub element_strides: &'a [u32],
    pub interleave: u32,
    pub swizzle: u32,
    pub l2_promotion: u32,
    pub oob_fill: u32,
}

/// What an im2col map has in place of a box.
#[derive(Clone, Copy, Debug)]
pub struct Im2col<'a> {
    /// One for every dimension but the first and the last.
    pub lower_corner: &'a [i32],
    pub upper_corner: &'a [i32],
    pub channels_per_pixel: u32,
    pub pixels_per_column: u32,
}

/// `cuTensorMapEncodeTiled`. `box_dimensions` has one entry for each dimension.
pub fn encode_tiled(tensor: &Tensor<'_>, box_dimensions: &[u32]) -> Result<TensorMap, Invalid> {
    let (mut map, element) = encode_tensor(tensor)?;
    require!(box_dimensions.len() == tensor.dimensions.len(), "boxDim needs one entry for each dimension");
    for (i, &length) in box_dimensions.iter().enumerate() {
        require!((1..=256).contains(&length), "boxDim[{i}] is {length}, but must be from 1 to 256");
        map.replace(Field::BoxDim(i), length.into());
    }
    check_row(&map, "boxDim[0]", box_dimensions[0] * element.bytes())?;
    let counts = box_dimensions.iter().zip(tensor.element_strides).map(|(&length, &step)| u64::from(length / step));
    check_size(counts.product::<u64>() * u64::from(element.bytes()))?;
    Ok(map)
}

/// `cuTensorMapEncodeIm2col`.
pub fn encode_im2col(tensor: &Tensor<'_>, im2col: &Im2col<'_>) -> Result<TensorMap, Invalid> {
    let (mut map, element) = encode_tensor(tensor)?;
    let rank = tensor.dimensions.len();
    require!(rank >= 3, "tensorRank is {rank}, but an im2col map needs 3 to 5 dimensions");
    let Im2col { lower_corner, upper_corner, channels_per_pixel: channels, pixels_per_column: pixels } = *im2col;
    require!(
        lower_corner.len() == rank - 2 && upper_corner.len() == rank - 2,
        "each corner of the pixel box needs tensorRank - 2 entries"
    );
    let reach = 1 << (16 / (rank - 2) - 1);
    for (i, (&lower, &upper)) in lower_corner.iter().zip(upper_corner).enumerate() {
        for (name, corner) in [("pixelBoxLowerCorner", lower), ("pixelBoxUpperCorner", upper)] {
            let range = -reach..reach;
            require!(range.contains(&corner), "{name}[{i}] is {corner}, but must be from -{reach} to {}", reach - 1);
        }
        let dimension = i + usize::from(tensor.interleave == 0);
        let length = tensor.dimensions[dimension] as i64 + i64::from(upper - lower);
        require!(length > 0, "the corners leave the pixel box empty in dimension {dimension}");
        map.replace(Field::LowerCorner(i), lower as u64);
        map.replace(Field::UpperCorner(i), upper as u64);
    }
    require!((1..=256).contains(&channels), "channelsPerPixel is {channels}, but must be from 1 to 256");
    require!((1..=1024).contains(&pixels), "pixelsPerColumn is {pixels}, but must be from 1 to 1024");
    check_row(&map, "channelsPerPixel", channels * element.bytes())?;
    check_size(u64::from(channels * pixels * element.bytes()))?;
    map.replace(Field::Mode, 1);
    map.replace(Field::BoxDim(0), channels.into());
    map.replace(Field::Pixels, pixels.into());
    Ok(map)
}

/// `cuTensorMapReplaceAddress`.
pub fn replace_address(map: &mut TensorMap, address: u64) -> Result<(), Invalid> {
    let alignment = alignment(map);
    require!(address != 0, "globalAddress is null");
    require!(address.is_multiple_of(alignment), "globalAddress {address:#x} is not a multiple of {alignment}");
    map.replace(Field::Address, address);
    Ok(())
}

fn encode_tensor(tensor: &Tensor<'_>) -> Result<(TensorMap, Element), Invalid> {
    let Tensor { data_type, interleave, swizzle, l2_promotion, oob_fill, .. } = *tensor;
    let rank = tensor.dimensions.len();
    let by_data_type = {
        use Element::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Ftz, Tf32, Tf32Ftz]
    };
    require!((data_type as usize) < by_data_type.len(), "tensorDataType {data_type} is not one that sm_90 has");
    let element = by_data_type[data_type as usize];
    require!((1..=MAX_RANK).contains(&rank), "tensorRank must be from 1 to {MAX_RANK}");
    require!(interleave <= 2, "interleave {interleave} is not a CUtensorMapInterleave");
    require!(interleave == 0 || rank >= 3, "tensorRank is {rank}, but an interleaved tensor needs at least 3");
    require!(swizzle <= 3, "swizzle {swizzle} is not one that sm_90 has");
    require!(l2_promotion <= 3, "l2Promotion {l2_promotion} is not a CUtensorMapL2promotion");
    require!(oob_fill <= 1, "oobFill {oob_fill} is not a CUtensorMapFloatOOBfill");
    require!(oob_fill == 0 || element.is_float(), "oobFill asks for NaN, but tensorDataType is an integer type");
    require!(
        tensor.strides.len() >= rank - 1 && tensor.element_strides.len() >= rank,
        "globalStrides or elementStrides has too few entries"
    );

    let mut map = TensorMap([0; TensorMap::BYTES]);
    map.replace(Field::Rank, rank as u64 - 1);
    map.replace(Field::Element, element as u64);
    map.replace(Field::Interleave, interleave.into());
    map.replace(Field::Swizzle, swizzle.into());
    map.replace(Field::Fill, oob_fill.into());
    let (address, alignment) = (tensor.address, alignment(&map));
    require!(address.is_multiple_of(alignment), "globalAddress {address:#x} is not a multiple of {alignment}");
    map.replace(Field::Address, address);
    for (i, (&length, &step)) in tensor.dimensions.iter().zip(tensor.element_strides).enumerate() {
        require!((1..=1 << 32).contains(&length), "globalDim[{i}] is {length}, but must be from 1 to 2^32");
        require!((1..=8).contains(&step), "elementStrides[{i}] is {step}, but must be from 1 to 8");
        map.replace(Field::GlobalDim(i), length);
        map.replace(Field::ElementStride(i), step.into());
    }
    for (i, &stride) in tensor.strides[..rank - 1].iter().enumerate() {
        require!(
            stride.is_multiple_of(alignment) && stride < 1 << 40,
            "globalStrides[{i}] is {stride}, but must be a number of bytes that is a multiple of {alignment} and below 2^40"
        );
        map.replace(Field::GlobalStride(i), stride);
    }
    Ok((map, element))
}

/// Of the tensor's address and strides.
fn alignment(map: &TensorMap) -> u64 {
    if map.get(Field::Interleave) == 2 { 32 } else { 16 }
}

/// Checks the innermost side of the box, which is `bytes` long.
fn check_row(map: &TensorMap, name: &str, bytes: u32) -> Result<(), Invalid> {
    require!(bytes.is_multiple_of(16), "{name} covers {bytes} bytes, which is not a multiple of 16");
    let width = map.swizzle().width();
    require!(
        width == 16 || bytes <= width || map.get(Field::Interleave) != 0,
        "{name} covers {bytes} bytes, more than the {width}-byte swizzle"
    );
    Ok(())
}

fn check_size(bytes: u64) -> Result<(), Invalid> {
    require!(bytes <= MAX_BOX_BYTES, "the box is {bytes} bytes, but shared memory has only {MAX_BOX_BYTES}");
    Ok(())
}
