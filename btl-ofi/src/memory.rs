//! Checks on the program's buffers, which providers access without saying when they cannot.
#![allow(unsafe_code)]

use ferry_core::Host;
use ferry_core::btl::Region;
use rustix::io::Errno;
use rustix::mm::{MsyncFlags, msync};
use rustix::param::page_size;

/// Ends the job if some of `block` is not mapped. `role` is "send" or "receive".
pub fn require_mapped(host: Host, role: &str, block: Region) {
    let before = block.start.addr() % page_size();
    // SAFETY: with this flag, Linux only looks the range up.
    let result =
        unsafe { msync(block.start.wrapping_sub(before).cast(), before + block.len, MsyncFlags::ASYNC) };
    if result == Err(Errno::NOMEM) {
        let Region { start, len } = block;
        host.fail(format_args!(
            "the {role} buffer of {len} bytes at {start:p} is not all mapped; check the count and the datatype"
        ));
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
