//! Where a surface instruction's coordinates point.

use crate::{Geometry, Image};

/// A surface instruction's answer to coordinates that are out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    Trap,
    Clamp,
    /// A load gives zeros, and a store is dropped.
    Zero,
}

impl Geometry {
    /// Like [`Geometry::fits`], for a surface instruction. A cubemap's faces are its layers.
    pub fn fits_surface(self, image: Geometry) -> bool {
        use Geometry::*;
        match self {
            Line | Lines => matches!(image, Line | Lines),
            Plane => matches!(image, Plane | Planes | Cube | Cubes | Volume),
            Planes => matches!(image, Plane | Planes | Cube | Cubes),
            _ => self == image,
        }
    }
}

impl Image {
    /// The width, height and depth that `suq` reports.
    pub fn surface_dimensions(&self) -> [u32; 3] {
        match self.geometry {
            Geometry::Line => [self.levels[0].extent[0], 0, 0],
            Geometry::Cube | Geometry::Cubes => self.levels[0].extent,
            _ => self.dimensions(0),
        }
    }

    /// The address of `bytes` bytes, or `None` if they are outside. The first coordinate is in bytes, and the last is
    /// the depth or the layer.
    pub fn surface_address(&self, place: [i64; 3], bytes: u32, outside: Outside) -> Option<u64> {
        let level = &self.levels[0];
        let ([width, height, depth], bytes) = (level.extent.map(i64::from), i64::from(bytes));
        let last = [(width * i64::from(self.format.bytes()) / bytes - 1) * bytes, height - 1, depth - 1];
        let nearest = [0, 1, 2].map(|axis| place[axis].min(last[axis]).max(0));
        let [x, y, z] = nearest;
        (last[0] >= 0 && (nearest == place || outside == Outside::Clamp))
            .then(|| level.row_address(y as u32, z as u32) + x as u64)
    }
}
