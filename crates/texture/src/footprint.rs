//! The texels that one lookup reads, and their weights.

use smallvec::SmallVec;

use crate::address::{Axis, Span, WHOLE, fraction_bits};
use crate::format::Reading;
use crate::{Edge, Geometry, Level, Texture, cube};

/// One thread's operands. Coordinates that the geometry lacks are zero.
#[derive(Clone, Copy, Debug)]
pub struct Lookup {
    pub geometry: Geometry,
    pub layer: u32,
    pub coordinates: Coordinates,
    /// In texels, from -8 to 7.
    pub offset: [i32; 3],
    /// The channel that a `tld4` collects.
    pub gather: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Coordinates {
    /// The sampler has no say. Outside the image everything is zero, unless a level is named: that clamps.
    Texel([i32; 3], Option<u32>),
    Point([f32; 3], Detail),
}

#[derive(Clone, Copy, Debug)]
pub enum Detail {
    Base,
    Level(f32),
    Gradients([[f32; 3]; 2]),
}

#[derive(Clone, Copy, Debug)]
pub struct Tap {
    /// `None` for the border colour.
    pub address: Option<u64>,
    /// The bytes there, for the caller to fill in.
    pub texel: u128,
    pub(crate) weight: u32,
    /// The card blends up to four texels of one plane at a time. This numbers those rounds.
    pub(crate) round: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// None at all give zeros.
    pub taps: SmallVec<[Tap; 4]>,
    pub(crate) method: Method,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Method {
    #[default]
    Copy,
    Blend,
    Gather(u32),
}

impl Texture {
    /// The lookup's geometry must [fit](Geometry::fits) the image's. An error names what is not supported.
    pub fn footprint(&self, lookup: &Lookup) -> Result<Footprint, &'static str> {
        let mut footprint = Footprint::default();
        let (point, detail) = match lookup.coordinates {
            Coordinates::Point(point, detail) => (point, detail),
            Coordinates::Texel(texel, level) => {
                let address = self.fetch(lookup, texel, level);
                footprint.taps.extend(address.map(|_| Tap { address, texel: 0, weight: WHOLE, round: 0 }));
                return Ok(footprint);
            }
        };
        let has_gradients = matches!(detail, Detail::Gradients(_));
        if has_gradients && self.sampler.anisotropy > 1 {
            return Err("anisotropic filtering");
        } else if has_gradients && lookup.geometry.is_cube() && self.image.levels.len() > 1 {
            return Err("choosing a cubemap's level by gradients");
        }
        let (level, weight) = self.levels(detail);
        let (linear, blends_levels) = (self.sampler.linear, self.sampler.linear_levels && self.image.is_mipmapped);
        footprint.method = match lookup.gather {
            Some(channel) => Method::Gather(channel),
            None if !linear && !blends_levels => Method::Copy,
            None if self.reading(0) == Reading::Integer => return Err("linear filtering of integers"),
            None => Method::Blend,
        };
        self.add_level(&mut footprint, lookup, point, level, WHOLE - weight, linear);
        if weight != 0 && lookup.gather.is_none() {
            self.add_level(&mut footprint, lookup, point, level + 1, weight, linear);
        }
        Ok(footprint)
    }

    fn fetch(&self, lookup: &Lookup, texel: [i32; 3], named_level: Option<u32>) -> Option<u64> {
        let level = self.image.levels.get(named_level.unwrap_or(0) as usize)?;
        let mut place = [0, 1, 2].map(|axis| i64::from(texel[axis]) + i64::from(lookup.offset[axis]));
        if lookup.geometry.is_layered() {
            place[2] = lookup.layer.into();
        }
        let nearest = [0, 1, 2].map(|axis| place[axis].min(i64::from(level.extent[axis]) - 1).max(0));
        let is_read = (nearest == place || named_level.is_some()) && !level.extent.contains(&0);
        is_read.then(|| self.image.texel_address(level, nearest.map(|index| index as u32)))
    }

