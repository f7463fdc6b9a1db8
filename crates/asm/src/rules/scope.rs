//! `asm-scope`: names and state that reach from one statement into another.
//!
//! The compiler pastes every template into one function, and knows of no link between statements but their operands.

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_ptx::{Instruction, Opcode, RegId, Span, SpecialRegister};
use warpcheck_report::{Rule, Severity};

use super::warning_if;
use crate::body::{Body, Declaration};
use crate::fault::Fault;
use crate::paths::firsts;
use crate::template::UNIQUE;
use crate::unit::{Asm, Step, Unit};

pub fn check(unit: &Unit<'_>, faults: &mut Vec<Fault>) {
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
    missing_braces(unit, &shared, faults);
    carries(unit, faults);
}

fn fault(severity: Severity, message: impl Into<String>) -> Fault {
    Fault::new(Rule::AsmScope, severity, message)
}

fn bodies<'u>(unit: &'u Unit<'u>) -> impl DoubleEndedIterator<Item = (&'u Asm<'u>, &'u Body<'u>)> + Clone {
    unit.asms.iter().filter_map(|asm| Some((asm, asm.body.as_ref().ok()?)))
}

fn foreign_register<'u>(
    unit: &'u Unit<'u>,
    asm: &Asm<'u>,
    body: &Body<'_>,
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

