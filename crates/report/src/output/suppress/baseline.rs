//! A file of known findings, so that a project can fail on new ones alone.
//!
//! A finding is known by its rule, its file and the text of its line, so it survives edits elsewhere in the file.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::output::{Report, Sources, json};
use crate::{Finding, Location, Rule};

const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Baseline {
    /// Paths in the file start here.
    folder: PathBuf,
    known: BTreeMap<Key, Lines>,
}

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("it is not a baseline: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("it has version {0}, and this warpcheck reads only version {VERSION}")]
    Version(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key {
    file: String,
    rule: Rule,
    code: String,
}

/// One more line with the same text is a new finding.
#[derive(Clone, Debug, Default)]
struct Lines {
    allowed: usize,
    seen: HashSet<Option<u32>>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    version: u32,
    known: Vec<Known>,
}

#[derive(Serialize, Deserialize)]
struct Known {
    #[serde(flatten)]
    key: Key,
    lines: usize,
}

impl Baseline {
    /// `folder` is where the file lies.
    pub fn read(text: &str, folder: &Path) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_str::<Versioned>(text)?.version {
            VERSION => {}
            other => return Err(BaselineError::Version(other)),
        }
        let known = serde_json::from_str::<Document>(text)?.known.into_iter();
        let known = known.map(|Known { key, lines }| (key, Lines { allowed: lines, ..Lines::default() }));
        Ok(Self { folder: folder.into(), known: known.collect() })
    }

    /// The text of a file in `folder` that covers all of `report`.
    pub fn write(report: &Report, folder: &Path) -> String {
        let mut all: BTreeMap<Key, HashSet<_>> = BTreeMap::new();
        for entry in report.entries() {
            let (key, line) = identify(&entry.finding, folder, report.sources());
            all.entry(key).or_default().insert(line);
        }
        let known = all.into_iter().map(|(key, lines)| Known { key, lines: lines.len() }).collect();
        json::pretty(&Document { version: VERSION, known })
    }

    /// Whether the finding is known.
    pub(super) fn take(&mut self, finding: &Finding, sources: &Sources) -> bool {
        let (key, line) = identify(finding, &self.folder, sources);
        self.known
            .get_mut(&key)
            .is_some_and(|Lines { allowed, seen }| seen.contains(&line) || (seen.len() < *allowed && seen.insert(line)))
    }
}

fn identify(finding: &Finding, folder: &Path, sources: &Sources) -> (Key, Option<u32>) {
    let unknown = Location::default();
    let place = finding.locations.first().unwrap_or(&unknown);
    let line = sources.line_at(place);
    let file = match &place.file {
        Some(file) if line.is_some() => sources.relative_to(folder, file).to_string_lossy().into(),
        // It may be a module's name, or a path on another machine.
        file => file.clone().unwrap_or_default(),
    };
    // Registers and offsets change with each build, so without the source only the function's name is steady.
    let function = place.function.as_ref().or(finding.kernel.as_ref()).and_then(|name| name.split("+0x").next());
    let code = line.as_deref().or(function).unwrap_or("").split_whitespace().collect::<Vec<_>>().join(" ");
    (Key { file, rule: finding.rule, code }, place.line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Message;
    use crate::output::{Policy, Suppressions};

    /// Each line of `text` that calls `bad` has a finding.
    fn check(folder: &str, text: &str, baseline: Option<&str>) -> Report {
        let baselines = baseline.iter().map(|text| Baseline::read(text, Path::new(folder)).unwrap()).collect();
        let suppressions = Suppressions { baselines, ..Suppressions::default() };
        let mut report = Report::new(Policy::default(), suppressions, Sources::default());
        let file = format!("{folder}/src/a.cu");
        report.sources().insert(&file, text.into());
        for (at, _) in text.match_indices("bad") {
            let place = Location::spanning(&file, text, at..at + 3);
            report.receive(Message::Finding(Finding::error(Rule::Trap, "fault").at([place], "here")));
        }
        report
    }

    #[test]
    fn known_findings_stay_known_when_their_lines_and_project_move() {
        let baseline = Baseline::write(&check("/old", "bad(1); bad(2);\nbad(3);\n", None), Path::new("/old"));
        for (text, new_lines) in [
            ("// More.\r\n\tbad(3);\r\n\r\nbad(1);  bad(2);", &[][..]),
            ("bad(3);\nbad(4);\n", &[2]),
            ("bad(3);\nbad(3);\n", &[2]),
        ] {
            let report = check("/new", text, Some(&baseline));
            let lines: Vec<_> = report.entries().iter().flat_map(|entry| entry.finding.locations[0].line).collect();
            assert_eq!(lines, new_lines, "{text}");
        }
    }

    #[test]
    fn other_documents_are_refused() {
        let error = |text| Baseline::read(text, Path::new("")).unwrap_err().to_string();
        assert!(error(r#"{"version": 2, "entries": {}}"#).contains("it has version 2"));
        assert!(error(r#"{"version": 1, "findings": []}"#).contains("it is not a baseline"));
    }
}
