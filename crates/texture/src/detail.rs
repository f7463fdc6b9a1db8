//! Chooses mipmap levels.

use crate::address::WHOLE;
use crate::{Detail, Geometry, Texture};

impl Texture {
    /// The larger of two levels, and the smaller one's weight.
    pub(crate) fn levels(&self, detail: Detail) -> (usize, u32) {
        let last = self.image.levels.len() as i32 - 1;
        if last == 0 {
            return (0, 0);
        }
        let fixed = |level: f32| (level.clamp(-64.0, 64.0) * WHOLE as f32) as i32;
        let asked = match detail {
            Detail::Base => 0,
            Detail::Level(level) => fixed(level) + fixed(self.sampler.level_bias),
            Detail::Gradients(gradients) => self.level_for(gradients) + fixed(self.sampler.level_bias),
        };
        let [least, most] = self.sampler.level_range.map(fixed);
        let level = asked.max(least).min(most).clamp(0, last * WHOLE as i32) as u32;
        if self.sampler.linear_levels {
            ((level / WHOLE) as usize, level % WHOLE)
        } else {
            (((level + WHOLE / 2) / WHOLE) as usize, 0)
        }
    }

    /// In 256ths of a level.
    fn level_for(&self, gradients: [[f32; 3]; 2]) -> i32 {
        let (extent, axes) = (self.image.levels[0].extent, if self.image.geometry == Geometry::Volume { 3 } else { 2 });
        let [u, v] = gradients.map(|slopes| {
            std::array::from_fn::<_, 3, _>(|axis| if axis < axes { slopes[axis] * extent[axis] as f32 } else { 0.0 })
        });
        let length = |of_u: f32, of_v: f32| {
            let mut sides = [0, 1, 2].map(|axis| (of_u * u[axis] + of_v * v[axis]).abs());
            sides.sort_by(f32::total_cmp);
            sides[2] + sides[1] * (11.0 / 32.0) + sides[0] / 4.0
        };
        let diagonal = length(1.0, 1.0).max(length(1.0, -1.0)) * (11.0 / 16.0);
        (length(1.0, 0.0).max(length(0.0, 1.0)).max(diagonal).log2().clamp(-64.0, 64.0) * WHOLE as f32).round() as i32
    }
}
