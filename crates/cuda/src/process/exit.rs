//! What happens as the process ends.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{panic, ptr};

use warpcheck_report::{Message, Unsupported};

use super::session;
use crate::api::errors;
use crate::leak;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Called before any constructor of the program, so that the handler runs after all its destructors.
pub fn watch() {
    panic::set_hook(Box::new(|panic| {
        session::send(Message::Unsupported(Unsupported::new(format!("a fault in warpcheck itself: {panic}"))));
        give_up()
    }));
    // SAFETY: a preloaded library is never unloaded, so the handler stays valid.
    unsafe { on_exit(at_exit, ptr::null_mut()) };
    leak::watch();
}

pub fn watch_forks(in_child: fn()) {
    static IN_CHILD: OnceLock<fn()> = OnceLock::new();
    extern "C" fn forked() {
        IN_CHILD.get().inspect(|handler| handler());
    }
    IN_CHILD.get_or_init(|| in_child);
    // SAFETY: as in `watch`.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let Ok(device) = super::started() else { return };
    device.finish();
    errors::report_unfetched();
    // A program that gives up over a fault leaves its blocks behind, and that is no second fault.
    if !device.has_failed() && !(status != 0 && session::has_errors()) {
        leak::report(device);
    }
}

/// Ends the process with the status for "warpcheck could not do the job", keeping what the program has printed.
pub fn give_up() -> ! {
    // SAFETY: flushing every stream and ending the process need nothing of the caller.
    unsafe {
        libc::fflush(ptr::null_mut());
        libc::_exit(2)
    }
}
