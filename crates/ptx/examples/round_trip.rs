//! Checks that every PTX module in the given files parses, validates, and is the same after printing and parsing.
//!
//! Prints the totals as JSON. Exits with 1 if a module fails, and with 2 if a file cannot be read.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use warpcheck_input::Ptx;
use warpcheck_ptx::{Opcode, parse, validate};

#[derive(Default)]
struct Totals {
    modules: usize,
    failed: usize,
    bytes: usize,
    instructions: usize,
    unknown: usize,
    loading: Duration,
}

fn main() -> ExitCode {
    let mut totals = Totals::default();
    for path in std::env::args().skip(1) {
        let modules = match warpcheck_input::ptx_in_file(&path) {
            Ok(modules) => modules,
            Err(error) => {
                eprintln!("{path}: {error}");
                return ExitCode::from(2);
            }
        };
        for ptx in modules {
            if let Err(fault) = check(&ptx, &mut totals) {
                eprintln!("{}:{fault}", ptx.name);
                totals.failed += 1;
            }
        }
    }
    let Totals { modules, failed, bytes, instructions, unknown, loading } = totals;
    println!(
        "{{\"modules\": {modules}, \"failed\": {failed}, \"bytes\": {bytes}, \"instructions\": {instructions}, \
         \"unknown\": {unknown}, \"seconds\": {}}}",
        loading.as_secs_f64()
    );
    ExitCode::from(u8::from(failed > 0))
}

fn check(ptx: &Ptx, totals: &mut Totals) -> Result<(), String> {
    let start = Instant::now();
    let (module, mut errors) = parse(&ptx.text);
    errors.extend(validate(&module, &ptx.text));
    totals.loading += start.elapsed();
    totals.modules += 1;
    totals.bytes += ptx.text.len();
    for instruction in module.functions.iter().flat_map(|function| &function.instructions) {
        totals.instructions += 1;
        totals.unknown += usize::from(instruction.opcode == Opcode::Unknown);
    }
    if let Some(error) = errors.first() {
        return Err(error.to_string());
    }
    let (again, errors) = parse(&module.to_string());
    match errors.first() {
        Some(error) => Err(format!(" once printed, {error}")),
        None if again.without_spans() != module.without_spans() => Err(" printing changes the module".into()),
        None => Ok(()),
    }
}
