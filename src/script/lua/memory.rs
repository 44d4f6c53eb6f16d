//! Lua's allocator, which counts and can refuse.

use super::{Error, Result, Shared};
use std::cell::Cell;
use std::ffi::c_void;

pub struct Memory {
    pub used: Cell<usize>,
    pub limit: Cell<usize>,
    /// A refusal raises an error, so none is made while Rust is running. That [checks](Self::check).
    pub is_enforced: Cell<bool>,
}

impl Memory {
    pub fn new() -> Self {
        Self { used: 0.into(), limit: usize::MAX.into(), is_enforced: false.into() }
    }

    /// For a call that catches Lua's errors.
    #[inline]
    pub fn enforced<T>(&self, call: impl FnOnce() -> T) -> T {
        self.is_enforced.set(true);
        let result = call();
        self.is_enforced.set(false);
        result
    }

    #[inline]
    pub fn check(&self) -> Result {
        if self.used.get() > self.limit.get() { Err(Error::out_of_memory()) } else { Ok(()) }
    }
}

impl Error {
    #[cold]
    pub fn out_of_memory() -> Self {
        Self::Text("not enough memory".into())
    }
}

/// # Safety
///
/// `shared` points to a [`Shared`], and `block` is null or came from here with a size of `old`.
pub unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    // SAFETY: the caller promises it.
    let memory = unsafe { &(*shared.cast::<Shared>()).memory };
    let used = (memory.used.get() - old).saturating_add(new);
    if used > memory.limit.get() && new > old && memory.is_enforced.get() {
        return std::ptr::null_mut();
    }
    // SAFETY: `block` is null or the C library's.
    let moved = unsafe {
        match (block.is_null(), new) {
            (true, 0) => block,
            (true, _) => libc::malloc(new),
            (false, 1..) => libc::realloc(block, new),
            (false, 0) => {
                libc::free(block);
                std::ptr::null_mut()
            }
        }
    };
    if !moved.is_null() || new == 0 {
        memory.used.set(used);
    } else if !memory.is_enforced.get() {
        // As when any other allocation of Rust's fails.
        std::process::abort();
    }
    moved
}
