//! `cp.async.bulk.tensor` and `cp.reduce.async.bulk.tensor`.

use std::ops::Range;

use smallvec::SmallVec;
use warpcheck_alu::atomic::Update;
use warpcheck_events::{AccessKind, Async};
use warpcheck_matrix::tensor_map::{Element, Illegal, Request, TensorMap, Transfer};
use warpcheck_ptx::{Instruction, Opcode, Operand, Space, Type};
use warpcheck_report::{Finding, Rule};
use warpcheck_simd::{Slot, each_lane};

use super::parcel::{Effect, Parcel};
use super::route::{GROUP, Route};
use super::tensor_map;
use crate::Failure;
use crate::access::{Address, Intent, Spot};
use crate::code::{Action, Role};
use crate::context::{Cx, Stop};
use crate::faults::Fault;
use crate::lower::{Builder, Result};
use crate::ops::elements;

/// Of a box in shared memory.
const ALIGN: u64 = 128;

struct TensorCopy {
    map: Address,
    coordinates: Vec<Slot>,
    /// `Some` in im2col mode.
    offsets: Option<Vec<Slot>>,
    /// For the addresses in the map.
    tensor: Address,
    direction: Direction,
}

enum Direction {
    Load(Route),
    /// With the instruction if it is a reduction, whose type is known only from the map.
    Store(Address, Option<Box<Instruction>>),
}

/// Bytes of the box, and where they are in the tensor.
type Part = (Range<usize>, Spot);

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let is_im2col = instruction.has("im2col") || instruction.has("im2col_no_offs");
    let is_newer = |word: &&str| ["tile::", "im2col::", "cta_group"].iter().any(|start| word.starts_with(start));
    let (place, offsets, direction) = match &instruction.operands[..] {
        _ if instruction.modifiers.iter().any(is_newer) => return builder.refuse(),
        [place @ Operand::Indexed(..), source, ..] => {
            let reduction =
                (instruction.opcode == Opcode::CpReduceAsyncBulkTensor).then(|| Box::new(instruction.clone()));
            (place, &[][..], Direction::Store(builder.address(source, Some(Space::Shared))?, reduction))
        }
        [target, place, mbarrier, rest @ ..] => {
            let (offsets, rest) = match rest {
                [offsets, rest @ ..] if is_im2col => (elements(offsets), rest),
                _ => (&[][..], rest),
            };
            (place, offsets, Direction::Load(Route::bind(builder, instruction, [target, mbarrier], rest)?))
        }
        _ => return builder.refuse(),
    };
    let mut bind = |operands: &[Operand], ty| {
        operands.iter().flat_map(elements).map(|it| builder.source(it, ty, Role::Address)).collect::<Result<Vec<_>>>()
    };
    let (coordinates, offsets) = (bind(place.parts(), Type::S32)?, bind(offsets, Type::U16)?);
    let copy = TensorCopy {
        map: builder.address(place, None)?,
        coordinates,
        offsets: is_im2col.then_some(offsets),
        tensor: builder.unbound_address(Some(Space::Global)),
        direction,
    };
    Ok(Action::run(move |cx| each_lane(cx.lanes()).try_for_each(|lane| copy.run(cx, lane))))
}

impl TensorCopy {
    fn run(&self, cx: &mut Cx<'_>, lane: usize) -> std::result::Result<(), Stop> {
        // With no map there is no telling how many bytes an mbarrier should get, so the kernel cannot go on.
        let map = tensor_map::fetch(cx, &self.map, lane).ok_or_else(|| cx.fail(Failure::Trap))?;
        let coordinates: SmallVec<[_; 5]> = self.coordinates.iter().map(|&slot| cx.word(slot, lane) as i32).collect();
        let offsets =
            self.offsets.as_ref().map(|slots| Vec::from_iter(slots.iter().map(|&slot| cx.word(slot, lane) as u16)));
        let is_store = matches!(self.direction, Direction::Store(..));
        let request = Request { coordinates: &coordinates, im2col: offsets.as_deref(), is_store };
        let transfer = map.transfer(&request).map_err(|illegal| refuse(cx, lane, illegal))?;
        match &self.direction {
            Direction::Load(route) => self.load(cx, lane, &map, &transfer, route),
            Direction::Store(source, None) => self.store(cx, lane, &transfer, source, Effect::Write),
            Direction::Store(source, Some(instruction)) => {
                let effect = reduction(instruction, transfer.element).map_err(|illegal| refuse(cx, lane, illegal))?;
                self.store(cx, lane, &transfer, source, effect);
            }
        }
        Ok(())
    }

