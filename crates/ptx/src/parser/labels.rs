//! Labels. One is visible before its definition, so uses are resolved when the function ends.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Parsed, Parser};
use crate::error::did_you_mean;
use crate::{Directive, Error, InstId, Label, LabelId, LabelKind, Operand, Span, limits};

/// Scopes are numbered in the order that they open. The function's own is 0.
#[derive(Default)]
pub(super) struct Labels<'a> {
    scope: usize,
    /// The parent of each scope after the first.
    parents: Vec<usize>,
    defined: FxHashMap<(usize, &'a str), LabelId>,
    uses: Vec<(usize, Cow<'a, str>, Span)>,
}

impl<'a> Labels<'a> {
    pub fn open_scope(&mut self) {
        self.parents.push(self.scope);
        self.scope = self.parents.len();
    }

    pub fn close_scope(&mut self) {
        self.scope = self.parents[self.scope - 1];
    }

    /// A stand-in, which [`Parser::resolve_labels`] replaces.
    pub fn refer(&mut self, name: Cow<'a, str>, span: Span) -> LabelId {
        self.uses.push((self.scope, name, span));
        LabelId(self.uses.len() as u32 - 1)
    }

    fn find(&self, scope: usize, name: &str) -> Option<LabelId> {
        let mut outwards = std::iter::successors(Some(scope), |scope| Some(self.parents[scope.checked_sub(1)?]));
        outwards.find_map(|scope| self.defined.get(&(scope, name)).copied())
    }
}

impl<'a> Parser<'a> {
    pub(super) fn define_label(&mut self, name: &'a str, span: Span, kind: LabelKind) -> Parsed {
        let id = LabelId(self.function.labels.len() as u32);
        if *self.labels.defined.entry((self.labels.scope, name)).or_insert(id) == id {
            self.function.labels.push(Label { name: name.into(), kind });
            self.add_directive(Directive::Label(id));
        } else {
            self.duplicate(name, span);
        }
        Ok(())
    }

    pub(super) fn resolve_labels(&mut self) {
        let labels = std::mem::take(&mut self.labels);
        let resolved: Vec<LabelId> = (labels.uses.iter())
            .map(|(scope, name, span)| labels.find(*scope, name).unwrap_or_else(|| self.missing_label(name, *span)))
            .collect();
        for operand in self.function.instructions.iter_mut().flat_map(|instruction| &mut instruction.operands) {
            if let Operand::Label(label) = operand {
                *label = resolved[label.index()];
            }
        }
        for label in &mut self.function.labels {
            if let LabelKind::BranchTargets(targets) = &mut label.kind {
                targets.iter_mut().for_each(|target| *target = resolved[target.index()]);
            }
        }
    }

    /// Reports a label, unless this is a fragment, and makes one up so that every index stays valid.
    fn missing_label(&mut self, name: &str, span: Span) -> LabelId {
        if self.errors.len() < limits::ERRORS && self.free.is_none() {
            let known = || self.function.labels.iter().map(|label| label.name.as_str()).filter(|name| !name.is_empty());
            let help = match known().any(|other| other == name) {
                true => Some("a label inside `{` and `}` cannot be seen from outside them".to_owned()),
                false => did_you_mean("", name, known()),
            };
            self.report(Error::new(span, format!("there is no label `{name}`")).help(help));
        }
        let end = InstId(self.function.instructions.len() as u32);
        self.function.labels.push(Label { name: String::new(), kind: LabelKind::Code(end) });
        LabelId(self.function.labels.len() as u32 - 1)
    }
}
