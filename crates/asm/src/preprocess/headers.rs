//! The macros of the headers that a file includes by a path relative to itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::directive;
use super::lexer::{self, Kind, Token};
use super::macros::{Macro, Macros};

/// Headers past these limits are not read, and asm that needs their macros gets a note.
const MOST_HEADERS: usize = 200;
const MOST_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Headers {
    read: FxHashSet<PathBuf>,
    /// The text of each macro's first definition.
    texts: FxHashMap<Rc<str>, String>,
}

impl Headers {
    /// Follows an `#include` in `includer`. Which `#if` branches of the header are live is not known, so a macro
    /// that has two different definitions stays undefined.
    pub fn include(&mut self, includer: &Path, operand: &[Token], macros: &mut Macros) {
        let Some((path, text)) = self.read(includer, operand) else { return };
        for mut line in lexer::lines_from(&text, "#") {
            line.iter_mut().for_each(|token| token.origin.spelling = None);
            match directive(&line) {
                Some(("include", operand)) => self.include(&path, operand, macros),
                Some(("define", [name, definition @ ..])) => {
                    let text = lexer::join(definition);
                    let first = self.texts.entry(name.text.clone()).or_insert_with(|| text.clone());
                    if *first == text {
                        macros.defined.entry(name.text.clone()).or_insert_with(|| Rc::new(Macro::new(definition)));
                    } else {
                        // No definition has this text, so a third cannot bring the macro back.
                        *first = "\n".into();
                        macros.defined.remove(&name.text);
                    }
                }
                Some(("undef", [name])) => _ = macros.defined.remove(&name.text),
                _ => {}
            }
        }
    }

    fn read(&mut self, includer: &Path, operand: &[Token]) -> Option<(PathBuf, String)> {
        let name = operand.first().filter(|name| name.kind == Kind::String)?.text.trim_matches('"');
        let path = includer.parent()?.join(name).canonicalize().ok()?;
        let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES);
        if !is_small || self.read.len() >= MOST_HEADERS || !self.read.insert(path.clone()) {
            return None;
        }
        let bytes = fs::read(&path).ok()?;
        Some((path, String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()))
    }
}
