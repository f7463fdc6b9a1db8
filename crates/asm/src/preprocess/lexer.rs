//! Splits C++ into preprocessing tokens, each of which remembers where it was written.

use std::ops::Range;
use std::rc::Rc;

use logos::{Lexer, Logos};

/// Where some text of the expanded program came from, in bytes of the checked file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// Where it is written. `None` if `#` or `##` made it, or if it is in another file.
    pub spelling: Option<Range<usize>>,
    /// The use of the outermost macro that produced it, or else its spelling.
    pub site: Range<usize>,
}

impl Origin {
    pub fn written(range: Range<usize>) -> Self {
        Self { spelling: Some(range.clone()), site: range }
    }

    /// From the start of this to the end of `last`, or just this if they are not written in that order.
    pub fn to(&self, last: &Origin) -> Origin {
        let join = |first: &Range<usize>, last: &Range<usize>| first.start..last.end.max(first.end);
        let spelling = match (&self.spelling, &last.spelling) {
            (Some(first), Some(end)) if self.is_from_macro() == last.is_from_macro() => Some(join(first, end)),
            (spelling, _) => spelling.clone(),
        };
        Origin { spelling, site: join(&self.site, &last.site) }
    }

    pub fn is_from_macro(&self) -> bool {
        self.spelling.as_ref().is_none_or(|spelling| !self.site.contains(&spelling.start))
    }
}

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    #[regex(r"[a-zA-Z_$\u{c0}-\u{1fff}\u{3000}-\u{d7ff}][a-zA-Z0-9_$\u{c0}-\u{1fff}\u{3000}-\u{d7ff}]*")]
    Name,
    #[regex(r"\.?[0-9]([0-9a-zA-Z_.]|[eEpP][+-]|'[0-9a-zA-Z])*")]
    Number,
    #[regex(r#""([^"\\\n]|\\\r\n|\\[^\r])*""#)]
    #[token("R\"", raw_string)]
    String,
    #[regex(r"'([^'\\\n]|\\[^\n])+'")]
    Character,
    /// What a word processor makes of a string.
    #[regex(r#"[“”„][^“”"\n]*[“”"]"#)]
    CurlyString,
    #[token("##")]
    Paste,
    #[token("\n")]
    Newline,
    #[regex(r"([ \t\r\x0b\x0c]|\\[ \t\r]*\n)+")]
    #[token("//", line_comment)]
    #[token("/*", block_comment)]
    Space,
    /// A whole `#pragma unroll`, which the preprocessor leaves before its loop.
    Unroll,
    /// Any other single character.
    #[regex(r"[^\n]", priority = 0)]
    Mark,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub text: Rc<str>,
    pub origin: Origin,
    pub follows_space: bool,
    /// It named a macro while that macro was being expanded, and so is never expanded.
    pub is_painted: bool,
    /// It is under an `#if` that compares values which are not known, as a test for a version does.
    pub is_versioned: bool,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    /// The origin of some bytes of its text.
    pub fn part(&self, bytes: Range<usize>) -> Origin {
        let spelling = self.origin.spelling.as_ref().map(|all| all.start + bytes.start..all.start + bytes.end);
        match spelling {
            Some(part) if !self.origin.is_from_macro() => Origin::written(part),
            spelling => Origin { spelling, site: self.origin.site.clone() },
        }
    }
}

/// The tokens of each line that has any. A backslash or a comment may join lines.
pub fn lines(text: &str) -> Vec<Vec<Token>> {
    lines_from(text, "")
}

/// Those of the lines that start with `lead`.
pub fn lines_from(text: &str, lead: &str) -> Vec<Vec<Token>> {
    let (mut lines, mut line, mut follows_space) = (Vec::new(), Vec::new(), true);
    let (mut position, mut is_wanted) = (0, None);
    while position < text.len() {
        let mut lexer = Kind::lexer(&text[position..]);
        // An unclosed quote is one character, as in `#error don't`.
        let (kind, length) = match lexer.next() {
            Some(Ok(kind)) => (kind, lexer.span().end),
            _ => (Kind::Mark, text[position..].chars().next().map_or(1, char::len_utf8)),
        };
        let range = position..position + length;
        position = range.end;
        is_wanted = is_wanted.filter(|_| kind != Kind::Newline);
        match kind {
            Kind::Newline if !line.is_empty() => lines.push(std::mem::take(&mut line)),
            Kind::Newline | Kind::Space => {}
            _ if !*is_wanted.get_or_insert_with(|| text[range.clone()].starts_with(lead)) => {}
            _ => {
                let (text, origin) = (text[range.clone()].into(), Origin::written(range));
                line.push(Token { kind, text, origin, follows_space, is_painted: false, is_versioned: false });
            }
        }
        follows_space = matches!(kind, Kind::Newline | Kind::Space);
    }
    lines.extend((!line.is_empty()).then_some(line));
    lines
}

/// The tokens' text, with one space wherever there was any.
pub fn join(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.follows_space && !text.is_empty() {
            text.push(' ');
        }
        text += &token.text;
    }
    text
}

/// The index of the `)` that matches the `(` at `open`.
pub fn closing(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0;
    let is_last = |token: &Token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    };
    tokens.get(open).filter(|token| token.is("("))?;
    Some(open + tokens[open..].iter().position(is_last)?)
}

/// The runs of tokens between each `separator` that is outside all parentheses.
pub fn split<'t>(tokens: &'t [Token], separator: &'t str) -> impl Iterator<Item = &'t [Token]> {
    let mut depth = 0;
    tokens.split(move |token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0 && token.is(separator)
    })
}

fn raw_string(lexer: &mut Lexer<'_, Kind>) -> bool {
    const LONGEST_DELIMITER: usize = 16;
    let rest = lexer.remainder();
    let Some(open) = rest.bytes().take(LONGEST_DELIMITER + 1).position(|byte| byte == b'(') else { return false };
    let close = format!("){}\"", &rest[..open]);
    lexer.bump(rest.find(&close).map_or(rest.len(), |end| end + close.len()));
    true
}

fn line_comment(lexer: &mut Lexer<'_, Kind>) {
    let rest = lexer.remainder();
    let end =
        rest.match_indices('\n').map(|(end, _)| end).find(|&end| !rest[..end].trim_end_matches('\r').ends_with('\\'));
    lexer.bump(end.unwrap_or(rest.len()));
}

fn block_comment(lexer: &mut Lexer<'_, Kind>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find("*/").map_or(rest.len(), |end| end + 2));
}
