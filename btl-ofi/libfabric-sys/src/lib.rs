//! The part of libfabric's C interface that Ferry uses.
//!
//! The library is opened at run time and the bindings are checked in, so building needs neither
//! libfabric nor clang. Only a few functions are exported; the rest are slots of objects' tables.

#[allow(missing_docs, non_camel_case_types, clippy::all)]
mod bindings;

use std::ffi::{CStr, c_char, c_int, c_void};

pub use bindings::*;
use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

/// Stands for any source in a receive.
pub const FI_ADDR_UNSPEC: fi_addr_t = u64::MAX;

/// The functions that libfabric exports. It is never unloaded.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Library {
    pub version: unsafe extern "C" fn() -> u32,
    pub getinfo: unsafe extern "C" fn(
        u32,
        *const c_char,
        *const c_char,
        u64,
        *const fi_info,
        *mut *mut fi_info,
    ) -> c_int,
    pub dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int,
    pub strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    /// Opens the library at `path`, or of that name in the linker's folders.
    ///
    /// # Safety
    /// The library's initialisers are sound to run.
    pub unsafe fn open(path: &str) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        let opened = unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
        let handle = opened.map_err(|error| error.to_string())?.into_raw();
        // SAFETY: these are the functions' types at these symbol versions. A version also fixes the
        // layout of `fi_info`, so that one build serves every release from 1.9 on.
        unsafe {
            Ok(Self {
                version: symbol(handle, c"fi_version", c"FABRIC_1.0")?,
                getinfo: symbol(handle, c"fi_getinfo", c"FABRIC_1.3")?,
                dupinfo: symbol(handle, c"fi_dupinfo", c"FABRIC_1.3")?,
                freeinfo: symbol(handle, c"fi_freeinfo", c"FABRIC_1.3")?,
                fabric: symbol(handle, c"fi_fabric", c"FABRIC_1.1")?,
                strerror: symbol(handle, c"fi_strerror", c"FABRIC_1.0")?,
            })
        }
    }
}

/// # Safety
/// `handle` is an open library, and `F` is the symbol's type of function pointer.
unsafe fn symbol<F>(handle: *mut c_void, name: &CStr, version: &CStr) -> Result<F, String> {
    // SAFETY: the caller's promise.
    let address = unsafe { libc::dlvsym(handle, name.as_ptr(), version.as_ptr()) };
    if address.is_null() {
        let (name, version) = (name.to_string_lossy(), version.to_string_lossy());
        return Err(format!("it is not libfabric 1.9 or later: it lacks {name}@{version}"));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}
