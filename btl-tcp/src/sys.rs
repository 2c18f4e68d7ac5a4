//! The few calls into the system that rustix does not wrap.

#![allow(unsafe_code)]

use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null_mut;
use std::time::Duration;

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

/// Runs `spawn` with all signals blocked, so that a thread which it starts takes none of the program's.
pub fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills in `all`, and `pthread_sigmask` fills in `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = spawn();
    // SAFETY: `before` was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut()) };
    result
}
