//! PTX as data: lexer, parser, instruction table, validation, line information and printer.

mod ast;
mod opcode;
mod types;

pub use ast::*;
pub use opcode::Opcode;
pub use types::{Space, Type};
