//! What a texel's bits stand for.

use warpcheck_simd::{f16_to_f32, f32_to_f16};

use crate::Texture;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub channel: Channel,
    /// Of each channel: 8, 16 or 32.
    pub bits: u32,
    /// 1, 2 or 4.
    pub channels: u32,
}

impl Format {
    pub fn bytes(self) -> u32 {
        self.bits / 8 * self.channels
    }

    /// One channel, extended to 32 bits. An absent one is 0.
    pub(crate) fn channel(self, texel: u128, index: u32) -> u32 {
        let top = if index < self.channels { ((texel >> (index * self.bits)) as u32) << (32 - self.bits) } else { 0 };
        if self.channel == Channel::Signed { (top as i32 >> (32 - self.bits)) as u32 } else { top >> (32 - self.bits) }
    }

    /// The value that stands for 1 when integers are read as fractions.
    pub(crate) fn one(self) -> u32 {
        u32::MAX >> (32 - self.bits + u32::from(self.channel == Channel::Signed))
    }

    fn pack(self, channel: impl Fn(usize) -> u32) -> u128 {
        let place =
            |index: u32| u128::from(channel(index as usize) & u32::MAX >> (32 - self.bits)) << (index * self.bits);
        (0..self.channels).map(place).sum()
    }

    /// The texel that `sust.p` stores: integers saturate, and an `f32` is cut short.
    pub fn encode(self, values: [u32; 4]) -> u128 {
        self.pack(|index| match (self.channel, self.bits) {
            (_, 32) => values[index],
            (Channel::Unsigned, _) => values[index].min(self.one()),
            (Channel::Signed, _) => (values[index] as i32).clamp(!self.one() as i32, self.one() as i32) as u32,
            (Channel::Float, _) => f16_toward_zero(f32::from_bits(values[index])),
        })
    }
}

pub(crate) fn f16_toward_zero(value: f32) -> u32 {
    let nearest = f32_to_f16(value);
    nearest - u32::from(f16_to_f32(nearest).abs() > value.abs())
}

/// How a texture turns one channel into a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Integer,
    Fraction,
    Srgb,
    Half,
    Single,
}

impl Texture {
    pub(crate) fn reading(&self, index: u32) -> Reading {
        let Format { channel, bits, channels } = self.image.format;
        match (channel, bits) {
            (Channel::Float, 16) => Reading::Half,
            (Channel::Float, _) => Reading::Single,
            _ if bits == 32 || self.sampler.as_integers => Reading::Integer,
            (Channel::Unsigned, 8) if self.sampler.srgb && (index == 0 || index + 1 < channels) => Reading::Srgb,
            _ => Reading::Fraction,
        }
    }

    /// The result for one channel of one texel.
    pub(crate) fn read(&self, texel: u128, index: u32) -> u32 {
        let format = self.image.format;
        let bits = format.channel(texel, index);
        match self.reading(index) {
            Reading::Integer | Reading::Single => bits,
            Reading::Fraction => (bits as i32 as f32 / format.one() as f32).max(-1.0).to_bits(),
            Reading::Srgb => (f32::from(SRGB[bits as usize]) / 16384.0).to_bits(),
            Reading::Half => widen(bits),
        }
    }

    /// The border colour, which the card first stores as a texel.
    pub(crate) fn border_texel(&self) -> u128 {
        let format = self.image.format;
        format.pack(|index| {
            let (bits, least) =
                (self.sampler.border[index], if format.channel == Channel::Signed { -1.0 } else { 0.0 });
            let value = f64::from(f32::from_bits(bits)).clamp(least, 1.0);
            let fraction = |value: f64| {
                // It keeps only four bits more than the channel has.
                let steps = f64::from(format.one() + 1) * 16.0;
                let scaled = (value.abs() * steps).floor() / steps * f64::from(format.one());
                (scaled - 0.5).ceil().copysign(value) as i32 as u32
            };
            match self.reading(index as u32) {
                Reading::Integer | Reading::Single => bits,
                Reading::Half => f16_toward_zero(f32::from_bits(bits)),
                Reading::Fraction => fraction(value),
                Reading::Srgb if value <= 0.003_130_8 => fraction(12.92 * value),
                Reading::Srgb => fraction(1.055 * value.powf(1.0 / 2.4) - 0.055),
            }
        })
    }
}

/// Unlike `cvt`, this leaves a NaN's bits as they are.
fn widen(half: u32) -> u32 {
    if half & 0x7c00 == 0x7c00 {
        half >> 15 << 31 | 0x7f80_0000 | (half & 0x3ff) << 13
    } else {
        f16_to_f32(half).to_bits()
    }
}

/// The card's light for each sRGB byte, in units of 2^-14.
#[rustfmt::skip]
const SRGB: [u16; 256] = [
    0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 66, 72, 78,
    85, 92, 99, 107, 115, 123, 131, 140, 150, 159, 169, 180, 190, 201, 213, 224,
    236, 250, 262, 276, 290, 304, 318, 332, 348, 364, 380, 396, 412, 430, 448, 466,
    484, 504, 524, 544, 564, 584, 604, 624, 648, 672, 692, 716, 740, 764, 788, 816,
    840, 864, 896, 920, 944, 976, 1000, 1032, 1064, 1088, 1120, 1152, 1184, 1216, 1248, 1280,
    1312, 1352, 1384, 1416, 1456, 1488, 1528, 1560, 1600, 1640, 1672, 1712, 1752, 1792, 1832, 1872,
    1920, 1952, 2000, 2048, 2080, 2128, 2176, 2224, 2272, 2320, 2368, 2416, 2464, 2512, 2560, 2608,
    2656, 2704, 2752, 2816, 2864, 2912, 2976, 3024, 3072, 3136, 3184, 3248, 3296, 3360, 3424, 3472,
    3536, 3600, 3664, 3712, 3776, 3840, 3904, 3968, 4032, 4096, 4160, 4224, 4288, 4352, 4416, 4512,
    4576, 4640, 4704, 4768, 4864, 4928, 4992, 5056, 5152, 5216, 5280, 5376, 5440, 5536, 5600, 5696,
    5760, 5824, 5920, 6016, 6080, 6176, 6240, 6336, 6400, 6496, 6592, 6688, 6752, 6848, 6944, 7008,
    7104, 7200, 7296, 7392, 7488, 7584, 7680, 7744, 7872, 7936, 8064, 8128, 8256, 8320, 8448, 8512,
    8640, 8768, 8832, 8960, 9024, 9152, 9280, 9344, 9472, 9600, 9664, 9792, 9920, 9984, 10112, 10240,
    10304, 10432, 10560, 10688, 10816, 10880, 11008, 11136, 11264, 11392, 11456, 11584, 11712, 11840, 11968, 12096,
    12224, 12352, 12480, 12608, 12736, 12864, 12992, 13120, 13248, 13376, 13504, 13632, 13760, 13888, 14016, 14144,
    14272, 14400, 14528, 14656, 14848, 14976, 15104, 15232, 15360, 15488, 15616, 15744, 16000, 16128, 16256, 16384,
];
