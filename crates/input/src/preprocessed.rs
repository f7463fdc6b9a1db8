//! What the preprocessor's output says about the original files: which it read, and which `#if` branches it took.
//!
//! Source rules work on the original text, since their places and repairs must lie in it.

use std::collections::{BTreeMap, BTreeSet};

/// They make `nvcc -E` keep definitions and includes, so that a branch that is taken always shows.
pub const FLAGS: [&str; 3] = ["-E", "-Xcompiler", "-dD,-dI"];

const CONDITIONALS: [&str; 8] = ["if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else", "endif"];

/// The lines of one file that left something in the output.
#[derive(Debug, Default)]
pub struct LiveLines(BTreeSet<usize>);

/// Each file that the compiler does not count as a system header, by its name in the output.
pub fn files(output: &str) -> BTreeMap<&str, LiveLines> {
    let mut files = BTreeMap::<_, LiveLines>::new();
    let (mut file, mut number) = (None, 0);
    for line in output.lines() {
        if let Some((next, name, flags)) = marker(line) {
            number = next;
            // The flag for a system header also marks the expansion of one's macro, in any file.
            let is_wanted = !name.starts_with('<') && !flags.contains('3') || files.contains_key(name);
            file = is_wanted.then(|| files.entry(name).or_default());
        } else {
            file.iter_mut().filter(|_| !line.trim().is_empty()).for_each(|file| _ = file.0.insert(number));
            number += 1;
        }
    }
    files
}

/// `# 12 "name" flags`
fn marker(line: &str) -> Option<(usize, &str, &str)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    let (name, flags) = rest.rsplit_once('"')?;
    Some((number.parse().ok()?, name, flags))
}

impl LiveLines {
    /// `text` with spaces in place of each conditional directive, and of each branch that was not taken.
    pub fn keep_live(&self, text: &str) -> String {
        // The output's line numbers are then not the file's.
        if text.lines().any(|line| directive(line) == Some("line")) {
            return text.into();
        }
        let (mut kept, mut branch, mut is_live) = (String::new(), String::new(), false);
        let (mut in_comment, mut in_conditional) = (false, false);
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            let has_output = self.0.contains(&number);
            // A directive that reached the output is part of a raw string.
            if !in_comment && !has_output && directive(line).is_some_and(|name| CONDITIONALS.contains(&name)) {
                kept += &if is_live { branch } else { blank(&branch) };
                (branch, is_live, in_conditional) = (String::new(), false, true);
            }
            in_comment = ends_in_comment(line, in_comment);
            if in_conditional {
                kept += &blank(line);
                in_conditional = in_comment || line.trim_end().ends_with('\\');
            } else {
                branch += line;
                is_live |= has_output;
            }
        }
        kept + &branch
    }
}

/// The word after `#`.
fn directive(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix('#')?.trim_start().split(|c: char| !c.is_ascii_alphabetic()).next()
}

fn ends_in_comment(line: &str, mut in_comment: bool) -> bool {
    let (mut rest, mut in_string) = (line.as_bytes(), false);
    loop {
        rest = match (rest, in_comment, in_string) {
            ([], ..) | ([b'/', b'/', ..], false, false) => return in_comment,
            ([b'*', b'/', rest @ ..], true, _) | ([b'/', b'*', rest @ ..], false, false) => {
                in_comment = !in_comment;
                rest
            }
            ([b'\\', _, rest @ ..], false, _) | ([b'\'', b'"', rest @ ..], false, false) => rest,
            ([byte, rest @ ..], ..) => {
                in_string ^= *byte == b'"' && !in_comment;
                rest
            }
        };
    }
}

fn blank(text: &str) -> String {
    text.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
}
