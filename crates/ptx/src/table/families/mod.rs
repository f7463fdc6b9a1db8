//! The table's entries, one file for each family of instructions.

mod bits;
mod compare;
mod control;
mod convert;
mod copy;
mod float;
mod integer;
mod matrix;
mod memory;
mod sync;
mod tensor_memory;
mod texture;
mod video;
mod warp;

pub(super) const ALL: &[&[super::Entry]] = &[
    bits::ENTRIES,
    compare::ENTRIES,
    control::ENTRIES,
    convert::ENTRIES,
    copy::ENTRIES,
    float::ENTRIES,
    integer::ENTRIES,
    matrix::ENTRIES,
    memory::ENTRIES,
    sync::ENTRIES,
    tensor_memory::ENTRIES,
    texture::ENTRIES,
    video::ENTRIES,
    warp::ENTRIES,
];
