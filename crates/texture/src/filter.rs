//! Makes a lookup's result of its texels.

use smallvec::SmallVec;

use crate::address::WHOLE;
use crate::footprint::Method;
use crate::format::Reading;
use crate::{Channel, Footprint, Tap, Texture};

impl Texture {
    /// The four words of the result, once the taps have their texels.
    pub fn filter(&self, footprint: &Footprint) -> [u32; 4] {
        let taps = &footprint.taps[..];
        let texel = |tap: &Tap| if tap.address.is_some() { tap.texel } else { self.border_texel() };
        let texels: SmallVec<[u128; 8]> = taps.iter().map(texel).collect();
        [0, 1, 2, 3].map(|index| match footprint.method {
            _ if taps.is_empty() => 0,
            Method::Copy => self.read(texels[0], index),
            Method::Blend => self.blend(taps, &texels, index),
            Method::Gather(channel) => {
                self.blend(&taps[index as usize..][..1], &texels[index as usize..][..1], channel)
            }
        })
    }

    fn blend(&self, taps: &[Tap], texels: &[u128], index: u32) -> u32 {
        if index >= self.image.format.channels {
            return 0;
        }
        let value = |texel: u128| f32::from_bits(self.read(texel, index));
        let float = |precision: Precision| {
            let term = |tap: usize| (value(texels[tap]), precision.last_bit(value(texels[tap]).into()) / 16.0);
            blend_floats(taps, term, precision).to_bits()
        };
        match self.reading(index) {
            Reading::Integer => self.read(texels[0], index),
            Reading::Fraction => self.blend_fractions(taps, texels, index).to_bits(),
            Reading::Single => float(SINGLE),
            Reading::Half => float(HALF),
            Reading::Srgb => {
                // Each run of eight bytes shares its last one's exponent, and has eight bits.
                let step = |texel: u128| HALF.last_bit(value(texel | 0x07_0707).into()) * 8.0;
                blend_floats(taps, |tap| (value(texels[tap]), step(texels[tap])), HALF).to_bits()
            }
        }
    }

    /// The result has 16 bits, whatever the texels have.
    fn blend_fractions(&self, taps: &[Tap], texels: &[u128], index: u32) -> f32 {
        let format = self.image.format;
        let term = |(tap, &texel): (&Tap, &u128)| tap.weight as i32 * format.channel(texel, index) as i32;
        let sum: i32 = taps.iter().zip(texels).map(term).sum();
        let (widened, one) = match (format.channel, format.bits) {
            (Channel::Unsigned, 8) => ((sum * 257 + 128) >> 8, 65535.0),
            (Channel::Unsigned, _) => ((sum + 128) >> 8, 65535.0),
            (_, 8) => (sum + (((sum >> 4) * 257 + 1024) >> 11), 32767.0),
            _ => ((sum + 128) >> 8, 32767.0),
        };
        (widened as f32 / one).max(-1.0)
    }
}

#[derive(Clone, Copy)]
struct Precision {
    fraction: i32,
    least_exponent: i32,
    nan: u32,
}

const SINGLE: Precision = Precision { fraction: 23, least_exponent: -126, nan: 0x7fff_ffff };
const HALF: Precision = Precision { fraction: 10, least_exponent: -14, nan: 0x7fff_e000 };

impl Precision {
    fn last_bit(self, value: f64) -> f64 {
        power_of_two(exponent(value).max(self.least_exponent) - self.fraction)
    }
}

fn exponent(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1023
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `term` gives a tap's value, and the step to which it cuts the others of its round. Sums are in fixed point, and
/// the result's ties round away from zero. Every operation is exact in `f64`.
fn blend_floats(taps: &[Tap], term: impl Fn(usize) -> (f32, f64), precision: Precision) -> f32 {
    let flushed = |value: f32| f64::from(if value.is_subnormal() { 0f32.copysign(value) } else { value });
    let terms: SmallVec<[_; 8]> =
        (0..taps.len()).map(term).zip(taps).map(|((value, step), tap)| (flushed(value), step, tap)).collect();
    let unweighted: f64 = terms.iter().map(|&(value, ..)| value).sum();
    if !unweighted.is_finite() {
        return if unweighted.is_nan() { f32::from_bits(precision.nan) } else { unweighted as f32 };
    }
    let (mut total, mut total_step) = (0.0, 0.0);
    for round in terms.chunk_by(|(.., a), (.., b)| a.round == b.round) {
        let weighted = round.iter().filter(|(.., tap)| tap.weight != 0);
        let Some(step) = weighted.clone().map(|&(_, step, _)| step).reduce(f64::max) else { continue };
        let sum: f64 = weighted.map(|(value, _, tap)| (value / step).trunc() * step * f64::from(tap.weight)).sum();
        // The accumulator shifts four bits at a time.
        let spare = 3 - (-exponent(step) - precision.fraction).rem_euclid(4);
        total_step = (step * power_of_two(-spare)).max(total_step);
        total = ((total / total_step).floor() + (sum / total_step).floor()) * total_step;
    }
    let exact = total / f64::from(WHOLE);
    if exact == 0.0 {
        return if terms.iter().all(|(value, ..)| value.is_sign_negative()) { -0.0 } else { 0.0 };
    }
    let rounded = ((exact / precision.last_bit(exact)).round() * precision.last_bit(exact)) as f32;
    if rounded.is_subnormal() { 0f32.copysign(rounded) } else { rounded }
}
