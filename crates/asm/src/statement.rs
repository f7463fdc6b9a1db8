//! The parts of one `asm` statement, read from its tokens.

use std::ops::Range;

use warpcheck_ptx::Type;

use crate::fault::Edit;
use crate::preprocess::lexer::{self, Kind, Origin, Token};

const KEYWORDS: &[&str] = &["asm", "__asm", "__asm__"];
const VOLATILE: &[&str] = &["volatile", "__volatile", "__volatile__"];
const OTHER_QUALIFIERS: &[&str] = &["inline", "__inline", "__inline__", "goto", "const"];

/// The constraint letters that stand for registers, with the type that nvcc declares each with.
pub const REGISTER_LETTERS: &[(&str, Type)] =
    &[("h", Type::B16), ("r", Type::B32), ("l", Type::B64), ("q", Type::B128), ("f", Type::F32), ("d", Type::F64)];

pub struct Statement<'a> {
    /// From the keyword to the `)`.
    pub tokens: &'a [Token],
    /// Of `tokens` among the file's.
    pub range: Range<usize>,
    pub says_volatile: bool,
    /// The template's string literals.
    pub pieces: &'a [Token],
    /// The outputs, then the inputs.
    pub operands: Vec<Operand<'a>>,
    pub clobbers: Vec<&'a Token>,
    colons: usize,
    /// The first token that fits no part, and what belongs in its place.
    pub stray: Option<(&'a Token, &'static str)>,
}

pub struct Operand<'a> {
    pub constraint: &'a [Token],
    /// The constraint's text, without quotes.
    pub text: String,
    pub is_output: bool,
    pub expression: &'a [Token],
}

impl Operand<'_> {
    pub fn letter(&self) -> &str {
        self.text.trim_start_matches(['=', '+', '&'])
    }

    pub fn register_type(&self) -> Option<Type> {
        REGISTER_LETTERS.iter().find(|(letter, _)| *letter == self.letter()).map(|&(_, ty)| ty)
    }

    pub fn is_write_only(&self) -> bool {
        self.is_output && self.text.contains('=')
    }

    pub fn origin(&self) -> Origin {
        span(self.constraint)
    }

    /// Its expression, as in a message.
    pub fn shown(&self) -> String {
        lexer::join(self.expression)
    }
}

/// Of a run of tokens.
pub fn span(tokens: &[Token]) -> Origin {
    tokens.first().zip(tokens.last()).map(|(first, last)| first.origin.to(&last.origin)).unwrap_or_default()
}

/// The leading string literals, and the rest.
fn split_strings(tokens: &[Token]) -> (&[Token], &[Token]) {
    tokens.split_at(tokens.iter().take_while(|token| token.kind == Kind::String).count())
}

impl<'a> Statement<'a> {
    pub fn find_all(tokens: &'a [Token]) -> Vec<Self> {
        let (mut statements, mut start) = (Vec::new(), 0);
        while start < tokens.len() {
            let is_keyword = KEYWORDS.contains(&&*tokens[start].text);
            let statement = is_keyword.then(|| Self::at(tokens, start)).flatten();
            start = statement.as_ref().map_or(start + 1, |statement| statement.range.end);
            statements.extend(statement);
        }
        statements
    }

    fn at(all: &'a [Token], start: usize) -> Option<Self> {
        let qualifiers = all[start + 1..].iter().take_while(|token| token.kind == Kind::Name).count();
        let open = start + 1 + qualifiers;
        all.get(open).filter(|token| token.is("("))?;
        // With a parenthesis missing, the statement takes the rest of the file, which no compiler can read either.
        let close = lexer::closing(all, open).unwrap_or(all.len() - 1).max(open);
        let (qualifiers, inside) = (&all[start + 1..open], all.get(open + 1..close).unwrap_or_default());
        // After a declarator, `asm("symbol")` only gives it a name for the linker.
        let follows_declarator = all[..start].last().is_some_and(|it| it.is(")") || it.kind == Kind::Name);
        let is_symbol = |token: &Token| token.kind == Kind::String && !token.text.contains([' ', ';']);
        if follows_declarator && qualifiers.is_empty() && inside.iter().all(is_symbol) {
            return None;
        }
        let sections: Vec<_> = lexer::split(inside, ":").collect();
        let mut statement = Self {
            tokens: &all[start..=close],
            range: start..close + 1,
            says_volatile: qualifiers.iter().any(|word| VOLATILE.contains(&&*word.text)),
            pieces: sections[0],
            operands: Vec::new(),
            clobbers: Vec::new(),
            colons: sections.len() - 1,
            stray: None,
        };
        let is_unknown = |word: &&Token| !VOLATILE.contains(&&*word.text) && !OTHER_QUALIFIERS.contains(&&*word.text);
        statement.stray =
            statement.read(&sections).err().or(qualifiers.iter().find(is_unknown).map(|word| (word, "`(`")));
        Some(statement)
    }

