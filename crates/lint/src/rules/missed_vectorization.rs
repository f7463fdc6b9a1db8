//! Notes adjacent scalar accesses of global memory, says what kept them apart, and names the type that joins them.
//!
//! The assembler merges such accesses of shared memory itself, but never those of global memory.

use warpcheck_analysis::Access;
use warpcheck_ptx::{InstId, LocId, Opcode, Space, Type};
use warpcheck_report::{Location, Rule, Severity};

use crate::out::Out;
use crate::routine::Routine;
use crate::runs::Run;

/// How many accesses apart the members of a run may be.
const FURTHEST: usize = 64;

enum Cause {
    Asm,
    /// The class whose copy constructor or assignment makes the access.
    MemberwiseCopy(String),
    /// An access between them that may touch the same bytes.
    Aliasing(InstId),
    Alignment,
}

pub(super) fn check(routine: &Routine<'_>, out: &mut Out<'_>) {
    if routine.is_unoptimised() {
        return;
    }
    for run in &routine.runs().all {
        let (Some(&first), Some(&last)) = (run.members.iter().min(), run.members.iter().max()) else { continue };
        let access = &routine.accesses[first];
        let is_own = routine.uniformity.cause(access.base).is_some();
        if routine.space_of(access) != Some(Space::Global)
            || !is_own
            || last - first > FURTHEST
            || run.bytes < 8 && run.members.len() < 4
        {
            continue;
        }
        out.report(Rule::MissedVectorization, Severity::Note, access.instruction, |draft| {
            let (count, kind) = (run.members.len(), if access.writes { "store" } else { "load" });
            let (bytes, vector) = (run.bytes, vector_type(routine, access, run.bytes));
            let finding = draft.saying(format!("{count} adjacent {kind}s of global memory could be one of {bytes} bytes"));
            let (places, through) = (copying_statement(routine, access.instruction), format!("`*({vector} *)pointer`"));
            match cause(routine, run, first, last) {
                Cause::Asm => finding
                    .at(places, "the compiler does not merge inline asm")
                    .help(format!("use one vector instruction, and bind the members of a `{vector}`")),
                Cause::MemberwiseCopy(class) => finding
                    .at(places, format!("`{class}` has its own copy operator, so this copies one member at a time"))
                    .help(format!("copy through {through}, or use a member type that is trivially copyable")),
                Cause::Aliasing(other) => finding
                    .at(places, format!("these {kind}s cannot be moved together"))
                    .at(routine.location(other), "this access comes between them, and may touch the same memory")
                    .help(format!("load all the values first, through {through}; or mark the pointers `__restrict__`")),
                Cause::Alignment => finding
                    .at(places, format!("the compiler knows only that the pointer is {}-byte aligned", access.bytes))
                    .help(format!("{kind} through {through}, if the buffer starts at a multiple of {bytes} bytes, as one from cudaMalloc does")),
            }
        });
    }
}

fn cause(routine: &Routine<'_>, run: &Run, first: usize, last: usize) -> Cause {
    let access = &routine.accesses[first];
    let written = routine.written(access.instruction);
    let is_read_only = |access: &Access| routine.flow.instruction(access.instruction).has("nc");
    let interferes = |&index: &usize| {
        let other = &routine.accesses[index];
        let conflicts = (other.writes || access.writes) && !is_read_only(access) && !is_read_only(other);
        conflicts && !run.members.contains(&index) && matches!(routine.space_of(other), None | Some(Space::Global))
    };
    if routine.listing.is_inline_asm(written.span) {
        Cause::Asm
    } else if let Some(class) = written.loc.and_then(|loc| copied_class(routine, loc)) {
        Cause::MemberwiseCopy(class)
    } else if let Some(index) = (first..last).find(interferes) {
        Cause::Aliasing(routine.accesses[index].instruction)
    } else {
        Cause::Alignment
    }
}

/// The class, if the line is in an inlined `T::operator=(T const&)` or `T::T(T const&)`, or one that moves.
fn copied_class(routine: &Routine<'_>, loc: LocId) -> Option<String> {
    let function = routine.listing.inlined_function(loc)?;
    let (name, parameter) = function.strip_suffix("&)")?.rsplit_once('(')?;
    let class = parameter.trim_end_matches('&').trim_end_matches(" const");
    let member = name.strip_prefix(class)?.strip_prefix("::")?;
    (member == "operator=" || class.contains(member)).then(|| class.to_owned())
}

/// A struct's implicit copy operator has the line of its definition, but the user should look at the copy.
fn copying_statement(routine: &Routine<'_>, instruction: InstId) -> Vec<Location> {
    let stack =
        std::iter::successors(routine.written(instruction).loc, |loc| routine.module.locs[loc.index()].inlined_at);
    let statement = stack.into_iter().find(|&loc| copied_class(routine, loc).is_none());
    let line = statement.map(|loc| routine.module.locs[loc.index()].line);
    let mut places = routine.locations(instruction);
    places.drain(..places.iter().position(|place| place.line == line).unwrap_or(0));
    places
}

/// CUDA's vector type of this size, with the access's own elements if there is one.
fn vector_type(routine: &Routine<'_>, access: &Access, bytes: u32) -> String {
    let instruction = routine.flow.instruction(access.instruction);
    let ty = instruction.types().next().filter(|_| matches!(instruction.opcode, Opcode::Ld | Opcode::St));
    let (element, size) = match ty {
        Some(Type::F32) => ("float", 4),
        Some(Type::F64) => ("double", 8),
        Some(ty) if ty.bytes() == 8 => ("longlong", 8),
        Some(ty) if ty.bytes() == 2 && bytes <= 8 => ("short", 2),
        Some(ty) if ty.bytes() == 1 && bytes <= 4 => ("char", 1),
        _ => ("int", 4),
    };
    format!("{element}{}", bytes / size)
}
