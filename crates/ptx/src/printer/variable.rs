//! Prints declarations of variables.

use std::fmt::{self, Formatter, Write};

use super::{linkage, list, offset};
use crate::{Initial, Linkage, Module, Type, VarId, Variable};

/// `as_extern` announces the variable, whether or not the module defines it later.
pub(super) fn statement(f: &mut Formatter<'_>, module: &Module, id: VarId, as_extern: bool) -> fmt::Result {
    let variable = &module.variables[id.index()];
    f.write_str(linkage(if as_extern { Linkage::Extern } else { variable.linkage }))?;
    declarator(f, variable)?;
    if let Some(values) = variable.initialiser.as_ref().filter(|_| !as_extern) {
        let mut shape = variable.dimensions.clone();
        shape.extend((variable.vector > 1).then_some(u64::from(variable.vector)));
        f.write_str(" = ")?;
        initial_values(f, module, &shape, values)?;
    }
    if let Some(fields) = variable.fields.as_ref().filter(|_| !as_extern) {
        write!(f, " = {fields}")?;
    }
    f.write_char(';')
}

/// From the state space to the dimensions.
pub(super) fn declarator(f: &mut Formatter<'_>, variable: &Variable) -> fmt::Result {
    write!(f, ".{}", variable.space.name())?;
    let unified = variable.unified.map(|[high, low]| format!(".unified({high}, {low})"));
    let attributes: Vec<String> = variable.managed.then(|| ".managed".to_owned()).into_iter().chain(unified).collect();
    if !attributes.is_empty() {
        write!(f, " .attribute({})", attributes.join(", "))?;
    }
    if variable.align != variable.ty.bytes() * variable.vector || !variable.dimensions.is_empty() {
        write!(f, " .align {}", variable.align)?;
    }
    vector_type(f, variable.vector, variable.ty)?;
    if let Some(pointee) = variable.pointee {
        f.write_str(" .ptr")?;
        pointee.space.iter().try_for_each(|space| write!(f, " .{}", space.name()))?;
        pointee.align.iter().try_for_each(|align| write!(f, " .align {align}"))?;
    }
    write!(f, " {}", variable.name)?;
    variable
        .dimensions
        .iter()
        .try_for_each(|&length| if length == 0 { f.write_str("[]") } else { write!(f, "[{length}]") })
}

pub(super) fn vector_type(f: &mut Formatter<'_>, vector: u32, ty: Type) -> fmt::Result {
    if vector > 1 { write!(f, " .v{vector} .{}", ty.name()) } else { write!(f, " .{}", ty.name()) }
}

fn initial_values(f: &mut Formatter<'_>, module: &Module, shape: &[u64], values: &[Initial]) -> fmt::Result {
    let Some((_, row_shape)) = shape.split_first() else {
        return values.iter().try_for_each(|value| initial(f, module, value));
    };
    let row_size = row_shape.iter().fold(1_usize, |size, &length| size.saturating_mul(length as usize));
    f.write_char('{')?;
    list(f, values.chunks(row_size.max(1)), |f, row| initial_values(f, module, row_shape, row))?;
    f.write_char('}')
}

fn initial(f: &mut Formatter<'_>, module: &Module, value: &Initial) -> fmt::Result {
    let (name, mask, bytes, generic) = match *value {
        Initial::Value(value) => return write!(f, "{value}"),
        Initial::Function { function, mask } => (&module.functions[function.index()].name, mask, 0, false),
        Initial::Variable { variable, offset, generic, mask } => {
            (&module.variables[variable.index()].name, mask, offset, generic)
        }
    };
    mask.iter().try_for_each(|mask| write!(f, "{mask:#X}("))?;
    // Before PTX 3.1 there was no `generic`, and a global's name meant the same.
    let is_implied = module.version < (3, 1)
        && matches!(value, Initial::Variable { variable, .. } if module.variables[variable.index()].space == crate::Space::Global);
    if generic && !is_implied {
        write!(f, "generic({name})")?
    } else {
        f.write_str(name)?
    }
    offset(f, bytes)?;
    mask.iter().try_for_each(|_| f.write_char(')'))
}
