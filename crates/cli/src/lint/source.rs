//! Checks CUDA source: the source rules on its text and its headers', then the PTX rules on what nvcc makes of it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpcheck_input::preprocessed::{self, LiveLines};
use warpcheck_input::{Ptx, Unit};
use warpcheck_ptx::is_system_header;
use warpcheck_report::{Finding, Rule, Severity, Unsupported};

use super::check::{self, Checked};
use crate::compile::{self, Rejection};
use crate::files;
use crate::settings::Settings;

/// More of nvcc's messages would bury the report.
const MOST_LINES_QUOTED: usize = 20;

pub fn unit(unit: &Unit, settings: &Settings, checked: &mut Checked) -> Result<()> {
    let (output, compiled) = rayon::join(|| preprocess(unit, settings), || compile::ptx(unit, settings));
    match output {
        Some(output) => live_text(unit, &output, settings, checked)?,
        None => whole_file(&unit.path, checked)?,
    }
    let compiled = compiled.with_context(|| format!("only the source rules ran on {:?}", unit.path))?;
    // A finding that the user has switched off explains nothing to them.
    let mut report = settings.report();
    checked.deliver(&mut report);
    let faults = report.entries().iter().map(|entry| &entry.finding).filter(|it| it.severity > Severity::Note);
    let faults: Vec<_> = faults.collect();

    let unexplained = match compiled {
        Ok(ptx) => match check::module(&ptx) {
            Ok(module) => {
                checked.absorb(module);
                return Ok(());
            }
            Err(errors) if !faults.is_empty() && errors.iter().all(|error| in_inline_asm(&ptx, error)) => Vec::new(),
            Err(errors) => errors.iter().map(|error| invalid(&ptx, error)).collect(),
        },
        Err(rejection) if is_explained(&rejection, &faults) => Vec::new(),
        Err(Rejection(said)) => {
            let quoted = said.lines().take(MOST_LINES_QUOTED).collect::<Vec<_>>().join("\n");
            vec![Unsupported::new(format!("nvcc rejects {:?}, so only the source rules ran:\n{quoted}", unit.path))]
        }
    };
    checked.broken += 1;
    checked.unsupported.extend(unexplained);
    Ok(())
}

/// With every branch of each `#if`.
pub fn whole_file(path: &Path, checked: &mut Checked) -> Result<()> {
    file(path, None, true, checked)
}

/// `None` if it fails. Compiling then fails too, and says why.
fn preprocess(unit: &Unit, settings: &Settings) -> Option<String> {
    let output = compile::device_pass(unit, settings).ok()?.args(preprocessed::FLAGS).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
}

fn live_text(unit: &Unit, output: &str, settings: &Settings, checked: &mut Checked) -> Result<()> {
    let (directory, beside) = (unit.directory.as_ref().unwrap_or(&settings.directory), files::folder_of(&unit.path)?);
    let mut has_seen_unit = false;
    for (name, live) in preprocessed::files(output) {
        let path = directory.join(name);
        let is_unit = files::same_file(&path, &unit.path);
        has_seen_unit |= is_unit;
        // A `#line` directive may name a file that does not exist.
        if is_unit || (!is_system_header(name) && path.is_file()) {
            let folder = files::folder_of(&path)?;
            let is_the_projects = folder.starts_with(&settings.directory) || folder.starts_with(&beside);
            file(&path, Some(&live), is_the_projects, checked)?;
        }
    }
    if has_seen_unit { Ok(()) } else { whole_file(&unit.path, checked) }
}

fn file(path: &Path, live: Option<&LiveLines>, may_edit: bool, checked: &mut Checked) -> Result<()> {
    let read = || path.canonicalize().and_then(|path| Ok((files::read_text(&path)?, path)));
    let (text, path) = read().with_context(|| format!("cannot read {path:?}"))?;
    // The compiler takes a lone CR as a line's end, but here the first `//` would hide the rest of the file.
    ensure!(text.contains('\n') || !text.contains('\r'), "{path:?} ends its lines with CR alone; save it with LF");
    let live_text = live.map(|live| live.keep_live(&text));
    checked.findings.extend(warpcheck_asm::check(&path, live_text.as_ref().unwrap_or(&text)));
    if may_edit {
        checked.texts.insert(path.to_string_lossy().into(), text);
    }
    Ok(())
}

/// nvcc's later errors are often echoes of its first, which must be about asm or lie on a line that a finding names.
fn is_explained(Rejection(said): &Rejection, faults: &[&Finding]) -> bool {
    // nvcc also hands its PTX to ptxas, whose lines are not the source's. Only inline asm can put bad text there.
    if said.lines().any(|line| line.starts_with("ptxas fatal")) {
        let breaks_ptx =
            |it: &&Finding| it.severity == Severity::Error || matches!(it.rule, Rule::AsmScope | Rule::AsmSyntax);
        return faults.iter().any(breaks_ptx);
    }
    let is_error = |line: &&str| ["error", "Error", "fatal"].iter().any(|word| line.contains(&format!(": {word}")));
    let Some(first) = said.lines().find(is_error).or(said.lines().next()) else { return false };
    let (place, message) = first.split_once("): ").unwrap_or(("", first));
    let line = place.rsplit_once('(').and_then(|(_, line)| line.parse().ok());
    let names_line = |fault: &&Finding| line.is_some() && fault.locations.iter().any(|place| place.line == line);
    (message.contains("asm") && !faults.is_empty()) || faults.iter().any(names_line)
}

fn in_inline_asm(ptx: &Ptx, error: &warpcheck_ptx::Error) -> bool {
    let before = &ptx.text[..error.span.start as usize];
    before.rfind("// begin inline asm") > before.rfind("// end inline asm")
}

/// The PTX is on no disk, so the report quotes its line.
fn invalid(ptx: &Ptx, error: &warpcheck_ptx::Error) -> Unsupported {
    let mut unsupported = error.unsupported(&ptx.name);
    let line = ptx.text.lines().nth((error.line as usize).saturating_sub(1));
    unsupported.locations.iter_mut().for_each(|place| place.instruction = line.map(String::from));
    unsupported
}
