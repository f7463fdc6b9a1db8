//! What the template does with each operand, against what its `=`, `+` and `&` promise.

use warpcheck_ptx::{Immediate, Instruction, Opcode, Operand as Written, RegId, Type};
use warpcheck_report::Severity;

use super::fault;
use crate::body::Body;
use crate::cpp::Node;
use crate::fault::Fault;
use crate::paths::firsts;
use crate::rules::warning_if;
use crate::statement::Operand;
use crate::unit::{Asm, Unit};

pub fn check<'a>(unit: &'a Unit<'a>, asm: &'a Asm<'a>, body: &'a Body<'a>, faults: &mut Vec<Fault>) {
    // A template with no instructions is a way to talk to the optimiser.
    if body.instructions().is_empty() {
        return;
    }
    let operands = asm.statement.operands.iter().enumerate();
    let roles: Vec<_> = operands.map(|(number, operand)| Role { unit, asm, body, number, operand }).collect();
    let (outputs, inputs) = roles.split_at(roles.partition_point(|role| role.operand.is_output));
    let write_only = || outputs.iter().filter(|output| output.operand.is_write_only());

    // One wrong number or sign has several symptoms, so only the first kind that shows is reported.
    let mut found: Vec<Fault> = inputs.iter().filter_map(|input| input.written_input(outputs)).collect();
    if found.is_empty() {
        found.extend(write_only().find_map(Role::never_written));
    }
    if found.is_empty() {
        found.extend(needs_plus(
            write_only().filter_map(|output| Some((output, output.old_value_matters()?))).collect(),
        ));
        found.extend(needs_ampersand(outputs, inputs));
        found.extend(inputs.iter().find_map(|input| input.unused_input(inputs)));
    }
    faults.append(&mut found);
}

/// An accumulator's registers all have the same fault, which makes one report.
fn needs_plus(mut found: Vec<(&Role<'_>, Fault)>) -> Option<Fault> {
    let gravest = found.iter().map(|(_, fault)| fault.severity).max()?;
    found.retain(|(_, fault)| fault.severity == gravest);
    let edits: Vec<_> = found
        .iter()
        .map(|(it, _)| it.asm.statement.set_constraint(it.operand, &it.operand.text.replace('=', "+")))
        .collect();
    let (first, fault) = found.into_iter().next()?;
    let others = if edits.len() > 1 { ", and likewise for the other outputs" } else { "" };
    Some(match gravest {
        Severity::Note => {
            fault.help(format!("if its old value is wanted, set it first and write `\"+{}\"`", first.operand.letter()))
        }
        _ => fault.help(format!("write `\"+{}\"`{others}", first.operand.letter())).fix(edits),
    })
}

fn needs_ampersand<'r>(outputs: &[Role<'r>], inputs: &[Role<'r>]) -> Option<Fault> {
    let early = |output: &Role<'r>| {
        let fault = inputs
            .iter()
            .filter_map(|input| output.written_early(input, outputs.len()))
            .max_by_key(|it| it.severity)?;
        let (sign, letter) = (if output.operand.is_write_only() { '=' } else { '+' }, output.operand.letter());
        let constraint = format!("{sign}&{letter}");
        let help =
            format!("write `\"{constraint}\"`, or compute in a `.reg` of the template's own and write the output last");
        Some((fault.help(help), output.asm.statement.set_constraint(output.operand, &constraint)))
    };
    let (faults, edits): (Vec<_>, Vec<_>) =
        outputs.iter().filter(|it| !it.operand.text.contains('&')).filter_map(early).unzip();
    faults.into_iter().rev().max_by_key(|fault| fault.severity).map(|fault| fault.fix(edits))
}

struct Role<'a> {
    unit: &'a Unit<'a>,
    asm: &'a Asm<'a>,
    body: &'a Body<'a>,
    number: usize,
    operand: &'a Operand<'a>,
}

impl<'a> Role<'a> {
    fn register(&self) -> RegId {
        RegId(self.number as u32)
    }

    fn is_written_by(&self, instruction: &Instruction) -> bool {
        instruction.defs().any(|register| register == self.register())
    }

    fn is_read_by(&self, instruction: &Instruction) -> bool {
        instruction.uses().any(|register| register == self.register())
    }

    fn is_mentioned(&self) -> bool {
        self.body.template.references.iter().any(|(number, _)| *number == self.number)
    }

    fn writes(&self) -> impl Iterator<Item = (usize, &'a Instruction)> {
        self.body.instructions().iter().enumerate().filter(|(_, instruction)| self.is_written_by(instruction))
    }

