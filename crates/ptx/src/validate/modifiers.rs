//! Says why an instruction's modifiers fit none of its forms.

use crate::table::Form;
use crate::table::modifiers::{Fit, type_of_word};
use crate::{Error, Instruction};

pub(super) fn explain(instruction: &Instruction) -> Error {
    let (modifiers, mnemonic) = (&instruction.modifiers, instruction.mnemonic());
    let (form, fit, _) = nearest(instruction);
    let message = if let Some(&stray) = fit.strays.first() {
        format!("`.{}` does not go with the other modifiers of `{mnemonic}`", modifiers[stray])
    } else {
        let choices: Vec<&str> = form.slots[fit.missing.trailing_zeros() as usize].words().collect();
        format!("`{mnemonic}` needs {}`.{}`", if choices.len() > 1 { "one of " } else { "" }, choices.join("`, `."))
    };
    Error::new(instruction.span, message).help(current_form(instruction))
}

pub(super) fn current_form(instruction: &Instruction) -> String {
    format!("the nearest form is `{}`", nearest(instruction).2)
}

/// The nearest form that is still in use, and its syntax. The types are the likeliest to be what was meant.
fn nearest(instruction: &Instruction) -> (&'static Form, Fit, String) {
    let modifiers = &instruction.modifiers;
    let forms = instruction.opcode.definition().forms.iter().zip(instruction.opcode.syntax());
    let current =
        forms.filter(|(form, _)| form.until.is_none()).map(|(form, syntax)| (form, form.fit(modifiers), syntax));
    let stray_types = |fit: &Fit| fit.strays.iter().filter(|&&stray| type_of_word(modifiers[stray]).is_some()).count();
    current.min_by_key(|(_, fit, _)| (stray_types(fit), fit.distance())).expect("every instruction has a current form")
}
