//! Reads tensor maps, and the instructions that make them on the device.

use warpcheck_events::AccessKind;
use warpcheck_matrix::tensor_map::{Field, TensorMap};
use warpcheck_ptx::{Instruction, Space, Type};
use warpcheck_report::{Finding, Rule};
use warpcheck_simd::each_lane;

use super::immediate;
use crate::access::{Address, Intent, Target, are_defined};
use crate::code::Action;
use crate::context::Cx;
use crate::faults::Fault;
use crate::lower::{Builder, Result};
use crate::undefined::Use;

const BYTES: u64 = TensorMap::BYTES as u64;

/// The map that a copy names. `None` after a fault, which is reported.
pub(super) fn fetch(cx: &mut Cx<'_>, address: &Address, lane: usize) -> Option<TensorMap> {
    let spot = address.range(cx, lane, BYTES, TensorMap::ALIGNMENT, Intent::Read)?;
    if let Target::Local(_) | Target::Shared(_) = spot.target {
        let space = if let Target::Local(_) = spot.target { "local" } else { "shared" };
        cx.report(Fault::at(Rule::AddressSpace, cx.pc), 1 << lane, |cx, lane| {
            Finding::error(Rule::AddressSpace, format!("a tensor map is used from {space} memory"))
                .at(cx.stack(lane), "needs a map in a kernel parameter, or in constant or global memory")
                .help("declare the parameter `const __grid_constant__ CUtensorMap`, and do not copy it to a variable")
        });
    }
    cx.announce_run(lane, spot, BYTES, AccessKind::Read);
    let mut map = TensorMap([0; TensorMap::BYTES]);
    cx.read_states(spot, &mut map.0);
    let states = &map.0[..TensorMap::USED_BYTES];
    if !are_defined(states) {
        let mark = cx.find_mark(spot, states, |_, _| true)?;
        cx.report_undefined(mark, 1 << lane, Use::Address);
        return None;
    }
    cx.read(spot, &mut map.0);
    Some(map)
}

/// `tensormap.replace`
pub(super) fn replace(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let (address, index, value) = match &instruction.operands[..] {
        [address, value] => (address, 0, value),
        [address, index, value] => (address, immediate(builder, index)? as usize, value),
        _ => return builder.refuse(),
    };
    let field = instruction.modifiers.iter().find_map(|&word| match word {
        "global_address" => Some(Field::Address),
        "rank" => Some(Field::Rank),
        "box_dim" => Some(Field::BoxDim(index)),
        "global_dim" => Some(Field::GlobalDim(index)),
        "global_stride" => Some(Field::GlobalStride(index)),
        "element_stride" => Some(Field::ElementStride(index)),
        "elemtype" => Some(Field::Element),
        "interleave_layout" => Some(Field::Interleave),
        "swizzle_mode" => Some(Field::Swizzle),
        "fill_mode" => Some(Field::Fill),
        _ => None,
    });
    let Some((field, bytes)) = field.and_then(|field| Some((field, field.bytes()?))) else { return builder.refuse() };
    let is_wide = instruction.has("b64");
    let address = builder.address(address, instruction.spaces().next())?;
    let value = builder.control(value, if is_wide { Type::B64 } else { Type::B32 })?;
    Ok(Action::run(move |cx| {
        for lane in each_lane(cx.lanes()) {
            let Some(spot) = address.range(cx, lane, BYTES, TensorMap::ALIGNMENT, Intent::Write) else { continue };
            let mut map = TensorMap([0; TensorMap::BYTES]);
            map.replace(
                field,
                if is_wide { cx.warp.registers.get64(value, lane) } else { cx.word(value, lane).into() },
            );
            cx.announce_run(lane, spot, BYTES, AccessKind::Write);
            cx.write(spot.plus(bytes.start as u64), &map.0[bytes.clone()]);
        }
        Ok(())
    }))
}

/// `tensormap.cp_fenceproxy`. The warp copies as one, so what any lane did before or does after is ordered with it.
pub(super) fn publish(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let [target, source, _] = builder.operands(instruction)?;
    let (target, source) =
        (builder.address(target, Some(Space::Global))?, builder.address(source, Some(Space::Shared))?);
    Ok(Action::Aligned(Box::new(move |cx: &mut Cx<'_>| {
        let lane = cx.first_lane();
        let from = source.range(cx, lane, BYTES, TensorMap::ALIGNMENT, Intent::Read);
        let to = target.range(cx, lane, BYTES, TensorMap::ALIGNMENT, Intent::Write);
        cx.observe(|observer, threads| observer.warp_sync(threads));
        if let Some((from, to)) = from.zip(to) {
            cx.announce_run(lane, from, BYTES, AccessKind::Read);
            cx.announce_run(lane, to, BYTES, AccessKind::Write);
            cx.copy(from, to, BYTES);
        }
        cx.observe(|observer, threads| observer.warp_sync(threads));
        Ok(())
    })))
}
