//! Bounds that keep time, memory and stack in proportion to the input. Past one, the input gets an error.

/// Bytes of text in a module.
pub const TEXT_BYTES: usize = 512 << 20;
/// Nested parentheses and operators in a constant expression.
pub const EXPRESSION_DEPTH: usize = 200;
/// Nested `{ }` scopes in a function.
pub const SCOPE_DEPTH: usize = 1024;
/// Dimensions of an array.
pub const DIMENSIONS: usize = 32;
/// Modifiers of an instruction.
pub const MODIFIERS: usize = 32;
/// Elements that a module implies without spelling them out: the zeros that complete the rows of initialisers, and
/// the variables of ranges such as `.local .b32 x<8>`. Ranges of registers cost nothing.
pub const IMPLIED_ELEMENTS: u64 = 1 << 20;
/// Errors reported for a module.
pub const ERRORS: usize = 100;
