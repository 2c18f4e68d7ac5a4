//! Private memory that costs nothing until it is touched.

use std::io;

use rustix::mm::{self, MapFlags, ProtFlags};

/// Zeroed pages, which may be far more than the machine has.
pub struct Sparse {
    start: *mut u8,
    len: usize,
}

impl Sparse {
    /// At least one byte.
    pub fn new(len: usize) -> io::Result<Self> {
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: the kernel chooses the place, so nothing is replaced.
        let start = unsafe { mm::mmap_anonymous(std::ptr::null_mut(), len, access, flags) }?;
        Ok(Self { start: start.cast(), len })
    }

    /// Its first byte, which starts a page.
    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Sparse {
    fn drop(&mut self) {
        // SAFETY: it is this value's own mapping. That cannot fail.
        let _ = unsafe { mm::munmap(self.start.cast(), self.len) };
    }
}
