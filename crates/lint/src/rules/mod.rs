//! One file for each rule.

mod address_space;
mod bank_conflict;
mod barrier_divergence;
mod dead_code;
mod local_memory;
mod misaligned_access;
mod missed_vectorization;
mod out_of_bounds;
mod truncated_pointer;
mod uncoalesced;
mod uninit_register;
mod unproven_alignment;

use crate::out::Out;
use crate::routine::Routine;

pub(crate) const ALL: &[fn(&Routine<'_>, &mut Out<'_>)] = &[
    address_space::check,
    truncated_pointer::check,
    misaligned_access::check,
    out_of_bounds::check,
    uninit_register::check,
    barrier_divergence::check,
    dead_code::check,
    unproven_alignment::check,
    missed_vectorization::check,
    uncoalesced::check,
    bank_conflict::check,
    local_memory::check,
];
