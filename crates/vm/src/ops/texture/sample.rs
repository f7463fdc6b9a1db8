//! `tex` and `tld4`.

use std::array;

use warpcheck_events::{AccessKind, Strength};
use warpcheck_ptx::{Instruction, Opcode, Operand, Type};
use warpcheck_simd::{LANES, Lanes, Row, Slot, each_lane, f32_to_f16};
use warpcheck_texture::{Coordinates, Detail, Footprint, Geometry, Lookup, Object, Texture};

use super::{Place, for_lanes, texel_address, words};
use crate::access::{Address, Intent, Manner};
use crate::code::{Action, Execute};
use crate::context::{Cx, Stop};
use crate::lower::{Builder, Result};
use crate::ops::{elements, pair};
use crate::undefined::Mark;

enum Levels {
    Base,
    Named(Slot),
    Gradients([[Slot; 3]; 2]),
}

struct Sample {
    place: Place,
    has_integer_coordinates: bool,
    levels: Levels,
    offset: [Slot; 3],
    /// NVIDIA's compiler packs a 1D offset from a register unmasked, so a negative one also moves up a row.
    offset_spills: bool,
    gather: Option<u32>,
    address: Address,
    ty: Type,
    results: Vec<Slot>,
    is_resident: Slot,
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let [results, place, rest @ ..] = &instruction.operands[..] else { return builder.refuse() };
    let (place, ty) = (Place::bind(builder, instruction, place)?, builder.ty(instruction)?);
    let axes = place.geometry.coordinates();
    let (levels, rest) = match rest {
        [level, rest @ ..] if instruction.has("level") => {
            (Levels::Named(words::<1>(builder, elements(level), 1)?[0]), rest)
        }
        [x, y, rest @ ..] if instruction.has("grad") => {
            (Levels::Gradients([words(builder, elements(x), axes)?, words(builder, elements(y), axes)?]), rest)
        }
        _ => (Levels::Base, rest),
    };
    // A last scalar is a depth to compare with. CUDA has no depth textures, and the card ignores it for any other.
    let offset = if let [Operand::Vector(offset), ..] = rest { &offset[..] } else { &[] };
    let (results, is_resident) = pair(results);
    let gather = ["r", "g", "b", "a"].iter().position(|name| instruction.has(name));
    Ok(Action::Run(Box::new(Sample {
        has_integer_coordinates: instruction.types().last() == Some(Type::S32),
        levels,
        offset: words(builder, offset, axes.min(offset.len()))?,
        offset_spills: place.geometry == Geometry::Line && matches!(offset, [Operand::Register(_), ..]),
        gather: gather.filter(|_| instruction.opcode == Opcode::Tld4).map(|channel| channel as u32),
        address: texel_address(builder)?,
        results: elements(results).iter().map(|result| builder.result(result, ty)).collect::<Result<_>>()?,
        is_resident: builder.result(is_resident, Type::Pred)?,
        ty,
        place,
    })))
}

/// Each channel of a result: its value in every lane, and where it is undefined.
#[derive(Default)]
struct Channels {
    rows: [Row; 4],
    marks: Vec<(usize, usize, Mark)>,
}

impl Execute for Sample {
    fn execute(&self, cx: &mut Cx<'_>) -> std::result::Result<(), Stop> {
        self.place.handle.visit(cx, Some(self.place.geometry), |cx, object| {
            let channels = if let Some(Object::Texture(texture)) = object {
                self.sample(cx, texture)?
            } else {
                Channels::default()
            };
            self.deliver(cx, channels);
            Ok(())
        })
    }
}

impl Sample {
    fn lookup(&self, cx: &Cx<'_>, lane: usize) -> Lookup {
        let (integer, float) = (|slot| cx.word(slot, lane) as i32, |slot| f32::from_bits(cx.word(slot, lane)));
        let Place { geometry, layer, coordinates, .. } = self.place;
        let coordinates = match (self.has_integer_coordinates, &self.levels) {
            (true, &Levels::Named(level)) => Coordinates::Texel(coordinates.map(integer), Some(cx.word(level, lane))),
            (true, _) => Coordinates::Texel(coordinates.map(integer), None),
            (false, Levels::Base) => Coordinates::Point(coordinates.map(float), Detail::Base),
            (false, &Levels::Named(level)) => Coordinates::Point(coordinates.map(float), Detail::Level(float(level))),
            (false, Levels::Gradients(slopes)) => {
                Coordinates::Point(coordinates.map(float), Detail::Gradients(slopes.map(|slope| slope.map(float))))
            }
        };
        let mut offset = self.offset.map(integer);
        if self.offset_spills {
            offset[1] = offset[0] >> 4;
        }
        Lookup { geometry, layer: cx.word(layer, lane), coordinates, offset, gather: self.gather }
    }

