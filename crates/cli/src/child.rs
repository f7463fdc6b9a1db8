//! Watches over the user's process, so that the report is written however it ends.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rustix::process::{self, Pid, Signal};
use rustix::termios;

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Requests to stop go to the program, and warpcheck outlives them.
const PASSED_ON: [Signal; 2] = [Signal::INT, Signal::TERM];

pub struct Supervisor {
    /// The number of a signal that has not been passed on yet, or 0.
    pending: Arc<AtomicUsize>,
    interrupted: bool,
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        let pending = Arc::new(AtomicUsize::new(0));
        for signal in PASSED_ON.map(Signal::as_raw) {
            signal_hook::flag::register_usize(signal, pending.clone(), signal as usize)?;
        }
        Ok(Self { pending, interrupted: false })
    }

    /// Whether the user has asked to stop.
    pub fn interrupted(&self) -> bool {
        self.interrupted
    }

    /// Calls `poll` often while the process runs, and once more after it has ended.
    pub fn wait(&mut self, mut child: Child, mut poll: impl FnMut() -> io::Result<()>) -> io::Result<ExitStatus> {
        loop {
            let status = child.try_wait()?;
            poll()?;
            let signal = Signal::from_named_raw(self.pending.swap(0, Ordering::Relaxed) as i32);
            self.interrupted |= signal.is_some();
            match (status, signal) {
                (Some(status), _) => return Ok(status),
                // Ctrl-C has already reached the whole foreground group.
                (None, Some(Signal::INT)) if in_foreground() => {}
                (None, Some(signal)) => process::kill_process(Pid::from_child(&child), signal)?,
                (None, None) => thread::sleep(POLL_INTERVAL),
            }
        }
    }
}

/// The process dies with warpcheck, so that a time limit's SIGKILL leaves no kernel spinning.
#[allow(unsafe_code)]
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let die_with_parent = || Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(die_with_parent) }.spawn()
}

fn in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| termios::tcgetpgrp(terminal) == Ok(process::getpgrp()))
}
