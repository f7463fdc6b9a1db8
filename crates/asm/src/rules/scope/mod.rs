//! `asm-scope`: names and state that reach from one statement into another.
//!
//! The compiler pastes every template into one function, and knows of no link between statements but their operands.

mod braces;
mod carry;
mod names;

use warpcheck_report::{Rule, Severity};

use crate::fault::Fault;
use crate::unit::{Asm, Unit};

pub fn check<'a>(unit: &'a Unit<'a>, faults: &mut Vec<Fault>) {
    let shared = names::check(unit, faults);
    braces::check(unit, &shared, faults);
    carry::check(unit, faults);
}

fn fault(severity: Severity, message: impl Into<String>) -> Fault {
    Fault::new(Rule::AsmScope, severity, message)
}

fn keep_in_order(fault: Fault, movable: &[&Asm<'_>], help: &str) -> Fault {
    let at_least =
        if movable.is_empty() { "" } else { "; at the least, make each `volatile`, which keeps their order" };
    fault.help(format!("{help}{at_least}")).fix(movable.iter().map(|asm| asm.statement.add_volatile()))
}
