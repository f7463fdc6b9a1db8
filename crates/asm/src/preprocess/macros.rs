//! Expands macros as the C++ standard says ([cpp.replace]), and keeps each token's origin.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::lexer::{self, Kind, Origin, Token};

/// Macros can double their text at each level, so there is a limit on the tokens that they produce in one file.
pub const MOST_TOKENS: usize = 2_000_000;
/// Of macro calls inside each other's arguments.
pub const MOST_NESTING: usize = 100;

/// One of the limits was passed, at this use of a macro.
pub struct TooLarge(pub Range<usize>);

pub struct Macro {
    /// `None` if it takes no parentheses.
    parameters: Option<Vec<Rc<str>>>,
    is_variadic: bool,
    body: Vec<Token>,
}

impl Macro {
    /// `tokens` follow the name in a `#define`.
    pub fn new(tokens: &[Token]) -> Self {
        let Some(close) = lexer::closing(tokens, 0).filter(|_| !tokens[0].follows_space) else {
            return Self { parameters: None, is_variadic: false, body: tokens.to_vec() };
        };
        let name = |first: &Token| if first.is(".") { "__VA_ARGS__".into() } else { first.text.clone() };
        Self {
            parameters: Some(lexer::split(&tokens[1..close], ",").filter_map(<[_]>::first).map(name).collect()),
            is_variadic: tokens[close - 1].is("."),
            body: tokens[close + 1..].to_vec(),
        }
    }

    pub fn body(&self) -> &[Token] {
        &self.body
    }

    fn parameter(&self, token: &Token) -> Option<usize> {
        self.parameters.as_ref()?.iter().position(|name| *name == token.text)
    }
}

/// What is left to scan, the next item last.
enum Pending {
    Token(Token),
    /// The text of the innermost active macro ends here.
    Leave,
}

#[derive(Default)]
pub struct Macros {
    pub defined: FxHashMap<Rc<str>, Rc<Macro>>,
    active: Vec<Rc<str>>,
    nesting: usize,
    produced: usize,
}

impl Macros {
    pub fn expand(&mut self, tokens: Vec<Token>) -> Result<Vec<Token>, TooLarge> {
        let mut pending: Vec<Pending> = tokens.into_iter().rev().map(Pending::Token).collect();
        let mut output = Vec::new();
        while let Some(mut name) = self.next(&mut pending) {
            let definition = self.defined.get(&name.text).filter(|_| !name.is_painted).cloned();
            name.is_painted |= definition.is_some() && self.active.contains(&name.text);
            let is_used = |definition: &Rc<Macro>| definition.parameters.is_none() || opens_arguments(&pending);
            let Some(definition) = definition.filter(|_| !name.is_painted).filter(is_used) else {
                output.push(name);
                continue;
            };
            let mut site = name.origin.site.clone();
            let arguments = self.arguments(&definition, &mut pending, &mut site);
            let mut replacement = self.substitute(&definition, &definition.body, &arguments, &site)?;
            self.produced += replacement.len() + arguments.iter().map(Vec::len).sum::<usize>() + 1;
            if self.produced > MOST_TOKENS {
                return Err(TooLarge(site));
            }
            if let Some(first) = replacement.first_mut() {
                first.follows_space = name.follows_space;
            }
            replacement.iter_mut().for_each(|token| token.is_versioned = name.is_versioned);
            self.active.push(name.text);
            pending.push(Pending::Leave);
            pending.extend(replacement.into_iter().rev().map(Pending::Token));
        }
        Ok(output)
    }

    fn next(&mut self, pending: &mut Vec<Pending>) -> Option<Token> {
        loop {
            match pending.pop()? {
                Pending::Token(token) => return Some(token),
                Pending::Leave => _ = self.active.pop(),
            }
        }
    }