fn keep_in_order(fault: Fault, movable: &[&Asm<'_>], help: &str) -> Fault {
    let at_least =
        if movable.is_empty() { "" } else { "; at the least, make each `volatile`, which keeps their order" };
    fault.help(format!("{help}{at_least}")).fix(movable.iter().map(|asm| asm.statement.add_volatile()))
}

/// A name that is only read may be a variable, function or parameter that the compiler declares.
fn undeclared(unit: &Unit<'_>, asm: &Asm<'_>, body: &Body<'_>, register: RegId) -> Option<Fault> {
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

fn foreign_label(unit: &Unit<'_>, body: &Body<'_>, name: &str, span: Span) -> Option<Fault> {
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

/// A name outside braces belongs to the whole function, so a second copy of the statement declares it again.
fn missing_braces<'u>(unit: &'u Unit<'u>, shared: &FxHashSet<&str>, faults: &mut Vec<Fault>) {
    // For each statement that has such names: the gravest sign of a second copy.
    let mut worst: FxHashMap<usize, (Severity, &Declaration, Option<[Step<'u>; 2]>)> = FxHashMap::default();
    let mut enclosed = FxHashSet::default();
    for sequence in &unit.sequences {
        let (mut depth, mut seen) = (0, FxHashMap::default());
        for step in sequence {
            let asm = &unit.asms[step.asm];
            let Ok(body) = &asm.body else { continue };
            if depth > 0 {
                enclosed.insert(step.asm);
            }
            for declaration in
                body.declarations.iter().filter(|it| depth <= 0 && !it.is_in_braces && !it.name.contains(UNIQUE))
            {
                let earlier = seen.insert((&declaration.name, declaration.count.is_some()), *step);
                let earlier = earlier.filter(|earlier| {
                    earlier.node == step.node || !unit.program.are_exclusive(earlier.node, step.node)
                });
                let may_be_copied = unit.function(asm).is_some_and(|it| it.may_be_inlined())
                    || unit.program.loops_around(asm.node).any(|it| unit.unrolling(it) != Some(false));
                let severity = match earlier {
                    Some(earlier) if !earlier.is_conditional && !step.is_conditional => Severity::Error,
                    Some(_) => Severity::Warning,
                    None if shared.contains(&*declaration.name) => continue,
                    None => warning_if(may_be_copied),
                };
                let found = (severity, declaration, earlier.map(|earlier| [earlier, *step]));
                let best = worst.entry(step.asm).or_insert(found);
                if (best.0, best.2.is_some()) < (severity, earlier.is_some()) {
                    *best = found;
                }
            }
            depth += body.balance;
        }
    }
    for (index, (severity, declaration, copies)) in worst {
        let asm = &unit.asms[index];
        let Some(body) = asm.body.as_ref().ok().filter(|_| copies.is_some() || !enclosed.contains(&index)) else {
            continue;
        };
        let kind = if declaration.is_label { "label" } else { "name" };
        let label = if copies.is_some() {
            "it is declared twice in one function"
        } else {
            "inlining or unrolling would declare it twice"
        };
        let mut fault = fault(severity, format!("the {kind} `{}` is outside braces", declaration.name))
            .at(body.origin_of_declaration(declaration), label);
        for (copy, label) in copies
            .into_iter()
            .flatten()
            .zip(["the first copy", "the second copy"])
            .filter(|(it, _)| it.node != asm.node)
        {
            fault = fault.at(unit.origin(copy.node), label);
        }
        let is_private =
            body.balance == 0 && body.declarations.iter().all(|it| it.is_in_braces || !shared.contains(&*it.name));
        faults.push(match is_private {
            true => fault.help("put `{` and `}` around the whole template").fix(asm.statement.surround("{", "}")),
            false => fault.help("join the statements that use it into one, with `{` and `}` around its template"),
        });
    }
}

fn reads_carry(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc)
}

/// The instruction that may read a carry flag which the template has not set.
fn carry_in<'b>(body: &'b Body<'_>) -> Option<&'b Instruction> {
    let uses = firsts(body.fragment.body(), None, |it| reads_carry(it) || it.has("cc"));
    uses.instructions.into_iter().find(|it| reads_carry(it))
}

fn carry_out<'b>(body: &'b Body<'_>) -> Option<&'b Instruction> {
    body.instructions().iter().rfind(|instruction| instruction.has("cc"))
}

/// Makes one report for each chain of statements that hand the flag on.
fn carries(unit: &Unit<'_>, faults: &mut Vec<Fault>) {
    let body = |index: usize| unit.asms[index].valid_body();
    let readers: FxHashMap<usize, &Instruction> =
        (0..unit.asms.len()).filter_map(|index| Some((index, carry_in(body(index)?)?))).collect();
    let mut chains: Vec<Vec<usize>> = Vec::new();
    for sequence in unit.sequences.iter().filter(|_| !readers.is_empty()) {
        let mut current: Option<usize> = None;
        for step in sequence {
            let sets = body(step.asm).and_then(carry_out).is_some();
            match (readers.contains_key(&step.asm), current) {
                (true, Some(chain)) => chains[chain].push(step.asm),
                (false, _) if sets => {
                    current = Some(chains.len());
                    chains.push(vec![step.asm]);
                }
                _ => {}
            }
        }
    }
    chains.retain(|chain| chain.len() > 1);
    let chained: FxHashSet<usize> = chains.iter().flatten().copied().collect();
    chains
        .extend((0..unit.asms.len()).filter(|it| readers.contains_key(it) && !chained.contains(it)).map(|it| vec![it]));

    let is_ever_set = unit.asms.iter().any(|asm| asm.valid_body().is_none_or(|body| carry_out(body).is_some()));
    for chain in chains {
        let (first, reader) = (chain[0], chain[chain.len().min(2) - 1]);
        let (Some(readers_body), Some(read)) = (body(reader), readers.get(&reader)) else { continue };
        let origin = readers_body.origin(read.span);
        if !is_ever_set && unit.function(&unit.asms[reader]).is_some_and(|it| it.is_reached_by_kernel) {
            let fault = fault(Severity::Warning, "nothing sets the carry flag").at(origin, "this reads it");
            faults.push(fault.help("add `.cc` to the instruction whose carry is wanted"));
            continue;
        }
        let movable: Vec<&Asm<'_>> =
            chain.iter().map(|&it| &unit.asms[it]).filter(|it| !it.statement.is_volatile()).collect();
        let setter = body(first).filter(|_| first != reader).and_then(|body| Some(body.origin(carry_out(body)?.span)));
        let fault = fault(warning_if(!movable.is_empty()), "the carry flag is shared between asm statements")
            .at(origin, "the compiler does not know that this depends on another statement")
            .and_at(setter, "the flag is set here");
        faults.push(keep_in_order(fault, &movable, "join the statements into one"));
    }
}
