//! Constant expressions, which are folded as they are read (PTX manual, section 4.5).

use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{Immediate, limits};

const WARP_SIZE: u64 = 32;

#[derive(Clone, Copy)]
enum Value {
    Integer { bits: u64, signed: bool },
    Single(u32),
    Double(f64),
}

impl Value {
    fn truth(value: bool) -> Self {
        Value::Integer { bits: value.into(), signed: true }
    }

    fn as_double(self) -> f64 {
        match self {
            Value::Integer { bits, signed: true } => bits as i64 as f64,
            Value::Integer { bits, signed: false } => bits as f64,
            Value::Single(bits) => f32::from_bits(bits).into(),
            Value::Double(value) => value,
        }
    }
}

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Parsed<Immediate> {
        Ok(match self.conditional(0)? {
            Value::Integer { bits, .. } => Immediate::Integer(bits as i64),
            Value::Single(bits) => Immediate::Single(bits),
            Value::Double(value) => Immediate::Double(value.to_bits()),
        })
    }

    pub(super) fn integer_constant(&mut self) -> Parsed<i64> {
        let start = self.span.start;
        match self.constant()? {
            Immediate::Integer(value) => Ok(value),
            _ => self.fail(self.since(start), "expected an integer, found a floating-point number"),
        }
    }

    /// The `+ 4` that may follow a name.
    pub(super) fn offset(&mut self) -> Parsed<i64> {
        if matches!(self.token, Token::Plus | Token::Minus) { self.integer_constant() } else { Ok(0) }
    }

    /// One literal, with no operators.
    pub(super) fn number<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        let span = self.span;
        if self.eat_word("WARP_SZ") {
            return T::try_from(WARP_SIZE).or_else(|_| self.fail(span, "this number is too large"));
        }
        let text = self.expect(Token::Integer, "an integer")?.trim_end_matches('U');
        let (digits, radix) = match text.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&text[2..], 16),
            [b'0', b'b' | b'B', ..] => (&text[2..], 2),
            [b'0', ..] => (text, 8),
            _ => (text, 10),
        };
        match u64::from_str_radix(digits, radix).ok().and_then(|value| T::try_from(value).ok()) {
            Some(value) => Ok(value),
            None if radix == 8 && digits.contains(['8', '9']) => {
                self.fail(span, "a number that starts with 0 is octal, and cannot hold an 8 or a 9")
            }
            None => self.fail(span, "this number is too large"),
        }
    }

    fn conditional(&mut self, depth: usize) -> Parsed<Value> {
        let condition = self.binary(1, depth)?;
        if !self.eat(Token::Question) {
            return Ok(condition);
        }
        let yes = self.conditional(depth + 1)?;
        self.expect(Token::Colon, "`:`")?;
        let no = self.conditional(depth + 1)?;
        let chosen_first = if condition.as_double() != 0.0 { (yes, no) } else { (no, yes) };
        Ok(match chosen_first {
            (Value::Integer { bits, .. }, Value::Integer { signed: false, .. }) => {
                Value::Integer { bits, signed: false }
            }
            (chosen, _) => chosen,
        })
    }

    fn binary(&mut self, weakest: u8, depth: usize) -> Parsed<Value> {
        let mut left = self.unary(depth)?;
        while precedence(self.token) >= weakest {
            let (operator, span) = (self.token, self.span);
            self.advance();
            let right = self.binary(precedence(operator) + 1, depth + 1)?;
            left = apply(operator, left, right).or_else(|message| self.fail(span, message))?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Parsed<Value> {
        let (operator, span) = (self.token, self.span);
        if depth > limits::EXPRESSION_DEPTH {
            return self
                .fail(span, format!("this expression is deeper than the limit of {}", limits::EXPRESSION_DEPTH));
        }
        if !matches!(operator, Token::Plus | Token::Minus | Token::Bang | Token::Tilde | Token::OpenParen) {
            return self.literal();
        }
        self.advance();
        if operator == Token::OpenParen && !matches!(self.slice(), ".s64" | ".u64") {
            let value = self.conditional(depth + 1)?;
            self.expect(Token::CloseParen, "`)`")?;
            return Ok(value);
        }
        let casts_to_signed = operator == Token::OpenParen && self.advance() == ".s64";
        if operator == Token::OpenParen {
            self.expect(Token::CloseParen, "`)`")?;
        }
        Ok(match (operator, self.unary(depth + 1)?) {
            (Token::Plus, value) => value,
            (Token::Minus, Value::Integer { bits, signed }) => Value::Integer { bits: bits.wrapping_neg(), signed },
            (Token::Minus, Value::Single(bits)) => Value::Single(bits ^ (1 << 31)),
            (Token::Minus, Value::Double(value)) => Value::Double(-value),
            (Token::Bang, Value::Integer { bits, .. }) => Value::truth(bits == 0),
            (Token::Tilde, Value::Integer { bits, .. }) => Value::Integer { bits: !bits, signed: false },
            (_, Value::Integer { bits, .. }) => Value::Integer { bits, signed: casts_to_signed },
            _ => return self.fail(span, NEEDS_INTEGERS),
        })
    }

    fn literal(&mut self) -> Parsed<Value> {
        let (text, span) = (self.slice(), self.span);
        let value = match self.token {
            Token::Decimal => text.parse().ok().map(Value::Double),
            Token::FloatBits => match (text.as_bytes()[1].to_ascii_lowercase(), &text[2..]) {
                (b'f', digits) if digits.len() == 8 => u32::from_str_radix(digits, 16).ok().map(Value::Single),
                (b'd', digits) if digits.len() == 16 => {
                    u64::from_str_radix(digits, 16).ok().map(|bits| Value::Double(f64::from_bits(bits)))
                }
                _ => None,
            },
            _ if self.token == Token::Integer || text == "WARP_SZ" => {
                let bits: u64 = self.number()?;
                return Ok(Value::Integer { bits, signed: !text.ends_with('U') && i64::try_from(bits).is_ok() });
            }
            _ => return Err(self.expected("a constant")),
        };
        self.advance();
        value.map_or_else(|| self.fail(span, "`0f` takes exactly 8 hexadecimal digits, and `0d` takes 16"), Ok)
    }
}

const NEEDS_INTEGERS: &str = "this operator takes only integers";

/// As in C. Anything but a binary operator has 0.
fn precedence(token: Token) -> u8 {
    use Token::*;
    match token {
        Star | Slash | Percent => 10,
        Plus | Minus => 9,
        ShiftLeft | ShiftRight => 8,
        Less | Greater | LessEqual | GreaterEqual => 7,
        Equal | NotEqual => 6,
        And => 5,
        Xor => 4,
        Or => 3,
        AndAnd => 2,
        OrOr => 1,
        _ => 0,
    }
}

fn apply(operator: Token, left: Value, right: Value) -> Result<Value, &'static str> {
    use Token::*;
    let (Value::Integer { bits: a, signed: left_signed }, Value::Integer { bits: b, signed }) = (left, right) else {
        let (a, b) = (left.as_double(), right.as_double());
        return Ok(match operator {
            Plus => Value::Double(a + b),
            Minus => Value::Double(a - b),
            Star => Value::Double(a * b),
            Slash => Value::Double(a / b),
            _ => compare(operator, a, b).ok_or(NEEDS_INTEGERS)?,
        });
    };
    let signed = signed && left_signed;
    let (bits, signed) = match operator {
        Slash | Percent if b == 0 => return Err("this constant expression divides by zero"),
        Plus => (a.wrapping_add(b), signed),
        Minus => (a.wrapping_sub(b), signed),
        Star => (a.wrapping_mul(b), signed),
        Slash if signed => ((a as i64).wrapping_div(b as i64) as u64, true),
        Slash => (a / b, false),
        Percent => (a % b, true),
        ShiftLeft => (a.wrapping_shl(b as u32), left_signed),
        ShiftRight if left_signed => ((a as i64).wrapping_shr(b as u32) as u64, true),
        ShiftRight => (a.wrapping_shr(b as u32), false),
        And => (a & b, signed),
        Or => (a | b, signed),
        Xor => (a ^ b, signed),
        AndAnd => return Ok(Value::truth(a != 0 && b != 0)),
        OrOr => return Ok(Value::truth(a != 0 || b != 0)),
        _ if signed => return compare(operator, a as i64, b as i64).ok_or(NEEDS_INTEGERS),
        _ => return compare(operator, a, b).ok_or(NEEDS_INTEGERS),
    };
    Ok(Value::Integer { bits, signed })
}

fn compare<T: PartialOrd>(operator: Token, a: T, b: T) -> Option<Value> {
    Some(Value::truth(match operator {
        Token::Less => a < b,
        Token::Greater => a > b,
        Token::LessEqual => a <= b,
        Token::GreaterEqual => a >= b,
        Token::Equal => a == b,
        Token::NotEqual => a != b,
        _ => return None,
    }))
}
