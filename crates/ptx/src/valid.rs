//! A module that has passed validation, with the text that it came from.

use std::ops::Deref;
use std::sync::OnceLock;

use warpcheck_report::Location;

use crate::lines::LineIndex;
use crate::{Error, FuncId, InstId, Loc, LocId, Module, Span, error, is_system_header, parse, validate};

#[derive(Debug)]
pub struct ValidModule {
    module: Module,
    name: String,
    text: String,
    lines: OnceLock<LineIndex>,
}

impl ValidModule {
    /// Parses and validates. `name` is what reports call the PTX file.
    pub fn load(name: &str, text: impl Into<String>) -> Result<Self, Vec<Error>> {
        let text = text.into();
        let (module, mut errors) = parse(&text);
        errors.extend(validate(&module, &text));
        if errors.is_empty() {
            Ok(Self { module, name: name.into(), text, lines: OnceLock::new() })
        } else {
            Err(error::place(errors, &text))
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where an instruction came from, never empty. The innermost line outside system headers is first, and the
    /// calls that it was inlined at follow. With no source line, the place is in the PTX itself.
    pub fn locations(&self, function: FuncId, instruction: InstId) -> Vec<Location> {
        let instruction = &self.functions[function.index()].instructions[instruction.index()];
        let in_ptx = self.location_of(instruction.span);
        let mut frames: Vec<(&str, &Loc)> = self
            .inlining_stack(instruction.loc)
            .filter(|loc| loc.line != 0)
            .filter_map(|loc| Some((self.source_path(loc.file)?, loc)))
            .collect();
        if frames.is_empty() {
            return vec![in_ptx];
        }
        if frames.iter().any(|(path, _)| !is_system_header(path)) {
            frames.retain(|(path, _)| !is_system_header(path));
        }
        let in_source = |(path, loc): (&str, &Loc)| Location {
            file: Some(path.into()),
            line: Some(loc.line),
            column: (loc.column != 0).then_some(loc.column),
            ..in_ptx.clone()
        };
        frames.into_iter().map(in_source).collect()
    }

    /// The place in the PTX file of a span of this module, such as a variable's.
    pub fn location_of(&self, span: Span) -> Location {
        let (line, column) = self.lines.get_or_init(|| LineIndex::new(&self.text)).position(&self.text, span.start);
        let words: Vec<&str> = self.text[span.range()].split_whitespace().collect();
        Location {
            file: Some(self.name.clone()),
            line: Some(line),
            column: Some(column),
            ptx_line: Some(line),
            instruction: Some(words.join(" ")),
            ..Location::default()
        }
    }
}

impl Deref for ValidModule {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

impl Module {
    /// A source line, then each call that it was inlined at.
    pub fn inlining_stack(&self, loc: Option<LocId>) -> impl Iterator<Item = &Loc> {
        let get = |loc: Option<LocId>| loc.map(|loc| &self.locs[loc.index()]);
        std::iter::successors(get(loc), move |loc| get(loc.inlined_at))
    }

    /// The path of the `.file` with this index.
    pub fn source_path(&self, index: u32) -> Option<&str> {
        self.files.iter().find(|file| file.index == index).map(|file| file.path.as_str())
    }
}
