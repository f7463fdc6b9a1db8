//! A finding in terms of origins, before it is tied to lines of the file.

use std::ops::Range;

use warpcheck_report::{Finding, Location, Rule, Severity};

use crate::preprocess::lexer::Origin;

/// A range of the file, and what replaces it.
pub type Edit = (Range<usize>, String);

#[derive(Debug)]
pub struct Fault {
    pub rule: Rule,
    pub severity: Severity,
    pub message: String,
    pub places: Vec<(Origin, String)>,
    help: String,
    edits: Vec<Edit>,
}

impl Fault {
    pub fn new(rule: Rule, severity: Severity, message: impl Into<String>) -> Self {
        Self { rule, severity, message: message.into(), places: Vec::new(), help: String::new(), edits: Vec::new() }
    }

    pub fn at(mut self, origin: Origin, label: impl Into<String>) -> Self {
        self.places.push((origin, label.into()));
        self
    }

    pub fn and_at(self, origin: Option<Origin>, label: impl Into<String>) -> Self {
        let Some(origin) = origin else { return self };
        self.at(origin, label)
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Attaches a repair, unless one of its steps cannot be made.
    pub fn fix(self, edits: impl IntoIterator<Item = Option<Edit>>) -> Self {
        Self { edits: edits.into_iter().collect::<Option<_>>().unwrap_or_default(), ..self }
    }

    /// Where the faulty text is written, which is the same for every use of a macro.
    pub fn spelling(&self) -> Option<Range<usize>> {
        self.places.first().map(|(origin, _)| origin.spelling.clone().unwrap_or_else(|| origin.site.clone()))
    }

    pub fn into_finding(self, file: &str, text: &str) -> Finding {
        let mut finding = Finding::new(self.rule, self.severity, self.message).help(self.help);
        let place = |range| [Location::spanning(file, text, range)];
        let mut shown_use = None;
        for (origin, label) in self.places {
            finding = match (origin.is_from_macro(), origin.spelling) {
                (true, Some(spelling)) if shown_use.replace(origin.site.clone()) != Some(origin.site.clone()) => {
                    finding.at(place(origin.site), "in this macro").at(place(spelling), label)
                }
                (_, spelling) => finding.at(place(spelling.unwrap_or(origin.site)), label),
            };
        }
        self.edits.into_iter().fold(finding, |finding, (range, new)| finding.edit(file, range, new))
    }
}
