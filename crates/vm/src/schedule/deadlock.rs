//! Says who waits where for what, once nothing can move.

use std::collections::BTreeMap;

use warpcheck_report::{Finding, Location, Rule};
use warpcheck_simd::{LANES, Lanes};

use super::barriers::named_at;
use super::cluster::Resident;
use super::spin::Awaited;
use super::{Wait, interpreter, warpgroup};
use crate::Failure;
use crate::code::{Action, Pc};
use crate::context::{Cx, Stop, first_lane};
use crate::faults::Fault;
use crate::launch::Launched;
use crate::ops::asynchronous::mbarrier::{self, Explanation};
use crate::ops::collective;

/// Threads that are stuck at one instruction.
struct Party {
    /// The lowest is the likeliest cause: a barrier for the whole block mostly waits for those stuck elsewhere.
    blame: u8,
    threads: u32,
    first: String,
    stack: Vec<Location>,
    waits_for: String,
    help: String,
    object: Option<String>,
    /// The instructions that got what it waits for into that state.
    places: Vec<Location>,
}

impl Resident {
    /// If part of a warp waits for lanes that wait elsewhere, reports it and lets that part go on alone.
    pub fn release_partial_warp(&mut self, launch: &Launched) -> Result<bool, Stop> {
        let needs_warp =
            |wait: &&Wait| matches!(launch.kernel.ops[wait.pc].action, Action::Collective(_) | Action::Aligned(_));
        let mut warps = self.warps.iter().enumerate();
        let found = warps.find_map(|(index, warp)| Some((index, *warp.waiting.iter().find(needs_warp)?)));
        let Some((index, wait)) = found else { return Ok(false) };
        let cx = &mut self.context(launch, index, wait.pc);
        let is_aligned = matches!(launch.kernel.ops[wait.pc].action, Action::Aligned(_));
        let absent = cx.warp.live & !wait.lanes & if is_aligned { Lanes::MAX } else { wait.key };
        let elsewhere = cx.warp.waiting.iter().find(|other| other.lanes & absent != 0).copied();
        cx.report(Fault::at(Rule::WarpMask, wait.pc), wait.lanes, |cx, lane| {
            let (present, name) = (wait.lanes, cx.mnemonic());
            let finding = match is_aligned {
                true => Finding::error(Rule::WarpMask, format!("only part of a warp reaches `{name}`"))
                    .at(cx.stack(lane), format!("needs the whole warp, but only lanes {present:#010x} come here"))
                    .help("move it out of the branch, so that every lane of the warp runs it"),
                false => Finding::error(Rule::WarpMask, format!("the mask of `{name}` names lanes that never reach it"))
                    .at(cx.stack(lane), format!("the mask is {:#010x}, but only lanes {present:#010x} come with it", wait.key))
                    .help(format!("pass the mask of the lanes that take this branch ({present:#010x} here), or move the call out of the branch")),
            };
            let Some(other) = elsewhere else { return finding };
            let stack = cx.kernel().stack(other.pc, cx.warp.calls.callers(first_lane(other.lanes)));
            finding.at(stack, format!("lanes {:#010x} wait here instead", other.lanes & absent))
        });
        if is_aligned {
            interpreter::run_aligned(cx, wait.lanes)?
        } else {
            collective::run_partial(cx, wait)
        }
        Ok(true)
    }

    /// Whether the host could end the wait, by writing memory that a lane polls.
    pub fn polls_host_memory(&self) -> bool {
        let mut polls = self.warps.iter().flat_map(|warp| &warp.spins.polls);
        polls.any(|poll| matches!(poll.awaited, Awaited::Memory { spot, .. } if self.cluster.memory.is_host_visible(spot.target)))
    }

