//! Words a conflict within a launch.

use warpcheck_events::{AccessKind, KernelInfo, Site};
use warpcheck_report::Finding;

use super::advice::advise;
use super::{Case, Cause, Conflict, Home, Side, Verdict};
use crate::stamp::{Reach, Stamp, Via};

const LISTED_PAIRS: usize = 6;

pub(super) fn finding(kernel: &dyn KernelInfo, case: &Case, others: &[Case]) -> Finding {
    let Conflict { earlier, later, offset, verdict } = case.first;
    let (object, key, offset) = match &case.home {
        Home::Global(region) => (region.to_string(), region.key(), offset),
        Home::Shared { object, .. } => {
            (object.description.clone(), object.key.clone(), offset - u64::from(object.offset))
        }
    };
    let (later_does, earlier_does) = match case.cause {
        Cause::UnpublishedMbarrier => ("uses the mbarrier at".into(), "initialises".into()),
        _ => (action(&later.stamp), action(&earlier.stamp)),
    };
    let relation = match verdict {
        Verdict::Unfenced | Verdict::UnfencedOverwrite => "with no proxy fence after",
        _ if earlier.stamp.via != Via::Thread => "and that may still be in flight",
        _ => "with nothing to order the two",
    };
    let (rule, severity) = verdict.rule();
    let advice = advise(kernel, &case.first, case.cause);
    let mut finding = Finding::new(rule, severity, message(&case.first, case.cause, &object))
        .at(kernel.locations(later.stamp.site), format!("{} {later_does} offset {offset}", who(kernel, later)))
        .help(advice.help);
    if verdict != Verdict::Abandoned {
        finding = finding.at(
            kernel.locations(earlier.stamp.site),
            format!("{} {earlier_does} it, {relation}", who(kernel, earlier)),
        );
    }
    if let Some((site, label)) = advice.culprit {
        finding = finding.at(kernel.locations(site), label);
    }
    match &case.home {
        Home::Global(region) => finding = finding.at(region.origin.locations(), "allocated here"),
        &Home::Shared { block, .. } if block != later.stamp.warp.block() => {
            let owner = kernel.geometry().block_index(later.stamp.cluster.into(), block);
            finding = finding.note(format!("the memory belongs to block {owner}"));
        }
        Home::Shared { .. } => {}
    }
    if earlier.lane.and(later.lane).is_none() {
        finding = finding
            .note("so many accesses were scattered that their threads were not recorded: a smaller input names them");
    }
    finding.notes.extend(other_pairs(kernel, case, others));
    finding.count = case.threads.values().map(|lanes| u64::from(lanes.count_ones())).sum::<u64>().max(1);
    Finding { kernel: Some(kernel.name().into()), object: Some(key), ..finding }
}

fn message(conflict: &Conflict, cause: Cause, object: &str) -> String {
    let (earlier, later) = (conflict.earlier.stamp, conflict.later.stamp);
    let threads = match earlier.distance(&later) {
        _ if conflict.earlier.lane.and(conflict.later.lane).is_none() => "different blocks",
        Reach::Block if earlier.same_warp(&later) => "lanes of one warp",
        Reach::Block => "different warps",
        Reach::Cluster => "blocks of one cluster",
        _ => "different blocks",
    };
    let done = |stamp: Stamp| if stamp.writes() { "written" } else { "read" };
    let doing = |stamp: Stamp| if stamp.writes() { "writing" } else { "reading" };
    match (conflict.verdict, cause) {
        (_, Cause::UnpublishedMbarrier) => format!("an mbarrier in {object} may be used before it is initialised"),
        (_, Cause::NarrowAtomic) => format!("{threads} race on {object}: the scope of an atomic is too narrow"),
        (_, Cause::NoAcquire { .. }) => format!("{threads} race on {object}: an acquire fence is missing"),
        (Verdict::Abandoned, _) => format!("the block exits while a bulk copy may still be reading {object}"),
        (Verdict::Race, _) => format!("{threads} race on {object}"),
        (Verdict::SameValue, _) => format!("{threads} store the same value to one place in {object}"),
        (Verdict::Lockstep, _) => format!("{threads} exchange data through {object} as if they ran in lockstep"),
        (Verdict::Unfenced | Verdict::UnfencedOverwrite, _) => {
            format!("{} follows ordinary stores to {object} with no proxy fence", operation(later.via))
        }
        (Verdict::Hazard, _) if earlier.via == Via::Thread => {
            format!(
                "{} starts {} {object} while another thread may still be {} it",
                operation(later.via),
                doing(later),
                doing(earlier)
            )
        }
        (Verdict::Hazard, _) => {
            format!("{object} is {} while {} may still be {} it", done(later), operation(earlier.via), doing(earlier))
        }
    }
}

fn operation(via: Via) -> &'static str {
    match via {
        Via::Thread => "a thread",
        Via::CpAsync => "a `cp.async`",
        Via::BulkGroup | Via::BulkBarrier => "a bulk copy",
        Via::StoreAsync => "an asynchronous store",
        Via::Wgmma => "a `wgmma`",
    }
}

pub(super) fn action(stamp: &Stamp) -> String {
    let verb = match stamp.kind {
        AccessKind::Read => "reads",
        AccessKind::Write => "writes",
        AccessKind::Atomic | AccessKind::Reduce => "atomically updates",
    };
    if stamp.via == Via::Thread { verb.into() } else { format!("starts {} that {verb}", operation(stamp.via)) }
}

pub(super) fn who(kernel: &dyn KernelInfo, Side { stamp, lane }: Side) -> String {
    match lane {
        Some(lane) => kernel.geometry().thread_name(stamp.cluster.into(), stamp.warp.block(), stamp.warp.index(), lane),
        None => "a thread, here or at another scattered access,".into(),
    }
}

/// Such as "line 12".
pub(super) fn line(kernel: &dyn KernelInfo, site: Site) -> String {
    match kernel.locations(site).first().and_then(|location| location.line) {
        Some(line) => format!("line {line}"),
        None => format!("`{}`", kernel.mnemonic(site)),
    }
}

fn other_pairs(kernel: &dyn KernelInfo, case: &Case, others: &[Case]) -> Option<String> {
    let pair = |case: &Case| {
        let (one, other) = (case.first.earlier.stamp.site, case.first.later.stamp.site);
        [one.min(other), one.max(other)].map(|site| line(kernel, site))
    };
    let mut pairs = vec![pair(case)];
    for [one, other] in others.iter().map(pair) {
        if !pairs.iter().any(|old| old.contains(&one) && old.contains(&other)) {
            pairs.push([one, other]);
        }
    }
    let listed: Vec<_> = pairs[1..].iter().take(LISTED_PAIRS).map(|pair| pair.join(" with ")).collect();
    let more = if pairs.len() - 1 > listed.len() { ", and more" } else { "" };
    (!listed.is_empty()).then(|| format!("likewise {}{more}", listed.join(", ")))
}