    fn read(&mut self, sections: &[&'a [Token]]) -> Result<(), (&'a Token, &'static str)> {
        let close = &self.tokens[self.tokens.len() - 1];
        let (template, rest) = split_strings(self.pieces);
        if template.is_empty() || !rest.is_empty() {
            return Err((rest.first().unwrap_or(close), if template.is_empty() { "a string" } else { "`:` or `)`" }));
        }
        for (index, section) in sections.iter().enumerate().take(4).skip(1).filter(|(_, section)| !section.is_empty()) {
            for item in lexer::split(section, ",") {
                match split_strings(item) {
                    _ if item.is_empty() => return Err((close, "something after the last `,` of a list")),
                    _ if index < 3 => self.read_operands(item, index == 1)?,
                    ([clobber, ..], []) => self.clobbers.push(clobber),
                    (_, rest) => return Err((&rest[0], "only clobbers in the third list")),
                }
            }
        }
        Ok(())
    }

    /// There may be several, since nvcc does not need the commas between them.
    fn read_operands(&mut self, mut tokens: &'a [Token], is_output: bool) -> Result<(), (&'a Token, &'static str)> {
        while let Some(first) = tokens.first() {
            let (constraint, rest) =
                split_strings(if first.is("[") { tokens.get(3..).unwrap_or(tokens) } else { tokens });
            let quoted = constraint.first().ok_or((first, "a constraint in quotes"))?;
            let end = lexer::closing(rest, 0).filter(|&end| end > 1);
            let end = end.ok_or((rest.first().unwrap_or(quoted), "an expression in parentheses"))?;
            let text = constraint.iter().map(|piece| piece.text.trim_matches('"')).collect();
            self.operands.push(Operand { constraint, text, is_output, expression: &rest[1..end] });
            tokens = &rest[end + 1..];
        }
        Ok(())
    }

    /// The compiler treats a statement with no outputs as volatile.
    pub fn is_volatile(&self) -> bool {
        self.says_volatile || !self.operands.iter().any(|operand| operand.is_output)
    }

    pub fn clobbers_memory(&self) -> bool {
        self.clobbers.iter().any(|clobber| clobber.is("\"memory\""))
    }

    pub fn keyword(&self) -> Origin {
        self.tokens[0].origin.clone()
    }

    pub fn is_from_macro(&self) -> bool {
        self.tokens.iter().any(|token| token.origin.is_from_macro())
    }

    /// Where the text is, if that is inside the statement as written. Other statements may share any other text.
    pub fn editable(&self, origin: &Origin) -> Option<Range<usize>> {
        let (all, range) = (span(self.tokens).spelling?, origin.spelling.clone()?);
        (all.start <= range.start && range.end <= all.end).then_some(range)
    }

    pub fn replace(&self, origin: &Origin, text: impl Into<String>) -> Option<Edit> {
        Some((self.editable(origin)?, text.into()))
    }

    pub fn insert_before(&self, origin: &Origin, text: impl Into<String>) -> Option<Edit> {
        self.editable(origin).map(|range| (range.start..range.start, text.into()))
    }

    pub fn insert_after(&self, origin: &Origin, text: impl Into<String>) -> Option<Edit> {
        self.editable(origin).map(|range| (range.end..range.end, text.into()))
    }

    pub fn set_constraint(&self, operand: &Operand<'_>, text: &str) -> Option<Edit> {
        let [literal] = operand.constraint else { return None };
        self.replace(&literal.origin, format!("\"{text}\""))
    }

    pub fn add_volatile(&self) -> Option<Edit> {
        self.insert_after(&self.keyword(), " volatile")
    }

    pub fn add_memory_clobber(&self) -> Option<Edit> {
        let lead = if self.clobbers.is_empty() { ":".repeat(3_usize.checked_sub(self.colons)?) } else { ",".into() };
        let [.., last, close] = self.tokens else { return None };
        let space = if lead.starts_with(':') && !last.is(":") { " " } else { "" };
        // A macro's last token may be one of its arguments, which is written elsewhere.
        let text = format!("{space}{lead} \"memory\"");
        self.insert_before(&close.origin, text)
    }

    /// Puts PTX before and after the template.
    pub fn surround(&self, before: &str, after: &str) -> [Option<Edit>; 2] {
        let (Some(first), Some(last)) = (self.pieces.first(), self.pieces.last()) else { return [None, None] };
        let line_end = if self.pieces.iter().any(|piece| piece.text.contains("//")) { "\\n" } else { " " };
        let is_raw = |piece: &Token| piece.text.starts_with('R');
        let opening = match is_raw(first) {
            true => self.insert_before(&first.origin, format!("\"{before} \" ")),
            false => self.insert_after(&first.part(0..1), format!("{before} ")),
        };
        let closing = match is_raw(last) {
            true => self.insert_after(&last.origin, format!(" \"{line_end}{after}\"")),
            false => self.insert_before(&last.part(last.text.len() - 1..last.text.len()), format!("{line_end}{after}")),
        };
        [opening, closing]
    }
}
