//! The modifiers of a form, and matching an instruction's against them.
//!
//! | Notation | Meaning |
//! |---|---|
//! | `hi\|lo` | One of these |
//! | `[ftz]` | Optional |
//! | `$int` | A list from [`super::sets`] |
//! | `relu@8.0/90`, `[...]@6.0` | That word or slot needs PTX 8.0 and sm_90 |
//! | `@8.6/100a` | The whole form needs this |
//! | `<6.4/70` | The form is gone from this version on, for this architecture and later ones |
//!
//! As in `ptxas`, modifiers may come in any order, except that types, state spaces and layouts each keep theirs.

use std::fmt;

use super::{Form, sets};
use crate::{Requirement, Space, Type};

pub(crate) struct Slot {
    choices: Vec<(&'static str, Requirement)>,
    pub optional: bool,
}

impl Slot {
    pub fn words(&self) -> impl Iterator<Item = &'static str> {
        self.choices.iter().map(|&(word, _)| word)
    }

    fn need_of(&self, word: &str) -> Option<Requirement> {
        self.choices.iter().find(|(choice, _)| *choice == word).map(|&(_, need)| need)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.words().collect::<Vec<_>>().join("|");
        if self.optional { write!(f, "{{.{words}}}") } else { write!(f, ".{words}") }
    }
}

/// The slots, what the form needs, and where it ends.
pub(super) fn compile(notation: &'static str) -> (Vec<Slot>, Requirement, Option<Requirement>) {
    let (mut slots, mut since, mut until) = (Vec::new(), Requirement::NONE, None);
    for token in notation.split_whitespace() {
        if let Some(need) = token.strip_prefix('@') {
            since = Requirement::from_notation(need);
            continue;
        }
        if let Some(end) = token.strip_prefix('<') {
            until = Some(Requirement::from_notation(end));
            continue;
        }
        let bracketed = token.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let (list, need) = bracketed.unwrap_or((token, ""));
        let mut choices = Vec::new();
        expand(list, Requirement::from_notation(need.trim_start_matches('@')), &mut choices);
        slots.push(Slot { choices, optional: bracketed.is_some() });
    }
    (slots, since, until)
}

fn expand(list: &'static str, outer: Requirement, choices: &mut Vec<(&'static str, Requirement)>) {
    for choice in list.split('|').filter(|choice| !choice.is_empty()) {
        let (word, need) = choice.split_once('@').unwrap_or((choice, ""));
        let need = outer.and(Requirement::from_notation(need));
        match word.strip_prefix('$') {
            Some(name) => expand(sets::named(name), need, choices),
            None => choices.push((word, need)),
        }
    }
}

/// How an instruction's modifiers fit a form.
pub(crate) struct Fit {
    /// The modifiers that found no slot, by position.
    pub strays: smallvec::SmallVec<[usize; 4]>,
    /// A bit for each required slot that stayed empty.
    pub missing: u32,
    pub need: Requirement,
}

impl Fit {
    pub fn distance(&self) -> usize {
        self.strays.len() + self.missing.count_ones() as usize
    }
}

impl Form {
    pub fn fit(&self, modifiers: &[&str]) -> Fit {
        let mut fit = Fit { strays: Default::default(), missing: 0, need: self.since };
        let mut filled = 0_u32;
        let mut first_allowed = [0; 3];
        for (position, word) in modifiers.iter().enumerate() {
            let class = ordered_class(word);
            let open =
                (class.map_or(0, |class| first_allowed[class])..self.slots.len()).filter(|i| filled >> i & 1 == 0);
            let found = open.into_iter().find_map(|index| Some((index, self.slots[index].need_of(word)?)));
            let Some((index, need)) = found else {
                // `ptxas` lets many modifiers be repeated.
                if class.is_some() || !modifiers[..position].contains(word) {
                    fit.strays.push(position);
                }
                continue;
            };
            filled |= 1 << index;
            fit.need = fit.need.and(need);
            if let Some(class) = class {
                first_allowed[class] = index + 1;
            }
        }
        let required = self.slots.iter().enumerate().filter(|(_, slot)| !slot.optional);
        fit.missing = required.fold(0, |mask, (index, _)| mask | 1 << index) & !filled;
        fit
    }
}

fn ordered_class(word: &str) -> Option<usize> {
    [type_of_word(word).is_some(), Space::from_name(word).is_some(), matches!(word, "row" | "col")]
        .iter()
        .position(|&is_in_class| is_in_class)
}

/// The type that a modifier names. Formats that only Blackwell has count as untyped bits of their size.
pub(crate) fn type_of_word(word: &str) -> Option<Type> {
    Type::from_name(word).or(match word {
        "e2m1" => Some(Type::U4),
        "e2m3" | "e3m2" | "ue8m0" | "ue4m3" | "e2m1x2" => Some(Type::B8),
        "e2m3x2" | "e3m2x2" | "ue8m0x2" | "s2f6x2" | "e2m1x4" => Some(Type::B16),
        "e2m3x4" | "e3m2x4" | "e4m3x4" | "e5m2x4" | "u8x4" | "s8x4" => Some(Type::B32),
        _ => None,
    })
}
