//! Registers and labels that a template uses and does not declare.

use rustc_hash::FxHashSet;
use warpcheck_ptx::{Instruction, Opcode, RegId, Span, SpecialRegister};
use warpcheck_report::{Rule, Severity};

use super::{fault, keep_in_order};
use crate::body::Body;
use crate::fault::Fault;
use crate::rules::warning_if;
use crate::template::UNIQUE;
use crate::unit::{Asm, Unit};

/// Returns the names that one statement takes from another.
pub fn check<'u>(unit: &'u Unit<'u>, faults: &mut Vec<Fault>) -> FxHashSet<&'u str> {
    let mut shared = FxHashSet::default();
    for asm in &unit.asms {
        let Ok(body) = &asm.body else { continue };
        for &register in &body.fragment.undeclared {
            faults.extend(foreign_register(unit, asm, body, register, &mut shared));
        }
        for (name, span) in body.missing_labels() {
            shared.insert(name);
            faults.extend(foreign_label(unit, body, name, span));
        }
    }
    shared
}

fn bodies<'u>(unit: &'u Unit<'u>) -> impl DoubleEndedIterator<Item = (&'u Asm<'u>, &'u Body<'u>)> + Clone {
    unit.asms.iter().filter_map(|asm| Some((asm, asm.body.as_ref().ok()?)))
}

fn foreign_register<'u>(
    unit: &'u Unit<'u>,
    asm: &'u Asm<'u>,
    body: &'u Body<'u>,
    register: RegId,
    shared: &mut FxHashSet<&'u str>,
) -> Option<Fault> {
    let (name, origin) = (body.name(register), body.origin(body.fragment.body().registers[register.index()].span));
    let declaring = bodies(unit)
        .filter_map(|(other, body)| Some((other, body, body.declarations.iter().find(|it| it.covers(name))?)));
    let nearness = |(other, ..): &(&Asm<'_>, _, _)| {
        (other.function == asm.function, other.node.start_byte() < asm.node.start_byte())
    };
    let visible = declaring.clone().filter(|(_, body, declaration)| !declaration.is_in_braces || body.balance > 0);
    let Some((owner, owners_body, declaration)) = visible.max_by_key(nearness) else {
        let hidden = declaring.filter(|(other, ..)| other.function == asm.function).max_by_key(nearness);
        return match hidden {
            Some((_, body, declaration)) => Some(
                fault(Severity::Error, format!("`{name}` is out of scope"))
                    .at(origin, "used here")
                    .at(body.origin_of_declaration(declaration), "it ends with the braces around this")
                    .help("pass the value through a C++ variable, or join the statements into one"),
            ),
            None => undeclared(unit, asm, body, register).map(|fault| fault.at(origin, "")),
        };
    };
    shared.insert(&declaration.name);
    // A variable in memory is no hidden state.
    if owners_body.fragment.module.variables.iter().any(|variable| variable.name == declaration.name) {
        return None;
    }
    let uses_it = |body: &Body<'_>| body.fragment.undeclared.iter().any(|&it| declaration.covers(body.name(it)));
    let sharers = bodies(unit)
        .filter(|(other, body)| std::ptr::eq(*other, owner) || (other.function == asm.function && uses_it(body)));
    let is_active =
        |(other, body): &(&Asm<'_>, &Body<'_>)| !other.statement.is_volatile() && !body.instructions().is_empty();
    let movable: Vec<&Asm<'_>> = sharers.clone().filter(is_active).map(|(other, _)| other).collect();
    // One report is enough for all the statements that share it.
    let reporter =
        movable.iter().copied().chain(sharers.map(|(other, _)| other)).find(|other| !std::ptr::eq(*other, owner))?;
    let fault =
        fault(warning_if(!movable.is_empty()), format!("the register `{name}` is shared between asm statements"))
            .at(origin, "the compiler does not know that this depends on another statement")
            .at(owners_body.origin_of_declaration(declaration), "declared here");
    std::ptr::eq(reporter, asm).then(|| {
        keep_in_order(fault, &movable, "pass the value through a C++ variable, or join the statements into one")
    })
}

