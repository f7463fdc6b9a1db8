//! The initial values of variables (PTX manual, section 5.4.4).

use super::names::Symbol;
use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{Immediate, Initial, Space, Type, VarId};

impl Parser<'_> {
    pub(super) fn initialiser(&mut self, id: VarId) -> Parsed {
        let start = self.span.start;
        let variable = self.variable(id);
        if matches!(variable.ty, Type::Texref | Type::Samplerref | Type::Surfref) {
            self.skip_braces()?;
            self.module.variables[id.index()].fields = Some(self.verbatim_since(start));
            return Ok(());
        }
        let mut shape = variable.dimensions.clone();
        shape.extend((variable.vector > 1).then_some(u64::from(variable.vector)));
        let mut values = Vec::new();
        let length = self.initial_values(&shape, &mut values)?;
        let variable = &mut self.module.variables[id.index()];
        if let Some(open @ 0) = variable.dimensions.first_mut() {
            *open = length;
        }
        variable.initialiser = Some(values);
        Ok(())
    }

    /// Reads an array of this shape, and returns how many rows it was given.
    ///
    /// The manual says that zeros complete a short row, but `ptxas` lets the next row follow it directly.
    fn initial_values(&mut self, shape: &[u64], values: &mut Vec<Initial>) -> Parsed<u64> {
        let Some((&length, row_shape)) = shape.split_first() else {
            values.push(self.initial()?);
            return Ok(1);
        };
        let mut rows = 0;
        self.expect(Token::OpenBrace, "`{`")?;
        while self.token != Token::CloseBrace && (rows == 0 || self.eat(Token::Comma)) {
            if row_shape.is_empty() {
                rows += self.small_numbers(if length == 0 { u64::MAX } else { length - rows }, values);
            }
            if rows == length && length != 0 {
                return self.fail(self.span, format!("there is room for only {length} elements"));
            }
            if row_shape.contains(&0) {
                return self.fail(self.span, "only the first dimension may be left open");
            }
            self.initial_values(row_shape, values)?;
            rows += 1;
        }
        self.expect(Token::CloseBrace, "`,` or `}`")?;
        Ok(rows)
    }

    /// Reads up to `room` short decimal numbers, each with its comma, and returns how many. Compilers write a table as
    /// megabytes of these, which are several times faster to read without tokens.
    fn small_numbers(&mut self, room: u64, values: &mut Vec<Initial>) -> u64 {
        let (mut rest, mut count) = (&self.text.as_bytes()[self.span.start as usize..], 0);
        while count < room {
            let length = rest.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
            let (digits @ ([_] | [b'1'..=b'9', ..]), [b',', after @ ..]) = rest.split_at(length) else { break };
            let value = digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
            values.push(Initial::Value(Immediate::Integer(value)));
            (rest, count) = (after.strip_prefix(b" ").unwrap_or(after), count + 1);
        }
        if count > 0 {
            self.seek((self.text.len() - rest.len()) as u32);
        }
        count
    }

    fn initial(&mut self) -> Parsed<Initial> {
        if self.at_symbol() {
            return self.initial_address(None);
        }
        let value = self.constant()?;
        let (Immediate::Integer(mask), Token::OpenParen) = (value, self.token) else {
            return Ok(Initial::Value(value));
        };
        let mask = mask as u64;
        self.advance();
        let masked = if self.at_symbol() {
            self.initial_address(Some(mask))?
        } else {
            let picked = (self.integer_constant()? as u64 & mask).wrapping_shr(mask.trailing_zeros());
            Initial::Value(Immediate::Integer(picked as i64))
        };
        self.expect(Token::CloseParen, "`)`")?;
        Ok(masked)
    }

    fn initial_address(&mut self, mask: Option<u64>) -> Parsed<Initial> {
        let generic = self.slice() == "generic" && self.peek().0 == Token::OpenParen;
        if generic {
            self.advance();
            self.advance();
        }
        let (name, span) = self.identifier("a variable's name")?;
        if generic {
            self.expect(Token::CloseParen, "`)`")?;
        }
        match self.lookup(name) {
            Some(Symbol::Function(function)) => Ok(Initial::Function { function, mask }),
            Some(Symbol::Variable(variable)) => {
                // Before PTX 3.1, the name of a global variable stood for its generic address.
                let implied = self.module.version < (3, 1) && self.variable(variable).space == Space::Global;
                Ok(Initial::Variable { variable, offset: self.offset()?, generic: generic || implied, mask })
            }
            Some(Symbol::Register { .. }) => self.fail(span, "a register has no address"),
            None => Err(self.undeclared(name, span)),
        }
    }
}
