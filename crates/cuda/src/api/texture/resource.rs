//! `cudaResourceDesc` and `CUDA_RESOURCE_DESC`, which differ only in how they name a format.

use warpcheck_device::{Resource, Result};
use warpcheck_texture::Format;

use super::format::{DriverFormat, RuntimeFormat};
use crate::abi::{In, Out, unknown};
use crate::call::Cx;

/// The largest member of the union. The others are its first fields.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description<F = DriverFormat> {
    kind: u32,
    address: u64,
    format: F,
    /// The size in bytes; or the width, the height and the pitch.
    sizes: [u64; 3],
}

pub fn read(cx: &Cx, description: In<Description>) -> Result<Resource> {
    if cx.is_runtime() {
        read_as(description.cast(), RuntimeFormat::read)
    } else {
        read_as(description, DriverFormat::read)
    }
}

fn read_as<F: Copy>(description: In<Description<F>>, read_format: fn(F) -> Result<Format>) -> Result<Resource> {
    let Description { kind, address, format, sizes: [width, height, pitch] } = description.get()?;
    Ok(match kind {
        0 => Resource::Array(address),
        1 => Resource::Mipmapped(address),
        2 => Resource::Linear { address, format: read_format(format)?, bytes: width },
        3 => Resource::Pitched { address, format: read_format(format)?, size: [width, height], pitch },
        _ => return Err(unknown("type of resource", kind)),
    })
}

/// `format` is that of the resource's texels.
pub fn write(cx: &Cx, out: Out<Description>, resource: Resource, format: Format) -> Result {
    let (kind, address, sizes) = match resource {
        Resource::Array(handle) => (0, handle, [0; 3]),
        Resource::Mipmapped(handle) => (1, handle, [0; 3]),
        Resource::Linear { address, bytes, .. } => (2, address, [bytes, 0, 0]),
        Resource::Pitched { address, size: [width, height], pitch, .. } => (3, address, [width, height, pitch]),
    };
    if cx.is_runtime() {
        out.cast().set(Description { kind, address, format: RuntimeFormat::from(format), sizes })
    } else {
        out.set(Description { kind, address, format: format.into(), sizes })
    }
}
