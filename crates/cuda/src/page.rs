//! Keeps the list of functions in `docs/cuda-api.md` true.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use crate::exports::{self, DRIVER_SYMBOLS, RUNTIME_SYMBOLS};

/// The page is generated from here on.
const HEADING: &str = "## Functions\n";

/// For each name that a source file can use, whether its newest revision is implemented.
fn functions(symbols: &str) -> BTreeMap<&str, bool> {
    let mut functions = BTreeMap::new();
    // A later revision sorts after an earlier one.
    for line in symbols.lines().filter(|line| !line.starts_with("__")) {
        let (symbol, major) = line.split_once(' ').unwrap_or((line, "13"));
        let is_done = exports::implementation(symbol, major.parse().unwrap()).is_some();
        functions.insert(exports::source_name(symbol), is_done);
    }
    functions
}

fn section(page: &mut String, title: &str, symbols: &str) {
    let functions = functions(symbols);
    for (state, wanted) in [("implemented", true), ("not implemented", false)] {
        let names: Vec<_> = functions.iter().filter(|(_, is_done)| **is_done == wanted).map(|(name, _)| name).collect();
        write!(page, "\n### {title}, {state} ({} of {})\n\n", names.len(), functions.len()).unwrap();
        let mut line = String::new();
        for name in names {
            if line.len() + name.len() > 116 {
                writeln!(page, "{}", std::mem::take(&mut line).trim_end()).unwrap();
            }
            write!(line, "`{name}` ").unwrap();
        }
        writeln!(page, "{}", line.trim_end()).unwrap();
    }
}

#[test]
fn the_page_lists_what_is_implemented() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/cuda-api.md");
    let page = fs::read_to_string(&path).unwrap();
    let mut expected = page.split_once(HEADING).unwrap().0.to_owned() + HEADING;
    expected += "\nGenerated from the table of entry points by `BLESS=1 cargo test -p warpcheck-cuda`.\n";
    section(&mut expected, "Runtime", RUNTIME_SYMBOLS);
    section(&mut expected, "Driver", DRIVER_SYMBOLS);
    if env::var_os("BLESS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/cuda-api.md is out of date; BLESS=1 rewrites it");
}
