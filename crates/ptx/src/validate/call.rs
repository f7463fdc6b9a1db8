//! A call's operands, which depend on the function that it calls (PTX manual, section 9.7.12).

use super::{Check, Checked};
use crate::{Error, Label, LabelKind, Operand, Parameter};

impl Check<'_> {
    pub(super) fn call(&self) -> Checked {
        let (operands, spans) = (&self.instruction.operands, &self.instruction.operand_spans);
        if operands[0].parts().iter().any(|result| matches!(result, Operand::Immediate(_) | Operand::Special(_))) {
            return Err(Error::new(spans[0], "a result must be a register or a `.param` variable"));
        }
        let callee = match (&operands[1], operands.get(3)) {
            (Operand::Function(callee), _) => &self.module.functions[callee.index()],
            (Operand::Register(pointer), _) if self.type_of(*pointer).is_none() => return Ok(()),
            (Operand::Register(_), Some(Operand::Variable(..))) => return Ok(()),
            (Operand::Register(_), Some(Operand::Label(label)))
                if describes_callees(&self.function.labels[label.index()]) =>
            {
                return Ok(());
            }
            (Operand::Register(_), _) => {
                return Err(
                    self.error("a call through a pointer must end with its prototype or its list of targets".into())
                );
            }
            _ => return Err(Error::new(spans[1], "only a function, or a register that points to one, can be called")),
        };
        if callee.is_kernel {
            return Err(Error::new(spans[1], format!("`{}` is a kernel, which cannot be called", callee.name)));
        }
        for (list, declared, noun) in [(0, &callee.results, "result"), (2, &callee.parameters, "argument")] {
            let count = |operand: &Operand| operand.parts().len().max(1);
            let given: usize = operands[list].parts().iter().map(count).sum();
            // An array of no fixed length, which holds variable arguments, may be left out.
            let is_open = |last: &Parameter| matches!(last, Parameter::Variable(id) if self.module.variables[id.index()].size() == 0);
            let least = declared.len() - usize::from(declared.last().is_some_and(is_open));
            if given < least || operands[list].parts().len() > declared.len() {
                let plural = if declared.len() == 1 { "" } else { "s" };
                return Err(self.error(format!(
                    "`{}` has {} {noun}{plural}, but this call has {given}",
                    callee.name,
                    declared.len()
                )));
            }
        }
        Ok(())
    }
}

/// A label with no name is missing, which the parser has already reported.
fn describes_callees(label: &Label) -> bool {
    label.name.is_empty() || matches!(label.kind, LabelKind::Prototype(_) | LabelKind::CallTargets(_))
}
