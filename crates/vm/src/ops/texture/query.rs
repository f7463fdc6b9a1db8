//! `txq`, `suq` and `istypep`.

use warpcheck_ptx::{Instruction, Opcode, Type};
use warpcheck_report::Unsupported;
use warpcheck_simd::Row;
use warpcheck_texture::Object;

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
            let sizes = Row::from_fn(|lane| match object {
                Some(Object::Texture(texture)) => texture.image.dimensions(cx.word(level, lane))[axis],
                Some(Object::Surface(image)) => image.surface_dimensions()[axis],
                None => 0,
            });
            cx.warp.registers.set(result, sizes);
            Ok(())
        })
    }))
}
