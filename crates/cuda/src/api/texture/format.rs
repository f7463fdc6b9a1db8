//! The two APIs' ways to name a texel's format.

use warpcheck_device::{Code, Error, Result};
use warpcheck_texture::{Channel, Format};

use crate::abi::unknown;

/// In the order of `cudaChannelFormatKind`.
const CHANNELS: [Channel; 3] = [Channel::Signed, Channel::Unsigned, Channel::Float];

/// Of `CUarray_format`.
#[rustfmt::skip]
const CODES: [(u32, Channel, u32); 8] = [
    (0x01, Channel::Unsigned, 8), (0x02, Channel::Unsigned, 16), (0x03, Channel::Unsigned, 32),
    (0x08, Channel::Signed, 8), (0x09, Channel::Signed, 16), (0x0a, Channel::Signed, 32),
    (0x10, Channel::Float, 16), (0x20, Channel::Float, 32),
];

/// `cudaChannelFormatDesc`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RuntimeFormat {
    pub bits: [u32; 4],
    pub kind: u32,
}

/// A `CUarray_format`, and the number of channels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DriverFormat {
    code: u32,
    channels: u32,
}

fn special_format() -> Error {
    Error::unsupported(
        "warpcheck implements only integer and float texels, not compressed, video or normalised formats",
    )
}

impl RuntimeFormat {
    pub fn read(self) -> Result<Format> {
        if (4..=31).contains(&self.kind) {
            return Err(special_format());
        }
        let channels = self.bits.iter().filter(|&&bits| bits != 0).count() as u32;
        let format = CHANNELS.get(self.kind as usize).map(|&channel| Format { channel, bits: self.bits[0], channels });
        let is_valid = |format: &Format| {
            let is_known = CODES.iter().any(|&(_, channel, bits)| (channel, bits) == (format.channel, format.bits));
            is_known && channels != 3 && RuntimeFormat::from(*format).bits == self.bits
        };
        format.filter(is_valid).ok_or_else(|| {
            let cause = format!("no texel has channels of {:?} bits and the kind {}", self.bits, self.kind);
            let help = "use 1, 2 or 4 equal channels of at most 32 bits, such as float4 for float3 and int2 for double";
            Error::refused(Code::InvalidChannelDescriptor, cause, help)
        })
    }
}

impl From<Format> for RuntimeFormat {
    fn from(Format { channel, bits, channels }: Format) -> RuntimeFormat {
        let kind = CHANNELS.iter().take_while(|&&other| other != channel).count() as u32;
        RuntimeFormat { bits: [0, 1, 2, 3].map(|index| if index < channels { bits } else { 0 }), kind }
    }
}

impl DriverFormat {
    pub fn read(self) -> Result<Format> {
        match CODES.into_iter().find(|&(code, ..)| code == self.code) {
            None if (0x50..=0xcb).contains(&self.code) => Err(special_format()),
            None => Err(unknown("CUarray_format", self.code)),
            Some(_) if ![1, 2, 4].contains(&self.channels) => {
                Err(Error::invalid(format!("a texel cannot have {} channels", self.channels), "use 1, 2 or 4"))
            }
            Some((_, channel, bits)) => Ok(Format { channel, bits, channels: self.channels }),
        }
    }
}

impl From<Format> for DriverFormat {
    fn from(format: Format) -> DriverFormat {
        let known = CODES.into_iter().find(|&(_, channel, bits)| (channel, bits) == (format.channel, format.bits));
        DriverFormat { code: known.map_or(0, |(code, ..)| code), channels: format.channels }
    }
}
