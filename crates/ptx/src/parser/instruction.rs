//! An instruction's guard, mnemonic and list of operands.

use smallvec::SmallVec;

use super::{Parsed, Parser};
use crate::error::did_you_mean;
use crate::lexer::Token;
use crate::{Error, Guard, Instruction, Opcode, Operand, Span, limits};

pub(super) type Mnemonic = (Opcode, SmallVec<[&'static str; 4]>);

impl Parser<'_> {
    pub(super) fn instruction(&mut self) -> Parsed<Instruction> {
        let start = self.span.start;
        let guard = if self.eat(Token::At) { Some(self.guard()?) } else { None };
        let (opcode, modifiers) = self.mnemonic()?;
        let mut instruction = Instruction {
            guard,
            opcode,
            modifiers,
            operands: Vec::new(),
            operand_spans: Vec::new(),
            loc: self.loc,
            span: Span::default(),
        };
        if opcode == Opcode::Call {
            self.call_operands(&mut instruction)?;
        } else if !matches!(self.token, Token::Semicolon | Token::CloseBrace | Token::End) {
            self.operands(&mut instruction)?;
        }
        self.end_statement()?;
        instruction.span = self.since(start);
        Ok(instruction)
    }

    fn guard(&mut self) -> Parsed<Guard> {
        let negated = self.eat(Token::Bang);
        Ok(Guard { negated, predicate: self.register()? })
    }

    fn mnemonic(&mut self) -> Parsed<Mnemonic> {
        let start = self.span.start;
        let first = self.expect(Token::Name, "an instruction")?;
        if self.token == Token::Dotted {
            // There may be spaces between the words.
            let mut joined = first.to_owned();
            while self.token == Token::Dotted {
                joined += self.advance();
            }
            return split(&joined, self.since(start)).map_err(|error| self.report(error));
        }
        if let Some(known) = self.mnemonics.get(first) {
            return Ok(known.clone());
        }
        let mnemonic = split(first, self.since(start)).map_err(|error| self.report(error))?;
        self.mnemonics.insert(first, mnemonic.clone());
        Ok(mnemonic)
    }

    fn operands(&mut self, instruction: &mut Instruction) -> Parsed {
        let opcode = instruction.opcode;
        let is_generic = instruction.spaces().next().is_none();
        loop {
            match (opcode, instruction.operands.len()) {
                (Opcode::Bra, 0) | (Opcode::Brx, 1) => self.add_operand(instruction, Self::label_operand)?,
                _ => self.add_operand(instruction, |parser| parser.operand(opcode, is_generic))?,
            }
            if !self.eat(Token::Comma) {
                return Ok(());
            }
        }
    }

    /// `(results), function, (arguments), targets`, where all but the function may be left out.
    fn call_operands(&mut self, call: &mut Instruction) -> Parsed {
        let has_results = self.token == Token::OpenParen;
        self.add_operand(call, |parser| parser.call_list(has_results))?;
        if has_results {
            self.expect(Token::Comma, "`,`")?;
        }
        self.add_operand(call, Self::scalar)?;
        let has_arguments = self.token == Token::Comma && self.peek().0 == Token::OpenParen && self.eat(Token::Comma);
        self.add_operand(call, |parser| parser.call_list(has_arguments))?;
        if self.eat(Token::Comma) {
            self.add_operand(call, |parser| match parser.lookup(parser.slice()) {
                Some(_) => parser.scalar(),
                None => parser.label_operand(),
            })?;
        }
        Ok(())
    }

    fn call_list(&mut self, is_written: bool) -> Parsed<Operand> {
        Ok(Operand::List(if is_written { self.parenthesised(Self::value)? } else { Vec::new() }))
    }

    fn label_operand(&mut self) -> Parsed<Operand> {
        let (name, span) = self.identifier("a label")?;
        Ok(Operand::Label(self.labels.refer(name.into(), span)))
    }

    fn add_operand(&mut self, to: &mut Instruction, read: impl FnOnce(&mut Self) -> Parsed<Operand>) -> Parsed {
        let start = self.span.start;
        to.operands.push(read(self)?);
        to.operand_spans.push(self.since(start));
        Ok(())
    }
}

fn split(text: &str, span: Span) -> Result<Mnemonic, Error> {
    let Some(opcode) = Opcode::of_mnemonic(text) else {
        let names = || Opcode::ALL.iter().map(|opcode| opcode.name());
        let ends = text.match_indices('.').map(|(dot, _)| dot).chain([text.len()]).take(Opcode::MOST_WORDS);
        let help = ends.filter_map(|end| did_you_mean("", &text[..end], names())).last();
        return Err(Error::new(span, format!("`{text}` is not a PTX instruction")).help(help));
    };
    let name = opcode.name();
    let words = text[name.len()..].split('.').skip(1);
    if words.clone().count() > limits::MODIFIERS {
        return Err(Error::new(span, format!("this has more modifiers than the limit of {}", limits::MODIFIERS)));
    }
    let known = &opcode.definition().words;
    let unknown = |word: &str| {
        // The word may be a misspelt part of a longer opcode, as in `cp.async.comit_group`.
        let longer = Opcode::ALL.iter().filter_map(|other| other.name().strip_prefix(name)?.strip_prefix('.'));
        let help = did_you_mean(".", word, known.iter().copied().chain(longer));
        Error::new(span, format!("`{name}` has no modifier `.{word}`")).help(help)
    };
    Ok((opcode, words.map(|word| known.get(word).copied().ok_or_else(|| unknown(word))).collect::<Result<_, _>>()?))
}
