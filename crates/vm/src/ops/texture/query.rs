//! `txq`, `suq` and `istypep`.

use warpcheck_ptx::{Instruction, Opcode, Type};
use warpcheck_report::Unsupported;
use warpcheck_simd::Row;

use super::object::Handle;
use super::words;
use crate::code::Action;
use crate::lower::{Builder, Result};

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let [result, handle, level @ ..] = &instruction.operands[..] else { return builder.refuse() };
    if instruction.opcode == Opcode::Istypep {
        // It asks for a reference, and on the card an object is none.
        let result = builder.result(result, Type::Pred)?;
        return Ok(Action::Compute(Box::new(move |registers| registers.set(result, Row::ZERO))));
    }
    let Some(axis) = ["width", "height", "depth"].iter().position(|name| instruction.has(name)) else {
        let name = instruction.mnemonic();
        return Err(Unsupported::new(format!("`{name}` is not supported: an H100's driver does not load it either")));
    };
    let (handle, [level]) = (Handle::bind(builder, instruction, handle)?, words(builder, level, level.len())?);
    let result = builder.result(result, Type::B32)?;
    Ok(Action::run(move |cx| {
        handle.visit(cx, None, |cx, object| {
            let sizes = Row::from_fn(|lane| object.map_or(0, |it| it.image().dimensions(cx.word(level, lane))[axis]));
            cx.warp.registers.set(result, sizes);
            Ok(())
        })
    }))
}