/// A name that is only read may be a variable, function or parameter that the compiler declares.
fn undeclared<'a>(unit: &'a Unit<'a>, asm: &'a Asm<'a>, body: &'a Body<'a>, register: RegId) -> Option<Fault> {
    let name = body.name(register);
    let must_be_register = |it: &Instruction| {
        let takes_symbols =
            matches!(it.opcode, Opcode::Mov | Opcode::Cvta | Opcode::Call) || it.effects().reads || it.effects().writes;
        it.defs().any(|it| it == register)
            || it.guard.is_some_and(|it| it.predicate == register)
            || (!takes_symbols && it.uses().any(|it| it == register))
    };
    let is_local = unit.program.declaration_of(name, asm.node).is_some_and(|it| {
        unit.program.function_of(it.node).is_some() && !unit.program.text(it.node).contains("__shared__")
    });
    if !(is_local || name.starts_with('%') || body.instructions().iter().any(must_be_register)) || !body.is_valid() {
        return None;
    }
    let specials = SpecialRegister::all().map(|special| format!("%{}", special.name));
    let known = body.declarations.iter().map(|it| it.name.clone()).chain(specials);
    let nearest =
        known.map(|it| (strsim::osa_distance(name.trim_start_matches('%'), it.trim_start_matches('%')), it)).min();
    let nearest = nearest.filter(|(distance, _)| *distance <= name.len() / 4).map(|(_, nearest)| nearest);
    // A header's statement may rely on one in the file that includes it.
    let is_all_seen =
        unit.asms.iter().all(|it| it.body.is_ok()) && unit.function(asm).is_some_and(|it| it.is_reached_by_kernel);
    let severity = if is_all_seen || is_local || nearest.is_some() { Severity::Error } else { Severity::Note };
    let escape = |it: &str| if it.starts_with('%') && !asm.statement.operands.is_empty() { "%" } else { "" };
    let help = match nearest {
        _ if is_local => {
            format!("a template cannot see C++ variables: bind `{name}` as an operand, and write its number")
        }
        Some(nearest) => format!("did you mean `{}{nearest}`?", escape(&nearest)),
        None => format!("declare it with `.reg` inside braces, as in `{{ .reg .b32 {}{name}; ... }}`", escape(name)),
    };
    // The compiler's own registers, such as `%r1`, are declared, but what they hold is its business.
    let is_compilers = name.strip_prefix('%').is_some_and(|it| {
        matches!(it.trim_end_matches(|it: char| it.is_ascii_digit()), "r" | "rd" | "rs" | "f" | "fd" | "p")
            && it.ends_with(|it: char| it.is_ascii_digit())
    });
    Some(
        match is_compilers {
            true => fault(severity.min(Severity::Warning), format!("`{name}` is one of the compiler's own registers")),
            false => Fault::new(Rule::AsmSyntax, severity, format!("`{name}` is not declared")),
        }
        .help(help),
    )
}

fn foreign_label<'a>(unit: &'a Unit<'a>, body: &Body<'_>, name: &str, span: Span) -> Option<Fault> {
    let definition = |body: &Body<'_>| body.declarations.iter().position(|it| it.is_label && it.name == name);
    let is_visible = |other: &Body<'_>| {
        definition(other).is_some_and(|it| !other.declarations[it].is_in_braces || other.balance != 0)
    };
    if let Some((_, other)) = bodies(unit).find(|(_, other)| is_visible(other)) {
        let fault = fault(Severity::Note, format!("the jump to `{name}` leaves its asm statement"))
            .at(body.origin(span), "the compiler takes it that every statement runs to its end")
            .at(other.origin_of_declaration(&other.declarations[definition(other)?]), "defined here");
        return Some(fault.help("write the branch in C++, or join the statements into one"));
    }
    let labels = body.declarations.iter().filter(|it| it.is_label).map(|it| &it.name);
    let help = match labels.min_by_key(|other| strsim::osa_distance(name, other)) {
        Some(same) if same == name => "a label inside `{` and `}` cannot be seen from outside them".into(),
        Some(nearest) => format!("did you mean `{}`?", nearest.replace(UNIQUE, "%=")),
        None => "define it in this template".into(),
    };
    let message = format!("there is no label `{}`", name.replace(UNIQUE, "%="));
    let is_all_seen = body.is_valid() && unit.asms.iter().all(|it| it.body.is_ok());
    is_all_seen.then(|| Fault::new(Rule::AsmSyntax, Severity::Error, message).at(body.origin(span), "").help(help))
}
