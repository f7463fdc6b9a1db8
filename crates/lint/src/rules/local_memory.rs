//! Notes a thread's own array that cannot live in registers, and the access that is the reason.

use rustc_hash::FxHashSet;
use warpcheck_analysis::Term;
use warpcheck_ptx::Space;
use warpcheck_report::{Rule, Severity};

use crate::out::Out;
use crate::routine::Routine;

pub(super) fn check(routine: &Routine<'_>, out: &mut Out<'_>) {
    if routine.is_unoptimised() {
        return;
    }
    let mut reported = FxHashSet::default();
    for access in routine.accesses.iter().filter(|access| routine.space_of(access) == Some(Space::Local)) {
        let Some(id) = routine.variable_of(access).filter(|id| !reported.contains(id)) else { continue };
        let (variable, user) = (routine.variable(id), routine.inlined.origin(access.instruction).function);
        let address = routine.affine_address(access);
        let index =
            address.multiples.iter().map(|it| it.0).find(|&term| routine.terms[term].term != Term::Variable(id));
        if index.is_none() && variable.owner == Some(user) {
            continue;
        }
        reported.insert(id);
        out.report(Rule::LocalMemory, Severity::Note, access.instruction, |draft| {
            let (label, help) = match index.map(|index| (index, routine.terms[index].term)) {
                Some((_, Term::Merge(_))) => (
                    "the index changes in a loop, and registers cannot be indexed".into(),
                    "give the loop a constant count and `#pragma unroll`, or keep the array in shared memory".into(),
                ),
                Some((index, _)) => (
                    format!("the index depends on {}, and registers cannot be indexed", routine.describe(index)),
                    "select among the elements with constant indices, or keep the array in shared memory".into(),
                ),
                None => (
                    "its address is passed to a function that is not inlined".into(),
                    format!(
                        "mark `{}` `__forceinline__`, or pass the values themselves",
                        routine.listing.function(user)
                    ),
                ),
            };
            draft
                .saying(format!("{} bytes of each thread's variables are kept in local memory", variable.size()))
                .at(routine.locations(access.instruction), label)
                .help(help)
        });
    }
}
