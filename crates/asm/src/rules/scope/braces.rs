//! A name outside braces belongs to the whole function, so a second copy of the statement declares it again.

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_report::Severity;

use super::fault;
use crate::body::Declaration;
use crate::fault::Fault;
use crate::rules::warning_if;
use crate::template::UNIQUE;
use crate::unit::{Step, Unit};

pub fn check<'u>(unit: &'u Unit<'u>, shared: &FxHashSet<&str>, faults: &mut Vec<Fault>) {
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
                    || unit.program.loops_around(asm.node).any(|it| unit.program.source.unrolling(it) != Some(false));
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
