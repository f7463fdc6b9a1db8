//! Splits PTX into tokens.

use logos::{FilterResult, Lexer, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0b\x0c\x00\x1a\u{feff}]+")]
#[rustfmt::skip]
pub(crate) enum Token {
    /// An identifier with any dotted words that touch it: `%r1`, `%tid.x`, `ld.shared::cta.u32`.
    #[regex(r"([a-zA-Z_$]|%[a-zA-Z0-9_$])[a-zA-Z0-9_$]*(\.[a-zA-Z0-9_]+(::[a-zA-Z0-9_]+(:[0-9]+)?)*)*")]
    Name,
    /// One dotted word that stands alone: `.reg`, `.b32`.
    #[regex(r"\.([a-zA-Z_]|[0-9]+[dx])[a-zA-Z0-9_]*(::[a-zA-Z0-9_]+)*")]
    Dotted,
    #[regex(r"([0-9]+|0[xX][0-9a-fA-F]+|0[bB][01]+)U?")]
    Integer,
    #[regex(r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+")]
    Decimal,
    /// `0f3F800000` or `0d3FF0000000000000`
    #[regex(r"0[fFdD][0-9a-fA-F]+")]
    FloatBits,
    #[regex(r#""[^"\n]*""#)]
    String,

    #[token("{")] OpenBrace, #[token("}")] CloseBrace,
    #[token("[")] OpenBracket, #[token("]")] CloseBracket,
    #[token("(")] OpenParen, #[token(")")] CloseParen,
    #[token(",")] Comma, #[token(";")] Semicolon, #[token(":")] Colon, #[token("@")] At, #[token("=")] Assign,
    #[token("+")] Plus, #[token("-")] Minus, #[token("*")] Star, #[token("/")] Slash, #[token("%")] Percent,
    #[token("!")] Bang, #[token("~")] Tilde, #[token("?")] Question,
    #[token("&")] And, #[token("|")] Or, #[token("^")] Xor, #[token("&&")] AndAnd, #[token("||")] OrOr,
    #[token("<")] Less, #[token(">")] Greater, #[token("<=")] LessEqual, #[token(">=")] GreaterEqual,
    #[token("==")] Equal, #[token("!=")] NotEqual, #[token("<<")] ShiftLeft, #[token(">>")] ShiftRight,

    /// Comments are skipped, and so are the preprocessor's line marks and the debug lines of PTX 1.x.
    #[token("/*", block_comment)]
    #[regex(r"//|@@DWARF|#[ \t]*(line|[0-9])", rest_of_line)]
    UnclosedComment,
    /// A character that PTX does not use.
    Stray,
    End,
}

fn block_comment(lexer: &mut Lexer<'_, Token>) -> FilterResult<(), ()> {
    let end = lexer.remainder().find("*/");
    lexer.bump(end.map_or(lexer.remainder().len(), |end| end + 2));
    if end.is_some() { FilterResult::Skip } else { FilterResult::Emit(()) }
}

fn rest_of_line(lexer: &mut Lexer<'_, Token>) -> logos::Skip {
    lexer.bump(lexer.remainder().find('\n').unwrap_or(lexer.remainder().len()));
    logos::Skip
}
