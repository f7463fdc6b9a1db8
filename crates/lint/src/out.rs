//! Collects a routine's findings, one for each statement however often the compiler copied it.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use warpcheck_ptx::{FuncId, InstId, LocId};
use warpcheck_report::{Finding, Rule, Severity};

use crate::routine::Routine;

/// Without line information, the copies of a statement cannot be told from new ones, so notes stop at this many.
const MOST_NOTES_WITHOUT_LINES: usize = 4;

#[derive(PartialEq, Eq, Hash)]
enum Place {
    Line(LocId),
    Instruction(FuncId, InstId),
}

pub(crate) struct Out<'a> {
    routine: &'a Routine<'a>,
    findings: &'a mut Vec<Finding>,
    reported: FxHashSet<(Rule, bool, Place)>,
    notes_without_lines: Vec<Rule>,
    settled: FxHashSet<InstId>,
    kernel: OnceCell<Option<String>>,
}

impl<'a> Out<'a> {
    pub fn new(routine: &'a Routine<'a>, findings: &'a mut Vec<Finding>) -> Self {
        let (reported, notes_without_lines, settled, kernel) = Default::default();
        Out { routine, findings, reported, notes_without_lines, settled, kernel }
    }

    /// Whether an error or a warning is about this instruction already, so that a note would only distract.
    fn is_settled(&self, instruction: InstId) -> bool {
        self.settled.contains(&instruction)
    }

    /// `describe` runs only if the finding is new. It gets one with no message yet, and gives it its places.
    pub fn report(&mut self, rule: Rule, severity: Severity, at: InstId, describe: impl FnOnce(Draft) -> Finding) {
        let Routine { inlined, listing, .. } = self.routine;
        if severity > Severity::Note {
            self.settled.insert(at);
        } else if self.is_settled(at) {
            return;
        }
        let origin = inlined.origin(at);
        let loc = self.routine.written(at).loc.filter(|_| self.routine.line(at).is_some());
        let place = loc.map_or(Place::Instruction(origin.function, origin.instruction), Place::Line);
        let is_surplus = severity == Severity::Note
            && loc.is_none()
            && self.notes_without_lines.iter().filter(|&&it| it == rule).count() >= MOST_NOTES_WITHOUT_LINES;
        if !is_surplus && self.reported.insert((rule, severity == Severity::Note, place)) {
            self.notes_without_lines.extend((severity == Severity::Note && loc.is_none()).then_some(rule));
            let kernel = self.kernel.get_or_init(|| inlined.function.is_kernel.then(|| listing.function(inlined.root)));
            self.findings.push(Finding { kernel: kernel.clone(), ..describe(Draft { rule, severity }) });
        }
    }
}

/// A finding that lacks its words.
pub(crate) struct Draft {
    rule: Rule,
    severity: Severity,
}

impl Draft {
    pub fn saying(self, message: impl Into<String>) -> Finding {
        Finding::new(self.rule, self.severity, message)
    }
}
