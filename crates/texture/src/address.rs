//! From one coordinate to the texels along its axis.

use crate::Edge;

/// A texel's width, and the whole of a weight: the card keeps eight bits of each fraction.
pub(crate) const WHOLE: u32 = 256;

#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub size: u32,
    pub edge: Edge,
}

/// Two neighbours, each `None` in the border, and the second one's weight.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub texels: [Option<u32>; 2],
    pub weight: u32,
}

impl Span {
    pub fn only(texel: Option<u32>) -> Span {
        Span { texels: [texel; 2], weight: 0 }
    }
}

impl Axis {
    /// A coordinate in texels, brought near enough to the image to be exact in what follows.
    pub fn position(self, coordinate: f32, fraction_bits: Option<u32>) -> f64 {
        let value = if coordinate.is_normal() || coordinate.is_infinite() { f64::from(coordinate) } else { 0.0 };
        let value = value.clamp(-f64::from(1 << 26), f64::from(1 << 26));
        let Some(bits) = fraction_bits else { return value };
        let fixed = (value * f64::from(1 << bits)).floor() / f64::from(1 << bits);
        let near = if matches!(self.edge, Edge::Wrap | Edge::Mirror) {
            fixed.rem_euclid(2.0)
        } else {
            fixed.clamp(-16.0, 16.0)
        };
        near * f64::from(self.size)
    }

    pub fn nearest(self, position: f64) -> Span {
        Span::only(self.texel(position.floor() as i64))
    }

    /// The two texels whose centres lie around `position`.
    pub fn around(self, position: f64) -> Span {
        let steps = ((position - 0.5) * f64::from(WHOLE) + 0.5).floor() as i64;
        let first = steps.div_euclid(WHOLE.into());
        let texels = [self.texel(first), self.texel(first + 1)];
        // A clamped position is exactly on the last texel, which shows in how the other axes' weights round.
        let is_clamped = self.edge == Edge::Clamp && texels[0] == texels[1];
        Span { texels, weight: if is_clamped { 0 } else { steps.rem_euclid(WHOLE.into()) as u32 } }
    }

    fn texel(self, index: i64) -> Option<u32> {
        let size = i64::from(self.size);
        if (0..size).contains(&index) {
            return Some(index as u32);
        }
        Some(match self.edge {
            _ if size == 0 => return None,
            Edge::Border => return None,
            Edge::Clamp => index.clamp(0, size - 1),
            Edge::Wrap => index.rem_euclid(size),
            Edge::Mirror => index.rem_euclid(2 * size).min((!index).rem_euclid(2 * size)),
        } as u32)
    }
}

/// How many fraction bits of a normalised coordinate count, in an image of this size.
pub(crate) fn fraction_bits(longest_side: u32, is_volume: bool) -> u32 {
    // A volume was seen to have 21 at 2,049 texels and 22 at 4,095. The step between them has not been located.
    21 + u32::from(longest_side > if is_volume { 3072 } else { 8192 }) + u32::from(longest_side > 65536)
}
