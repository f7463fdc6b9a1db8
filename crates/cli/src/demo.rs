//! `warpcheck demo`: launches a faulty kernel whose source and PTX are built in.

use anyhow::{Result, ensure};
use clap::{Args, FromArgMatches};

use crate::destination::Stream;
use crate::launch::Request;
use crate::options::Reporting;
use crate::reporter::Reporter;
use crate::settings::Settings;
use crate::{FAULTS_FOUND, tell};

const SOURCE: &str = include_str!("../demo/reverse.cu");
const PTX: &str = include_str!("../demo/reverse.ptx");
const COMMAND: &str = "launch --block 64 --arg s32[64]:iota --arg s32[64]";

pub fn demo() -> Result<u8> {
    let matches = Request::augment_args(clap::Command::new("launch")).try_get_matches_from(COMMAND.split(' '))?;
    let settings = Settings::new(Reporting { no_config: true, ..Reporting::default() })?;
    let reporter = Reporter::new(&settings, Stream::Error, [])?;
    reporter.report.sources().insert("reverse.cu", SOURCE.into());

    tell(&format!("running this kernel on the CPU, with one block of 64 threads:\n\n{SOURCE}\n"));
    let modules = warpcheck_input::ptx_in_image(PTX.as_bytes())?;
    let status = Request::from_arg_matches(&matches)?.run(modules, &settings, reporter)?;
    ensure!(status == FAULTS_FOUND, "the demo's faults were not found, which is a fault in warpcheck");
    tell("now try your own program: warpcheck run app.cu");
    Ok(0)
}
