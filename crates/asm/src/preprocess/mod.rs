//! A preprocessor that keeps track of where each token was written, so that findings and edits reach into macros.
//!
//! A file that still has its `#if`s is read several times, each time under assumptions that lead into branches that no
//! earlier pass took.

mod conditions;
mod headers;
pub mod lexer;
pub mod macros;

use std::path::Path;
use std::rc::Rc;

use self::conditions::{Assumptions, Condition};
use self::headers::Headers;
use self::lexer::{Kind, Origin, Token};
use self::macros::{Macro, Macros, TooLarge};

const MOST_PASSES: usize = 8;

/// Gives the expanded tokens of each configuration of a file.
pub struct Configurations<'a> {
    path: &'a Path,
    lines: Vec<Vec<Token>>,
    /// For each line that starts a branch, the line that ends it.
    ends: Vec<Option<usize>>,
    /// For each line, whether it starts a branch that no pass has taken.
    untaken: Vec<bool>,
    passes: usize,
}

impl<'a> Configurations<'a> {
    pub fn new(path: &'a Path, text: &str) -> Self {
        let lines = lexer::lines(text);
        let (mut ends, mut open) = (vec![None; lines.len()], Vec::new());
        for (index, line) in lines.iter().enumerate() {
            let Some((name, _)) = directive(line) else { continue };
            let continues = name.starts_with("el");
            if (continues || name == "endif")
                && let Some(start) = open.pop()
            {
                ends[start] = Some(index);
            }
            if continues || name.starts_with("if") {
                ends[index] = Some(lines.len());
                open.push(index);
            }
        }
        Self { path, untaken: ends.iter().map(Option::is_some).collect(), lines, ends, passes: 0 }
    }

    fn pass(&mut self) -> Result<Vec<Token>, TooLarge> {
        let (mut macros, mut headers, mut assumptions) =
            (Macros::default(), Headers::default(), Assumptions::default());
        let (mut output, mut unexpanded) = (Vec::new(), Vec::new());
        let (mut index, mut seeks_branch, mut versioned_until) = (0, false, 0);
        while let Some(line) = self.lines.get(index) {
            let mut next = index + 1;
            match (directive(line), self.ends[index]) {
                (None, _) => unexpanded
                    .extend(line.iter().map(|token| Token { is_versioned: index < versioned_until, ..token.clone() })),
                (Some((name, tokens)), Some(end)) => {
                    seeks_branch |= name.starts_with("if");
                    let condition = Condition::of(name, tokens);
                    let is_taken = seeks_branch
                        && assumptions.value(&condition, &macros).unwrap_or_else(|| {
                            let is_wanted = self.is_wanted(index);
                            assumptions.assume(&condition, is_wanted, &macros);
                            is_wanted
                        });
                    if is_taken {
                        (seeks_branch, self.untaken[index]) = (false, false);
                        versioned_until = versioned_until.max(if condition.has_unknown() { end } else { 0 });
                    } else {
                        next = end;
                    }
                }
                (Some(("endif", _)), _) => seeks_branch = false,
                (Some(("pragma", words @ [first, ..])), _) if first.is("unroll") => {
                    let origin = Origin { spelling: None, ..first.origin.clone() };
                    unexpanded.push(Token {
                        kind: Kind::Unroll,
                        text: lexer::join(words).into(),
                        origin,
                        ..first.clone()
                    });
                }
                (Some((name @ ("define" | "undef" | "include"), operand @ [first, rest @ ..])), _) => {
                    output.append(&mut macros.expand(std::mem::take(&mut unexpanded))?);
                    match name {
                        "define" => _ = macros.defined.insert(first.text.clone(), Rc::new(Macro::new(rest))),
                        "undef" => _ = macros.defined.remove(&first.text),
                        _ => headers.include(self.path, operand, &mut macros),
                    }
                }
                _ => {}
            }
            index = next;
        }
        output.append(&mut macros.expand(unexpanded)?);
        Ok(output)
    }

    /// Whether to take the branch at this line: if it holds something new, or if no later alternative does.
    fn is_wanted(&self, start: usize) -> bool {
        let is_branch = |line: &usize| {
            self.lines.get(*line).and_then(|line| directive(line)).is_some_and(|(name, _)| name != "endif")
        };
        let has_news = |start: usize| self.ends[start].is_some_and(|end| self.untaken[start..end].contains(&true));
        let mut alternatives = std::iter::successors(Some(start), |&line| self.ends[line].filter(is_branch)).skip(1);
        // A branch may hold one that can never be taken, so an alternative that is itself new comes first.
        self.untaken[start] || !alternatives.any(|other| self.untaken[other] || (has_news(other) && !has_news(start)))
    }
}

impl Iterator for Configurations<'_> {
    type Item = Result<Vec<Token>, TooLarge>;

    fn next(&mut self) -> Option<Self::Item> {
        let before = self.untaken.clone();
        let is_first = self.passes == 0;
        if !is_first && (self.passes >= MOST_PASSES || !before.contains(&true)) {
            return None;
        }
        self.passes += 1;
        let tokens = self.pass();
        (is_first || self.untaken != before).then_some(tokens)
    }
}

/// A directive's name, and the tokens after it.
fn directive(line: &[Token]) -> Option<(&str, &[Token])> {
    match line {
        [hash, name, rest @ ..] if hash.is("#") => Some((&name.text, rest)),
        [hash] if hash.is("#") => Some(("", &[])),
        _ => None,
    }
}
