//! Keeping other libraries away from the program's signals.

use std::mem::MaybeUninit;

/// Runs `body`, and puts back any handlers that it has replaced. Merely loading UCX takes over `SIGHUP`, and the PSM
/// library that libfabric loads would end a crash in `exit(1)` and leave a file behind.
pub fn keeping_signal_handlers<R>(body: impl FnOnce() -> R) -> R {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    let saved = [SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM].map(|signal| {
        let mut action = MaybeUninit::zeroed();
        // SAFETY: this only reads the current action, into room for one.
        unsafe { libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr()) };
        (signal, action)
    });
    let result = body();
    for (signal, action) in saved {
        // SAFETY: the action is one that was in force.
        unsafe { libc::sigaction(signal, action.as_ptr(), std::ptr::null_mut()) };
    }
    result
}
