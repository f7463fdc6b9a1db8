//! The rules for variables (PTX manual, section 5.4).

use super::Checked;
use crate::{Error, Linkage, Space, Type, Variable};

pub(super) fn check(variable: &Variable) -> Checked {
    let Variable { name, space, linkage, .. } = variable;
    let fault = if variable.ty == Type::Pred {
        "is a predicate, so it must be declared with `.reg`"
    } else if variable.initialiser.is_some() && !matches!(space, Space::Global | Space::Const) {
        "cannot have an initial value; only `.global` and `.const` variables can"
    } else if variable.initialiser.is_some() && *linkage == Linkage::Extern {
        "is `.extern`, so it cannot have an initial value"
    } else if variable.size() > 1 << 48 {
        "is larger than any address space"
    } else {
        return Ok(());
    };
    Err(Error::new(variable.span, format!("`{name}` {fault}")))
}
