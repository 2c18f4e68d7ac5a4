//! Safe types over libfabric and libibverbs. All of the crate's `unsafe` is here, but for users' memory.
#![allow(unsafe_code)]

mod domain;
mod endpoint;
mod info;
mod rma;
mod verbs;

use std::ffi::{CStr, c_char, c_int};
use std::ptr::NonNull;

pub use domain::{Purpose, Registration};
pub use endpoint::{Address, Buffer, Completion, Endpoint, Work};
pub use info::{Fabric, Info};
use libfabric_sys::fid;
pub use rma::{Remote, Rma};
pub use verbs::Verbs;

/// A failed call or operation.
#[derive(Debug)]
pub struct Fault {
    /// A positive `FI_E...` number.
    pub code: u32,
    text: String,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Fault {}

/// An open object of libfabric's, whose struct `T` starts with a `fid`. Dropping it closes it.
struct Object<T>(NonNull<T>);

// SAFETY: the domain's threading model allows any thread, one at a time, and the library calls a
// component in that way.
unsafe impl<T> Send for Object<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Object<T> {}

impl<T> Object<T> {
    /// Runs `open`, a call named `name` that stores a new object.
    fn open(fabric: Fabric, name: &str, open: impl FnOnce(*mut *mut T) -> c_int) -> Result<Self, Fault> {
        let mut object = std::ptr::null_mut();
        fabric.check(name, open(&mut object))?;
        Ok(Self(NonNull::new(object).expect("a call that succeeds gives an object")))
    }

    fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }

    fn fid(&self) -> *mut fid {
        self.0.as_ptr().cast()
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // Nothing more can be done for an object that will not close.
        // SAFETY: the object is open, and is closed once.
        unsafe { call!(self.fid() => ops.close()) };
    }
}

/// Calls a slot of one of an object's tables, as the inline functions of libfabric's headers do.
macro_rules! call {
    ($object:expr => $table:ident.$slot:ident($($argument:expr),* $(,)?)) => {{
        let object = $object;
        (*(*object).$table).$slot.expect("providers fill in every slot")(object.cast(), $($argument),*)
    }};
}
use call;

/// # Safety
/// `text` is null or a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into() }
}
