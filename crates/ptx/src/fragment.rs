//! Statements outside any module, such as the text of an inline `asm`.

use crate::{Error, Function, Module, RegId, Type, error, parser, validate};

#[derive(Debug)]
pub struct Fragment {
    /// It has no version or target. The statements are the body of its first function.
    pub module: Module,
    /// The names that the fragment uses and does not declare. They count as registers, and their types mean nothing.
    pub undeclared: Vec<RegId>,
    /// Of syntax and validation.
    pub errors: Vec<Error>,
}

impl Fragment {
    /// Parses and validates statements. `registers`, such as `("%0", Type::B32)`, get the first [`RegId`]s, in order.
    ///
    /// Other statements may declare names and labels, or open and close scopes, so none of these is an error.
    pub fn parse(text: &str, registers: &[(&str, Type)]) -> Self {
        let (module, undeclared, mut errors) = parser::parse_statements(text, registers);
        errors.extend(validate::statements(&module, &undeclared));
        Self { module, undeclared, errors: error::place(errors, text) }
    }

    pub fn body(&self) -> &Function {
        &self.module.functions[0]
    }
}
