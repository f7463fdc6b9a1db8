//! How a texture object reads its image.

/// What lies past the end of an axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Edge {
    Wrap,
    #[default]
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampler {
    pub edges: [Edge; 3],
    /// The bits of four `f32`s, or of four integers if texels are read as such.
    pub border: [u32; 4],
    /// Blends neighbouring texels.
    pub linear: bool,
    /// Coordinates run from 0 to 1. Those of mipmaps and cubemaps always do.
    pub normalized: bool,
    /// Integers of 8 and 16 bits are not turned into fractions.
    pub as_integers: bool,
    pub srgb: bool,
    /// Blends across the edges of a cubemap's faces.
    pub seamless: bool,
    /// Blends neighbouring mipmap levels.
    pub linear_levels: bool,
    pub level_bias: f32,
    pub level_range: [f32; 2],
    pub anisotropy: u32,
}
