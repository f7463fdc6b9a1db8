//! Prints a module as PTX. Parsing that gives the same module again, spans aside.

mod function;
mod instruction;
mod variable;

use std::fmt::{self, Display, Formatter, Write};

use crate::{Item, Linkage, Module, Span};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, ".version {}.{}\n.target {}", self.version.0, self.version.1, self.target.join(", "))?;
        if self.version >= (2, 3) || self.address_size != 64 {
            writeln!(f, ".address_size {}", self.address_size)?;
        }
        for file in &self.files {
            writeln!(f, ".file {} \"{}\"", file.index, file.path.bytes().map(escape).collect::<String>())?;
        }
        for item in &self.items {
            f.write_char('\n')?;
            match item {
                Item::Variable(id) => variable::statement(f, self, *id, false)?,
                Item::ExternVariable(id) => variable::statement(f, self, *id, true)?,
                Item::Declaration(id) => function::declaration(f, self, *id)?,
                Item::Definition(id) => function::definition(f, self, *id)?,
                Item::Alias { alias, function } => {
                    let (alias, function) = (&self.functions[alias.index()], &self.functions[function.index()]);
                    write!(f, ".alias {}, {};", alias.name, function.name)?;
                }
                Item::Verbatim(text) => f.write_str(text)?,
            }
            f.write_char('\n')?;
        }
        Ok(())
    }
}

impl Module {
    /// Clears every span, so that modules from different texts can be compared.
    pub fn without_spans(mut self) -> Self {
        self.variables.iter_mut().for_each(|variable| variable.span = Span::default());
        for function in &mut self.functions {
            function.span = Span::default();
            function.registers.iter_mut().for_each(|register| register.span = Span::default());
            for instruction in &mut function.instructions {
                instruction.span = Span::default();
                instruction.operand_spans.fill(Span::default());
            }
        }
        self
    }
}

fn escape(byte: u8) -> String {
    match byte {
        b'\\' => r"\\".into(),
        b' '..=b'~' if byte != b'"' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    }
}

fn linkage(linkage: Linkage) -> &'static str {
    match linkage {
        Linkage::Internal => "",
        Linkage::Visible => ".visible ",
        Linkage::Extern => ".extern ",
        Linkage::Weak => ".weak ",
        Linkage::Common => ".common ",
    }
}

fn list<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    mut print: impl FnMut(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        f.write_str(if index == 0 { "" } else { ", " })?;
        print(f, item)
    })
}

/// PTX writes a negative offset as `+-4`.
fn offset(f: &mut Formatter<'_>, offset: i64) -> fmt::Result {
    if offset == 0 { Ok(()) } else { write!(f, "+{offset}") }
}
