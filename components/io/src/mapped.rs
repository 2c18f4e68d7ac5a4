//! Writing many close pieces of a local file through a shared mapping, which changes no byte between them.
//!
//! A store to a mapping raises `SIGBUS` if the disk is full or the file has been cut short, and no check
//! beforehand rules that out. So this process never touches the mapping. It has the kernel copy into it, and
//! a fault there only makes the system call fail.

use std::ffi::c_void;
use std::fs::File;
use std::io::Result;
use std::ops::Range;
use std::ptr;

use rustix::mm::{MapFlags, ProtFlags};

use crate::descriptor::BATCH;

/// A mapping has at least this length, so that it serves the next writes too. Faults are most of the cost of a
/// write, and those that follow it often fill more of the same pages.
const SHORTEST: u64 = 16 << 20;

/// A range of a file, at an address that only the kernel uses.
pub struct Mapping {
    address: *mut c_void,
    /// It starts at a page.
    range: Range<u64>,
}

// SAFETY: the mapping is the whole process's.
unsafe impl Send for Mapping {}

impl Mapping {
    /// `file` is open for reading and writing. It may end before the mapping does.
    pub fn new(file: &File, range: Range<u64>) -> Result<Self> {
        let start = range.start - range.start % rustix::param::page_size() as u64;
        let range = start..range.end.max(start + SHORTEST);
        let (len, access) = ((range.end - range.start) as usize, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel chooses the address, so no other memory is replaced.
        let address =
            unsafe { rustix::mm::mmap(ptr::null_mut(), len, access, MapFlags::SHARED, file, range.start) }?;
        Ok(Self { address, range })
    }

    pub fn holds(&self, range: &Range<u64>) -> bool {
        self.range.start <= range.start && range.start <= range.end && range.end <= self.range.end
    }

    /// Copies `bytes` to `runs` of the file, one after another, and says whether all have arrived.
    pub fn scatter(&self, mut runs: impl Iterator<Item = Range<u64>>, mut bytes: &[u8]) -> bool {
        let (process, mut batch) = (rustix::thread::gettid().as_raw_pid(), Vec::with_capacity(BATCH));
        while !bytes.is_empty() {
            batch.clear();
            let len = runs.by_ref().take(BATCH).fold(0, |len, run| {
                assert!(self.holds(&run));
                let iov_base = self.address.wrapping_byte_add((run.start - self.range.start) as usize);
                let iov_len = (run.end - run.start) as usize;
                batch.push(libc::iovec { iov_base, iov_len });
                len + iov_len
            });
            let (now, later) = bytes.split_at(len);
            let source = libc::iovec { iov_base: now.as_ptr().cast_mut().cast(), iov_len: len };
            // SAFETY: the source is only read, and every place is inside the mapping, to which no reference exists.
            let copied =
                unsafe { libc::process_vm_readv(process, batch.as_ptr(), batch.len() as _, &source, 1, 0) };
            if len == 0 || copied != len as isize {
                return false;
            }
            bytes = later;
        }
        true
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it is the whole mapping that `new` made. Its dirty pages stay in the file's cache.
        let _ = unsafe { rustix::mm::munmap(self.address, (self.range.end - self.range.start) as usize) };
    }
}
