//! PTX as data: lexer, parser, instruction table, validation, line information and printer.

#![forbid(unsafe_code)]

mod ast;
mod error;
mod instruction;
mod lexer;
pub mod limits;
mod lines;
mod opcode;
mod parser;
mod special;
mod types;
mod valid;

pub use ast::*;
pub use error::Error;
pub use lines::is_system_header;
pub use opcode::Opcode;
pub use parser::parse;
pub use special::SpecialRegister;
pub use types::{Space, Type};
pub use valid::ValidModule;
