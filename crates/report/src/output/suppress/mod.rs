//! The ways to accept single findings: a comment, rules for a path, and a baseline.

mod baseline;
mod comment;

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern, PatternError};

use super::Sources;
use crate::{Finding, RuleSet};
pub use baseline::{Baseline, BaselineError};

#[derive(Clone, Debug, Default)]
pub struct Suppressions {
    pub paths: Vec<PathRules>,
    pub baselines: Vec<Baseline>,
}

/// Rules that are allowed in some files.
#[derive(Clone, Debug)]
pub struct PathRules {
    folder: PathBuf,
    pattern: Pattern,
    pub rules: RuleSet,
}

impl Suppressions {
    /// Whether the user has accepted this finding. If a comment fails to by a misspelling, the finding gets a note.
    pub(super) fn cover(&mut self, finding: &mut Finding, sources: &Sources) -> bool {
        let file = finding.locations.first().and_then(|location| location.file.as_deref());
        let allows = |path: &PathRules| {
            path.rules.contains(finding.rule) && file.is_some_and(|file| path.matches(Path::new(file), sources))
        };
        self.paths.iter().any(allows)
            || comment::allows(finding, sources)
            || self.baselines.iter_mut().any(|baseline| baseline.take(finding, sources))
    }
}

impl PathRules {
    /// `pattern` is a glob that starts at `folder`, unless it is absolute.
    pub fn new(folder: &Path, pattern: &str, rules: RuleSet) -> Result<Self, PatternError> {
        let pattern = Pattern::new(pattern.trim_start_matches("./").trim_end_matches('/'))?;
        Ok(Self { folder: folder.into(), pattern, rules })
    }

    /// A pattern that matches a folder covers all that is in it.
    pub fn matches(&self, file: &Path, sources: &Sources) -> bool {
        let start = if self.pattern.as_str().starts_with('/') { Path::new("") } else { &self.folder };
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let file = sources.relative_to(start, &file.to_string_lossy());
        file.ancestors().any(|path| self.pattern.matches_path_with(path, options))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_starts_at_its_folder() {
        let sources = Sources::new("/project/build".into());
        for (pattern, file, expected) in [
            ("vendor", "/project/vendor/cub/a.cuh", true),
            ("./vendor/", "../vendor/a.cu", true),
            ("vendor", "vendor/a.cu", false),
            ("vendor", "/project/vendored.cu", false),
            ("*.cu", "/project/a.cu", true),
            ("*.cu", "/project/src/a.cu", false),
            ("**/*.cu", "/project/src/a.cu", true),
            ("/project/src", "/project/src/a.cu", true),
        ] {
            let rules = PathRules::new(Path::new("/project"), pattern, RuleSet::ALL).unwrap();
            assert_eq!(rules.matches(Path::new(file), &sources), expected, "{pattern} on {file}");
        }
    }
}
