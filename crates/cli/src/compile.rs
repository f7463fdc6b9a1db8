//! Builds `.cu` input.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{self, Path};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use warpcheck_input::nvcc::Search;

use crate::settings::Settings;

/// nvcc pastes paths between double quotes into shell commands, where these keep their meaning.
const SHELL_SYNTAX: [char; 4] = ['$', '`', '"', '\\'];

/// Whether `input` needs building. If not, `--nvcc-flags` would be ignored, and is refused.
pub fn is_source(input: &Path, settings: &Settings) -> Result<bool> {
    let is_source = input.extension().is_some_and(|extension| extension == "cu");
    ensure!(
        is_source || settings.options.nvcc_flags.is_empty(),
        "--nvcc-flags is for a .cu file, which {input:?} is not"
    );
    Ok(is_source)
}

/// nvcc's own messages go to standard error.
pub fn compile(source: &Path, output: &Path, more: &[&OsStr], settings: &Settings) -> Result<()> {
    File::open(source).with_context(|| format!("cannot read {source:?}"))?;
    let absolute = path::absolute(source)?;
    ensure!(
        !absolute.to_string_lossy().contains(SHELL_SYNTAX),
        "nvcc would pass the path {absolute:?} to a shell as code; use one with none of {SHELL_SYNTAX:?}"
    );
    let nvcc = Search::from_environment().find()?;
    let status = nvcc
        .command(&settings.nvcc_flags, settings.sm)
        .arg(absolute)
        .args(more)
        .arg("-o")
        .arg(output)
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status()
        .with_context(|| format!("cannot run {:?}", nvcc.path()))?;
    ensure!(status.success(), "nvcc could not build {source:?}");
    ensure!(output.exists(), "nvcc wrote nothing for {source:?}; check --nvcc-flags");
    Ok(())
}
