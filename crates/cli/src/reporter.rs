//! Writes the report: text as the findings arrive, or JSON at the end.

use std::env;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpcheck_report::text::{self, Renderer};
use warpcheck_report::{Message, Report};

use crate::options::{Common, Format};
use crate::{COULD_NOT_CHECK, FAULTS_FOUND, tell};

pub struct Reporter<'a> {
    options: &'a Common,
    report: Report,
    pub renderer: Renderer,
    /// Standard error if `None`.
    file: Option<File>,
    /// The file keeps its old contents until there is something to replace them with.
    has_written: bool,
    /// Kept for the end, so that a full disk does not abandon a running program.
    write_error: Option<io::Error>,
    findings_shown: usize,
    unsupported_shown: usize,
}

impl<'a> Reporter<'a> {
    /// The report may not overwrite any of `inputs`.
    pub fn new<'i>(options: &'a Common, inputs: impl IntoIterator<Item = &'i Path>) -> Result<Self> {
        let mut file = None;
        if let Some(path) = &options.output {
            ensure!(!inputs.into_iter().any(|input| same_file(input, path)), "--output {path:?} is also the input");
            let opened = File::options().append(true).create(true).open(path);
            file = Some(opened.with_context(|| format!("cannot write the report to {path:?}"))?);
        }
        let declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|name| name == "dumb");
        let colour = file.is_none() && io::stderr().is_terminal() && !declined;
        Ok(Self {
            options,
            report: Report::new(options.policy()),
            renderer: Renderer::new(colour, env::current_dir().unwrap_or_default()),
            file,
            has_written: false,
            write_error: None,
            findings_shown: 0,
            unsupported_shown: 0,
        })
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    pub fn start_run(&mut self, seed: u64) {
        self.report.start_run(seed);
    }

    pub fn receive(&mut self, message: Message) {
        self.report.receive(message);
        self.show_news();
    }

    pub fn finish_run(&mut self) {
        self.report.finish_run();
        self.show_news();
    }

    /// Ends the report, and gives the exit status.
    pub fn finish(mut self, program_status: u8) -> Result<u8> {
        match self.options.format {
            Format::Text => self.write(&format!("warpcheck: {}\n", text::summary(&self.report))),
            Format::Json => self.write(&self.report.to_json()),
        }
        if let Some(error) = self.write_error {
            return Err(error).context("cannot write the report");
        }
        if let Some(unsupported) = self.report.unsupported().first() {
            if self.file.is_some() {
                tell(&format!("cannot check: {}", unsupported.message));
            }
            return Ok(COULD_NOT_CHECK);
        }
        Ok(if self.report.has_faults() { FAULTS_FOUND } else { program_status })
    }

    fn show_news(&mut self) {
        if self.options.format != Format::Text {
            return;
        }
        while let Some(entry) = self.report.entries().get(self.findings_shown) {
            let mut finding = entry.finding.clone();
            if self.options.tries_seeds() {
                finding =
                    finding.note(format!("replay with --seed {} --threads {}", entry.seed, self.options.threads()));
            }
            let text = self.renderer.finding(&finding);
            self.write(&text);
            self.findings_shown += 1;
        }
        while let Some(unsupported) = self.report.unsupported().get(self.unsupported_shown) {
            let text = self.renderer.unsupported(unsupported);
            self.write(&text);
            self.unsupported_shown += 1;
        }
    }

    fn write(&mut self, text: &str) {
        let mut attempt = || {
            let Some(file) = &mut self.file else { return io::stderr().write_all(text.as_bytes()) };
            if !self.has_written && file.metadata()?.is_file() {
                file.set_len(0)?;
            }
            self.has_written = true;
            file.write_all(text.as_bytes())
        };
        if let Err(error) = attempt() {
            self.write_error.get_or_insert(error);
        }
    }
}

pub fn same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}
