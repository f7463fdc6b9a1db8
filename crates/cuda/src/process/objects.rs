//! The executable and the shared libraries of this process.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{env, slice};

use memmap2::Mmap;
use parking_lot::Mutex;

pub struct Object {
    pub path: PathBuf,
    /// What the loader has added to the addresses in the file.
    pub bias: usize,
    pub span: Range<usize>,
}

struct Seen {
    /// Oldest first. An unloaded object stays, since a report may still need its lines.
    objects: Vec<Arc<Object>>,
    /// How many objects the loader had added and removed at the last look.
    counts: (u64, u64),
}

static SEEN: Mutex<Seen> = Mutex::new(Seen { objects: Vec::new(), counts: (0, 0) });

/// The objects that may have been loaded since the last call.
pub fn newly_loaded() -> Vec<Arc<Object>> {
    let mut seen = SEEN.lock();
    let (before, mut found) = (seen.counts, Vec::new());
    for_each_loaded(&mut |info| {
        seen.counts = (info.dlpi_adds, info.dlpi_subs);
        if seen.counts == before {
            return false;
        }
        let object = Object::read(info);
        let is_same = |old: &&Arc<Object>| old.span == object.span && old.path.file_name() == object.path.file_name();
        match seen.objects.iter().rev().find(is_same).cloned() {
            // It may have been unloaded, and loaded again at the same address.
            Some(old) if info.dlpi_subs != before.1 => found.push(old),
            Some(_) => {}
            None => {
                let object = Arc::new(object);
                seen.objects.push(object.clone());
                found.push(object);
            }
        }
        true
    });
    found
}

pub fn at(address: usize) -> Option<Arc<Object>> {
    SEEN.lock().objects.iter().rev().find(|object| object.span.contains(&address)).cloned()
}

/// What reports call the object that holds `address`.
pub fn name_at(address: usize) -> String {
    at(address).map_or("the program".into(), |object| format!("`{}`", object.name()))
}

pub fn page_size() -> usize {
    // SAFETY: it only reads a constant.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Stops when `visit` returns false.
fn for_each_loaded(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _size: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer that is given below.
        c_int::from(unsafe { !(*visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>())(&*info) })
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

impl Object {
    fn read(info: &libc::dl_phdr_info) -> Object {
        // SAFETY: the loader's record has a name, and this many program headers.
        let (name, headers) =
            unsafe { (CStr::from_ptr(info.dlpi_name), slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into())) };
        let name = Path::new(OsStr::from_bytes(name.to_bytes()));
        let path = if name.as_os_str().is_empty() { env::current_exe() } else { path::absolute(name) };
        let segments = || headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let start = segments().map(|segment| segment.p_vaddr).min().unwrap_or(0) as usize;
        let end = segments().map(|segment| segment.p_vaddr + segment.p_memsz).max().unwrap_or(0) as usize;
        let bias = info.dlpi_addr as usize;
        Object { path: path.unwrap_or_default(), bias, span: bias.wrapping_add(start)..bias.wrapping_add(end) }
    }

    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    /// `None` if it has no file, like the kernel's own object.
    pub fn file(&self) -> Option<Mmap> {
        // SAFETY: the loader has mapped the same file, so changing it would already break the process.
        unsafe { Mmap::map(&File::open(&self.path).ok()?) }.ok()
    }

    pub fn is_ours(&self) -> bool {
        self.span.contains(&(page_size as *const () as usize))
    }

    /// Whether it is part of the C or C++ library, in whose frames a user has no interest.
    pub fn is_system(&self) -> bool {
        let name = self.name();
        ["libc.so", "libc-2", "libpthread", "libstdc++", "libgomp", "ld-"].iter().any(|start| name.starts_with(start))
    }
}
