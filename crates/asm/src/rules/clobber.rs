//! `asm-clobber`: the compiler is not told that a statement touches memory, or that its result can change.
//!
//! The compiler does not read templates. To it, a statement that is not volatile is a pure function of its inputs, which
//! it may merge with a twin, hoist out of a loop or delete.

use std::cell::OnceCell;
use std::ops::Range;

use warpcheck_ptx::{Address, Base, Instruction, Opcode, Operand, Space, SpecialRegister};
use warpcheck_report::{Rule, Severity};

use super::warning_if;
use crate::body::Body;
use crate::cpp::places::{Access, Place};
use crate::cpp::{Node, Syntax};
use crate::fault::Fault;
use crate::statement::Statement;
use crate::unit::{Asm, Unit};

pub fn check<'a>(unit: &'a Unit<'a>, faults: &mut Vec<Fault>) {
    let asm_stores = OnceCell::new();
    for asm in &unit.asms {
        faults.extend(unknown_clobbers(asm.statement));
        let Some(body) = asm.valid_body().filter(|_| !asm.statement.clobbers_memory()) else { continue };
        let check = Check { unit, asm, body };
        let each = body.instructions().iter().filter_map(|instruction| match asm.statement.is_volatile() {
            true => check.volatile(instruction),
            false => check.pure(instruction, asm_stores.get_or_init(|| stores(unit))),
        });
        faults.extend(each.rev().max_by_key(|fault| fault.severity));
    }
}

/// Places, each with the statement or call that accesses it.
type Places<'a> = Vec<(Node<'a>, Place)>;

/// All that the file's statements store to. An asynchronous copy has a source among its addresses, so it is left out.
fn stores<'a>(unit: &'a Unit<'a>) -> Places<'a> {
    let of_statement = |asm: &'a Asm<'a>| {
        let instructions = asm.valid_body().map_or(&[][..], Body::instructions).iter();
        instructions
            .filter(|it| it.effects().writes && !it.effects().asynchronous)
            .flat_map(|it| places(unit, asm, it, false))
    };
    unit.asms.iter().flat_map(of_statement).collect()
}

fn unknown_clobbers(statement: &Statement<'_>) -> Vec<Fault> {
    // nvcc lets the host's register names pass, and they are all short.
    let is_unknown = |name: &str| {
        name == "cc" || (name != "memory" && name.len() > 4 && !name.contains(|it: char| it.is_ascii_digit()))
    };
    let unknown = statement.clobbers.iter().filter(|clobber| is_unknown(clobber.text.trim_matches('"')));
    unknown
        .map(|clobber| {
            let message = format!("device code has no clobber `{}`", clobber.text);
            let fault = Fault::new(Rule::AsmClobber, Severity::Error, message).at(clobber.origin.clone(), "");
            fault.help(if clobber.is("\"cc\"") {
                "remove it; the carry flag needs none"
            } else {
                "did you mean `\"memory\"`?"
            })
        })
        .collect()
}

struct Check<'a> {
    unit: &'a Unit<'a>,
    asm: &'a Asm<'a>,
    body: &'a Body<'a>,
}

impl<'a> Check<'a> {
    fn pure(&self, instruction: &Instruction, asm_stores: &Places<'a>) -> Option<Fault> {
        let (statement, origin) = (self.asm.statement, self.body.origin(instruction.span));
        if !self.touches_memory(instruction) {
            let (is_certain, what) = changing_state(instruction)?;
            let fault =
                Fault::new(Rule::AsmClobber, warning_if(is_certain), format!("asm that {what} is not `volatile`"));
            let fault =
                fault.at(origin, "the compiler may reuse an earlier result, or move this").help("write `asm volatile`");
            return Some(fault.fix([statement.add_volatile()]));
        }
        let effects = instruction.effects();
        // Shared and local memory start undefined, so whatever is read there was written during the kernel.
        let is_written_memory = instruction.opcode == Opcode::Ldmatrix
            || instruction.spaces().any(|space| matches!(space, Space::Shared | Space::SharedCluster | Space::Local));
        let is_strong = ["volatile", "relaxed", "acquire", "cv"].iter().any(|word| instruction.has(word));
        let is_certain = effects.writes || effects.orders || effects.asynchronous || is_written_memory || is_strong;
        let evidence = if is_certain { None } else { self.change_of_memory(instruction, asm_stores) };
        let message = format!("asm that {} is not `volatile` and has no `\"memory\"` clobber", verb(instruction));
        let label = match effects.writes {
            true => "the compiler may delete this, merge it with a twin, or move it",
            false => "the compiler may reuse an earlier result, or move this across stores and barriers",
        };
        let mut fault =
            Fault::new(Rule::AsmClobber, warning_if(is_certain || evidence.is_some()), message).at(origin, label);
        if let Some((node, label)) = evidence {
            fault = fault.at(self.unit.origin(node), label);
        }
        let unless =
            if fault.severity == Severity::Note { ", unless nothing writes this memory during the kernel" } else { "" };
        let fault = fault.help(format!("write `asm volatile` and add `: \"memory\"`{unless}"));
        Some(fault.fix([statement.add_volatile(), statement.add_memory_clobber()]))
    }

