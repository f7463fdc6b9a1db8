//! Turns what many threads hit into one finding for each fault.

use rustc_hash::FxHashMap;
use warpcheck_report::{Finding, Rule, Severity};
use warpcheck_simd::Lanes;

use crate::code::Pc;
use crate::launch::Launched;

/// A cluster, a rank, a warp and a lane.
type Thread = (u64, usize, usize, usize);

/// What makes two hits the same fault.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Fault {
    pub rule: Rule,
    pub pc: Pc,
    /// Hits at other instructions are the same fault too if they share a cause, such as one freed object.
    pub cause: Option<String>,
}

impl Fault {
    pub fn at(rule: Rule, pc: Pc) -> Fault {
        Fault { rule, pc, cause: None }
    }

    pub fn because(self, cause: String) -> Fault {
        Fault { cause: Some(cause), ..self }
    }
}

struct Record {
    finding: Finding,
    first: Thread,
    /// Orders faults that one cluster hit.
    sequence: usize,
    threads: u64,
    /// The lanes counted so far in the latest cluster, by block and warp.
    counted: (u64, FxHashMap<(usize, usize), Lanes>),
}

#[derive(Default)]
pub(crate) struct Faults {
    records: FxHashMap<Fault, Record>,
    described: usize,
}

impl Faults {
    /// Whether this thread is in the lowest cluster yet to hit the fault. That choice does not depend on how
    /// clusters are spread over the host's threads.
    pub fn is_first(&self, fault: &Fault, thread: Thread) -> bool {
        self.records.get(fault).is_none_or(|record| thread.0 < record.first.0)
    }

    pub fn describe(&mut self, fault: Fault, first: Thread, finding: Finding) {
        self.described += 1;
        let (threads, counted) = self.records.remove(&fault).map(|old| (old.threads, old.counted)).unwrap_or_default();
        self.records.insert(fault, Record { finding, first, sequence: self.described, threads, counted });
    }

    pub fn count(&mut self, fault: &Fault, (cluster, block, warp, _): Thread, lanes: Lanes) {
        let Some(record) = self.records.get_mut(fault) else { return };
        if std::mem::replace(&mut record.counted.0, cluster) != cluster {
            record.counted.1.clear();
        }
        let counted = record.counted.1.entry((block, warp)).or_default();
        record.threads += u64::from((lanes & !*counted).count_ones());
        *counted |= lanes;
    }

    pub fn absorb(&mut self, other: Faults) {
        for (fault, mut record) in other.records {
            if let Some(mut rival) = self.records.remove(&fault) {
                if rival.first < record.first {
                    std::mem::swap(&mut rival, &mut record);
                }
                record.threads += rival.threads;
            }
            self.records.insert(fault, record);
        }
    }

    pub fn into_findings(self, launch: &Launched) -> Vec<Finding> {
        let mut records: Vec<_> = self.records.into_iter().collect();
        records.sort_by_key(|(fault, record)| (record.first.0, record.sequence, fault.pc));
        let mut merged: Vec<(Fault, Record)> = Vec::new();
        for (fault, record) in records {
            match merged.iter_mut().find(|(earlier, kept)| is_same_fault((earlier, kept), (&fault, &record))) {
                Some((_, kept)) => kept.add_echo(record),
                None => merged.push((fault, record)),
            }
        }
        merged.into_iter().map(|(_, record)| record.into_finding(launch)).collect()
    }
}

fn is_same_fault((fault, record): (&Fault, &Record), (other, echo): (&Fault, &Record)) -> bool {
    let same_cause = fault.cause.is_some() && fault.cause == other.cause;
    // One missing guard lets the same threads overrun every array that they index.
    let same_threads = fault.rule == Rule::OutOfBounds
        && record.threads > 1
        && (record.first, record.threads) == (echo.first, echo.threads);
    fault.rule == other.rule && (same_cause || same_threads || record.shows_line_of(echo, 1))
}

impl Record {
    /// Whether one of the first `places` locations is on the line where `other` starts.
    fn shows_line_of(&self, other: &Record, places: usize) -> bool {
        let mut shown = self.finding.locations.iter().take(places);
        other.finding.locations.first().is_some_and(|it| shown.any(|at| (&at.file, at.line) == (&it.file, it.line)))
    }

    fn add_echo(&mut self, echo: Record) {
        const MOST_LOCATIONS: usize = 10;
        self.threads = self.threads.max(echo.threads);
        if !self.shows_line_of(&echo, MOST_LOCATIONS) && self.finding.locations.len() < MOST_LOCATIONS {
            let also = echo.finding.locations.into_iter().next();
            self.finding.locations.extend(also.map(|mut location| {
                location.label = format!("also here: {}", location.label);
                location
            }));
        }
    }

    fn into_finding(self, launch: &Launched) -> Finding {
        let Record { mut finding, first: (cluster, block, warp, lane), threads, .. } = self;
        let (kernel, first) = (launch.kernel.name(), launch.geometry.thread_name(cluster, block, warp, lane));
        finding.notes.insert(
            0,
            match threads {
                1 => format!("1 thread of {kernel}: {first}"),
                _ => format!("{threads} threads of {kernel}, first {first}"),
            },
        );
        Finding { kernel: Some(kernel.to_owned()), count: threads, ..finding }
    }
}

/// Keeps a launch's report to root causes.
pub(crate) fn prefer_causes(findings: &mut Vec<Finding>) {
    let has = |findings: &[Finding], rules: &[Rule]| {
        findings.iter().any(|finding| rules.contains(&finding.rule) && finding.severity == Severity::Error)
    };
    // Once threads pair up at the wrong barriers, nothing is ordered as the author meant.
    if has(findings, &[Rule::BarrierDivergence]) {
        findings.retain(|finding| !matches!(finding.rule, Rule::DataRace | Rule::AsyncHazard | Rule::UninitMemory));
    }
    let is_ordering = |finding: &&Finding| {
        matches!(finding.rule, Rule::DataRace | Rule::AsyncHazard) && finding.severity != Severity::Note
    };
    let raced: Vec<_> = findings.iter().filter(is_ordering).filter_map(|finding| finding.object.clone()).collect();
    let is_raced = |finding: &Finding| finding.object.as_ref().is_some_and(|object| raced.contains(object));
    findings.retain(|finding| finding.rule != Rule::UninitMemory || !is_raced(finding));

    let derails = [Rule::BarrierDivergence, Rule::WarpMask, Rule::UninitMemory, Rule::UninitRegister];
    let is_derailed = has(findings, &derails) || has(findings, &[Rule::OutOfBounds, Rule::UseAfterFree]);
    for hang in findings.iter_mut().filter(|it| it.rule == Rule::Deadlock && (is_derailed || is_raced(it))) {
        hang.severity = Severity::Note;
        hang.notes.push("the hang may follow from another fault of this launch, so fix that first".into());
    }
}
