//! What the device says about itself: an H100's recorded answers, with the limits of the chosen model.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use warpcheck_device::{Code, Error, Model, Result};

use super::device::numbered;
use crate::abi::{In, Out, unknown};
use crate::exports::api;

/// By `CUdevice_attribute`, which the runtime numbers the same way: the name, and the H100's value.
static RECORDED: LazyLock<FxHashMap<u32, (&str, i32)>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut cells = line.split('\t');
        Some((cells.next()?.parse().ok()?, (cells.next()?, cells.next()?.parse().ok()?)))
    };
    include_str!("../../data/h100-attributes.tsv").lines().filter_map(row).collect()
});

/// The fields of `cudaDeviceProp` after `totalGlobalMem`: the name, the versions that have it, the size of an element,
/// and the attribute for each element.
const PROPERTIES: &str = include_str!("../../data/properties.tsv");
const NAME_BYTES: usize = 256;
const TOTAL_MEMORY_OFFSET: usize = 288;

const UUID: [u8; 16] = *b"warpcheck device";
const PCI_BUS_ID: &str = "0000:00:00.0";

api! {
    fn cudaDeviceGetAttribute | cuDeviceGetAttribute(cx, out: Out<i32>, number: u32, ordinal: i32) {
        out.set(attribute(numbered(cx, ordinal)?.model(), number)?)
    }

    fn cudaGetDeviceProperties_13(cx, out: Out<u8>, ordinal: i32) {
        out.set_all(&properties(numbered(cx, ordinal)?.model(), "13", 1008)?)
    }

    fn cudaGetDeviceProperties_v2(cx, out: Out<u8>, ordinal: i32) {
        out.set_all(&properties(numbered(cx, ordinal)?.model(), "12", 1032)?)
    }

    fn cuDeviceGetName(cx, out: Out<u8>, room: i32, ordinal: i32) {
        out.set_text(numbered(cx, ordinal)?.model().name, room.max(0) as usize)
    }

    fn cuDeviceGetUuid | cuDeviceGetUuid_v2(cx, out: Out<[u8; 16]>, ordinal: i32) {
        numbered(cx, ordinal)?;
        out.set(UUID)
    }

    fn cuDeviceTotalMem_v2(cx, out: Out<u64>, ordinal: i32) {
        out.set(numbered(cx, ordinal)?.model().memory_bytes)
    }

    fn cuDeviceComputeCapability(cx, major: Out<u32>, minor: Out<u32>, ordinal: i32) {
        let sm = numbered(cx, ordinal)?.model().sm;
        major.set(sm / 10).and(minor.set(sm % 10))
    }

    fn cudaDeviceGetPCIBusId | cuDeviceGetPCIBusId(cx, out: Out<u8>, room: i32, ordinal: i32) {
        numbered(cx, ordinal)?;
        out.set_text(PCI_BUS_ID, room.max(0) as usize)
    }

    fn cudaDeviceGetByPCIBusId | cuDeviceGetByPCIBusId(cx, out: Out<i32>, id: In<u8>) {
        cx.initialised()?;
        let id = id.text()?;
        if id.contains(':') && id.chars().all(|character| "0:.".contains(character)) {
            return out.set(0);
        }
        Err(Error::refused(Code::InvalidDevice, format!("no device is at `{id}`"), format!("the device is at {PCI_BUS_ID}")))
    }
}

pub fn attribute(model: &Model, number: u32) -> Result<i32> {
    let &(name, recorded) = RECORDED.get(&number).ok_or_else(|| unknown("device attribute", number))?;
    Ok(match name {
        "compute_capability_major" => model.sm / 10,
        "compute_capability_minor" => model.sm % 10,
        "multiprocessor_count" => model.multiprocessors(),
        "max_threads_per_multiprocessor" => model.threads_per_multiprocessor,
        "max_blocks_per_multiprocessor" => model.blocks_per_multiprocessor,
        "max_shared_memory_per_multiprocessor" => model.shared_per_multiprocessor,
        "max_shared_memory_per_block_optin" => model.shared_per_block(),
        "reserved_shared_memory_per_block" => model.reserved_shared,
        "cluster_launch" | "tensor_map_access_supported" => model.has_clusters().into(),
        _ => return Ok(recorded),
    } as i32)
}

/// A `cudaDeviceProp` of this version, which has `size` bytes.
fn properties(model: &Model, version: &str, size: usize) -> Result<Vec<u8>> {
    let mut bytes = model.name.as_bytes().to_vec();
    bytes.resize(NAME_BYTES, 0);
    bytes.extend(UUID);
    bytes.resize(TOTAL_MEMORY_OFFSET, 0);
    bytes.extend(model.memory_bytes.to_le_bytes());
    for line in PROPERTIES.lines() {
        if let [_, versions, width, numbers] = line.split('\t').collect::<Vec<_>>()[..]
            && versions.contains(version)
        {
            let width = width.parse().unwrap_or(4);
            bytes.resize(bytes.len().next_multiple_of(width), 0);
            for number in numbers.split(',').flat_map(str::parse) {
                bytes.extend(&i64::from(attribute(model, number)?).to_le_bytes()[..width]);
            }
        }
    }
    bytes.resize(size, 0);
    Ok(bytes)
}
