//! Says what can be said when the program crashes, then lets it.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use warpcheck_device::Call;
use warpcheck_report::Message;

use super::session;
use super::stack::Stack;
use crate::api::errors;

pub const SIGNALS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGABRT];

/// The handler allocates and locks, which a crash inside the allocator would make hang.
const SECONDS_TO_EXPLAIN: u32 = 20;

/// Takes the signals that the program has no handler for.
pub fn watch() {
    for signal in SIGNALS {
        // SAFETY: all zeros is a valid action, and the handler has the signature that `SA_SIGINFO` calls for.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = crashed as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESETHAND;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}

extern "C" fn crashed(signal: c_int, info: Option<&libc::siginfo_t>, _context: *mut c_void) {
    // SAFETY: it only sets a timer.
    unsafe { libc::alarm(SECONDS_TO_EXPLAIN) };
    if let Ok(device) = super::started() {
        if let Some(info) = info.filter(|_| signal == libc::SIGSEGV) {
            // SAFETY: this signal comes with an address.
            let address = unsafe { info.si_addr() } as u64;
            let call = Call { name: "host code", origin: Stack::capture().origin() };
            device.explain_host_access(&call, address).map(Message::Finding).into_iter().for_each(session::send);
        }
        errors::report_unfetched();
    }
    // SAFETY: the signal is delivered when this handler returns, and then has its default action.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
