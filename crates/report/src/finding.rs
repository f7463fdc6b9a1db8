//! A finding is data: checkers build it, and only the command line renders it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Speed, or a hazard that cannot be decided. Never fails a run.
    Note,
    /// The code breaks the rules of PTX, and the present result is luck.
    Warning,
    /// It happened, or must.
    Error,
}

/// A place in the user's source, in PTX that has no line information, or in host code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: Option<String>,
    pub line: Option<u32>,
    /// In bytes, counted from 1.
    pub column: Option<u32>,
    /// How many bytes to underline. With `None`, it is the statement or expression that starts at the column.
    pub length: Option<u32>,
    pub ptx_line: Option<u32>,
    /// The function, with an offset for host code that has no debug information.
    pub function: Option<String>,
    /// The PTX instruction, shown when the source cannot be read.
    pub instruction: Option<String>,
    pub label: String,
}

impl Location {
    /// The place of a range of bytes in a file's `text`. Only the range's first line is underlined.
    pub fn spanning(file: impl Into<String>, text: &str, range: Range<usize>) -> Self {
        let before = &text.as_bytes()[..range.start];
        let line_start = before.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
        Self {
            file: Some(file.into()),
            line: Some(before.iter().filter(|&&byte| byte == b'\n').count() as u32 + 1),
            column: Some((range.start - line_start) as u32 + 1),
            length: Some(range.len() as u32),
            ..Self::default()
        }
    }
}

/// One replacement in a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edit {
    pub file: String,
    /// Bytes of the file's text as UTF-8, after any byte-order mark. An empty range inserts.
    pub range: Range<usize>,
    pub replacement: String,
}

/// One fault, however many threads hit it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub message: String,
    pub help: String,
    /// The demangled name.
    pub kernel: Option<String>,
    /// How many threads, or host calls, hit the fault.
    pub count: u64,
    /// The first is where the user should look.
    pub locations: Vec<Location>,
    pub notes: Vec<String>,
    /// Names the memory object involved, uniquely within its process. A race on an object explains the
    /// uninitialised reads of it, which are then left out of the report.
    pub object: Option<String>,
    /// A mechanical repair, which `lint --fix` applies whole or not at all.
    pub edits: Vec<Edit>,
}

impl Finding {
    pub fn new(rule: Rule, severity: Severity, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity,
            message: message.into(),
            help: String::new(),
            kernel: None,
            count: 1,
            locations: Vec::new(),
            notes: Vec::new(),
            object: None,
            edits: Vec::new(),
        }
    }

    pub fn error(rule: Rule, message: impl Into<String>) -> Self {
        Self::new(rule, Severity::Error, message)
    }

    /// Adds a place and the stack that leads to it. The first location of `stack` takes the label.
    pub fn at(mut self, stack: impl IntoIterator<Item = Location>, label: impl Into<String>) -> Self {
        let first = self.locations.len();
        self.locations.extend(stack);
        if let Some(location) = self.locations.get_mut(first) {
            location.label = label.into();
        }
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = help.into();
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Adds one step of the repair.
    pub fn edit(mut self, file: impl Into<String>, range: Range<usize>, replacement: impl Into<String>) -> Self {
        self.edits.push(Edit { file: file.into(), range, replacement: replacement.into() });
        self
    }
}

/// Something that warpcheck cannot do. It is never the user's bug, and it makes the exit status 2.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unsupported {
    pub message: String,
    pub locations: Vec<Location>,
}

impl Unsupported {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), locations: Vec::new() }
    }
}
