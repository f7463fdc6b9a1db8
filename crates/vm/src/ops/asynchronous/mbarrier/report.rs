//! What is wrong with an mbarrier, in words.

use warpcheck_report::{Finding, Location, Rule, Severity};
use warpcheck_simd::Lanes;

use super::state::{Life, Mbarrier, Phase, State};
use crate::access::Spot;
use crate::code::Pc;
use crate::context::Cx;
use crate::faults::Fault;

const INITIALISE_FIRST: &str = "let one thread run `mbarrier.init`, and synchronise the block, or the cluster if other \
                                blocks use the barrier, before any other use";

/// Each with the instruction that last changed the barrier's life.
#[derive(Clone, Copy)]
pub(super) enum Invalid {
    NotInitialised,
    Invalidated(Pc),
    Overwritten(Pc),
}

/// Why a wait for an mbarrier never ends.
pub(crate) struct Explanation {
    /// Follows "waits here".
    pub waits_for: String,
    pub help: String,
    pub object: String,
    pub places: Vec<Location>,
    /// False if it lacks only arrivals, which may be those of threads that are stuck elsewhere.
    pub is_cause: bool,
}

pub(crate) fn explain(cx: &Cx<'_>, mbarrier: Mbarrier) -> Explanation {
    let (name, object) = name(cx, mbarrier);
    let (Some(State { life: Life::Initialised(initialised), phase, .. }), None) =
        (cx.cluster.mbarriers.0.get(&mbarrier), mbarrier.why_invalid(cx))
    else {
        let waits_for = format!("for {name}, which is not initialised");
        return Explanation { waits_for, help: INITIALISE_FIRST.into(), object, places: Vec::new(), is_cause: true };
    };
    let &Phase { number, arrived, pending, expected_bytes: expected, delivered_bytes: delivered, .. } = phase;
    let (mut lacks, mut places, needed) = (Vec::new(), Vec::new(), arrived + pending);
    let mut add = |pc: Option<Pc>, label: String| places.extend(pc.and_then(|pc| place(cx, pc, label)));
    if pending > 0 {
        lacks.push(format!("{arrived} of its {needed} arrival{}", if needed == 1 { "" } else { "s" }));
        add(phase.last_arrival, "the last arrival of this phase".into());
        add(Some(*initialised), "the count is set here".into());
    }
    if expected != delivered {
        lacks.push(format!("{delivered} bytes where it expects {expected}"));
        add(phase.last_expectation, format!("brings the expected bytes to {expected}"));
        add(phase.last_delivery, format!("brings the delivered bytes to {delivered}"));
    }
    let help = match (pending, arrived) {
        (0, _) if delivered == 0 => "start the copy that the phase expects, and name this mbarrier in it".into(),
        (0, _) => format!(
            "expect exactly the bytes that the phase's copies deliver, which is {delivered} here; a tensor copy delivers \
             its whole box, even where that overhangs the tensor"
        ),
        (_, 0) if number > 0 && expected == delivered => format!(
            "phase {} is complete and nothing has arrived since: if that phase was meant, wait with parity {}; if not, \
             make sure that the next arrivals come",
            number - 1,
            (number - 1) % 2
        ),
        (_, 0) => "make sure that the threads which should arrive do so; a wait that is meant to pass on a fresh \
                   barrier, as a producer's first does, takes parity 1"
            .into(),
        _ => "make the count in `mbarrier.init` the number of arrivals in each phase; a thread that leaves early must \
              run `mbarrier.arrive_drop`"
            .into(),
    };
    let waits_for = format!("for phase {number} of {name}, which has {}", lacks.join(", and "));
    Explanation { waits_for, help, object, places, is_cause: pending == 0 }
}

/// The barrier's name, and the key of its object.
fn name(cx: &Cx<'_>, mbarrier: Mbarrier) -> (String, String) {
    let object = cx.describe(mbarrier.spot());
    let offset = mbarrier.spot().offset - object.start;
    let rank = Some(usize::from(mbarrier.rank)).filter(|&rank| rank != cx.warp.block);
    let block = rank.map(|rank| format!(" of the block with rank {rank}")).unwrap_or_default();
    let position = if offset == 0 { "in".into() } else { format!("at offset {offset} of") };
    (format!("the mbarrier {position} {}{block}", object.name), object.key)
}

