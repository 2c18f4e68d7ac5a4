//! Types over UCX's protocol layer, UCP.
#![allow(unsafe_code)]

mod api;
mod context;
mod gather;
mod operations;
mod worker;

use std::ffi::CStr;

pub use context::{Context, Mapping};
pub use gather::Gather;
pub use operations::{Atomic, Key};
pub use worker::{Descriptor, Endpoint, Event, Listener, Worker};

use self::api::{Api, Handle, UCS_OK, ucs_status_t};

/// A failed call or operation, in UCX's words.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    step: &'static str,
    cause: &'static CStr,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.step, self.cause.to_string_lossy())
    }
}

impl std::error::Error for Fault {}

impl Api {
    #[inline]
    fn check(&self, step: &'static str, status: ucs_status_t) -> Result<(), Fault> {
        if status == UCS_OK { Ok(()) } else { Err(self.fault(step, status)) }
    }

    #[cold]
    fn fault(&self, step: &'static str, status: ucs_status_t) -> Fault {
        // SAFETY: it returns a static string for any status.
        Fault { step, cause: unsafe { CStr::from_ptr((self.ucs_status_string)(status.into())) } }
    }
}

/// What `print` says of an object.
///
/// # Safety
/// The object is open, and of the kind that `print` takes.
unsafe fn printed(print: unsafe extern "C" fn(Handle, *mut libc::FILE), object: Handle) -> String {
    let (mut start, mut len) = (std::ptr::null_mut(), 0);
    // SAFETY: the caller's promise. Closing the stream leaves a C string, which is freed after its last use.
    unsafe {
        let stream = libc::open_memstream(&mut start, &mut len);
        assert!(!stream.is_null(), "out of memory");
        print(object, stream);
        libc::fclose(stream);
        let text = CStr::from_ptr(start).to_string_lossy().into_owned();
        libc::free(start.cast());
        text
    }
}
