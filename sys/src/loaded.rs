//! Which shared libraries a process has loaded, and noticing in one load that it has gained another.
//!
//! The dynamic linker adds each library to the end of a list, whose links are public in `<link.h>`. An anchor is
//! an empty library that was loaded last, so its link to the next is null until something else is.

use std::ffi::{CStr, CString, c_char, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

/// The start of `struct link_map`.
#[repr(C)]
struct LinkMap {
    _address: usize,
    _name: *const c_char,
    _dynamic: *const c_void,
    next: usize,
}

/// An open library, which nothing else may hold open. To move it to the end, drop it and open it again.
pub struct Anchor(NonNull<c_void>);

impl Anchor {
    /// # Safety
    /// The file is a library with no code.
    pub unsafe fn open(path: &Path) -> io::Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the caller's promise. After a failure, `dlerror` gives a C string.
        unsafe {
            let handle = NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY));
            handle
                .map(Self)
                .ok_or_else(|| io::Error::other(CStr::from_ptr(libc::dlerror()).to_string_lossy()))
        }
    }

    /// A word that is zero for as long as no later library is loaded. It is there until this is dropped.
    pub fn successor(&self) -> *const usize {
        let mut map = std::ptr::null::<LinkMap>();
        // SAFETY: the request cannot fail for an open handle, whose map stays until it is closed.
        unsafe {
            libc::dlinfo(self.0.as_ptr(), libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            &raw const (*map).next
        }
    }
}

impl Drop for Anchor {
    fn drop(&mut self) {
        // SAFETY: it is open, and has no code that could be running.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

/// Whether the library with this soname is loaded. If it is, it then stays so.
pub fn keep_if_loaded(soname: &CStr) -> bool {
    // SAFETY: this loads nothing, and so runs nothing. The message is taken so that the program does not find it.
    unsafe {
        let is_loaded = !libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).is_null();
        libc::dlerror();
        is_loaded
    }
}
