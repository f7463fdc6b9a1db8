//! Reports for people, in the manner of a compiler's diagnostics.

mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Snippet};

use crate::{Finding, Location, Report, Severity, Unsupported};
use source::Sources;

#[derive(Debug, Default)]
pub struct Renderer {
    colour: bool,
    /// Paths under it are shown relative to it.
    directory: PathBuf,
    sources: Sources,
}

/// The lines to quote from one file, each with what to say about it.
struct Excerpt<'a> {
    path: String,
    /// The source file, unless the lines are PTX instructions that stand in for it.
    file: Option<&'a str>,
    lines: BTreeMap<u32, (String, Vec<Mark<'a>>)>,
}

/// One line to show for a location.
struct Quote<'a> {
    path: String,
    file: Option<&'a str>,
    line: u32,
    column: Option<u32>,
    text: String,
}

struct Mark<'a> {
    kind: AnnotationKind,
    column: Option<u32>,
    label: &'a str,
}

impl Renderer {
    pub fn new(colour: bool, directory: PathBuf) -> Self {
        Self { colour, directory, sources: Sources::default() }
    }

    /// Supplies the text of a file that is not on disk.
    pub fn add_source(&mut self, path: &str, text: &str) {
        self.sources.insert(path, text);
    }

    pub fn finding(&mut self, finding: &Finding) -> String {
        let level = match finding.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let title = level.primary_title(inert(&finding.message)).id(finding.rule.name());
        let kernel = finding.kernel.iter().filter(|&name| !finding.notes.iter().any(|note| note.contains(name)));
        let notes: Vec<_> = kernel.map(|name| format!("in {name}")).chain(finding.notes.iter().cloned()).collect();
        self.diagnostic(Group::with_title(title), &finding.locations, &notes, &finding.help)
    }

    pub fn unsupported(&mut self, unsupported: &Unsupported) -> String {
        let title = Level::ERROR.with_name("cannot check").primary_title(inert(&unsupported.message));
        self.diagnostic(Group::with_title(title), &unsupported.locations, &[], "")
    }

    fn diagnostic(&mut self, mut group: Group<'_>, locations: &[Location], notes: &[String], help: &str) -> String {
        let mut excerpts: Vec<Excerpt<'_>> = Vec::new();
        let mut unquoted = Vec::new();
        for (position, location) in locations.iter().enumerate() {
            let Some(Quote { path, file, line, column, text }) = self.quote(location) else {
                unquoted.push(self.describe(location));
                continue;
            };
            let known = excerpts.iter().position(|excerpt| excerpt.path == path).unwrap_or_else(|| {
                excerpts.push(Excerpt { path, file, lines: BTreeMap::new() });
                excerpts.len() - 1
            });
            let kind = if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let (_, marks) = excerpts[known].lines.entry(line).or_insert((text, Vec::new()));
            if !marks.iter().any(|mark| mark.label == location.label) {
                marks.push(Mark { kind, column, label: &location.label });
            }
        }
        for excerpt in &excerpts {
            group = group.element(self.snippet(excerpt));
        }
        let paragraph = |text: &str| text.lines().map(inert).collect::<Vec<_>>().join("\n");
        group = group.elements(unquoted.iter().chain(notes).map(|note| Level::NOTE.message(paragraph(note))));
        if !help.is_empty() {
            group = group.element(Level::HELP.message(paragraph(help)));
        }
        let renderer =
            if self.colour { annotate_snippets::Renderer::styled() } else { annotate_snippets::Renderer::plain() };
        renderer.render(&[group]) + "\n\n"
    }

    /// The source line if it can be read, else the PTX instruction.
    fn quote<'a>(&mut self, location: &'a Location) -> Option<Quote<'a>> {
        if let (Some(file), Some(line)) = (&location.file, location.line) {
            self.sources.load(file);
            if let Some(text) = self.sources.line(file, line) {
                let (path, column) = (self.shorten(file), location.column);
                return Some(Quote { path, file: Some(file), line, column, text: text.into() });
            }
        }
        let (instruction, ptx_line) = (location.instruction.as_ref()?, location.ptx_line?);
        let path = match (&location.file, location.line) {
            (Some(file), Some(line)) if line != ptx_line => format!("{}:{line}, in its PTX", self.shorten(file)),
            (file, _) => self.shorten(file.as_deref().unwrap_or("PTX")),
        };
        let text = inert(&instruction.split_whitespace().collect::<Vec<_>>().join(" "));
        Some(Quote { path, file: None, line: ptx_line, column: None, text })
    }

    /// For a place with nothing to quote, such as host code without debug information.
    fn describe(&self, location: &Location) -> String {
        let file = location.file.as_ref().map(|file| match location.line {
            Some(line) => format!("{}:{line}", self.shorten(file)),
            None => self.shorten(file),
        });
        let place = match (location.function.as_deref().map(inert), file) {
            (Some(function), Some(file)) => format!("{function} at {file}"),
            (function, file) => function.or(file).unwrap_or_else(|| "an unknown place".into()),
        };
        if location.label.is_empty() { place } else { format!("{}: {place}", location.label) }
    }

    fn snippet<'a>(&self, excerpt: &Excerpt<'_>) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let first = excerpt.lines.keys().next().copied().unwrap_or(1);
        let (mut text, mut annotations, mut next) = (String::new(), Vec::new(), first);
        for (&number, (line, marks)) in &excerpt.lines {
            // The renderer shows a gap of one line, and folds a longer one.
            if number == next + 1 {
                text += excerpt.file.and_then(|file| self.sources.line(file, next)).unwrap_or("...");
            }
            text += &"\n".repeat((number - next) as usize);
            for mark in marks {
                let span = source::extent(line, mark.column);
                let label = (!mark.label.is_empty()).then(|| inert(mark.label));
                annotations.push(mark.kind.span(text.len() + span.start..text.len() + span.end).label(label));
            }
            text += line;
            text.push('\n');
            next = number + 1;
        }
        Snippet::source(text).path(excerpt.path.clone()).line_start(first as usize).annotations(annotations)
    }

    fn shorten(&self, path: &str) -> String {
        inert(&Path::new(path).strip_prefix(&self.directory).unwrap_or(Path::new(path)).to_string_lossy())
    }
}

/// The last line of a report, such as "1 error and 2 notes in 3 launches".
pub fn summary(report: &Report) -> String {
    let counted = |count: u64, one: &str, many: &str| format!("{count} {}", if count == 1 { one } else { many });
    let kinds = [
        (Severity::Error, "error", "errors"),
        (Severity::Warning, "warning", "warnings"),
        (Severity::Note, "note", "notes"),
    ];
    let found: Vec<_> = kinds
        .into_iter()
        .filter(|&(severity, ..)| report.count(severity) > 0)
        .map(|(severity, one, many)| counted(report.count(severity) as u64, one, many))
        .collect();
    let found = if found.is_empty() { "no findings".into() } else { found.join(", ") };
    let launches = counted(report.kernels().values().map(|kernel| kernel.launches).sum(), "launch", "launches");
    let caveat = if report.unsupported().is_empty() { "" } else { ", but the check is incomplete" };
    format!("{found} in {launches}{caveat}")
}

/// Replaces each character that a terminal would obey rather than show. Byte offsets stay the same.
pub fn inert(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if (c.is_control() && c != '\t') || reorders(c) {
            shown += &"?".repeat(c.len_utf8());
        } else {
            shown.push(c);
        }
    }
    shown
}
