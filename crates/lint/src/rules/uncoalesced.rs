//! Notes a global access whose lanes use at most a quarter of the sectors that they touch.

use warpcheck_analysis::{Doubt, Sampled, Term, sectors};
use warpcheck_ptx::{Opcode, Space};
use warpcheck_report::{Rule, Severity};

use crate::out::Out;
use crate::routine::Routine;

const SECTOR: u32 = 32;
const LEAST_WASTE: u32 = 4;
const FEWEST_LANES: u32 = 8;

pub(super) fn check(routine: &Routine<'_>, out: &mut Out<'_>) {
    if routine.is_unoptimised() {
        return;
    }
    let mut seen = vec![false; routine.accesses.len()];
    for sighting in routine.first_warp().sightings.iter().filter(|it| !std::mem::replace(&mut seen[it.index], true)) {
        let (access, lanes) = (&routine.accesses[sighting.index], sighting.reach.lanes.count_ones());
        let is_by_lane =
            matches!(routine.flow.instruction(access.instruction).opcode, Opcode::Ld | Opcode::St | Opcode::CpAsync);
        let is_candidate = is_by_lane
            && routine.space_of(access) == Some(Space::Global)
            && (1..=SECTOR / LEAST_WASTE).contains(&access.bytes)
            && lanes >= FEWEST_LANES
            && sighting.reach.doubt.is_within(Doubt::EXTENT | Doubt::UNIFORM);
        let needed = (lanes * access.bytes).div_ceil(SECTOR);
        let touched = match sighting.base {
            _ if !is_candidate => continue,
            Sampled::Scaled(_) => lanes,
            Sampled::Each(_) | Sampled::Shifted(_) => sectors(&sighting.addresses(routine)),
            _ => continue,
        };
        // A thread that goes on to use the rest of its sector finds it in the cache.
        if touched < LEAST_WASTE * needed || routine.runs().has_neighbour(sighting.index) {
            continue;
        }
        out.report(Rule::Uncoalesced, Severity::Note, access.instruction, |draft| {
            let (amount, label) = match (&sighting.base, sighting.stride(routine)) {
                (&Sampled::Scaled(by), _) => {
                    let by = routine.terms.sources(by).into_iter().find(|&id| matches!(routine.terms[id].term, Term::Argument(..))).unwrap_or(by);
                    ("up to ", format!("the distance between lanes grows with {}", routine.describe(by)))
                }
                (_, Some(stride)) => ("", format!("neighbouring lanes are {} bytes apart", stride.unsigned_abs())),
                _ => ("", "neighbouring lanes are far apart".into()),
            };
            let kind = if access.writes { "store" } else { "load" };
            draft
                .saying(format!("a warp's {kind} touches {amount}{touched} sectors of global memory where {needed} would do"))
                .at(routine.locations(access.instruction), label)
                .help("let `threadIdx.x` pick adjacent elements: swap the indices, use a struct of arrays, or go through shared memory")
        });
    }
}
