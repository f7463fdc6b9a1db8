//! Where things lie among generic addresses.

use parking_lot::Mutex;

use crate::Kind;

/// A generic address in a window is the window's base plus an address of that state space.
pub const WINDOW_SIZE: u64 = 0x1000_0000;
/// The low 24 bits of a base are zero, as on a GPU, but the low 32 are not: a generic pointer cast to `unsigned`
/// never passes for an offset.
pub const SHARED_WINDOW: u64 = 0x4100_e000_0000;
pub const LOCAL_WINDOW: u64 = 0x4200_d000_0000;
pub const PARAMETER_WINDOW: u64 = 0x4300_c000_0000;
/// Unlike the others, this window is 4 GiB wide and its objects are ordinary allocations.
pub const CONSTANT_WINDOW: u64 = 0x4400_0000_0000;

/// A range of addresses that Linux leaves alone: above a program's image, and below its heap and libraries.
const GLOBAL: std::ops::Range<u64> = 0x2000_2000_0000..0x4000_0000_0000;
const CONSTANT: std::ops::Range<u64> = CONSTANT_WINDOW + 0x2000_0000..CONSTANT_WINDOW + 0xc000_0000;

/// A multiple of every page size, since host-visible allocations are mapped at their address.
const ALIGNMENT: u64 = 1 << 16;

/// The next free addresses. They belong to the process, because its mappings do.
static NEXT: Mutex<(u64, u64)> = Mutex::new((GLOBAL.start, CONSTANT.start));

/// Whether `address` is in a range that allocations are taken from, where the program has no memory of its own.
pub fn is_device_address(address: u64) -> bool {
    // An address just before the first allocation is one too.
    [GLOBAL, CONSTANT].iter().any(|range| (range.start - WINDOW_SIZE..range.end).contains(&address))
}

/// Takes addresses that no other allocation has had or will have.
pub(crate) fn claim(kind: Kind, size: u64) -> Option<u64> {
    let mut next = NEXT.lock();
    let (next, range) = if kind == Kind::Constant { (&mut next.1, CONSTANT) } else { (&mut next.0, GLOBAL) };
    let base = *next;
    let left = range.end.checked_sub(base)?.checked_sub(size)?;
    // Whole multiples of 4 GiB keep the low 32 bits of allocations distinct, which identifies a truncated pointer.
    // Gaps shrink as the range fills, so that a program can allocate a hundred million times.
    let gap = match (kind, left * 8 / (range.end - range.start)) {
        (Kind::Heap | Kind::Object, _) | (_, 0..=3) => ALIGNMENT,
        (Kind::Constant, _) => 1 << 20,
        (_, 4) => 1 << 26,
        _ => (1 << 33) + (1 << 20),
    };
    *next = (base + size + gap).next_multiple_of(ALIGNMENT);
    Some(base)
}