    fn add_level(
        &self,
        footprint: &mut Footprint,
        lookup: &Lookup,
        point: [f32; 3],
        index: usize,
        weight: u32,
        linear: bool,
    ) {
        let (level, is_cube) = (&self.image.levels[index], lookup.geometry.is_cube());
        let normalized = self.sampler.normalized || self.image.is_mipmapped || is_cube;
        let is_volume = lookup.geometry == Geometry::Volume;
        let bits = normalized.then(|| {
            fraction_bits(level.extent[..2 + usize::from(is_volume)].iter().fold(0, |a, &b| b.max(a)), is_volume)
        });
        let is_spread = linear || lookup.gather.is_some();
        let span = |axis: usize, coordinate: f32| {
            let edge = match self.sampler.edges[axis] {
                Edge::Wrap | Edge::Mirror if !normalized => Edge::Clamp,
                edge => edge,
            };
            let along = Axis { size: level.extent[axis], edge };
            let position = along.position(coordinate, bits) + f64::from(lookup.offset[axis]);
            if is_spread { along.around(position) } else { along.nearest(position) }
        };
        let plain = |x: Span, y: Span, z: Option<u32>| {
            let texel = |corner: usize| {
                Some(self.image.texel_address(level, [x.texels[corner % 2]?, y.texels[corner / 2]?, z?]))
            };
            Square { texels: [0, 1, 2, 3].map(texel), weights: [x.weight, y.weight], lacks_corner: false }
        };
        if is_cube {
            let (face, [s, t]) = cube::project(point);
            let first = lookup.layer.min(level.extent[2] / 6 - 1) * 6;
            let square = if self.sampler.seamless && is_spread {
                self.seamless_square(level, first, face, [s, t], bits)
            } else {
                plain(span(0, s), span(1, t), Some(first + face))
            };
            return footprint.add(square, weight);
        }
        let y = if lookup.geometry == Geometry::Lines { Span::only(Some(0)) } else { span(1, point[1]) };
        let layer = Span::only(Some(lookup.layer.min(level.extent[2] - 1)));
        let (x, z) = (span(0, point[0]), if is_volume { span(2, point[2]) } else { layer });
        let near = share(weight, WHOLE - z.weight);
        footprint.add(plain(x, y, z.texels[0]), near);
        if z.weight != 0 {
            footprint.add(plain(x, y, z.texels[1]), weight - near);
        }
    }

    fn seamless_square(&self, level: &Level, first: u32, face: u32, point: [f32; 2], bits: Option<u32>) -> Square {
        // With a texel to spare on each side.
        let size = level.extent[0];
        let (face_axis, wider) = (Axis { size, edge: Edge::Clamp }, Axis { size: size + 2, edge: Edge::Border });
        let [x, y] = point.map(|coordinate| wider.around(face_axis.position(coordinate, bits) + 1.0));
        let texel = |corner: usize| {
            let place = [x.texels[corner % 2]?, y.texels[corner / 2]?].map(|index| i64::from(index) - 1);
            let [x, y, face] = cube::across_edge(face, place, size)?;
            Some(self.image.texel_address(level, [x, y, first + face]))
        };
        let texels = [0, 1, 2, 3].map(texel);
        Square { texels, weights: [x.weight, y.weight], lacks_corner: texels.contains(&None) }
    }
}

/// Four neighbours, row by row, and the weights of the second column and the second row.
struct Square {
    texels: [Option<u64>; 4],
    weights: [u32; 2],
    /// Only three texels meet at the corner of a cube.
    lacks_corner: bool,
}

/// Every product of weights is rounded back to eight bits.
fn share(weight: u32, part: u32) -> u32 {
    (weight * part + WHOLE / 2) / WHOLE
}

impl Footprint {
    /// Whether the result is computed from the texels, and not just one of them.
    pub fn blends(&self) -> bool {
        matches!(self.method, Method::Blend)
    }

    fn add(&mut self, Square { texels, weights: [across, down], lacks_corner }: Square, weight: u32) {
        let round = self.taps.last().map_or(0, |tap| tap.round + 1);
        if let Method::Gather(_) = self.method {
            // Anticlockwise, from the lower left.
            return self.taps.extend([2, 3, 1, 0].map(|corner| Tap {
                address: texels[corner],
                texel: 0,
                weight,
                round,
            }));
        }
        let right = share(weight, across);
        let (first, last) = (share(weight - right, WHOLE - down), share(right, down));
        let mut weights = [first, right - last, weight - right - first, last];
        // A texel whose weight merely rounds to nothing is still read, and can make the result a NaN.
        let mut is_read = [true, across != 0, down != 0, across != 0 && down != 0];
        if lacks_corner && let Some(missing) = texels.iter().position(Option::is_none) {
            let third = (weights[missing] + 1) / 3;
            weights[missing ^ 1] += third;
            weights[missing ^ 2] += third;
            weights[missing ^ 3] += weights[missing] - 2 * third;
            is_read = texels.map(|texel| texel.is_some());
        }
        let tap = |corner: usize| Tap { address: texels[corner], texel: 0, weight: weights[corner], round };
        self.taps.extend((0..4).filter(|&corner| is_read[corner]).map(tap));
    }
}