    fn load(&self, cx: &mut Cx<'_>, lane: usize, map: &TensorMap, transfer: &Transfer, route: &Route) {
        let address = route.address(cx, lane);
        let footprint = transfer.footprint(address);
        let len = footprint.last().map_or(0, |last| last.end);
        let legs = route.legs(cx, lane, len, ALIGN, Intent::Write);
        let parts = self.locate(cx, lane, transfer, Intent::Read);
        if let Some(how) = legs.first().and_then(|leg| leg.completion()) {
            announce(cx, lane, &parts, AccessKind::Read, how);
        }
        let mut parcel = Parcel::new(map.fill().to_le_bytes().repeat(len.next_multiple_of(ALIGN) as usize / 2));
        for (part, spot) in parts {
            parcel.read(cx, part.clone(), spot);
            transfer.element.convert_loaded(&mut parcel.data[part]);
        }
        parcel.swizzle(transfer.swizzle, address);
        for leg in &legs {
            if let Some(target) = leg.target {
                if let Some(how) = leg.completion() {
                    cx.announce_ranges(1 << lane, target, &footprint, AccessKind::Write, how);
                }
                for range in &footprint {
                    parcel.deliver(cx, lane, indices(range), target.plus(range.start), Effect::Write);
                }
            }
            leg.count(cx, transfer.bytes);
        }
    }

    fn store(&self, cx: &mut Cx<'_>, lane: usize, transfer: &Transfer, source: &Address, effect: Effect) {
        let address = source.value(cx, lane) as u32;
        let footprint = transfer.footprint(address);
        let len = footprint.last().map_or(0, |last| last.end);
        let Some(source) = source.range(cx, lane, len, ALIGN, Intent::Read) else { return };
        cx.announce_ranges(1 << lane, source, &footprint, AccessKind::Read, GROUP);
        let mut parcel = Parcel::new(vec![0; len.next_multiple_of(ALIGN) as usize]);
        footprint.iter().for_each(|range| parcel.read(cx, indices(range), source.plus(range.start)));
        parcel.swizzle(transfer.swizzle, address);
        let parts = self.locate(cx, lane, transfer, effect.intent());
        announce(cx, lane, &parts, effect.kind(), GROUP);
        parts.into_iter().for_each(|(part, spot)| parcel.deliver(cx, lane, part, spot, effect));
    }

    /// The parts of the box that are inside the tensor. A map may claim more than is allocated, and that is reported.
    fn locate(&self, cx: &mut Cx<'_>, lane: usize, transfer: &Transfer, intent: Intent) -> Vec<Part> {
        let parts = transfer.runs.iter().filter_map(|run| {
            let spot = self.tensor.range_at(cx, lane, run.address?, (run.len - run.spill).into(), 1, intent)?;
            // A GPU's allocations have room for the spill.
            let room = cx.cluster.memory.allocation(spot.target).map_or(0, |it| it.region.size - spot.offset);
            let len = u64::from(run.len).min(room.max((run.len - run.spill).into()));
            Some((run.offset as usize..run.offset as usize + len as usize, spot))
        });
        parts.collect()
    }
}

fn indices(range: &Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

fn announce(cx: &mut Cx<'_>, lane: usize, parts: &[Part], kind: AccessKind, how: Async) {
    if cx.cluster.observer.is_none() {
        return;
    }
    for parts in parts.chunk_by(|(_, spot), (_, next)| spot.target == next.target) {
        let mut ranges: Vec<_> =
            parts.iter().map(|(part, spot)| spot.offset..spot.offset + part.len() as u64).collect();
        // Rows may overlap or be adjacent.
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        cx.announce_ranges(1 << lane, Spot { offset: 0, ..parts[0].1 }, &ranges, kind, how);
    }
}

fn reduction(instruction: &Instruction, element: Element) -> std::result::Result<Effect, Illegal> {
    use Element::*;
    let has = |operations: &[&str]| operations.iter().any(|operation| instruction.has(operation));
    let (is_sum, is_extremum, is_bitwise) = (has(&["add"]), has(&["min", "max"]), has(&["and", "or", "xor"]));
    let ty = match element {
        U32 => Some(Type::U32),
        S32 if is_sum || is_extremum || is_bitwise => Some(Type::S32),
        U64 if is_sum || is_extremum || is_bitwise => Some(Type::U64),
        S64 if is_extremum => Some(Type::S64),
        F16 => Some(Type::F16),
        Bf16 => Some(Type::Bf16),
        F32 | F32Ftz | Tf32 | Tf32Ftz => Some(Type::F32),
        F64 => Some(Type::F64),
        _ => None,
    };
    let update = ty.and_then(|ty| Update::decode_as(instruction, ty).ok()).ok_or_else(|| Illegal {
        reason: format!(
            "this reduction does not exist for the map's elements, which are {}",
            format!("{element:?}").to_lowercase()
        ),
        help: "encode the map with a data type that the operation has",
        is_misaligned: false,
    })?;
    Ok(Effect::Reduce { update, flushes: matches!(element, F32Ftz | Tf32Ftz) })
}

#[cold]
fn refuse(cx: &mut Cx<'_>, lane: usize, Illegal { reason, help, is_misaligned }: Illegal) -> Stop {
    let rule = if is_misaligned { Rule::MisalignedAccess } else { Rule::Trap };
    cx.report(Fault::at(rule, cx.pc), 1 << lane, |cx, lane| {
        let message = "a GPU ends the kernel at this tensor copy, with an illegal instruction";
        Finding::error(rule, message).at(cx.stack(lane), reason).help(help)
    });
    cx.fail(Failure::Trap)
}