    fn sample(&self, cx: &mut Cx<'_>, texture: &Texture) -> std::result::Result<Channels, Stop> {
        let mut footprints: [Footprint; LANES] = array::from_fn(|_| Footprint::default());
        for lane in each_lane(cx.lanes()) {
            let footprint = texture.footprint(&self.lookup(cx, lane));
            footprints[lane] = footprint.map_err(|feature| cx.unsupported(format!("{feature} is not supported")))?;
        }
        let mut channels = Channels::default();
        for tap in 0..footprints.iter().map(|footprint| footprint.taps.len()).max().unwrap_or(0) {
            let mut lanes = 0;
            for lane in each_lane(cx.lanes()) {
                let address = footprints[lane].taps.get(tap).and_then(|tap| tap.address);
                cx.warp.registers.set64(self.address.base, lane, address.unwrap_or(0));
                lanes |= Lanes::from(address.is_some()) << lane;
            }
            for_lanes(cx, lanes, |cx| self.load(cx, texture, tap, &mut footprints, &mut channels.marks));
        }
        for lane in each_lane(cx.lanes()) {
            for (row, value) in channels.rows.iter_mut().zip(texture.filter(&footprints[lane])) {
                row[lane] = value;
            }
        }
        Ok(channels)
    }

    /// Loads one tap of each active lane.
    fn load(
        &self,
        cx: &mut Cx<'_>,
        texture: &Texture,
        tap: usize,
        footprints: &mut [Footprint],
        marks: &mut Vec<(usize, usize, Mark)>,
    ) {
        let format = texture.image.format;
        let (size, channel_bytes) = (format.bytes(), format.bits as usize / 8);
        self.address.visit(cx, size, Intent::Read, |cx, piece| {
            cx.announce(
                piece,
                Manner { kind: AccessKind::Read, strength: Strength::Weak, asynchronous: None, size },
                None,
            );
            cx.cluster.memory.survey(cx.launch, piece);
            let is_doubtful = cx.launch.settings.track_undefined && cx.cluster.memory.doubtful_states(piece).is_some();
            for lane in each_lane(piece.lanes) {
                let mut bytes = [0; 16];
                cx.read(piece.spot(lane), &mut bytes[..size as usize]);
                footprints[lane].taps[tap].texel = u128::from_le_bytes(bytes);
                for channel in
                    (0..format.channels).filter(|&it| is_doubtful && self.gather.is_none_or(|only| only == it))
                {
                    let spot = piece.spot(lane).plus(u64::from(channel) * channel_bytes as u64);
                    let Some(mark) = cx.loaded_mark(spot, channel_bytes) else { continue };
                    let mark = if footprints[lane].blends() { cx.computed(mark) } else { mark };
                    let result = if self.gather.is_some() { tap } else { channel as usize };
                    marks.extend(mark.with_bits(u32::MAX).map(|mark| (result, lane, mark)));
                }
            }
        });
    }

    fn deliver(&self, cx: &mut Cx<'_>, Channels { rows, marks }: Channels) {
        let half = |channel: usize, lane: usize| match f32::from_bits(rows[channel][lane]) {
            value if value.is_nan() => 0x7fff,
            value => f32_to_f16(value),
        };
        let per_result = if self.ty == Type::F16x2 { 2 } else { 1 };
        for (&slot, channel) in self.results.iter().zip((0..4).step_by(per_result)) {
            cx.warp.registers.set(
                slot,
                match self.ty {
                    Type::F16 => Row::from_fn(|lane| half(channel, lane)),
                    Type::F16x2 => Row::from_fn(|lane| half(channel, lane) | half(channel + 1, lane) << 16),
                    _ => rows[channel],
                },
            );
        }
        // No array here is sparse.
        cx.warp.registers.set(self.is_resident, Row::splat(u32::MAX));
        for (channel, lane, mark) in marks {
            if let Some(&slot) = self.results.get(channel / per_result) {
                cx.warp.undefined.set(slot, 1 << lane, mark);
            }
        }
    }
}
