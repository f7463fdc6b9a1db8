//! Fences, and the modifiers that say how an access is ordered.

use std::sync::atomic::{self, Ordering};

use warpcheck_events::{Fence, Order, Scope, Strength};
use warpcheck_ptx::{Instruction, Opcode, Space};

use crate::code::Action;
use crate::lower::{Builder, Result};

pub(super) fn order(instruction: &Instruction) -> Option<Order> {
    instruction.modifiers.iter().find_map(|&word| match word {
        "relaxed" => Some(Order::Relaxed),
        "acquire" => Some(Order::Acquire),
        "release" => Some(Order::Release),
        "acq_rel" | "sc" => Some(Order::AcquireRelease),
        _ => None,
    })
}

pub(super) fn scope(instruction: &Instruction) -> Option<Scope> {
    instruction.modifiers.iter().find_map(|&word| match word {
        "cta" => Some(Scope::Block),
        "cluster" => Some(Scope::Cluster),
        "gpu" | "gl" => Some(Scope::Gpu),
        "sys" => Some(Scope::System),
        _ => None,
    })
}

/// Of a load, a store or an atomic.
pub(super) fn strength(instruction: &Instruction) -> Strength {
    let is_atomic = matches!(instruction.opcode, Opcode::Atom | Opcode::Red);
    match order(instruction).or(is_atomic.then_some(Order::Relaxed)) {
        Some(order) => Strength::Strong(order, scope(instruction).unwrap_or(Scope::Gpu)),
        None if instruction.has("volatile") => Strength::Volatile,
        None => Strength::Weak,
    }
}

/// A plain load that gives a compare-and-swap loop its first guess counts as relaxed. The CUDA programming guide builds
/// new atomics that way, and a stale guess only costs a round.
pub(super) fn load_strength(load: &Instruction, following: &[Instruction]) -> Strength {
    const LOOP_LENGTH: usize = 64;
    let (Strength::Weak, [guess, address]) = (strength(load), &load.operands[..]) else { return strength(load) };
    let mut copies = vec![guess];
    for instruction in following.iter().take(LOOP_LENGTH) {
        match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Mov, [to, from]) if copies.contains(&from) => copies.push(to),
            (Opcode::Atom, [_, target, compared, _]) if target == address && copies.contains(&compared) => {
                return Strength::Strong(Order::Relaxed, scope(instruction).unwrap_or(Scope::Gpu));
            }
            _ => {}
        }
    }
    Strength::Weak
}

pub(super) fn is_proxy(instruction: &Instruction) -> bool {
    instruction.modifiers.iter().any(|word| word.starts_with("proxy"))
}

pub(super) fn lower(_: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let fence = if instruction.has("mbarrier_init") {
        Fence::MbarrierInit
    } else if !is_proxy(instruction) {
        Fence::Memory(order(instruction).unwrap_or(Order::AcquireRelease), scope(instruction).unwrap_or(Scope::Gpu))
    } else if instruction.modifiers.iter().any(|word| word.starts_with("async")) {
        let space = instruction.spaces().next();
        Fence::AsyncProxy { shared: space != Some(Space::Global), global: matches!(space, None | Some(Space::Global)) }
    } else {
        // No address has an alias here, and tensor maps are not cached.
        return Ok(super::nothing());
    };
    Ok(Action::run(move |cx| {
        // Other clusters, and the host, run on other cores.
        atomic::fence(Ordering::AcqRel);
        cx.observe(|observer, threads| observer.fence(threads, fence));
        Ok(())
    }))
}
