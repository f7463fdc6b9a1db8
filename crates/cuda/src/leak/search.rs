//! Searches the process for words that point into blocks. Any doubt counts as a pointer, so no leak is made up.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use warpcheck_device::Device;
use warpcheck_memory::Allocation;

use super::heap;
use crate::process::objects::page_size;
use crate::process::program_threads;

const WORD: usize = size_of::<usize>();
const CHUNK: usize = 1 << 20;
/// In a mapping as large as this, only the chunks that have a page in memory are read.
const SPARSE: usize = 256 << 20;
/// A sanitizer's shadow memory is larger, and holds no pointers.
const LARGEST_MAPPING: usize = 1 << 40;
/// An inaccessible mapping of at most this size guards a thread's stack.
const LARGEST_GUARD: usize = 64 << 10;

fn is_main_thread() -> bool {
    // SAFETY: these only return numbers.
    unsafe { libc::gettid() == libc::getpid() }
}

/// An interpreter keeps addresses in forms of its own, and takes its heap apart before it exits.
pub fn is_futile() -> bool {
    // SAFETY: the names are C strings, and the results are not used.
    let is_defined = |name: &std::ffi::CStr| !unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.is_null();
    [c"Py_IsInitialized", c"jl_is_initialized", c"JNI_CreateJavaVM"].into_iter().any(is_defined)
}

/// The ids of the `blocks`, which are in order of address, that nothing points into.
pub fn unreferenced(device: &Device, blocks: &[Arc<Allocation>], main_has_returned: bool) -> FxHashSet<u64> {
    let live_stack = 0usize;
    let stack_floor = match (is_main_thread(), main_has_returned) {
        (false, _) => 0,
        (true, true) => usize::MAX,
        (true, false) => &raw const live_stack as usize,
    };
    heap::wipe_freed();
    let referenced = referenced(device, blocks, stack_floor);
    let lost = |referenced: Vec<bool>| blocks.iter().zip(referenced).filter(|(_, is_referenced)| !is_referenced);
    referenced.into_iter().flat_map(lost).map(|(block, _)| block.region.id).collect()
}

fn referenced(device: &Device, blocks: &[Arc<Allocation>], stack_floor: usize) -> io::Result<Vec<bool>> {
    let mut search = Search {
        // Reading through the file is safe while other threads unmap things.
        memory: File::open("/proc/self/mem")?,
        // A pointer just past the end counts, as an allocator that has handed out all of a block may hold only that.
        blocks: blocks
            .iter()
            .map(|it| it.region.base as usize..(it.region.base + it.region.size) as usize + 1)
            .collect(),
        referenced: vec![false; blocks.len()],
        buffer: vec![0; CHUNK + 2 * WORD],
    };
    // With no other thread of the program alive, the other stacks are the device's, or left over from finished threads.
    let other_stacks_are_dead = stack_floor != 0 && program_threads() == 1;
    let mut guard_end = 0;
    for line in String::from_utf8_lossy(&fs::read("/proc/self/maps")?).lines() {
        let Some((range, permissions)) = mapping(line) else { continue };
        if permissions.starts_with("---") && range.len() <= LARGEST_GUARD {
            guard_end = range.end;
        } else if line.ends_with("[stack]") {
            search.scan(range.start.max(stack_floor).min(range.end)..range.end, false);
        } else if permissions.starts_with("rw") && range.len() < LARGEST_MAPPING {
            search.scan(range.clone(), other_stacks_are_dead && range.start == guard_end);
        }
    }
    // Small blocks of device memory lie in our part of the heap, which was passed over.
    for block in device.memory().live().iter().filter(|block| block.region.size < SPARSE as u64) {
        search.scan(block.data.host_range(), false);
    }
    Ok(search.referenced)
}

fn mapping(line: &str) -> Option<(Range<usize>, &str)> {
    let (start, rest) = line.split_once('-')?;
    let (end, permissions) = rest.split_once(' ')?;
    Some((usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?, permissions))
}

struct Search {
    memory: File,
    blocks: Vec<Range<usize>>,
    referenced: Vec<bool>,
    buffer: Vec<u8>,
}

impl Search {
    /// A range that `starts_with_dead_stack` may go on into other memory, since the kernel merges mappings.
    fn scan(&mut self, range: Range<usize>, mut starts_with_dead_stack: bool) {
        let mut found = FxHashSet::default();
        let mut at = range.start.next_multiple_of(WORD);
        while at + WORD <= range.end && self.referenced.contains(&false) {
            let (start, end) = (at, range.end.min(at + CHUNK));
            let is_worth_reading = range.len() < SPARSE || is_resident(start..end);
            let buffer = &mut self.buffer[..(range.end - start).min(CHUNK + 2 * WORD)];
            let read = if is_worth_reading { self.memory.read_at(buffer, start as u64).unwrap_or(0) } else { 0 };
            let words = buffer[..read].as_chunks().0;
            let word = |address: usize| words.get((address - start) / WORD).map_or(0, |it| usize::from_ne_bytes(*it));
            while at + WORD <= end.min(start + read) {
                let value = word(at);
                if let Some(end) = heap::end_of_ours(at, [value, word(at + WORD)]) {
                    at = end.min(range.end).next_multiple_of(WORD);
                    continue;
                }
                // glibc ends a stack with the thread's record, whose first and third words point to itself.
                if starts_with_dead_stack && value == at && word(at + 2 * WORD) == at {
                    starts_with_dead_stack = false;
                    found.clear();
                }
                if value >= self.blocks[0].start {
                    let block = self.blocks.partition_point(|block| block.start <= value) - 1;
                    found.extend(self.blocks[block].contains(&value).then_some(block));
                }
                at += WORD;
            }
            at = at.max(end);
        }
        found.into_iter().for_each(|block| self.referenced[block] = true);
    }
}

fn is_resident(range: Range<usize>) -> bool {
    let start = range.start - range.start % page_size();
    let mut pages = vec![0u8; (range.end - start).div_ceil(page_size())];
    // SAFETY: the vector has a byte for each page.
    let status = unsafe { libc::mincore(start as _, range.end - start, pages.as_mut_ptr()) };
    status != 0 || pages.iter().any(|page| page & 1 != 0)
}
