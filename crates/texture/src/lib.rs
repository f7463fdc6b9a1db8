//! The texture unit of an H100, as pure functions.
//!
//! This crate touches no memory. [`Texture::footprint`] says which texels a lookup needs, the executor loads and checks
//! them like any other access, and [`Texture::filter`] makes the result. `docs/textures.md` gives the arithmetic.

#![forbid(unsafe_code)]

mod address;
mod cube;
mod detail;
mod filter;
mod footprint;
mod format;
mod image;
mod sampler;
mod surface;

pub use footprint::{Coordinates, Detail, Footprint, Lookup, Tap};
pub use format::{Channel, Format};
pub use image::{Geometry, Image, Level};
pub use sampler::{Edge, Sampler};
pub use surface::Outside;

/// What a handle stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Texture(Texture),
    Surface(Image),
}

impl Object {
    pub fn image(&self) -> &Image {
        let (Object::Texture(Texture { image, .. }) | Object::Surface(image)) = self;
        image
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Texture {
    pub image: Image,
    pub sampler: Sampler,
}
