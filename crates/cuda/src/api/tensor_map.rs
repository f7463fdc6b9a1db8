//! Tensor maps.

use warpcheck_device::{Error, Result};
use warpcheck_matrix::tensor_map::{self, Im2col, Invalid, MAX_RANK, Tensor, TensorMap};

use crate::abi::{In, Out};
use crate::call::Cx;
use crate::exports::api;

type Map = Out<[u8; TensorMap::BYTES]>;

/// The arguments that both kinds of map take, in the order of the calls.
struct Arguments(u32, u32, u64, In<u64>, In<u64>, In<u32>, [u32; 4]);

api! {
    fn cuTensorMapEncodeTiled(
        cx, out: Map, data_type: u32, rank: u32, address: u64, dimensions: In<u64>, strides: In<u64>, sides: In<u32>,
        element_strides: In<u32>, interleave: u32, swizzle: u32, l2_promotion: u32, oob_fill: u32,
    ) {
        let modes = [interleave, swizzle, l2_promotion, oob_fill];
        encode(cx, out, Arguments(data_type, rank, address, dimensions, strides, element_strides, modes), |tensor| {
            tensor_map::encode_tiled(tensor, &sides.to_vec(rank as usize)?).map_err(refusal)
        })
    }

    fn cuTensorMapEncodeIm2col(
        cx, out: Map, data_type: u32, rank: u32, address: u64, dimensions: In<u64>, strides: In<u64>, lower: In<i32>,
        upper: In<i32>, channels_per_pixel: u32, pixels_per_column: u32, element_strides: In<u32>, interleave: u32,
        swizzle: u32, l2_promotion: u32, oob_fill: u32,
    ) {
        let modes = [interleave, swizzle, l2_promotion, oob_fill];
        encode(cx, out, Arguments(data_type, rank, address, dimensions, strides, element_strides, modes), |tensor| {
            let sides = rank.saturating_sub(2) as usize;
            let (lower_corner, upper_corner) = (&lower.to_vec(sides)?, &upper.to_vec(sides)?);
            let pixels = Im2col { lower_corner, upper_corner, channels_per_pixel, pixels_per_column };
            tensor_map::encode_im2col(tensor, &pixels).map_err(refusal)
        })
    }

    fn cuTensorMapReplaceAddress(cx, out: Map, address: u64) {
        let mut map = TensorMap(cx.device().and(out.get())?);
        tensor_map::replace_address(&mut map, address).map_err(refusal)?;
        out.set(map.0)
    }
}

fn encode(cx: &Cx, out: Map, arguments: Arguments, finish: impl FnOnce(&Tensor<'_>) -> Result<TensorMap>) -> Result {
    let Arguments(data_type, rank, address, dimensions, strides, element_strides, modes) = arguments;
    let ([interleave, swizzle, l2_promotion, oob_fill], rank) = (modes, rank as usize);
    if !cx.device()?.model().has_clusters() {
        return Err(Error::refused(
            warpcheck_device::Code::NotSupported,
            "the device has no tensor maps",
            "they need sm_90",
        ));
    } else if !out.address().is_multiple_of(TensorMap::ALIGNMENT) {
        return Err(Error::invalid("the map is not aligned to 64 bytes", "declare it as a CUtensorMap, or align it"));
    } else if !(1..=MAX_RANK).contains(&rank) {
        return Err(refusal(Invalid(format!("tensorRank is {rank}, but must be from 1 to {MAX_RANK}"))));
    }
    let (dimensions, strides) = (&dimensions.to_vec(rank)?, &strides.to_vec(rank - 1)?);
    let element_strides = &element_strides.to_vec(rank)?;
    let tensor = Tensor {
        data_type,
        address,
        dimensions,
        strides,
        element_strides,
        interleave,
        swizzle,
        l2_promotion,
        oob_fill,
    };
    out.set(finish(&tensor)?.0)
}

fn refusal(Invalid(cause): Invalid) -> Error {
    Error::invalid(cause, "dimensions and boxes count elements, innermost first; strides count bytes, from the second")
}
