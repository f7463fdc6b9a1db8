//! A name outside braces belongs to the whole function, so a second copy of the statement declares it again.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_report::Severity;

use super::fault;
use crate::body::{Body, Declaration};
use crate::fault::Fault;
use crate::rules::warning_if;
use crate::template::UNIQUE;
use crate::unit::{Asm, Step, Unit};

/// A name that one copy of a statement declares for a whole function.
struct Loose<'u> {
    severity: Severity,
    body: &'u Body<'u>,
    declaration: &'u Declaration,
    /// An earlier copy that declares it too, and this one.
    clash: Option<[Step<'u>; 2]>,
}

/// `shared` holds the names that other statements use.
pub fn check<'u>(unit: &'u Unit<'u>, shared: &FxHashSet<&str>, faults: &mut Vec<Fault>) {
    let (mut found, mut enclosed) = (Vec::new(), FxHashSet::default());
    for sequence in &unit.sequences {
        let (mut depth, mut seen) = (0, FxHashMap::default());
        for &step in sequence {
            let Ok(body) = &unit.asms[step.asm].body else { continue };
            let is_enclosed = depth > 0;
            depth += body.balance;
            if is_enclosed {
                enclosed.insert(step.asm);
                continue;
            }
            for declaration in body.declarations.iter().filter(|it| !it.is_in_braces && !it.name.contains(UNIQUE)) {
                let earlier = seen.insert((&declaration.name, declaration.count.is_some()), step);
                let earlier =
                    earlier.filter(|it| it.node == step.node || !unit.program.are_exclusive(it.node, step.node));
                let severity = match earlier {
                    Some(earlier) if !earlier.is_conditional && !step.is_conditional => Severity::Error,
                    Some(_) => Severity::Warning,
                    None if shared.contains(&*declaration.name) => continue,
                    None => warning_if(may_be_copied(unit, &unit.asms[step.asm])),
                };
                found.push((step.asm, Loose { severity, body, declaration, clash: earlier.map(|it| [it, step]) }));
            }
        }
    }
    // A wrapper may count on its callers to open a scope for it.
    found.retain(|(asm, loose)| loose.clash.is_some() || !enclosed.contains(asm));
    found.sort_by_key(|(asm, loose)| (*asm, Reverse((loose.severity, loose.clash.is_some()))));
    found.dedup_by_key(|(asm, _)| *asm);
    faults.extend(found.iter().map(|(asm, loose)| loose.report(unit, &unit.asms[*asm], shared)));
}

fn may_be_copied<'u>(unit: &'u Unit<'u>, asm: &Asm<'u>) -> bool {
    unit.function(asm).is_some_and(|function| function.may_be_inlined())
        || unit.program.loops_around(asm.node).any(|it| unit.program.source.unrolling(it) != Some(false))
}

impl Loose<'_> {
    fn report(&self, unit: &Unit<'_>, asm: &Asm<'_>, shared: &FxHashSet<&str>) -> Fault {
        let Self { body, declaration, .. } = self;
        let kind = if declaration.is_label { "label" } else { "name" };
        let label = match self.clash {
            Some(_) => "it is declared twice in one function",
            None => "inlining or unrolling would declare it twice",
        };
        let mut fault = fault(self.severity, format!("the {kind} `{}` is outside braces", declaration.name))
            .at(body.origin_of_declaration(declaration), label);
        for (copy, label) in self.clash.iter().flatten().zip(["the first copy", "the second copy"]) {
            fault = fault.and_at((copy.node != asm.node).then(|| unit.origin(copy.node)), label);
        }
        let is_private = |it: &Declaration| it.is_in_braces || !shared.contains(&*it.name);
        match body.balance == 0 && body.declarations.iter().all(is_private) {
            true => fault.help("put `{` and `}` around the whole template").fix(asm.statement.surround("{", "}")),
            false => fault.help("join the statements that use it into one, with `{` and `}` around its template"),
        }
    }
}