fn place(cx: &Cx<'_>, pc: Pc, label: String) -> Option<Location> {
    cx.kernel().stack(pc, std::iter::empty()).into_iter().next().map(|location| Location { label, ..location })
}

/// Reports a fault of `lanes`, once for each object. `describe` is given the barrier's name.
fn report(
    cx: &mut Cx<'_>,
    rule: Rule,
    mbarrier: Mbarrier,
    lanes: Lanes,
    describe: impl FnOnce(&Cx<'_>, usize, String) -> Finding,
) {
    let (name, key) = name(cx, mbarrier);
    let fault = Fault::at(rule, cx.pc).because(format!("mbarrier in {key}"));
    cx.report(fault, lanes, |cx, lane| Finding { object: Some(key), ..describe(cx, lane, name) });
}

#[cold]
pub(super) fn invalid(cx: &mut Cx<'_>, mbarrier: Mbarrier, lanes: Lanes, invalid: Invalid) {
    let (state, earlier, help) = match invalid {
        Invalid::NotInitialised => ("before it is initialised", None, INITIALISE_FIRST),
        Invalid::Invalidated(pc) => (
            "after it was invalidated",
            Some((pc, "invalidated here")),
            "synchronise the threads that use the barrier before `mbarrier.inval`, or initialise it again",
        ),
        Invalid::Overwritten(pc) => (
            "after a store or copy overwrote it",
            Some((pc, "initialised here")),
            "give the barrier 8 bytes of shared memory that no buffer overlaps",
        ),
    };
    report(cx, Rule::UninitMemory, mbarrier, lanes, |cx, lane, name| {
        let finding =
            Finding::error(Rule::UninitMemory, format!("use of {name} {state}")).at(cx.stack(lane), "used here");
        let earlier = earlier.and_then(|(pc, label)| place(cx, pc, label.into()));
        finding.at(earlier.clone(), earlier.map(|it| it.label).unwrap_or_default()).help(help)
    });
}

#[cold]
pub(super) fn initialised_late(cx: &mut Cx<'_>, mbarrier: Mbarrier, user: Pc) {
    report(cx, Rule::DataRace, mbarrier, cx.lanes(), |cx, lane, name| {
        Finding::error(Rule::DataRace, format!("{name} is used before it is initialised"))
            .at(cx.kernel().stack(user, std::iter::empty()), "used here, with nothing to wait for the initialisation")
            .at(cx.stack(lane), "initialised here")
            .help(INITIALISE_FIRST)
    });
}

#[cold]
pub(super) fn surplus(cx: &mut Cx<'_>, mbarrier: Mbarrier, lanes: Lanes, count: u32) {
    report(cx, Rule::BarrierDivergence, mbarrier, lanes, |cx, lane, name| {
        let needed = cx.cluster.mbarriers.0.get(&mbarrier).map_or(0, |state| state.phase.arrived);
        Finding::error(Rule::BarrierDivergence, format!("more arrivals than a phase of {name} has room for"))
            .at(cx.stack(lane), format!("arrives with a count of {count}, which takes the phase past its {needed}"))
            .help("make the count in `mbarrier.init` the number of arrivals in each phase, or let fewer threads arrive")
    });
}

#[cold]
pub(super) fn completes_unasked(cx: &mut Cx<'_>, mbarrier: Mbarrier, lanes: Lanes) {
    report(cx, Rule::BarrierDivergence, mbarrier, lanes, |cx, lane, name| {
        Finding::new(
            Rule::BarrierDivergence,
            Severity::Warning,
            format!("a `.noComplete` arrival completes a phase of {name}"),
        )
        .at(cx.stack(lane), "is the last arrival of the phase")
        .help("drop `.noComplete` from an arrival that may be the last")
    });
}

#[cold]
pub(super) fn outside_shared(cx: &mut Cx<'_>, lanes: Lanes, spot: Spot) {
    let object = cx.describe(spot);
    cx.report(Fault::at(Rule::AddressSpace, cx.pc).because(object.key), lanes, |cx, lane| {
        Finding::error(Rule::AddressSpace, "an mbarrier must be in shared memory")
            .at(cx.stack(lane), format!("names one in {}", object.name))
            .help("declare the barrier `__shared__`")
    });
}