    /// Consumes the call's parentheses, and extends `site` over them.
    fn arguments(&mut self, called: &Macro, pending: &mut Vec<Pending>, site: &mut Range<usize>) -> Vec<Vec<Token>> {
        let Some(parameters) = &called.parameters else { return Vec::new() };
        self.next(pending);
        let (mut arguments, mut argument, mut depth) = (Vec::new(), Vec::new(), 0);
        while let Some(token) = self.next(pending) {
            site.end = site.end.max(token.origin.site.end);
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            let takes_the_rest = called.is_variadic && arguments.len() + 1 == parameters.len();
            if depth < 0 {
                break;
            } else if depth == 0 && token.is(",") && !takes_the_rest {
                arguments.push(std::mem::take(&mut argument));
            } else {
                argument.push(token);
            }
        }
        arguments.push(argument);
        arguments.resize(parameters.len(), Vec::new());
        arguments
    }

    fn substitute(
        &mut self,
        called: &Macro,
        mut body: &[Token],
        arguments: &[Vec<Token>],
        site: &Range<usize>,
    ) -> Result<Vec<Token>, TooLarge> {
        if self.nesting > MOST_NESTING {
            return Err(TooLarge(site.clone()));
        }
        self.nesting += 1;
        let argument = |token: &Token| called.parameter(token).map(|index| &arguments[index]);
        let made = |like: &Token, kind, text: String| Token {
            kind,
            text: text.into(),
            origin: Origin { spelling: None, site: site.clone() },
            ..like.clone()
        };
        let mut output: Vec<Token> = Vec::new();
        // Pasting onto an empty argument leaves the right side as it is.
        let (mut pastes, mut left_is_empty) = (false, true);
        while let [token, rest @ ..] = body {
            let optional_end = token.is("__VA_OPT__").then(|| lexer::closing(rest, 0)).flatten();
            body = rest;
            let mut piece = if token.kind == Kind::Paste {
                pastes = true;
                continue;
            } else if let Some(quoted) = rest.first().filter(|_| token.is("#")).and_then(argument) {
                body = &rest[1..];
                vec![made(token, Kind::String, stringify(quoted))]
            } else if let Some(end) = optional_end {
                body = &rest[end + 1..];
                let is_wanted = arguments.last().is_some_and(|last| !last.is_empty());
                self.substitute(called, if is_wanted { &rest[1..end] } else { &[] }, arguments, site)?
            } else if let Some(argument) = argument(token) {
                let is_pasted = pastes || rest.first().is_some_and(|next| next.kind == Kind::Paste);
                if is_pasted { argument.clone() } else { self.expand(argument.clone())? }
            } else {
                vec![Token { origin: Origin { site: site.clone(), ..token.origin.clone() }, ..token.clone() }]
            };
            if let Some(first) = piece.first_mut() {
                first.follows_space = token.follows_space;
            }
            let is_empty = piece.is_empty() && (left_is_empty || !pastes);
            if pastes
                && !left_is_empty
                && let Some(left) = output.pop()
            {
                match piece.first_mut() {
                    // GNU's `, ## __VA_ARGS__` drops the comma when nothing follows.
                    None if left.is(",") => {}
                    Some(right) if !left.is(",") => {
                        *right = made(&left, left.kind, [&*left.text, &right.text].concat())
                    }
                    _ => output.push(left),
                }
            }
            output.append(&mut piece);
            (pastes, left_is_empty) = (false, is_empty);
            if output.len() > MOST_TOKENS || output.last().is_some_and(|last| last.text.len() > MOST_TOKENS) {
                return Err(TooLarge(site.clone()));
            }
        }
        self.nesting -= 1;
        Ok(output)
    }
}

fn opens_arguments(pending: &[Pending]) -> bool {
    let next = pending.iter().rev().find(|item| matches!(item, Pending::Token(_)));
    matches!(next, Some(Pending::Token(token)) if token.is("("))
}

fn stringify(tokens: &[Token]) -> String {
    let escaped = |token: &Token| match token.kind {
        Kind::String | Kind::Character => {
            Token { text: token.text.replace('\\', r"\\").replace('"', "\\\"").into(), ..token.clone() }
        }
        _ => token.clone(),
    };
    format!("\"{}\"", lexer::join(&tokens.iter().map(escaped).collect::<Vec<_>>()))
}
