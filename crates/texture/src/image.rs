//! Where an image's texels lie.

use crate::Format;

/// The shape of an image, and the shape that an instruction expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// Linear memory, which `tex.1d` reads if its coordinate is an integer.
    Buffer,
    Line,
    Plane,
    Volume,
    Lines,
    Planes,
    Cube,
    Cubes,
}

impl Geometry {
    /// How many coordinates a lookup has, beside its layer.
    pub fn coordinates(self) -> usize {
        match self {
            Geometry::Buffer | Geometry::Line | Geometry::Lines => 1,
            Geometry::Plane | Geometry::Planes => 2,
            Geometry::Volume | Geometry::Cube | Geometry::Cubes => 3,
        }
    }

    pub fn is_layered(self) -> bool {
        matches!(self, Geometry::Lines | Geometry::Planes | Geometry::Cubes)
    }

    pub fn is_cube(self) -> bool {
        matches!(self, Geometry::Cube | Geometry::Cubes)
    }

    /// Whether an instruction of this geometry can read an `image`. If not, the card returns zeros.
    pub fn fits(self, image: Geometry) -> bool {
        use Geometry::*;
        match self {
            // To the card, a line is a plane one texel high, and every plane is a first layer.
            Line | Plane | Planes => matches!(image, Line | Plane | Planes),
            Cube | Cubes => image.is_cube(),
            Buffer | Volume | Lines => self == image,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Geometry::Buffer => "linear-memory",
            Geometry::Line => "1D",
            Geometry::Plane => "2D",
            Geometry::Volume => "3D",
            Geometry::Lines => "layered 1D",
            Geometry::Planes => "layered 2D",
            Geometry::Cube => "cubemap",
            Geometry::Cubes => "layered cubemap",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub geometry: Geometry,
    pub format: Format,
    /// Largest first, and never empty.
    pub levels: Vec<Level>,
    pub is_mipmapped: bool,
}

/// Rows of texels in global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub address: u64,
    /// In texels. The last counts layers and faces too, and an absent dimension is 1.
    pub extent: [u32; 3],
    /// In bytes, from one row to the next.
    pub pitch: u64,
}

impl Level {
    pub(crate) fn row_address(&self, y: u32, z: u32) -> u64 {
        self.address.wrapping_add((u64::from(z) * u64::from(self.extent[1]) + u64::from(y)).wrapping_mul(self.pitch))
    }
}

impl Image {
    pub(crate) fn texel_address(&self, level: &Level, [x, y, z]: [u32; 3]) -> u64 {
        level.row_address(y, z).wrapping_add(u64::from(x) * u64::from(self.format.bytes()))
    }

    /// The width, height and depth that `txq` reports.
    pub fn dimensions(&self, level: u32) -> [u32; 3] {
        let Some(&Level { extent: [width, height, depth], .. }) = self.levels.get(level as usize) else {
            return [0; 3];
        };
        match self.geometry {
            Geometry::Buffer => [width, 0, 0],
            Geometry::Line | Geometry::Plane | Geometry::Cube => [width, height, 0],
            Geometry::Lines => [width, depth, 0],
            Geometry::Volume | Geometry::Planes => [width, height, depth],
            Geometry::Cubes => [width, height, depth / 6],
        }
    }
}
