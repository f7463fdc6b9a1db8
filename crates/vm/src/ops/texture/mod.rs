//! Textures and surfaces. `warpcheck_texture` does the arithmetic, and their memory is checked like any other.

mod object;
mod query;
mod sample;
mod surface;

use warpcheck_ptx::{Instruction, Opcode, Operand, Space, Type};
use warpcheck_simd::{Lanes, Slot};
use warpcheck_texture::Geometry;

use super::elements;
use crate::access::Address;
use crate::code::{Action, Role};
use crate::context::Cx;
use crate::lower::{Builder, Result};

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    match instruction.opcode {
        Opcode::Tex | Opcode::Tld4 => sample::lower(builder, instruction),
        Opcode::Suld | Opcode::Sured | Opcode::Sust => surface::lower(builder, instruction),
        _ => query::lower(builder, instruction),
    }
}

/// The `[handle, {layer, x, y}]` of an instruction.
struct Place {
    geometry: Geometry,
    handle: object::Handle,
    /// Zero if the geometry has none, like each coordinate.
    layer: Slot,
    coordinates: [Slot; 3],
}

impl Place {
    fn bind(builder: &mut Builder<'_, '_>, instruction: &Instruction, operand: &Operand) -> Result<Place> {
        let geometry = instruction.modifiers.iter().find_map(|&word| match word {
            "1d" if instruction.opcode == Opcode::Tex && instruction.types().last() == Some(Type::S32) => {
                Some(Geometry::Buffer)
            }
            "1d" => Some(Geometry::Line),
            "2d" => Some(Geometry::Plane),
            "3d" => Some(Geometry::Volume),
            "a1d" => Some(Geometry::Lines),
            "a2d" => Some(Geometry::Planes),
            "cube" => Some(Geometry::Cube),
            "acube" => Some(Geometry::Cubes),
            _ => None,
        });
        let handle = object::Handle::bind(builder, instruction, operand)?;
        let (Some(geometry), Operand::Indexed(_, rest)) = (geometry, operand) else { return builder.refuse() };
        let [coordinates] = &rest[..] else { return builder.refuse() };
        let (layer, coordinates) = elements(coordinates).split_at(usize::from(geometry.is_layered()));
        let [layer] = words(builder, layer, layer.len())?;
        Ok(Place { geometry, handle, layer, coordinates: words(builder, coordinates, geometry.coordinates())? })
    }
}

/// Binds the first `count` operands, which choose texels. The rest are padding, and read as zero.
fn words<const N: usize>(builder: &mut Builder<'_, '_>, operands: &[Operand], count: usize) -> Result<[Slot; N]> {
    let mut slots = [builder.constant(0); N];
    let Some(operands) = operands.get(..count) else { return builder.refuse() };
    for (slot, operand) in slots.iter_mut().zip(operands) {
        *slot = builder.source(operand, Type::B32, Role::Address)?;
    }
    Ok(slots)
}

/// An operand for the texels' addresses, which the instruction puts in the sink's rows before each access.
fn texel_address(builder: &mut Builder<'_, '_>) -> Result<Address> {
    Ok(Address { base: builder.result(&Operand::Sink, Type::B64)?, ..builder.unbound_address(Some(Space::Global)) })
}

/// Runs `body` with only `lanes` active, unless there are none.
fn for_lanes<T>(cx: &mut Cx<'_>, lanes: Lanes, body: impl FnOnce(&mut Cx<'_>) -> T) -> Option<T> {
    let all = cx.lanes();
    cx.warp.registers.activate(lanes);
    let result = (lanes != 0).then(|| body(cx));
    cx.warp.registers.activate(all);
    result
}