    /// The first instruction that may read it after the one at `start`.
    fn read_after(&self, start: usize) -> Option<&'a Instruction> {
        firsts(self.body.fragment.body(), Some(start), |it| self.is_read_by(it)).instructions.first().copied()
    }

    fn at(&self, fault: Fault, instruction: &Instruction, label: &str) -> Fault {
        fault.at(self.body.origin_of_register(self.register(), instruction), label)
    }

    fn written_input(&self, outputs: &[Role<'_>]) -> Option<Fault> {
        let (_, write) = self.writes().next()?;
        let fault = fault(Severity::Warning, format!("the input `%{}` is written", self.number));
        let fault = self.at(fault, write, "written here").at(
            self.operand.origin(),
            format!("the compiler takes it that this register still holds `{}`", self.operand.shown()),
        );
        if let Some(unwritten) = outputs.iter().find(|output| output.writes().next().is_none()) {
            return Some(
                fault.help(format!("the output `%{}` is never written; outputs are numbered first", unwritten.number)),
            );
        }
        let fault = fault.help(format!(
            "copy it to a `.reg` of the template's own, or make it an output with `\"+{}\"` if the new value is wanted",
            self.operand.letter()
        ));
        let is_scratch = self.writes().all(|(index, _)| self.read_after(index).is_some()) && self.body.balance == 0;
        Some(if is_scratch && self.body.declarations.iter().all(|it| it.is_in_braces) {
            self.copy_to_scratch(fault)
        } else {
            fault
        })
    }

    fn copy_to_scratch(&self, fault: Fault) -> Fault {
        let (number, ty, statement) =
            (self.number, self.operand.register_type().map_or("", Type::name), self.asm.statement);
        let name = format!("scratch{number}");
        let braces = statement.surround(&format!("{{ .reg .{ty} {name}; mov.{ty} {name}, %{number};"), "}");
        let references = self.body.template.references.iter().filter(|(other, _)| *other == number);
        let is_free = !self.body.code.contains(&name);
        fault.fix(references.map(|(_, origin)| statement.replace(origin, &name).filter(|_| is_free)).chain(braces))
    }

    fn never_written(&self) -> Option<Fault> {
        let label = format!("`{}` is left with whatever the register held", self.operand.shown());
        let help = match self.is_mentioned() {
            true => "the template only reads it: check the operand numbers, or move it to the inputs",
            false => "check the operand numbers: outputs come first, from `%0`",
        };
        let fault = fault(Severity::Warning, format!("the output `%{}` is never written", self.number));
        self.writes().next().is_none().then(|| fault.at(self.operand.origin(), label).help(help))
    }

    fn old_value_matters(&self) -> Option<Fault> {
        let number = self.number;
        let uses = firsts(self.body.fragment.body(), None, |it| self.is_written_by(it) || self.is_read_by(it));
        let read = uses.instructions.iter().find(|it| self.is_read_by(it) && !self.ignores_old_value(it));
        // Different predicates may be each other's opposites.
        let guards = || self.writes().filter_map(|(_, write)| write.guard).map(|guard| guard.predicate);
        let is_certain = guards().min() == guards().max();
        let fault = match read {
            Some(read) => {
                let fault = fault(
                    warning_if(is_certain),
                    format!("the write-only output `%{number}` is read before it is written"),
                );
                self.at(fault, read, "read here")
            }
            None if uses.may_be_none => {
                let is_set = || self.asm.expression(number).is_none_or(|it| self.unit.program.may_hold_value(it));
                let fault = fault(
                    warning_if(is_certain && is_set()),
                    format!("the write-only output `%{number}` is not always written"),
                );
                self.at(fault, self.writes().next()?.1, "this may be skipped")
            }
            None => return None,
        };
        Some(fault.at(
            self.operand.origin(),
            format!("`=` lets the compiler discard the old value of `{}`", self.operand.shown()),
        ))
    }

    /// `xor x, x, x` gives zero, and `wgmma` can be told to leave its accumulators out.
    fn ignores_old_value(&self, instruction: &Instruction) -> bool {
        match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Xor | Opcode::Sub, [_, first, second]) => first == second,
            (Opcode::WgmmaMmaAsync, operands) => {
                let scale = (0..operands.len()).find(|&index| instruction.operand_type(index) == Some(Type::Pred));
                !scale.is_some_and(|index| self.may_be_true(instruction, index))
            }
            _ => false,
        }
    }

    /// Of an operand that is a literal, or a predicate from `setp.ne p, value, 0`. False if it is not known.
    fn may_be_true(&self, instruction: &Instruction, index: usize) -> bool {
        let is_set = |instruction: &Instruction, index: usize| {
            let origin = self.body.origin(instruction.operand_spans[index]);
            let reference = self.body.template.references.iter().find(|(_, other)| *other == origin);
            match reference.map(|(number, _)| &self.asm.statement.operands[*number]) {
                Some(constant) if constant.letter() == "n" => constant.shown() == "1",
                Some(operand) => !matches!(&*operand.shown(), "0" | "false"),
                None => instruction.operands[index] == Written::Immediate(Immediate::Integer(1)),
            }
        };
        let Written::Register(predicate) = instruction.operands[index] else { return is_set(instruction, index) };
        let sets_it =
            |it: &&Instruction| it.opcode == Opcode::Setp && it.has("ne") && it.defs().any(|it| it == predicate);
        self.body.instructions().iter().find(sets_it).is_some_and(|setp| is_set(setp, 1))
    }

    fn written_early(&self, input: &Role<'a>, outputs: usize) -> Option<Fault> {
        if self.operand.register_type() != input.operand.register_type() {
            return None;
        }
        // A copy of the input itself changes nothing if the two share a register.
        let changes = |write: &Instruction| {
            write.opcode != Opcode::Mov || write.operands.get(1) != Some(&Written::Register(input.register()))
        };
        let (write, read) = self
            .writes()
            .filter(|(_, write)| changes(write))
            .find_map(|(index, write)| Some((write, input.read_after(index)?)))?;
        let expressions = self.asm.expression(self.number).zip(self.asm.expression(input.number));
        let feedback = expressions.and_then(|(output, input)| self.unit.program.feedback(self.asm.node, output, input));
        let is_shown = match feedback {
            Some(copy) => self.may_share_at(copy),
            // A `+` operand starts with a value of its own, and shares a register only with that same value.
            None if !self.operand.is_write_only() => return None,
            None => {
                outputs == 1 && self.is_in_kernel(self.asm.node) && read.opcode != Opcode::Setp && !read.effects().reads
            }
        };
        let message =
            format!("the output `%{}` is written before the last read of the input `%{}`", self.number, input.number);
        let fault =
            self.at(fault(warning_if(is_shown), message), write, "the compiler may give both the same register");
        let after_destination = warpcheck_ptx::Span {
            start: read.operand_spans.first().map_or(read.span.start, |it| it.start),
            ..read.span
        };
        let fault = fault.at(
            self.body.origin_of_name(&format!("%{}", input.number), after_destination),
            "this would then read the new value",
        );
        let copy = feedback.filter(|copy| *copy != self.asm.node).map(|copy| self.unit.origin(copy));
        Some(fault.and_at(copy, "the output becomes the input here"))
    }

    /// Outside a kernel's reach, the file is a library, and only a loop that stays a loop shows the fault.
    fn may_share_at(&self, copy: Node<'a>) -> bool {
        let is_rolled = |it: Node<'_>| self.unit.program.source.unrolling(it) != Some(true);
        self.is_in_kernel(copy) || self.unit.program.loops_around(copy).any(is_rolled)
    }

    fn is_in_kernel(&self, node: Node<'_>) -> bool {
        let program = &self.unit.program;
        program.function_of(node).is_some_and(|function| program.functions[function].is_reached_by_kernel)
    }

    /// It is only a hint of a wrong number, unless an instruction takes another input twice.
    fn unused_input(&self, inputs: &[Role<'_>]) -> Option<Fault> {
        if self.is_mentioned() || self.operand.register_type().is_none() {
            return None;
        }
        let twice = |other: &Role<'_>| {
            let has_two = |it: &&Instruction| it.uses().filter(|register| *register == other.register()).count() > 1;
            let instruction = self.body.instructions().iter().find(has_two);
            instruction.filter(|_| other.operand.letter() == self.operand.letter()).map(|it| (other.number, it))
        };
        let is_same_value = inputs.iter().any(|it| it.is_mentioned() && it.operand.shown() == self.operand.shown());
        let repeated = inputs.iter().find_map(twice).filter(|_| !is_same_value && !self.asm.statement.is_from_macro());
        let fault = fault(warning_if(repeated.is_some()), format!("the input `%{}` is never used", self.number))
            .at(self.operand.origin(), format!("`{}` has no effect", self.operand.shown()))
            .help("check the operand numbers, or remove the input");
        Some(match repeated {
            Some((other, it)) => fault.at(self.body.origin(it.span), format!("this takes `%{other}` twice")),
            None => fault,
        })
    }
}
