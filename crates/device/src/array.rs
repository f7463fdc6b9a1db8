//! CUDA arrays. Each is an allocation of padded rows, one mipmap level after another, and its handle is the address of
//! its first texel.

use std::sync::Arc;

use warpcheck_memory::{Allocation, Kind};
use warpcheck_report::{Finding, Rule};
use warpcheck_texture::{Format, Geometry, Image, Level};

use crate::{Call, Code, Device, Error, Extent, Place, Result};

/// Keeps every row aligned for the widest access.
const ROW_ALIGNMENT: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct ArrayShape {
    pub format: Format,
    /// In texels, with 0 for an absent dimension. The last counts layers and faces too.
    pub size: [u64; 3],
    pub flags: u32,
}

impl ArrayShape {
    const LAYERED: u32 = 1;
    const SURFACE: u32 = 2;
    const CUBEMAP: u32 = 4;
    const GATHER: u32 = 8;
    /// Depth textures, colour attachments, sparse and deferred mappings, and video.
    const GRAPHICS: u32 = 0x1f0;

    fn geometry(&self) -> Result<Geometry> {
        use Geometry::*;
        let ArrayShape { size: size @ [width, height, depth], flags, .. } = *self;
        if flags & Self::GRAPHICS != 0 {
            return Err(Error::unsupported(format!("warpcheck does not implement arrays with the flags {flags:#x}")));
        }
        let square = width == height && depth % 6 == 0;
        let (geometry, limits) = match (flags & !Self::SURFACE, size.map(|side| side > 0)) {
            (0, [true, false, false]) => (Line, [if flags == 0 { 131_072 } else { 32768 }, 0, 0]),
            (0, [true, true, false]) => (Plane, [131_072, 65536, 0]),
            (Self::GATHER, [true, true, false]) => (Plane, [32768, 32768, 0]),
            (0, [true, true, true]) if width <= 8192 && height <= 8192 => (Volume, [8192, 8192, 32768]),
            (0, [true, true, true]) => (Volume, [16384; 3]),
            (Self::LAYERED, [true, false, true]) => (Lines, [32768, 0, 2048]),
            (Self::LAYERED, [true, true, true]) => (Planes, [32768, 32768, 2048]),
            (Self::CUBEMAP, [true, _, _]) if square && depth == 6 => (Cube, [32768, 32768, 6]),
            (both, [true, _, true]) if both == Self::CUBEMAP | Self::LAYERED && square => (Cubes, [32768, 32768, 2046]),
            _ => {
                let cause = format!("no array has the size {width} x {height} x {depth} and the flags {flags:#x}");
                let help = "give 0 for each absent dimension, the number of layers as the depth, and a cubemap square faces and a depth of 6";
                return Err(Error::invalid(cause, help));
            }
        };
        if let Some(axis) = (0..3).find(|&axis| size[axis] > limits[axis]) {
            let (name, side, limit) = (["width", "height", "depth"][axis], size[axis], limits[axis]);
            let cause = format!("the {name} is {side}, and the limit for this {} array is {limit}", geometry.name());
            return Err(Error::invalid(cause, "give the size in texels, not bytes, or split the image"));
        }
        Ok(geometry)
    }
}

/// An array, a mipmapped array, or one level of the latter.
#[derive(Clone, Debug)]
pub struct Array {
    pub shape: ArrayShape,
    pub image: Image,
}

impl Array {
    pub fn handle(&self) -> u64 {
        self.image.levels[0].address
    }

    pub fn level(&self, index: usize) -> Result<Array> {
        let Some(&level) = self.image.levels.get(index) else {
            let cause = format!("it asks for level {index}, and the array has {}", self.image.levels.len());
            return Err(Error::invalid(cause, "count levels from 0"));
        };
        let size = [0, 1, 2].map(|axis| self.shape.size[axis].min(level.extent[axis].into()));
        let image = Image { levels: vec![level], is_mipmapped: false, ..self.image };
        Ok(Array { shape: ArrayShape { size, ..self.shape }, image })
    }

    /// In bytes, without the padding.
    pub fn row_bytes(&self) -> u64 {
        self.shape.size[0] * u64::from(self.shape.format.bytes())
    }

