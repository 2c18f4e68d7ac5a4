//! Threads that work behind the program's back.

use std::io;
use std::mem::zeroed;
use std::thread::{Builder, JoinHandle};

/// Starts a thread that takes none of the program's signals.
///
/// The kernel gives a process's signal to any thread that has not blocked it. A program that blocks
/// one in all of its own threads, in order to wait for it, would otherwise be killed by it.
pub fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    with_signals_blocked(|| Builder::new().name(name.into()).spawn(body))
}

/// Runs `body`, such as a call into another library, so that the threads it starts take no signals.
pub fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    // SAFETY: a set is plain integers, and the calls write only to the two sets.
    let before = unsafe {
        let (mut all, mut before) = (zeroed::<libc::sigset_t>(), zeroed::<libc::sigset_t>());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    // A new thread inherits the mask.
    let result = body();
    // SAFETY: the call only reads the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    result
}