    /// `note` tells of the rest of the grid, and may be empty.
    pub fn report_deadlock(&mut self, launch: &Launched, note: &str) {
        self.cluster.failure = Some(Failure::Deadlock);
        let mut parties: BTreeMap<Pc, Party> = BTreeMap::new();
        let mut stuck = Vec::new();
        for index in 0..self.warps.len() {
            let cx = &mut self.context(launch, index, 0);
            let waits = cx.warp.waiting.clone().into_iter().map(|wait| (wait.pc, wait.lanes, Some(wait)));
            let spinners = cx.warp.runnable.iter().chain(&cx.warp.resting).map(|group| (group.pc, group.lanes, None));
            for (pc, lanes, wait) in waits.chain(spinners.collect::<Vec<_>>()) {
                cx.pc = pc;
                let party = match wait {
                    Some(wait) => waiting_party(cx, wait),
                    None => spinning_party(cx, lanes),
                };
                stuck.push((party.blame, index, lanes));
                parties.entry(cx.pc).and_modify(|earlier| earlier.threads += party.threads).or_insert(party);
            }
        }
        let mut parties: Vec<_> = parties.into_values().collect();
        parties.sort_by_key(|party| party.blame);
        let mut finding = Finding::error(Rule::Deadlock, "the kernel can never finish: all its threads wait");
        for Party { threads, first, stack, waits_for, help, object, places, .. } in parties {
            if finding.locations.is_empty() {
                (finding.help, finding.object) = (help, object);
            }
            let who =
                if threads == 1 { format!("{first} waits") } else { format!("{threads} threads, from {first}, wait") };
            finding = finding.at(stack, format!("{who} here {waits_for}"));
            finding.locations.extend(places);
        }
        finding.notes.extend((!note.is_empty()).then(|| note.to_owned()));
        stuck.sort_unstable();
        for (_, index, lanes) in stuck {
            self.context(launch, index, 0).report(Fault::at(Rule::Deadlock, 0), lanes, |_, _| finding.clone());
        }
    }
}

fn party(cx: &Cx<'_>, lanes: Lanes, blame: u8, waits_for: String, help: &str) -> Party {
    let lane = first_lane(lanes);
    let first = cx.launch.geometry.thread_name(cx.cluster.index, cx.warp.block, cx.warp.index, lane);
    Party {
        blame,
        threads: lanes.count_ones(),
        first,
        stack: cx.stack(lane),
        waits_for,
        help: help.into(),
        object: None,
        places: Vec::new(),
    }
}

fn waiting_party(cx: &Cx<'_>, Wait { pc, lanes, key }: Wait) -> Party {
    if let Some(named) = named_at(cx.launch, pc) {
        let arrived = cx.cluster.blocks[cx.warp.block].named[key as usize].arrived_warps * LANES;
        return match named.count.map(|count| cx.word(count, first_lane(lanes))) {
            Some(count) => {
                let help = "make the barrier's count the number of threads that arrive at it, in whole warps";
                party(cx, lanes, 1, format!("for {count} threads at barrier {key}, but only {arrived} arrive"), help)
            }
            None => {
                let help = "make every thread of the block reach the same barrier, or exit";
                party(cx, lanes, 3, format!("for the rest of the block at barrier {key}"), help)
            }
        };
    }
    match cx.kernel().ops[pc].action {
        Action::Barrier(_) if warpgroup::wait_at(cx.launch, pc).is_some() => {
            let help = "make all four warps of the warpgroup run the same `wgmma` instructions";
            party(cx, lanes, 2, "for the rest of the warpgroup to start its `wgmma`".into(), help)
        }
        Action::Barrier(_) => {
            let help = "make every thread of every block of the cluster arrive at the cluster barrier, or exit";
            party(cx, lanes, 2, "for the rest of the cluster".into(), help)
        }
        _ => {
            let help = "do not synchronise a warp while some of its lanes spin until the others go on";
            party(cx, lanes, 2, "for other lanes of the warp".into(), help)
        }
    }
}

/// Moves `cx` to the instruction that polls, if there is one.
fn spinning_party(cx: &mut Cx<'_>, lanes: Lanes) -> Party {
    let Some(poll) = cx.warp.spins.polls.iter().find(|poll| poll.lanes & lanes != 0).cloned() else {
        let help = "the loop reads nothing that another thread could change: if it waits for a flag, \
                    read the flag with an atomic load, or the compiler reads it only once";
        return party(cx, lanes, 0, "in a loop that never ends".into(), help);
    };
    cx.pc = poll.pc;
    match poll.awaited {
        Awaited::Mbarrier(mbarrier) => {
            let Explanation { waits_for, help, object, places, is_cause } = mbarrier::explain(cx, mbarrier);
            Party { object: Some(object), places, ..party(cx, lanes, u8::from(!is_cause), waits_for, &help) }
        }
        Awaited::Memory { spot, size } => {
            let mut value = [0; 8];
            cx.read(spot, &mut value[..size.min(8) as usize]);
            let object = cx.describe(spot);
            let (offset, value) = (spot.offset - object.start, u64::from_le_bytes(value));
            let waits_for = format!("for a change at offset {offset} of {}, which stays {value}", object.name);
            let help = "no running thread will write the awaited value: check that the flag or lock is set, \
                        released on every path, and reset between launches";
            Party { object: Some(object.key), ..party(cx, lanes, 0, waits_for, help) }
        }
    }
}
