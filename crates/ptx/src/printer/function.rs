//! Prints functions.

use std::fmt::{self, Formatter, Write};

use super::instruction::Names;
use super::{linkage, list, variable};
use crate::{Directive, FuncId, Function, Label, LabelKind, Module, Parameter, Tuning};

pub(super) fn declaration(f: &mut Formatter<'_>, module: &Module, id: FuncId) -> fmt::Result {
    header(f, module, &module.functions[id.index()])?;
    f.write_char(';')
}

pub(super) fn definition(f: &mut Formatter<'_>, module: &Module, id: FuncId) -> fmt::Result {
    let function = &module.functions[id.index()];
    header(f, module, function)?;
    f.write_str("\n{\n")?;
    let mut directives = function.directives.iter().peekable();
    for position in 0..=function.instructions.len() {
        let mut is_implied = false;
        while let Some((_, next)) = directives.next_if(|(before, _)| before.index() == position) {
            is_implied |= *next == Directive::Implied;
            directive(f, module, function, next)?;
        }
        if let Some(instruction) = function.instructions.get(position).filter(|_| !is_implied) {
            f.write_char('\t')?;
            Names { module, function }.instruction(f, instruction)?;
            f.write_char('\n')?;
        }
    }
    f.write_char('}')
}

fn header(f: &mut Formatter<'_>, module: &Module, function: &Function) -> fmt::Result {
    write!(f, "{}{} ", linkage(function.linkage), if function.is_kernel { ".entry" } else { ".func" })?;
    function.unified.iter().try_for_each(|[high, low]| write!(f, ".attribute(.unified({high}, {low})) "))?;
    if !function.results.is_empty() {
        parameters(f, module, function, &function.results)?;
        f.write_char(' ')?;
    }
    f.write_str(&function.name)?;
    parameters(f, module, function, &function.parameters)?;
    tuning(f, &function.tuning)
}

fn parameters(f: &mut Formatter<'_>, module: &Module, function: &Function, parameters: &[Parameter]) -> fmt::Result {
    // A vector register appears as its elements, `v.x`, `v.y` and so on.
    let continues_vector = |_: &Parameter, next: &Parameter| matches!(next, Parameter::Register(id) if matches!(function.registers[id.index()].name.split_once('.'), Some((_, "y" | "z" | "w"))));
    f.write_char('(')?;
    list(f, parameters.chunk_by(continues_vector), |f, elements| match elements[0] {
        Parameter::Variable(id) => variable::declarator(f, &module.variables[id.index()]),
        Parameter::Register(id) => {
            let register = &function.registers[id.index()];
            f.write_str(".reg")?;
            variable::vector_type(f, elements.len() as u32, register.ty)?;
            write!(f, " {}", register.name.trim_end_matches(".x"))
        }
    })?;
    f.write_char(')')
}

fn tuning(f: &mut Formatter<'_>, tuning: &Tuning) -> fmt::Result {
    let extents = [
        ("maxntid", tuning.max_threads),
        ("reqntid", tuning.required_threads),
        ("reqnctapercluster", tuning.required_cluster),
    ];
    for (name, extents) in extents {
        extents.iter().try_for_each(|[x, y, z]| write!(f, "\n.{name} {x}, {y}, {z}"))?;
    }
    let numbers = [
        ("maxclusterrank", tuning.max_cluster_rank),
        ("maxnreg", tuning.max_registers),
        ("minnctapersm", tuning.min_blocks),
    ];
    for (name, number) in numbers {
        number.iter().try_for_each(|number| write!(f, "\n.{name} {number}"))?;
    }
    let flags = [(".explicitcluster", tuning.explicit_cluster), (".blocksareclusters", tuning.blocks_are_clusters)];
    let set_flags = flags.into_iter().filter(|&(_, is_set)| is_set).map(|(name, _)| name);
    set_flags.chain(tuning.hints.iter().map(String::as_str)).try_for_each(|text| write!(f, "\n{text}"))
}

fn directive(f: &mut Formatter<'_>, module: &Module, function: &Function, directive: &Directive) -> fmt::Result {
    if !matches!(directive, Directive::Label(_) | Directive::Implied) {
        f.write_char('\t')?;
    }
    match directive {
        Directive::Implied => return Ok(()),
        Directive::OpenScope => f.write_char('{')?,
        Directive::CloseScope => f.write_char('}')?,
        Directive::Registers { name, ty, vector, count } => {
            f.write_str(".reg")?;
            variable::vector_type(f, *vector, *ty)?;
            write!(f, " {name}")?;
            count.iter().try_for_each(|count| write!(f, "<{count}>"))?;
            f.write_char(';')?;
        }
        Directive::Variable(id) => variable::statement(f, module, *id, false)?,
        Directive::Function(id) => declaration(f, module, *id)?,
        Directive::Label(id) => label(f, module, function, &function.labels[id.index()])?,
        Directive::Loc { loc, function_name } => {
            let loc = &module.locs[loc.index()];
            write!(f, ".loc {} {} {}", loc.file, loc.line, loc.column)?;
            if let (Some(name), Some(call)) = (function_name, loc.inlined_at) {
                let call = &module.locs[call.index()];
                write!(f, ", function_name {name}, inlined_at {} {} {}", call.file, call.line, call.column)?;
            }
        }
        Directive::Verbatim(text) => f.write_str(text)?,
    }
    f.write_char('\n')
}

fn label(f: &mut Formatter<'_>, module: &Module, function: &Function, label: &Label) -> fmt::Result {
    write!(f, "{}:", label.name)?;
    match &label.kind {
        LabelKind::Code(_) => return Ok(()),
        LabelKind::BranchTargets(targets) => {
            f.write_str(" .branchtargets ")?;
            list(f, targets, |f, target| f.write_str(&function.labels[target.index()].name))?;
        }
        LabelKind::CallTargets(targets) => {
            f.write_str(" .calltargets ")?;
            list(f, targets, |f, target| f.write_str(&module.functions[target.index()].name))?;
        }
        LabelKind::Prototype(text) => write!(f, " .callprototype {text}")?,
    }
    f.write_char(';')
}
