//! Notes a vector access whose alignment depends on a value or a placement that nothing in the code fixes.
//!
//! A pointer argument is taken to suit the type that it is used as, so only what is added to it is in question.

use warpcheck_analysis::{Access, Term, TermId};
use warpcheck_ptx::{Opcode, Operand, VarId};
use warpcheck_report::{Rule, Severity};

use super::address_space::is_sound;
use super::misaligned_access::is_aligned;
use crate::out::Out;
use crate::routine::Routine;

enum Cause {
    Variable(VarId),
    Multiple(TermId, u64),
    Constant(i64),
}

pub(super) fn check(routine: &Routine<'_>, out: &mut Out<'_>) {
    // Python's compilers choose the width themselves, from what they know of the arguments.
    if routine.module.files.iter().any(|file| file.path.ends_with(".py")) {
        return;
    }
    for access in routine.accesses.iter().filter(|access| is_vector(routine, access)) {
        if is_aligned(routine, access) || !is_sound(routine, access) {
            continue;
        }
        let Some(cause) = cause(routine, access) else { continue };
        let align = access.align;
        out.report(Rule::UnprovenAlignment, Severity::Note, access.instruction, |draft| {
            let (label, help) = match cause {
                Cause::Variable(id) => (
                    format!(
                        "{} is declared with an alignment of {}",
                        routine.listing.object(id),
                        routine.variable(id).align
                    ),
                    format!("declare it with __align__({align})"),
                ),
                Cause::Multiple(term, known) => (
                    format!("the address adds {}, in {known}-byte steps", routine.describe(term)),
                    format!(
                        "count the offset in {align}-byte elements, or check it and fall back to narrower accesses"
                    ),
                ),
                Cause::Constant(offset) => (
                    format!(
                        "the address is {offset} bytes past a multiple of {align}, if the pointer itself is aligned"
                    ),
                    format!("make the offset a multiple of {align} bytes, or use narrower accesses"),
                ),
            };
            draft
                .saying(format!("nothing shows that this access is aligned to {align} bytes"))
                .at(routine.locations(access.instruction), label)
                .help(help)
        });
    }
}

fn is_vector(routine: &Routine<'_>, access: &Access) -> bool {
    let instruction = routine.flow.instruction(access.instruction);
    let has_parts =
        instruction.operands.iter().any(|operand| matches!(operand, Operand::Vector(parts) if parts.len() > 1));
    access.align >= 16 || (access.align >= 8 && (has_parts || instruction.opcode == Opcode::CpAsync))
}

fn cause(routine: &Routine<'_>, access: &Access) -> Option<Cause> {
    let (address, align) = (routine.affine_address(access), i64::from(access.align));
    for &(term, factor) in &address.multiples {
        let step = 1u64 << (routine.bits.of(term).trailing_zeros() + factor.trailing_zeros()).min(32);
        match routine.terms[term].term {
            _ if step >= align as u64 => {}
            // The assembler places dynamic shared memory at a multiple of 16, whatever its declaration says.
            Term::Variable(variable) if routine.variable(variable).size() == 0 => {}
            Term::Variable(variable) => return Some(Cause::Variable(variable)),
            // An unscaled value of unknown origin may be the pointer itself.
            Term::Opaque { .. } if factor == 1 && address.multiples.len() == 1 => return None,
            _ => return Some(Cause::Multiple(term, step)),
        }
    }
    Some(address.constant.rem_euclid(align)).filter(|&offset| offset != 0).map(Cause::Constant)
}
