//! Checks on the program's buffers, which providers access without saying when they cannot.
#![allow(unsafe_code)]

use ferry_core::Host;
use ferry_core::btl::Region;
use rustix::io::Errno;
use rustix::mm::{MsyncFlags, msync};
use rustix::param::page_size;

/// [`Region::why_unreadable`] or [`Region::why_unwritable`].
pub type Diagnosis = fn(Region) -> Option<String>;

/// Ends the job if the diagnosis, which is slow, finds a fault in `block`.
#[cold]
pub fn require_usable(host: Host, block: Region, diagnosis: Diagnosis) {
    if let Some(cause) = diagnosis(block) {
        host.fail(cause);
    }
}

/// The same, but it takes one quick system call and notices only memory that is not mapped at all.
pub fn require_mapped(host: Host, block: Region, diagnosis: Diagnosis) {
    let before = block.start.addr() % page_size();
    // SAFETY: with this flag, Linux only looks the range up.
    let result =
        unsafe { msync(block.start.wrapping_sub(before).cast(), before + block.len, MsyncFlags::ASYNC) };
    if result == Err(Errno::NOMEM) {
        require_usable(host, block, diagnosis);
    }
}

/// Reads a byte of each page, so that a protected one stops the program as it would stop a copy. This takes
/// 3 ns a page, and asking the kernel with `MADV_POPULATE_READ` 120 ns.
///
/// # Safety
/// The program has promised that `block` is readable.
pub unsafe fn touch(block: Region) {
    for offset in (0..block.len).step_by(page_size()).chain(block.len.checked_sub(1)) {
        // SAFETY: the caller's promise. The byte may be uninitialised.
        unsafe { block.start.add(offset).cast::<std::mem::MaybeUninit<u8>>().read_volatile() };
    }
}