    fn volatile(&self, instruction: &Instruction) -> Option<Fault> {
        if !self.touches_memory(instruction) {
            return None;
        }
        let message = format!("asm that {} has no `\"memory\"` clobber", verb(instruction));
        let around = self.plain_accesses_around(instruction);
        let fault = Fault::new(Rule::AsmClobber, warning_if(around.is_some()), message)
            .at(self.body.origin(instruction.span), "`volatile` keeps this in order only with other volatile code")
            .and_at(
                around.map(|[before, _]| self.unit.origin(before)),
                "plain code accesses the same address before it",
            )
            .and_at(
                around.map(|[_, after]| self.unit.origin(after)),
                "and after it, so the compiler may merge the two",
            );
        Some(fault.help("add `: \"memory\"` after the inputs").fix([self.asm.statement.add_memory_clobber()]))
    }

    /// Memory that is constant during a kernel, or that the template declares, does not count.
    fn touches_memory(&self, instruction: &Instruction) -> bool {
        let effects = instruction.effects();
        let is_read_only = matches!(instruction.opcode, Opcode::Ldu | Opcode::Tex | Opcode::Tld4)
            || instruction.has("nc")
            || instruction.spaces().any(|space| matches!(space, Space::Const | Space::Param));
        let is_own =
            |operand: &Operand| matches!(operand, Operand::Address(it) if matches!(it.base, Base::Variable(_)));
        // What a callee does is not known, and the table has one entry for all that these two opcodes do.
        let is_vague = matches!(instruction.opcode, Opcode::Call | Opcode::Tcgen05) || instruction.has("query_cancel");
        (effects.reads || effects.writes || effects.orders)
            && !is_read_only
            && !is_vague
            && !instruction.operands.iter().any(is_own)
    }

