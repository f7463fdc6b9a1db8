//! Where things lie in the shared, local and parameter spaces. The three ranges do not overlap, so an offset that is
//! used in the wrong space reaches nothing.

use warpcheck_events::SharedObject;
use warpcheck_memory::{CONSTANT_WINDOW, LOCAL_WINDOW, PARAMETER_WINDOW, SHARED_WINDOW};
use warpcheck_ptx::Space;
use warpcheck_report::Unsupported;

use crate::Kernel;

/// A shared address holds its block's rank in the cluster from this bit up, as on an H100.
pub(crate) const RANK_SHIFT: u32 = 24;
/// An H100 keeps the first KiB of each block's shared memory for itself.
pub(crate) const SHARED_START: u32 = 1024;
pub(crate) const LOCAL_START: u32 = 0x0080_0000;
pub(crate) const PARAMETER_START: u32 = 0x00a0_0000;

/// Pointers to local arrays travel through calls and memory, where analysis loses them. So each carries its array's tag
/// in these bits, which the address itself does not need.
pub(super) const TAG_BITS: u32 = 0x0f00_0000;

/// The tag of the array with this index in its frame. It is never zero.
pub(crate) fn array_tag(index: usize) -> u32 {
    (index as u32 % 15 + 1) << TAG_BITS.trailing_zeros()
}

/// What a matrix descriptor can address.
const SHARED_END: u64 = 256 << 10;
/// Triton's kernels count on this without declaring it.
const DYNAMIC_ALIGN: u64 = 1024;

/// What `cvta` adds to an address of this space.
pub(crate) fn window_of(space: Space) -> u64 {
    match space {
        Space::Global | Space::Tex => 0,
        Space::Shared | Space::SharedCluster => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        Space::Const => CONSTANT_WINDOW,
        Space::Param => PARAMETER_WINDOW,
    }
}

/// The kernel's shared variables and then its dynamic shared memory, with the widest red zones that fit.
pub(crate) fn place_shared(kernel: &Kernel, dynamic: u32) -> Result<Vec<SharedObject>, Unsupported> {
    let placed = [(1024, 128), (128, 128), (16, 16), (0, 1)].into_iter().find_map(|(red_zone, least_align)| {
        let mut objects = Vec::new();
        let mut next = u64::from(SHARED_START);
        let mut place = |size: u32, align: u64, description: String, name: &str| {
            let offset = next.next_multiple_of(align);
            next = offset + u64::from(size) + red_zone;
            let key = format!("shared object {} `{name}` of {}", objects.len(), kernel.name);
            objects.push(SharedObject { offset: offset as u32, size, description, key });
        };
        for variable in &kernel.shared {
            let noun = if variable.is_array { "array" } else { "variable" };
            let description = format!("the {}-byte shared {noun} `{}`", variable.size, variable.name);
            place(variable.size, variable.align.max(least_align).into(), description, &variable.name);
        }
        let name = kernel.dynamic_shared.as_deref();
        let suffix = name.map(|name| format!(" `{name}`")).unwrap_or_default();
        let description = format!("the {dynamic} bytes of dynamic shared memory{suffix}");
        place(dynamic, DYNAMIC_ALIGN, description, name.unwrap_or_default());
        (next - red_zone <= SHARED_END).then_some(objects)
    });
    placed.ok_or_else(|| Unsupported::new(format!("{} needs more than 256 KiB of shared memory", kernel.name)))
}
