//! The options that `run` and `launch` share.

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;

use clap::{Args, ValueEnum};
use warpcheck_report::{Policy, RuleSet};
use warpcheck_simd::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Args)]
pub struct Common {
    /// The form of the report
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,

    /// Write the report here instead of to standard error
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// More flags for nvcc, when the input is a .cu file
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, value_parser = words)]
    nvcc_flags: Vec<Words>,

    /// The rules to check: all, none, or names separated by commas
    #[arg(long, value_name = "LIST", default_value = "all")]
    checks: RuleSet,

    /// Leave this rule's findings out of the report
    #[arg(long, value_name = "RULE")]
    allow: Vec<RuleSet>,

    /// Make this rule's notes and warnings errors
    #[arg(long, value_name = "RULE")]
    deny: Vec<RuleSet>,

    /// How many CPU threads run a kernel [default: one for each core; 1 with --seeds]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// Chooses the schedule; with --threads 1, a seed always gives the same report
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Try this many schedules, from --seed up, and print the seed that replays each finding
    #[arg(long, value_name = "N")]
    seeds: Option<NonZero<u32>>,

    /// The GPU whose limits apply
    #[arg(long, value_name = "SM", default_value = "sm_90", value_parser = device)]
    pub device: u32,

    /// Use this vector instruction set instead of the CPU's best: portable, avx2 or avx512
    #[arg(long, value_name = "LEVEL", env = "WARPCHECK_SIMD", value_parser = level)]
    simd: Option<Level>,
}

#[derive(Clone)]
struct Words(Vec<String>);

impl Common {
    pub fn policy(&self) -> Policy {
        let union = |sets: &[RuleSet]| sets.iter().flat_map(|set| set.iter()).collect();
        Policy { checks: self.checks, allow: union(&self.allow), deny: union(&self.deny) }
    }

    pub fn nvcc_flags(&self) -> Vec<String> {
        self.nvcc_flags.iter().flat_map(|words| words.0.clone()).collect()
    }

    pub fn seeds(&self) -> impl Iterator<Item = u64> {
        (0..self.seeds.map_or(1, NonZero::get)).map(|offset| self.seed.wrapping_add(offset.into()))
    }

    pub fn tries_seeds(&self) -> bool {
        self.seeds.is_some()
    }

    pub fn threads(&self) -> usize {
        match self.threads {
            Some(threads) => threads.into(),
            // Only on one thread does a seed decide the whole schedule.
            None if self.tries_seeds() => 1,
            None => thread::available_parallelism().map_or(1, NonZero::get),
        }
    }

    pub fn level(&self) -> Level {
        self.simd.unwrap_or_else(Level::best)
    }
}

fn device(name: &str) -> Result<u32, &'static str> {
    name.strip_prefix("sm_").and_then(|number| number.parse().ok()).ok_or("expected a name such as sm_90")
}

fn words(line: &str) -> Result<Words, &'static str> {
    shlex::split(line).map(Words).ok_or("a quote is not closed")
}

fn level(name: &str) -> Result<Level, String> {
    let available = || Level::available().into_iter().map(Level::name).collect::<Vec<_>>().join(", ");
    Level::named(name).ok_or_else(|| format!("this CPU can run only {}", available()))
}
