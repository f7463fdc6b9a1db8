//! The operands of a form, and what they come to once the modifiers are known.
//!
//! | Notation | Meaning |
//! |---|---|
//! | `a`, `out d`, `inout d` | A register or constant that is read; a register that is written; both |
//! | `a:u32`, `a:t1`, `a:wide` | Its type; the second type modifier; twice the first. The default is the first |
//! | `a:u32/pred`, `a:t+` | Either type; a wider register will do |
//! | `d\|p` | A predicate may follow |
//! | `#n`, `>label`, `[a]`, `[map ...]` | An integer constant, a label, an address, an address with coordinates |
//! | `{a}`, `{a*2}`, `{a*}` | A vector whose length a modifier such as `.v2` or `.x4` gives; a fixed one; any |
//! | `{a*mk}` | A thread's share of a matrix with these dimensions |
//! | `a?`, `a?L2::cache_hint` | Optional; there just when a modifier starts with this |

use smallvec::SmallVec;

use super::Form;
use super::modifiers::type_of_word;
use crate::{Opcode, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    In,
    Out,
    InOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// A register, or a constant if it is only read.
    Scalar,
    /// With its length, if that is fixed. A vector of one needs no braces.
    Vector(Option<usize>),
    Constant,
    Label,
    Address,
    /// An address with coordinates.
    Indexed,
    /// A call's callee, lists and targets, which depend on the function that is called.
    Any,
}

/// What an instruction takes at one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandRule {
    /// As in [`Opcode::syntax`].
    pub name: &'static str,
    pub role: Role,
    pub kind: OperandKind,
    /// Of a scalar, or of each element of a vector.
    pub ty: Option<Type>,
    /// Another type that will do.
    pub alternative: Option<Type>,
    /// As for `ld`, `st` and `cvt`, which extend or truncate.
    pub may_be_wider: bool,
    /// It may be written `d|p`.
    pub may_have_predicate: bool,
    pub optional: bool,
}

pub(crate) struct Pattern {
    pub role: Role,
    shape: &'static str,
    ty: &'static str,
    /// Empty for an optional operand.
    condition: Option<&'static str>,
}

pub(super) fn compile(notation: &'static str) -> Vec<Pattern> {
    let pattern = |text: &'static str| {
        let roles = [("out ", Role::Out), ("inout ", Role::InOut), ("", Role::In)];
        let (text, role) =
            roles.iter().find_map(|&(word, role)| Some((text.strip_prefix(word)?, role))).unwrap_or((text, Role::In));
        let (text, condition) = text.split_once('?').map_or((text, None), |(text, condition)| (text, Some(condition)));
        let (shape, ty) = text.split_once(':').unwrap_or((text, "t"));
        Pattern { role, shape, ty, condition }
    };
    notation.split(',').map(str::trim).filter(|text| !text.is_empty()).map(pattern).collect()
}

/// The operands as a manual would write them.
pub(crate) fn describe(patterns: &[Pattern]) -> String {
    let mut text = String::new();
    for pattern in patterns {
        let comma = if text.is_empty() { "" } else { ", " };
        let shape = match pattern.shape.chars().next() {
            Some('[') => pattern.shape.replace(' ', ", "),
            _ if pattern.shape.ends_with("|p") => format!("{}{{|p}}", pattern.name()),
            _ => pattern.name().to_owned(),
        };
        text += &if pattern.condition.is_some() { format!("{{{comma}{shape}}}") } else { format!("{comma}{shape}") };
    }
    text
}

pub(crate) type Rules = SmallVec<[OperandRule; 4]>;

impl Form {
    /// The operands that go with these modifiers, which must fit the form.
    pub fn rules(&self, opcode: Opcode, modifiers: &[&str]) -> Rules {
        let is_present = |pattern: &&Pattern| match pattern.condition {
            None | Some("") => true,
            Some(prefix) => modifiers.iter().any(|word| word.starts_with(prefix)),
        };
        self.operands.iter().filter(is_present).map(|pattern| pattern.rule(opcode, modifiers)).collect()
    }
}

