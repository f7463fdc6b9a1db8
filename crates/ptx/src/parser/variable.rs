//! Declarations of variables and registers.

use super::names::{Members, Symbol, add_register};
use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{Directive, Item, Linkage, Pointee, Space, Type, VarId, Variable, limits};

/// A declaration that has been read, but not yet added to its scope.
#[derive(Clone)]
pub(super) struct Declared<'a> {
    pub name: &'a str,
    /// If so, the variable's space means nothing.
    pub is_register: bool,
    pub variable: Variable,
}

impl<'a> Parser<'a> {
    /// A whole statement, which may declare several names.
    pub(super) fn variables(&mut self, linkage: Linkage) -> Parsed {
        let common = self.space_and_type(linkage)?;
        self.separated(|parser| {
            let declared = parser.declarator(common.clone())?;
            let count = if parser.eat(Token::Less) { Some(parser.range_length()?) } else { None };
            match count {
                _ if declared.is_register => parser.add_registers(declared, count),
                Some(count) => parser.add_variable_range(declared, count),
                None => parser.add_variable(declared),
            }
        })?;
        self.end_statement()
    }

    pub(super) fn parameter(&mut self) -> Parsed<Declared<'a>> {
        if !matches!(self.slice(), ".param" | ".reg" | ".align") {
            return Err(self.expected("`.param` or `.reg`"));
        }
        let common = self.space_and_type(Linkage::Internal)?;
        self.declarator(common)
    }

    /// The dotted words before the name.
    fn space_and_type(&mut self, linkage: Linkage) -> Parsed<Declared<'a>> {
        let mut align = self.alignment()?;
        let is_register = self.slice() == ".reg";
        let space =
            if is_register { Some(Space::Local) } else { self.slice().strip_prefix('.').and_then(Space::from_name) };
        let Some(space) = space else { return Err(self.unknown_directive()) };
        self.advance();
        // PTX 1.x numbers the banks of constant memory.
        if space == Space::Const && self.eat(Token::OpenBracket) {
            self.number::<u32>()?;
            self.expect(Token::CloseBracket, "`]`")?;
        }
        let (mut ty, mut vector, mut managed, mut unified, mut pointee) = (None, 1, false, None, None);
        while self.token == Token::Dotted {
            match &self.slice()[1..] {
                "align" => align = self.alignment()?,
                "attribute" => (managed, unified) = self.attributes()?,
                "ptr" => pointee = Some(self.pointee()?),
                "v2" | "v4" => vector = if self.advance() == ".v2" { 2 } else { 4 },
                word if ty.is_none() && Type::from_name(word).is_some() => ty = Type::from_name(&self.advance()[1..]),
                _ => break,
            }
        }
        let Some(ty) = ty else { return Err(self.expected("a type such as `.b32`")) };
        let variable = Variable {
            name: String::new(),
            space,
            linkage,
            owner: self.owner,
            ty,
            vector,
            dimensions: Vec::new(),
            align: align.unwrap_or(ty.bytes() * vector),
            managed,
            initialiser: None,
            pointee,
            unified,
            fields: None,
            span: self.span,
        };
        Ok(Declared { name: "", is_register, variable })
    }

    fn alignment(&mut self) -> Parsed<Option<u32>> {
        if !self.eat_word(".align") {
            return Ok(None);
        }
        let span = self.span;
        let align: u32 = self.number()?;
        if align.is_power_of_two() { Ok(Some(align)) } else { self.fail(span, "an alignment must be a power of two") }
    }

    fn pointee(&mut self) -> Parsed<Pointee> {
        self.advance();
        let space = self.slice().strip_prefix('.').and_then(Space::from_name);
        if space.is_some() {
            self.advance();
        }
        Ok(Pointee { space, align: self.alignment()? })
    }

    /// `.attribute(.managed, .unified(1, 2))`
    pub(super) fn attributes(&mut self) -> Parsed<(bool, Option<[u64; 2]>)> {
        self.advance();
        let (mut managed, mut unified) = (false, None);
        self.parenthesised(|parser| {
            if parser.eat_word(".managed") {
                managed = true;
                return Ok(());
            }
            let span = parser.span;
            parser.expect_word(".unified")?;
            unified = parser.parenthesised(Self::number)?.try_into().ok();
            if unified.is_some() { Ok(()) } else { parser.fail(span, "`.unified` takes two numbers") }
        })?;
        Ok((managed, unified))
    }

    /// The name and its dimensions.
    fn declarator(&mut self, mut declared: Declared<'a>) -> Parsed<Declared<'a>> {
        let variable = &mut declared.variable;
        (declared.name, variable.span) = self.identifier("a name")?;
        variable.name = declared.name.into();
        while self.eat(Token::OpenBracket) {
            let start = self.span.start;
            let length = if self.token == Token::CloseBracket { 0 } else { self.integer_constant()? };
            let length =
                u64::try_from(length).or_else(|_| self.fail(self.since(start), "a length cannot be negative"))?;
            variable.dimensions.push(length);
            self.expect(Token::CloseBracket, "`]`")?;
        }
        if variable.dimensions.len() > limits::DIMENSIONS {
            return self
                .fail(variable.span, format!("this has more dimensions than the limit of {}", limits::DIMENSIONS));
        }
        if declared.is_register && !variable.dimensions.is_empty() {
            return self.fail(variable.span, format!("registers cannot form an array; declare `{}<N>`", declared.name));
        }
        Ok(declared)
    }

    pub(super) fn range_length(&mut self) -> Parsed<u32> {
        let count = self.number()?;
        self.expect(Token::Greater, "`>`")?;
        Ok(count)
    }

    fn add_registers(&mut self, Declared { name, variable, .. }: Declared<'a>, count: Option<u32>) -> Parsed {
        let Variable { ty, vector, span, .. } = variable;
        if self.owner.is_none() {
            return self.fail(span, "registers outside a function are not supported");
        }
        if let Some(count) = count {
            self.declare_range(name, span, count, Members::Registers { ty, vector })?;
        } else {
            let first = add_register(&mut self.function.registers, name, ty, vector, span);
            self.declare(name, span, Symbol::Register { first, vector })?;
        }
        self.add_directive(Directive::Registers { name: variable.name, ty, vector, count });
        Ok(())
    }

    fn add_variable_range(&mut self, Declared { name, variable, .. }: Declared<'a>, count: u32) -> Parsed {
        self.imply_names(name, count, variable.span)?;
        self.declare_range(name, variable.span, count, Members::Variables { first: self.next_variable() })?;
        for number in 0..count {
            self.record_variable(self.next_variable(), variable.linkage);
            self.module.variables.push(Variable { name: format!("{name}{number}"), ..variable.clone() });
        }
        Ok(())
    }

    fn add_variable(&mut self, Declared { name, variable, .. }: Declared<'a>) -> Parsed {
        let linkage = variable.linkage;
        let id = match self.names.in_this_scope(name) {
            Some(Symbol::Variable(_)) if linkage == Linkage::Extern => return Ok(()),
            Some(Symbol::Variable(id)) if self.owner.is_none() && self.variable(id).linkage == Linkage::Extern => {
                self.module.variables[id.index()] = variable;
                id
            }
            _ => {
                let id = self.next_variable();
                self.declare(name, variable.span, Symbol::Variable(id))?;
                self.module.variables.push(variable);
                id
            }
        };
        self.record_variable(id, linkage);
        if self.eat(Token::Assign) { self.initialiser(id) } else { Ok(()) }
    }

    fn record_variable(&mut self, id: VarId, linkage: Linkage) {
        match (self.owner, linkage) {
            (Some(_), _) => self.add_directive(Directive::Variable(id)),
            (None, Linkage::Extern) => self.module.items.push(Item::ExternVariable(id)),
            (None, _) => self.module.items.push(Item::Variable(id)),
        }
    }

    pub(super) fn variable(&self, id: VarId) -> &Variable {
        &self.module.variables[id.index()]
    }

    pub(super) fn next_variable(&self) -> VarId {
        VarId(self.module.variables.len() as u32)
    }
}
