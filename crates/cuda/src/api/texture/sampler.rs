//! `cudaTextureDesc` and `CUDA_TEXTURE_DESC`.

use warpcheck_device::{Code, Error, Result};
use warpcheck_texture::{Channel, Edge, Format, Sampler};

use crate::abi::unknown;

/// Of `CUDA_TEXTURE_DESC::flags`.
const AS_INTEGERS: u32 = 0x01;
const NORMALIZED: u32 = 0x02;
const SRGB: u32 = 0x10;
const EXACT_TRILINEAR: u32 = 0x20;
const SEAMLESS: u32 = 0x40;

#[repr(C)]
#[derive(Clone, Copy)]
struct Mipmapping {
    anisotropy: u32,
    filter: u32,
    bias: f32,
    range: [f32; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DriverSampler {
    edges: [u32; 3],
    filter: u32,
    flags: u32,
    mipmapping: Mipmapping,
    border: [u32; 4],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RuntimeSampler {
    edges: [u32; 3],
    filter: u32,
    as_fractions: u32,
    srgb: u32,
    border: [u32; 4],
    normalized: u32,
    mipmapping: Mipmapping,
    exact_trilinear: u32,
    seamless: u32,
}

impl DriverSampler {
    pub fn read(self) -> Result<Sampler> {
        let edge = |axis: usize| {
            let known = [Edge::Wrap, Edge::Clamp, Edge::Mirror, Edge::Border].get(self.edges[axis] as usize).copied();
            known.ok_or_else(|| unknown("address mode", self.edges[axis]))
        };
        let is_linear = |filter: u32| if filter < 2 { Ok(filter == 1) } else { Err(unknown("filter mode", filter)) };
        let has = |flag: u32| self.flags & flag != 0;
        Ok(Sampler {
            edges: [edge(0)?, edge(1)?, edge(2)?],
            border: self.border,
            linear: is_linear(self.filter)?,
            normalized: has(NORMALIZED),
            as_integers: has(AS_INTEGERS),
            srgb: has(SRGB),
            seamless: has(SEAMLESS),
            linear_levels: is_linear(self.mipmapping.filter)?,
            level_bias: self.mipmapping.bias,
            level_range: self.mipmapping.range,
            anisotropy: self.mipmapping.anisotropy,
        })
    }

    pub fn for_runtime(self, format: Format) -> RuntimeSampler {
        let DriverSampler { edges, filter, flags, mipmapping, border } = self;
        let [as_integers, srgb, normalized, exact_trilinear, seamless] =
            [AS_INTEGERS, SRGB, NORMALIZED, EXACT_TRILINEAR, SEAMLESS].map(|flag| u32::from(flags & flag != 0));
        let as_fractions = u32::from(as_integers == 0 && has_fractions(format));
        RuntimeSampler { edges, filter, as_fractions, srgb, border, normalized, mipmapping, exact_trilinear, seamless }
    }
}

impl RuntimeSampler {
    /// The runtime also refuses some settings that the driver takes.
    pub fn for_driver(self, format: Format) -> Result<DriverSampler> {
        let RuntimeSampler { edges, filter, as_fractions, mipmapping, border, .. } = self;
        if as_fractions != 0 && !has_fractions(format) {
            let cause = "cudaReadModeNormalizedFloat is only for integers of 8 or 16 bits";
            return Err(Error::refused(Code::InvalidNormSetting, cause, "use cudaReadModeElementType"));
        }
        let as_integers = as_fractions == 0 && format.channel != Channel::Float;
        if as_integers && filter == 1 {
            let help = "use cudaReadModeNormalizedFloat or cudaFilterModePoint, or store floats";
            return Err(Error::refused(Code::InvalidFilterSetting, "integers cannot be filtered linearly", help));
        }
        let settings = [as_integers.into(), self.srgb, self.normalized, self.exact_trilinear, self.seamless];
        let flags = [AS_INTEGERS, SRGB, NORMALIZED, EXACT_TRILINEAR, SEAMLESS].into_iter().zip(settings);
        let flags = flags.filter(|&(_, setting)| setting != 0).map(|(flag, _)| flag).sum();
        Ok(DriverSampler { edges, filter, flags, mipmapping, border })
    }
}

fn has_fractions(format: Format) -> bool {
    format.channel != Channel::Float && format.bits < 32
}
