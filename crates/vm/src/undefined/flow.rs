//! Carries marks from an operation's operands to its results. It runs only for operations that may touch a mark.

use smallvec::SmallVec;
use warpcheck_simd::{Kernel, LANES, Lanes, Row, Slot, each_lane};

use super::{Mark, Use};
use crate::code::{Action, Flow, Op, OpInfo, Read, Role};
use crate::context::{Cx, first_lane};
use crate::ops::matrix::in_flight;

/// The marks that an operation's results get once it has run.
pub(crate) struct Marks(Vec<(Slot, usize, Mark)>);

impl Marks {
    pub fn apply(self, cx: &mut Cx<'_>) {
        self.0.into_iter().for_each(|(slot, lane, mark)| cx.warp.undefined.set(slot, 1 << lane, mark));
    }
}

#[inline(never)]
pub(crate) fn check_guard(cx: &mut Cx<'_>, slot: Slot) {
    check(cx, Read { slot, bits: u32::MAX, role: Role::Control });
}

/// Reports the operands that must be defined, and registers that a `wgmma` holds.
#[inline(never)]
pub(crate) fn check_decisions(cx: &mut Cx<'_>) {
    let info = &cx.kernel().infos[cx.pc];
    info.reads.iter().filter(|read| read.role != Role::Data).for_each(|&read| check(cx, read));
    in_flight::check(cx);
}

fn check(cx: &mut Cx<'_>, read: Read) {
    let lanes = undefined_lanes(cx, &read);
    if let Some(mark) = cx.warp.undefined.get(read.slot, first_lane(lanes), read.bits).filter(|_| lanes != 0) {
        cx.report_undefined(mark, lanes, if read.role == Role::Address { Use::Address } else { Use::Control });
    }
}

fn undefined_lanes(cx: &Cx<'_>, read: &Read) -> Lanes {
    let undefined = &cx.warp.undefined;
    let lanes = undefined.lanes(read.slot) & cx.lanes();
    if read.bits == u32::MAX {
        return lanes;
    }
    each_lane(lanes)
        .filter(|&lane| undefined.get(read.slot, lane, read.bits).is_some())
        .fold(0, |all, it| all | 1 << it)
}

#[inline(never)]
pub(crate) fn before(cx: &mut Cx<'_>, op: &Op) -> Option<Marks> {
    check_decisions(cx);
    let info = &cx.kernel().infos[cx.pc];
    let data = info.reads.iter().filter(|read| read.role == Role::Data);
    let spoilt: SmallVec<[Read; 4]> = data.filter(|read| undefined_lanes(cx, read) != 0).copied().collect();
    let marks = match (info.flow, &op.action) {
        (Flow::Manual, _) => return None,
        _ if spoilt.is_empty() => None,
        (Flow::Fresh, _) => None,
        (Flow::Bits, Action::Compute(kernel)) => Some(by_experiment(cx, kernel, info, &spoilt)),
        _ => Some(by_arithmetic(cx, info, &spoilt)),
    };
    let lanes = cx.lanes();
    info.writes.iter().for_each(|&slot| cx.warp.undefined.clear(slot, lanes));
    marks
}

fn by_arithmetic(cx: &mut Cx<'_>, info: &OpInfo, spoilt: &[Read]) -> Marks {
    let mut marks = Vec::new();
    for lane in each_lane(cx.lanes()) {
        let found = spoilt.iter().filter_map(|read| cx.warp.undefined.get(read.slot, lane, read.bits));
        let Some(mark) = found.reduce(|first, next| Mark { bits: first.bits | next.bits, ..first }) else { continue };
        let bits = match info.flow {
            Flow::Carries => mark.bits | mark.bits.wrapping_neg(),
            Flow::Halves => [0xffff, 0xffff_0000].iter().filter(|&half| mark.bits & half != 0).sum(),
            _ => u32::MAX,
        };
        let mark = Mark { bits, ..cx.computed(mark) };
        marks.extend(info.writes.iter().map(|&slot| (slot, lane, mark)));
    }
    Marks(marks)
}

/// Runs the operation with the undefined bits set in several ways. The bits of its results that vary are undefined.
///
/// This needs no rule for each instruction, and knows that a mask or a select can drop undefined bits.
fn by_experiment(cx: &mut Cx<'_>, kernel: &Kernel, info: &OpInfo, spoilt: &[Read]) -> Marks {
    let (lanes, warp) = (cx.lanes(), &mut *cx.warp);
    let touched = spoilt.iter().map(|read| read.slot).chain(info.writes.iter().copied());
    let saved: SmallVec<[(Slot, Row); 4]> = touched.map(|slot| (slot, *warp.registers.get(slot))).collect();
    let (registers, undefined) = (&mut warp.registers, &warp.undefined);
    let unknown = |read: &Read| Row::from_fn(|lane| undefined.get(read.slot, lane, read.bits).map_or(0, |it| it.bits));
    let unknown: SmallVec<[Row; 2]> = spoilt.iter().map(unknown).collect();
    let mut run = |is_set: &dyn Fn(Slot) -> bool| {
        for (read, unknown) in spoilt.iter().zip(&unknown) {
            registers.row_mut(read.slot).blend(&Row::splat(if is_set(read.slot) { u32::MAX } else { 0 }), unknown);
        }
        kernel(registers);
        let results: SmallVec<[Row; 2]> = info.writes.iter().map(|&slot| *registers.get(slot)).collect();
        saved.iter().for_each(|&(slot, row)| *registers.row_mut(slot) = row);
        results
    };

    let cleared = run(&|_| false);
    let mut found: Vec<[Option<Mark>; LANES]> = vec![[None; LANES]; info.writes.len()];
    // One operand at a time names the culprit. All at once catches the bits that only vary together.
    let together = (spoilt.len() > 1).then_some(spoilt);
    for suspects in spoilt.chunks(1).chain(together) {
        let results = run(&|slot| suspects.iter().any(|read| read.slot == slot));
        for (index, lane) in (0..results.len()).flat_map(|index| each_lane(lanes).map(move |lane| (index, lane))) {
            let (varying, known) = (results[index][lane] ^ cleared[index][lane], &mut found[index][lane]);
            let suspect = || suspects.iter().find_map(|read| undefined.get(read.slot, lane, read.bits));
            let bits = known.map_or(0, |mark| mark.bits) | varying;
            *known = known.or_else(suspect).and_then(|mark| mark.with_bits(bits));
        }
    }
    let rows = info.writes.iter().zip(&found);
    let marks = rows.flat_map(|(&slot, row)| (0..LANES).filter_map(move |lane| Some((slot, lane, row[lane]?))));
    Marks(marks.collect())
}
