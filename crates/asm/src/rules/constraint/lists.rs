//! Operand numbers, and constraints that nvcc does not have.

use warpcheck_report::Severity::Error;

use super::fault;
use crate::fault::Fault;
use crate::statement::{Operand, Statement};
use crate::template::Oddity;
use crate::unit::Asm;

pub fn check(asm: &Asm<'_>, faults: &mut Vec<Fault>) {
    faults.extend(asm.statement.operands.iter().filter_map(|operand| form(asm.statement, operand)));
    let Err(template) = &asm.body else { return };
    let past_the_end = |(oddity, origin): &(Oddity, _)| match oddity {
        Oddity::NoSuchOperand(number) => Some((*number, Clone::clone(origin))),
        _ => None,
    };
    if let Some((number, origin)) = template.oddities.iter().find_map(past_the_end) {
        let label = match asm.statement.operands.len() {
            0 => "the statement has no operands".to_owned(),
            1 => "the only operand is `%0`".to_owned(),
            count => format!("the operands are `%0` to `%{}`", count - 1),
        };
        let help = "operands are numbered from 0, outputs first; a `+` operand has just one number";
        faults.push(fault(Error, format!("there is no operand `%{number}`")).at(origin, label).help(help));
    }
}

fn form(statement: &Statement<'_>, operand: &Operand<'_>) -> Option<Fault> {
    let (text, letter, is_marked) = (&operand.text, operand.letter(), operand.text.contains(['=', '+']));
    let error = |message: String| fault(Error, message).at(operand.origin(), "");
    if operand.register_type().is_none() && !matches!(letter, "n" | "C") {
        let error = error(format!("device code has no constraint `\"{letter}\"`"));
        return Some(match letter {
            "i" => error.help("write `\"n\"` for a constant").fix([statement.set_constraint(operand, "n")]),
            "m" => error.help("pass the address with `\"l\"`, and add a `\"memory\"` clobber"),
            "p" | "b" => error.help("a predicate cannot be an operand; pass an `int`, and use `setp` or `selp`"),
            _ if letter.parse::<u32>().is_ok() => {
                error.help("drop this input, and give the output `+` in place of `=`")
            }
            _ => error
                .help("use one of `h`, `r`, `l` and `q` (integers of 16 to 128 bits), `f`, `d` and `n` (a constant)"),
        });
    }
    match (operand.is_output, is_marked) {
        (true, _) if operand.register_type().is_none() => Some(error("a constant cannot be an output".into()).help("move it to the inputs, after a second `:`")),
        (true, false) => Some(error(format!("the output `\"{text}\"` has no `=` or `+`")).help(format!(
            "write `\"={letter}\"` if it is only written, `\"+{letter}\"` if it is read too; inputs come after a second `:`"
        ))),
        (false, true) => Some(error(format!("`\"{text}\"` is in the list of inputs")).help("outputs come after the first `:`, inputs after the second")),
        _ => None,
    }
}
