//! `warpcheck.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use warpcheck_report::RuleSet;

use crate::files;

const NAME: &str = "warpcheck.toml";
const VERSION: i64 = 1;

/// Its paths and patterns start at [`Config::folder`].
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(rename = "version")]
    _version: i64,
    pub checks: Option<RuleSet>,
    pub allow: RuleSet,
    pub deny: RuleSet,
    pub allow_in: BTreeMap<String, RuleSet>,
    pub exclude: Vec<String>,
    pub baselines: Vec<PathBuf>,
    pub device: Option<String>,
    pub nvcc_flags: Vec<String>,
    pub include: Vec<PathBuf>,
}

impl Config {
    /// The file in `directory`, or else the nearest one above it.
    pub fn find(directory: &Path) -> Option<PathBuf> {
        directory.ancestors().map(|folder| folder.join(NAME)).find(|path| path.is_file())
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&files::read_text(path)?);
        let config = read().with_context(|| format!("cannot read {path:?}"))?;
        Ok(Self { folder: files::folder_of(path)?, ..config })
    }

    /// The version comes first, since a newer file's other keys may be unknown here.
    fn parse(text: &str) -> Result<Self> {
        match toml::from_str::<toml::Table>(text)?.get("version").and_then(toml::Value::as_integer) {
            Some(VERSION) => Ok(toml::from_str(text)?),
            Some(other) => bail!("it has version {other}, and this warpcheck reads only version {VERSION}"),
            None => bail!("it must start with `version = {VERSION}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("allow = []", "must start with `version = 1`"),
            ("version = 2\nnew = true", "it has version 2"),
            ("version = 1\nalow = []", "unknown field `alow`"),
            ("version = 1\n\nallow = ['laek']", "line 3"),
            ("version = 1\nallow = [\u{201c}leak\u{201d}]", "line 2"),
        ] {
            let message = Config::parse(text).unwrap_err().to_string();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }

    #[test]
    fn the_manuals_example_is_valid() {
        let page = include_str!("../../../docs/configuration.md");
        let config = Config::parse(page.split("```toml").nth(1).unwrap().split("```").next().unwrap()).unwrap();
        assert_eq!(config.exclude, ["third_party"]);
    }
}
