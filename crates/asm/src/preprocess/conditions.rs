//! What is known, or has been assumed, about the conditions of `#if`s in one pass over a file.

use rustc_hash::FxHashMap;

use super::lexer::{self, Kind, Token};
use super::macros::Macros;

/// The target is nvcc on 64-bit Linux. Code for other compilers has other asm and other sizes.
const DEFINED: &[&str] = &["__CUDACC__", "__NVCC__", "__cplusplus", "__LP64__", "__GNUC__"];
const UNDEFINED: &[&str] = &[
    "_WIN32",
    "_WIN64",
    "_MSC_VER",
    "__arm__",
    "__i386__",
    "__clang__",
    "__AMDGCN__",
    "__HIPCC__",
    "__HIP_DEVICE_COMPILE__",
    "__HIP_PLATFORM_AMD__",
    "USE_ROCM",
];
/// Deeper parentheses are one unknown.
const MOST_DEPTH: usize = 32;

pub enum Condition {
    Constant(bool),
    Defined(String),
    /// Anything else, as written. The same text has the same value throughout a pass.
    Unknown(String),
    Not(Box<Condition>),
    All(Vec<Condition>),
}

impl Condition {
    /// Of a directive such as `ifdef`.
    pub fn of(directive: &str, tokens: &[Token]) -> Self {
        match directive {
            "else" => Self::Constant(true),
            "ifdef" | "elifdef" => Self::Defined(lexer::join(tokens)),
            "ifndef" | "elifndef" => Self::Defined(lexer::join(tokens)).negated(),
            _ => Self::parse(tokens, 0),
        }
    }

    pub fn has_unknown(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Defined(_) => false,
            Self::Unknown(_) => true,
            Self::Not(inner) => inner.has_unknown(),
            Self::All(parts) => parts.iter().any(Self::has_unknown),
        }
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    fn parse(tokens: &[Token], depth: usize) -> Self {
        let unknown = || Self::Unknown(tokens.iter().map(|token| &*token.text).collect());
        if depth > MOST_DEPTH {
            return unknown();
        }
        // Each half of `||` is a token, which leaves an empty run between them.
        let operands = |mark| {
            let runs: Vec<_> = lexer::split(tokens, mark).collect();
            let is_logical = runs.len() > 1 && runs.iter().skip(1).step_by(2).all(|run| run.is_empty());
            is_logical.then(|| runs.into_iter().step_by(2).map(|run| Self::parse(run, depth + 1)))
        };
        if let Some(any) = operands("|") {
            return Self::All(any.map(Self::negated).collect()).negated();
        }
        if let Some(all) = operands("&") {
            return Self::All(all.collect());
        }
        match tokens {
            [_, inner @ .., _] if lexer::closing(tokens, 0) == Some(tokens.len() - 1) => Self::parse(inner, depth + 1),
            [not, rest @ ..] if not.is("!") => Self::parse(rest, depth + 1).negated(),
            [defined, name] | [defined, _, name, _] if defined.is("defined") => Self::Defined(name.text.to_string()),
            [number] if number.kind == Kind::Number => Self::Constant(!number.is("0")),
            _ => unknown(),
        }
    }
}

#[derive(Default)]
pub struct Assumptions {
    defined: FxHashMap<String, bool>,
    unknowns: FxHashMap<String, bool>,
}

impl Assumptions {
    pub fn value(&self, condition: &Condition, macros: &Macros) -> Option<bool> {
        match condition {
            Condition::Constant(value) => Some(*value),
            Condition::Defined(name) if macros.defined.contains_key(&**name) || DEFINED.contains(&&**name) => {
                Some(true)
            }
            Condition::Defined(name) if UNDEFINED.contains(&&**name) => Some(false),
            Condition::Defined(name) => self.defined.get(name).copied(),
            Condition::Unknown(text) => match macros.defined.get(&**text).map(|definition| definition.body()) {
                Some([number]) if number.kind == Kind::Number => Some(!number.is("0")),
                _ if UNDEFINED.contains(&&**text) => Some(false),
                _ => self.unknowns.get(text).copied(),
            },
            Condition::Not(inner) => self.value(inner, macros).map(|value| !value),
            Condition::All(parts) => {
                let values: Vec<_> = parts.iter().map(|part| self.value(part, macros)).collect();
                if values.contains(&Some(false)) { Some(false) } else { (!values.contains(&None)).then_some(true) }
            }
        }
    }

    /// Gives an undecided condition this value.
    pub fn assume(&mut self, condition: &Condition, value: bool, macros: &Macros) {
        match condition {
            Condition::Constant(_) => {}
            Condition::Defined(name) => _ = self.defined.insert(name.clone(), value),
            Condition::Unknown(text) => _ = self.unknowns.insert(text.clone(), value),
            Condition::Not(inner) => self.assume(inner, !value, macros),
            Condition::All(parts) => {
                // All must be true, but one false part is enough.
                let undecided: Vec<_> = parts.iter().filter(|part| self.value(part, macros).is_none()).collect();
                let needed = if value { undecided.len() } else { 1 };
                undecided.into_iter().take(needed).for_each(|part| self.assume(part, value, macros));
            }
        }
    }
}