/// One rule for each of `count` operands, leaving out the last optional ones, if the count is possible.
pub(crate) fn for_count(rules: &[OperandRule], count: usize) -> Option<impl Iterator<Item = &OperandRule>> {
    let mut spare = count.checked_sub(rules.iter().filter(|rule| !rule.optional).count())?;
    let is_written =
        move |rule: &&OperandRule| !rule.optional || spare.checked_sub(1).map(|left| spare = left).is_some();
    (count <= rules.len()).then(|| rules.iter().filter(is_written))
}

impl Pattern {
    fn name(&self) -> &'static str {
        let name = self.shape.trim_start_matches(['{', '[', '#', '>', '(']);
        name.split(['}', ']', ')', '*', '|', ' ']).next().unwrap_or(name)
    }

    fn rule(&self, opcode: Opcode, modifiers: &[&str]) -> OperandRule {
        let mut types = self.ty.trim_end_matches('+').split('/').map(|name| resolve_type(name, modifiers));
        let mut ty = types.next().flatten();
        let kind = match self.shape.as_bytes()[0] {
            b'#' => OperandKind::Constant,
            b'>' => OperandKind::Label,
            b'(' => OperandKind::Any,
            b'[' if self.shape.contains("...") => OperandKind::Indexed,
            b'[' => OperandKind::Address,
            b'{' => {
                OperandKind::Vector(match self.shape.split(['*', '}']).nth(1).filter(|_| self.shape.contains('*')) {
                    None => Some(vector_length(modifiers)),
                    Some(dimensions @ ("mk" | "kn" | "mn")) => {
                        let length = ty.and_then(|ty| fragment_length(opcode, modifiers, dimensions, ty));
                        ty = ty.map(|ty| if matches!(ty, Type::F32 | Type::F64 | Type::S32) { ty } else { Type::B32 });
                        length
                    }
                    Some(length) => length.parse().ok(),
                })
            }
            _ => OperandKind::Scalar,
        };
        OperandRule {
            name: self.name(),
            role: self.role,
            kind,
            ty: ty.filter(|_| matches!(kind, OperandKind::Scalar | OperandKind::Vector(_))),
            alternative: types.next().flatten(),
            may_be_wider: self.ty.ends_with('+'),
            may_have_predicate: self.shape.ends_with("|p"),
            optional: self.condition == Some(""),
        }
    }
}

fn resolve_type(name: &str, modifiers: &[&str]) -> Option<Type> {
    let nth = |n| modifiers.iter().filter_map(|word| type_of_word(word)).nth(n);
    match name {
        "t" => nth(0),
        "t1" => nth(1),
        "t2" => nth(2),
        "t3" => nth(3),
        "wide" => match nth(0)? {
            Type::U16 => Some(Type::U32),
            Type::S16 => Some(Type::S32),
            Type::U32 => Some(Type::U64),
            _ => Some(Type::S64),
        },
        _ => Some(Type::from_name(name).expect("a test checks the table's types")),
    }
}

pub(crate) fn vector_length(modifiers: &[&str]) -> usize {
    modifiers.iter().find_map(|word| word.strip_prefix(['v', 'x'])?.parse().ok()).unwrap_or(1)
}

/// How many registers each thread holds of a matrix (PTX manual, sections 9.7.14 and 9.7.15).
fn fragment_length(opcode: Opcode, modifiers: &[&str], dimensions: &str, ty: Type) -> Option<usize> {
    let has = |prefix: &str| modifiers.iter().any(|word| word.starts_with(prefix));
    let (m, n, k): (usize, usize, usize) = modifiers.iter().find_map(|word| {
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some((m.parse().ok()?, n.parse().ok()?, k.parse().ok()?))
    })?;
    let elements = match dimensions {
        "mk" if has("sp") => m * k / 2,
        "mk" => m * k,
        "kn" => k * n,
        _ => m * n,
    };
    let threads = match opcode {
        Opcode::WgmmaMmaAsync => 128,
        // Each quarter of the warp multiplies its own matrices.
        Opcode::Mma if (m, n, k) == (8, 8, 4) && ty != Type::F64 => 8,
        Opcode::WmmaLoad | Opcode::WmmaMma if ty == Type::F16 && dimensions != "mn" => return Some(8),
        _ => 32,
    };
    let is_padded = has("kind::f8f6f4") || has("kind::mxf8f6f4");
    let bits = ty.bits().max(if is_padded { 8 } else { 1 }) as usize;
    Some(elements / threads * bits / bits.max(32))
}
