//! `asm-constraint`: the operand lists disagree with the C++ types or with what the template does.

mod letters;
mod lists;
mod roles;

use warpcheck_report::{Rule, Severity};

use crate::fault::Fault;
use crate::unit::{Asm, Unit};

pub fn check<'a>(unit: &'a Unit<'a>, asm: &'a Asm<'a>, faults: &mut Vec<Fault>) {
    if asm.statement.stray.is_some() {
        return;
    }
    let before = faults.len();
    lists::check(asm, faults);
    let has_sound_lists = faults.len() == before;
    letters::check(unit, asm, faults);
    if let Some(body) = asm.valid_body().filter(|_| has_sound_lists) {
        roles::check(unit, asm, body, faults);
    }
}

fn fault(severity: Severity, message: impl Into<String>) -> Fault {
    Fault::new(Rule::AsmConstraint, severity, message)
}
