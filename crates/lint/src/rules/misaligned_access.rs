//! Finds an access that some thread must make at a misaligned address.
//!
//! Either the address is a known distance from a variable of known alignment, or two threads' addresses are a distance
//! apart that no base can make up for.

use warpcheck_analysis::{Access, Doubt, Term, Thread};
use warpcheck_ptx::VarId;
use warpcheck_report::{Rule, Severity};

use super::address_space::is_sound;
use crate::out::Out;
use crate::routine::{Routine, thread_name};
use crate::survey::{Sighting, Survey, WARP};

enum Proof {
    InVariable { variable: VarId, lane: usize, offset: i64 },
    Apart { lanes: [usize; 2], distance: u64 },
}

pub(super) fn check(routine: &Routine<'_>, out: &mut Out<'_>) {
    let is_suspect = |access: &Access| !is_aligned(routine, access) && is_sound(routine, access);
    let suspects: Vec<_> = routine.accesses.iter().map(is_suspect).collect();
    // More trials take time, which is spent only on wide accesses, the usual culprits.
    let has_wide = routine.accesses.iter().zip(&suspects).any(|(access, &is_suspect)| is_suspect && access.align >= 8);
    let further = if has_wide { other_threads(routine) } else { Vec::new() };
    let further: Vec<_> = further.into_iter().map(|threads| Survey::new(routine, threads)).collect();
    for survey in [routine.first_warp()].into_iter().chain(&further) {
        for sighting in survey.sightings.iter().filter(|sighting| suspects[sighting.index]) {
            if let Some(proof) = prove(routine, sighting) {
                report(routine, out, survey, sighting, &proof);
            }
        }
    }
}

/// Given that pointers from outside are.
pub(super) fn is_aligned(routine: &Routine<'_>, access: &Access) -> bool {
    routine.address_bits(access).remainder(access.align.into()) == Some(0)
}

/// Rows are often given to `threadIdx.y` or to blocks, which one warp does not cover.
fn other_threads(routine: &Routine<'_>) -> Vec<Vec<Thread>> {
    let reads = |term: Term| routine.terms.ids().any(|id| routine.terms[id].term == term);
    let rows = routine.flow.function.tuning.required_threads.map_or(WARP, |shape| shape[1].clamp(1, WARP));
    let by_row = reads(Term::Thread(1)).then(|| (0..rows).map(|y| Thread { index: [0, y, 0], block: 0 }).collect());
    let by_block = reads(Term::Block(0)).then(|| (0..4).map(|block| Thread { index: [0; 3], block }).collect());
    by_row.into_iter().chain(by_block).collect()
}

fn prove(routine: &Routine<'_>, sighting: &Sighting) -> Option<Proof> {
    let access = &routine.accesses[sighting.index];
    let variable = routine.variable_of(access).filter(|_| sighting.base.is_exact());
    let in_variable = variable.and_then(|variable| {
        let known = i64::from(access.align.min(routine.variable(variable).align.max(1)));
        let offsets = sighting.reach.each_lane().map(|lane| (lane, sighting.offset(routine, variable, lane)));
        let (lane, offset) = offsets.into_iter().find(|(_, offset)| offset % known != 0)?;
        Some(Proof::InVariable { variable, lane, offset })
    });
    let apart = || {
        let first = sighting.reach.first_lane().filter(|_| sighting.base.has_shape())?;
        let distance = |lane: usize| sighting.base.lane(lane).wrapping_sub(sighting.base.lane(first));
        let second = sighting.reach.each_lane().find(|&lane| distance(lane) % u64::from(access.align) != 0)?;
        Some(Proof::Apart { lanes: [first, second], distance: (distance(second) as i32).unsigned_abs().into() })
    };
    // A condition that singles threads out may be the very test that picks the aligned ones.
    in_variable.or_else(apart).filter(|_| sighting.reach.doubt.is_within(Doubt::EXTENT | Doubt::UNIFORM))
}

fn report(routine: &Routine<'_>, out: &mut Out<'_>, survey: &Survey, sighting: &Sighting, proof: &Proof) {
    let Access { instruction, align, writes, .. } = routine.accesses[sighting.index];
    let thread = |lane: usize| thread_name(survey.threads[lane]);
    let severity = if sighting.reach.doubt.is_within(Doubt::EXTENT) { Severity::Error } else { Severity::Warning };
    out.report(Rule::MisalignedAccess, severity, instruction, |draft| {
        let kind = if writes { "store" } else { "load" };
        let (label, note, help) = match *proof {
            Proof::InVariable { variable, lane, offset } => (
                format!(
                    "needs a multiple of {align}, but is at offset {offset} of {}",
                    routine.listing.object(variable)
                ),
                format!("in {}", thread(lane)),
                format!("make the offset a multiple of {align} bytes, or use narrower accesses"),
            ),
            Proof::Apart { lanes: [first, second], distance } => (
                format!("needs a multiple of {align}, but two threads' addresses are {distance} bytes apart"),
                format!("whatever the base, {} or {} is misaligned", thread(first), thread(second)),
                format!(
                    "pad the stride from {distance} to {} bytes, or use accesses of {} bytes",
                    distance.next_multiple_of(align.into()),
                    1u64 << distance.trailing_zeros().min(4)
                ),
            ),
        };
        draft
            .saying(format!("{kind} is not aligned to {align} bytes"))
            .at(routine.locations(instruction), label)
            .note(note)
            .help(help)
    });
}
