//! Statuses, their names, and each thread's last error.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};
use std::mem;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpcheck_device::Code;
use warpcheck_report::{Finding, Message, Severity};

use crate::abi::{Out, unknown};
use crate::exports::api;
use crate::process::{redirect, session};

type Table = LazyLock<FxHashMap<u32, (CString, CString)>>;

static RUNTIME: Table = LazyLock::new(|| read_table(include_str!("../../data/runtime-errors.tsv")));
static DRIVER: Table = LazyLock::new(|| read_table(include_str!("../../data/driver-errors.tsv")));

const UNRECOGNISED: &CStr = c"unrecognized error code";

/// Failed launches whose error has not been fetched, each with its thread.
static UNFETCHED: Mutex<Vec<(usize, Finding)>> = Mutex::new(Vec::new());

thread_local! {
    static LAST: Cell<u32> = const { Cell::new(0) };
}

api! {
    plain: cudaGetLastError, cudaPeekAtLastError, cudaGetErrorName, cudaGetErrorString;

    fn cuGetErrorName | cuGetErrorString(cx, status: u32, out: Out<*const c_char>) {
        out.set(std::ptr::null())?;
        let (name, text) = describe(false, status).ok_or_else(|| unknown("CUresult", status))?;
        out.set(if cx.name().ends_with("Name") { name } else { text }.as_ptr())
    }
}

extern "C" fn cudaGetLastError() -> u32 {
    let status = cudaPeekAtLastError();
    LAST.set(0);
    status
}

extern "C" fn cudaPeekAtLastError() -> u32 {
    let fetched: Vec<_> = UNFETCHED.lock().extract_if(.., |(owner, _)| *owner == this_thread()).collect();
    fetched.into_iter().for_each(|(_, note)| session::send(Message::Finding(note)));
    LAST.get()
}

extern "C" fn cudaGetErrorName(status: u32) -> *const c_char {
    describe(true, status).map_or(UNRECOGNISED, |(name, _)| name).as_ptr()
}

extern "C" fn cudaGetErrorString(status: u32) -> *const c_char {
    describe(true, status).map_or(UNRECOGNISED, |(_, text)| text).as_ptr()
}

/// The number that the runtime, or the driver, has for `code`.
pub fn status(code: Code, is_runtime: bool) -> u32 {
    (match code {
        Code::InvalidConfiguration if !is_runtime || redirect::runtime_major() >= 13 => Code::InvalidValue,
        Code::InvalidPitch | Code::InvalidDirection if !is_runtime => Code::InvalidValue,
        Code::InvalidDeviceFunction if !is_runtime => Code::InvalidHandle,
        code => code,
    }) as u32
}

/// A status's name and text.
pub fn describe(is_runtime: bool, status: u32) -> Option<(&'static CStr, &'static CStr)> {
    let table = if is_runtime { &RUNTIME } else { &DRIVER };
    table.get(&status).map(|(name, text)| (name.as_c_str(), text.as_c_str()))
}

fn read_table(text: &str) -> FxHashMap<u32, (CString, CString)> {
    let row = |line: &str| {
        let mut cells = line.split('\t');
        Some((cells.next()?.parse().ok()?, (CString::new(cells.next()?).ok()?, CString::new(cells.next()?).ok()?)))
    };
    text.lines().filter_map(row).collect()
}

pub fn set_last(status: u32) {
    LAST.set(status);
}

/// A failed launch is a note once its thread fetches the error, and an error if it never does.
pub fn hold_until_fetched(note: Finding) {
    let (mut held, thread) = (UNFETCHED.lock(), this_thread());
    match held.iter_mut().find(|(owner, old)| *owner == thread && old.locations == note.locations) {
        Some((_, old)) => old.count += 1,
        None => held.push((thread, note)),
    }
}

pub fn report_unfetched() {
    for (_, note) in mem::take(&mut *UNFETCHED.lock()) {
        let why = "the kernel did not run, and only cudaGetLastError would have told the program, which never calls it";
        session::send(Message::Finding(Finding { severity: Severity::Error, ..note.note(why) }));
    }
}

fn this_thread() -> usize {
    LAST.with(|last| last.as_ptr() as usize)
}