    /// What shows that the global memory which a load reads does not stay the same.
    fn change_of_memory(&self, load: &Instruction, asm_stores: &Places<'a>) -> Option<(Node<'a>, &'static str)> {
        let program = &self.unit.program;
        places(self.unit, self.asm, load, false).into_iter().find_map(|(at, place)| {
            let function = program.function_of(at)?;
            let plain = program.plain_accesses(function).iter().filter(|it| it.writes && it.place.root == place.root);
            let by_asm = asm_stores
                .iter()
                .filter(|(node, it)| it.root == place.root && program.function_of(*node) == Some(function));
            let atomic = program.functions[function].calls.iter().filter(|&&call| {
                program.called_name(call).starts_with("atomic")
                    && call.arguments().first().is_some_and(|&it| program.target(it).root == place.root)
            });
            let calls = by_asm.map(|(node, _)| node).chain(atomic).map(|&call| (call, call.end_byte()));
            let comes_first = |&(store, moment): &(Node<'a>, usize)| {
                (moment <= at.start_byte() && !program.are_exclusive(store, at))
                    || self.loop_around(store, at, &place).is_some()
            };
            let store = plain.map(|it| (it.node, it.moment)).chain(calls).find(comes_first);

            let output = self.asm.expression(0).filter(|_| at == self.asm.node);
            let is_wait = |it: &Node<'a>| {
                program.waits_for(*it, at, output) && !program.changes_in(&place, function, it.byte_range())
            };
            let wait =
                || program.loops_around(at).find(is_wait).map(|it| (it, "this loop waits for the value to change"));
            store.map(|(store, _)| (store, "this writes the same array")).or_else(wait)
        })
    }

    /// A loop that holds both nodes, and in which the place stays the same.
    fn loop_around(&self, first: Node<'a>, second: Node<'a>, place: &Place) -> Option<Node<'a>> {
        let (program, function) = (&self.unit.program, self.unit.program.function_of(first)?);
        let common = program.loops_around(first).find(|it| it.holds(second));
        common.filter(|it| !program.changes_in(place, function, it.byte_range()))
    }

    fn plain_accesses_around(&self, instruction: &Instruction) -> Option<[Node<'a>; 2]> {
        let (program, writes) = (&self.unit.program, instruction.effects().writes);
        places(self.unit, self.asm, instruction, true).into_iter().find_map(|(at, place)| {
            let function = program.function_of(at)?;
            let is_clear = |bytes: Range<usize>| {
                let is_barrier =
                    |&call: &Node<'a>| call != at && bytes.contains(&call.start_byte()) && self.is_barrier(call);
                !program.changes_in(&place, function, bytes.clone())
                    && !program.functions[function].calls.iter().any(is_barrier)
            };
            let same: Vec<_> = program.plain_accesses(function).iter().filter(|it| it.place == place).collect();
            let (earlier, later) = same.split_at(same.partition_point(|it| it.moment < at.end_byte()));
            // Only the nearest access and the nearest store on each side can matter.
            let counts =
                |it: &Access<'a>, only_stores: bool| (it.writes || !only_stores) && !program.are_exclusive(it.node, at);
            let befores = [false, true].map(|only_stores| earlier.iter().rfind(|it| counts(it, only_stores)));
            let afters = [false, true].map(|only_stores| later.iter().find(|it| counts(it, only_stores)));
            let mut pairs =
                befores.iter().flatten().flat_map(|before| afters.iter().flatten().map(move |after| (before, after)));
            let pair = pairs.find(|(before, after)| {
                (writes || before.writes || after.writes) && is_clear(before.moment..after.moment)
            });
            // In a loop, one access is on both sides.
            let mut looped = befores.iter().chain(&afters).flatten().filter(|it| writes || it.writes);
            let is_repeated =
                |it: &&&&Access<'a>| self.loop_around(it.node, at, &place).is_some_and(|it| is_clear(it.byte_range()));
            pair.map(|(before, after)| [before.node, after.node])
                .or_else(|| looped.find(is_repeated).map(|it| [it.node; 2]))
        })
    }

    /// Whether the compiler keeps plain accesses on their own side of a call.
    fn is_barrier(&self, call: Node<'a>) -> bool {
        const WORDS: &[&str] = &["sync", "fence", "barrier", "wait", "arrive", "atomic"];
        let program = &self.unit.program;
        let is_named_so = |call: Node<'a>| WORDS.iter().any(|word| program.called_name(call).contains(word));
        let is_one = |call: Node<'a>| match self.unit.asm_at(call) {
            Some(asm) => asm.statement.clobbers_memory(),
            None => program.callee(call).is_none() && is_named_so(call),
        };
        let holds_one = |callee: usize| {
            program.functions[callee].calls.iter().any(|&call| is_one(call))
                || self.unit.sequences[callee].iter().any(|step| self.unit.asms[step.asm].statement.clobbers_memory())
        };
        is_one(call) || program.callee(call).is_some_and(holds_one)
    }
}

/// The places that an instruction's addresses name, in its function and in the callers. With `exact`, an address with an
/// offset is left out.
fn places<'a>(unit: &Unit<'a>, asm: &Asm<'a>, instruction: &Instruction, exact: bool) -> Places<'a> {
    let expression = |operand: &Operand| match *operand {
        Operand::Address(Address { base: Base::Register(base), offset }) if offset == 0 || !exact => {
            asm.expression(base.index())
        }
        _ => None,
    };
    let addresses = instruction.operands.iter().filter_map(expression);
    addresses.flat_map(|address| unit.program.uses_of_address(asm.node, address)).collect()
}

fn verb(instruction: &Instruction) -> &'static str {
    match instruction.effects() {
        effects if effects.writes => "writes memory",
        effects if effects.orders => "orders memory",
        _ => "reads memory",
    }
}

/// What makes an instruction's result differ between two runs on the same inputs, and whether it usually does.
fn changing_state(instruction: &Instruction) -> Option<(bool, String)> {
    let changing = |operand: &Operand| match operand {
        Operand::Special(name) => SpecialRegister::from_name(name).filter(|special| special.changes()),
        _ => None,
    };
    match instruction.operands.iter().find_map(changing) {
        Some(special) => Some((!special.name.ends_with("id"), format!("reads `%{}`", special.name))),
        None => (instruction.opcode == Opcode::Activemask).then(|| (true, "asks which lanes are active".into())),
    }
}
