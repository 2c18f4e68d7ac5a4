//! The few calls into the system that have no safe wrapper.

#![allow(unsafe_code)]

use std::io::{self, IoSlice};
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null_mut;
use std::time::Duration;

use rustix::pipe::{IoSliceRaw, SpliceFlags, vmsplice};

/// `TCP_RTO_MAX_MS`, from Linux 6.15.
const TCP_RTO_MAX_MS: libc::c_int = 44;

pub fn tcp_info(socket: BorrowedFd<'_>) -> io::Result<libc::tcp_info> {
    // SAFETY: the structure is all integers, and the kernel writes at most `len` bytes of it.
    unsafe {
        let (mut info, mut len) =
            (zeroed::<libc::tcp_info>(), size_of::<libc::tcp_info>() as libc::socklen_t);
        match libc::getsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            (&raw mut info).cast(),
            &mut len,
        ) {
            0 => Ok(info),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Caps the wait between retransmissions and between probes of a full window, where the kernel can.
pub fn limit_backoff(socket: BorrowedFd<'_>, limit: Duration) {
    let millis = limit.as_millis().clamp(1000, 120_000) as libc::c_int;
    let len = size_of_val(&millis) as libc::socklen_t;
    // SAFETY: the kernel reads `len` bytes of `millis`.
    unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            TCP_RTO_MAX_MS,
            (&raw const millis).cast(),
            len,
        )
    };
}

/// Puts references to the pages of as much of `slices` as fits into `pipe`.
pub fn lend(pipe: BorrowedFd<'_>, slices: &[IoSlice<'_>]) -> io::Result<usize> {
    let slices: Vec<_> = slices.iter().map(|slice| IoSliceRaw::from_slice(slice)).collect();
    // SAFETY: at a pipe's writing end the kernel only reads the memory, and it holds the pages itself.
    Ok(unsafe { vmsplice(pipe, &slices, SpliceFlags::NONBLOCK) }?)
}

/// Drops a SIGPIPE that was raised while it was blocked.
pub fn discard_sigpipe() {
    // SAFETY: a set and a time are plain integers, and no description of the signal is asked for.
    unsafe {
        let mut only = zeroed();
        libc::sigaddset(&mut only, libc::SIGPIPE);
        libc::sigtimedwait(&only, null_mut(), &zeroed());
    }
}