    /// One side of a copy. The position's x is in bytes.
    pub fn place(&self, position: [u64; 3], extent: Extent) -> Result<Place> {
        let Level { address, extent: [_, height, depth], pitch } = self.image.levels[0];
        let (lengths, limits) =
            ([extent.width, extent.height, extent.depth], [self.row_bytes(), height.into(), depth.into()]);
        let is_outside = |&axis: &usize| position[axis].saturating_add(lengths[axis]) > limits[axis];
        if let Some(axis) = (0..3).find(is_outside) {
            let (unit, start, length, limit) =
                (["bytes of a row", "rows", "slices"][axis], position[axis], lengths[axis], limits[axis]);
            let cause = format!("it copies {length} {unit} from number {start} on, and the array has {limit}");
            return Err(Error::invalid(cause, "a 2D copy's width is in bytes, and that of cudaMemcpy3D is in texels"));
        }
        let ([x, y, z], slice_pitch) = (position, pitch * u64::from(height));
        Ok(Place { address: address + z * slice_pitch + y * pitch + x, pitch, slice_pitch })
    }
}

impl Device {
    /// With a number of `levels` it is a mipmapped array, of as many as it can have.
    pub fn allocate_array(&self, call: &Call, shape: ArrayShape, levels: Option<u32>) -> Result<Arc<Allocation>> {
        let geometry = shape.geometry()?;
        let shrinking = if geometry == Geometry::Volume { 3 } else { 2 };
        let most_levels = 1 + shape.size[..shrinking].iter().fold(1, |most, &side| side.max(most)).ilog2();
        let mut end = 0;
        let level = |index: u32| {
            let extent = [0, 1, 2].map(|axis| (shape.size[axis] >> if axis < shrinking { index } else { 0 }).max(1));
            let (address, pitch) = (end, (extent[0] * u64::from(shape.format.bytes())).next_multiple_of(ROW_ALIGNMENT));
            end += pitch * extent[1] * extent[2];
            Level { address, extent: extent.map(|side| side as u32), pitch }
        };
        let (is_mipmapped, count) = (levels.is_some(), levels.unwrap_or(1).clamp(1, most_levels));
        let mut levels: Vec<_> = (0..count).map(level).collect();
        let allocation = self.allocate(call, Kind::Array, end, None)?;
        levels.iter_mut().for_each(|level| level.address += allocation.region.base);
        allocation.describe(Array { shape, image: Image { geometry, format: shape.format, levels, is_mipmapped } });
        Ok(allocation)
    }

    /// The array, or the mipmap level, with this handle.
    pub fn array(&self, call: &Call, handle: u64) -> Result<Array> {
        let whole = self.whole_array(call, handle)?;
        whole
            .level(whole.image.levels.iter().position(|level| level.address == handle).ok_or_else(|| no_array(handle))?)
    }

    pub fn mipmapped_array(&self, call: &Call, handle: u64) -> Result<Array> {
        let whole = self.whole_array(call, handle)?;
        if whole.image.is_mipmapped && whole.handle() == handle { Ok(whole) } else { Err(no_array(handle)) }
    }

    fn whole_array(&self, call: &Call, handle: u64) -> Result<Array> {
        if let Some(array) = self.0.memory.find(handle).and_then(|block| block.description::<Array>().cloned()) {
            return Ok(array);
        }
        let region = self.region_at(handle).filter(|region| region.kind == Kind::Array);
        let Some((freed, region)) = region.and_then(|it| Some((self.freed_at(&it)?, it))) else {
            return Err(no_array(handle));
        };
        let finding =
            Finding::error(Rule::UseAfterFree, format!("{} is given {region} that has been freed", call.name))
                .at(call.origin.locations(), "used here")
                .at(freed.locations(), "freed here")
                .help("free the array after its last use");
        Err(crate::pointer::about(finding, &region).into())
    }
}

fn no_array(handle: u64) -> Error {
    let help = "pass the handle that the allocation returned, and check that call's status";
    Error::refused(Code::InvalidHandle, format!("{handle:#x} is not an array of this kind"), help)
}
