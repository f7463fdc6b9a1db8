//! Contexts. They share the one device, and differ only in which allocations end with them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

use parking_lot::Mutex;
use warpcheck_device::{Call, Code, Device, Error, Result};

use crate::abi::Handle;
use crate::{api, libraries};

pub const PRIMARY: Handle = 0x4800_0000_0000;

struct Contexts {
    /// The flags of each context that has not been destroyed.
    live: BTreeMap<Handle, u32>,
    created: u64,
    primary_flags: u32,
    primary_retains: u64,
    /// The runtime keeps the primary context, however often the program releases it.
    runtime_retains: bool,
}

static CONTEXTS: Mutex<Contexts> = Mutex::new(Contexts {
    live: BTreeMap::new(),
    created: 0,
    primary_flags: 0,
    primary_retains: 0,
    runtime_retains: false,
});

thread_local! {
    /// Never dropped, since a program's destructors call the API after those of its thread have run.
    static STACK: ManuallyDrop<RefCell<Vec<Handle>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn stack<T>(access: impl FnOnce(&mut Vec<Handle>) -> T) -> T {
    STACK.with(|stack| access(&mut stack.borrow_mut()))
}

/// The top of this thread's stack, even if it has been destroyed.
pub fn top() -> Option<Handle> {
    stack(|stack| stack.last().copied())
}

pub fn current() -> Result<Handle> {
    let context = top().ok_or_else(none_current)?;
    if CONTEXTS.lock().live.contains_key(&context) {
        return Ok(context);
    }
    let help = "destroy or release the context after its last use";
    Err(Error::refused(Code::ContextDestroyed, "the current context has been destroyed", help))
}

fn none_current() -> Error {
    let help = "call cuDevicePrimaryCtxRetain, then cuCtxSetCurrent on each thread that uses the driver";
    Error::refused(Code::InvalidContext, "this thread has no current context", help)
}

/// Refuses a handle that names no context. The primary one's stays valid while it is inactive.
pub fn check(context: Handle) -> Result<Handle> {
    if context == PRIMARY || CONTEXTS.lock().live.contains_key(&context) {
        return Ok(context);
    }
    let cause = "the context has been destroyed, or was never created";
    Err(Error::refused(Code::InvalidContext, cause, "pass a context from cuCtxCreate or cuDevicePrimaryCtxRetain"))
}

/// Null stands for the current context.
pub fn or_current(context: Handle) -> Result<Handle> {
    if context == 0 { current() } else { check(context) }
}

pub fn push(context: Handle) {
    stack(|stack| stack.push(context));
}

pub fn pop() -> Result<Handle> {
    stack(Vec::pop).ok_or_else(none_current)
}

/// Replaces the top of the stack. Null pops it.
pub fn set_current(context: Handle) {
    stack(|stack| {
        stack.pop();
        stack.extend((context != 0).then_some(context));
    });
}

/// What the runtime does before each call: it uses the primary context, unless the thread has another.
pub fn adopt_primary() {
    if top().is_none_or(|context| context == PRIMARY) {
        set_current(PRIMARY);
        let contexts = &mut *CONTEXTS.lock();
        contexts.runtime_retains = true;
        contexts.live.entry(PRIMARY).or_insert(contexts.primary_flags);
    }
}

pub fn create(flags: u32) -> Handle {
    let mut contexts = CONTEXTS.lock();
    contexts.created += 1;
    let context = PRIMARY + 16 * contexts.created;
    contexts.live.insert(context, flags);
    push(context);
    context
}

pub fn retain_primary() {
    let contexts = &mut *CONTEXTS.lock();
    contexts.primary_retains += 1;
    contexts.live.entry(PRIMARY).or_insert(contexts.primary_flags);
}

pub fn release_primary(device: &Device, call: &Call) -> Result {
    let mut contexts = CONTEXTS.lock();
    contexts.primary_retains = contexts.primary_retains.checked_sub(1).ok_or_else(|| {
        Error::refused(Code::InvalidContext, "the primary context is not retained", "release it once for each retain")
    })?;
    let is_unused = contexts.primary_retains == 0 && !contexts.runtime_retains;
    drop(contexts);
    if is_unused {
        destroy(device, call, PRIMARY);
    }
    Ok(())
}

/// Frees what the context owns. The last one takes the streams and the events with it.
pub fn destroy(device: &Device, call: &Call, context: Handle) {
    let mut contexts = CONTEXTS.lock();
    let (was_live, is_last) = (contexts.live.remove(&context).is_some(), contexts.live.is_empty());
    drop(contexts);
    if was_live && is_last {
        device.reset(call);
        api::memory::forget_blocks();
        libraries::reset(device);
    } else if was_live {
        api::memory::free_blocks_of(device, call, context);
    }
}

pub fn is_active(context: Handle) -> bool {
    CONTEXTS.lock().live.contains_key(&context)
}

pub fn flags(context: Handle) -> u32 {
    let contexts = CONTEXTS.lock();
    contexts.live.get(&context).copied().unwrap_or(contexts.primary_flags)
}

pub fn set_flags(context: Handle, flags: u32) {
    let mut contexts = CONTEXTS.lock();
    contexts.live.entry(context).and_modify(|old| *old = flags);
    if context == PRIMARY {
        contexts.primary_flags = flags;
    }
}
