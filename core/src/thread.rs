//! Threads that work behind the program's back.

use std::io;
use std::mem::zeroed;
use std::thread::{Builder, JoinHandle};

/// Starts a thread that takes none of the program's signals.
///
/// The kernel gives a process's signal to any thread that has not blocked it. A program that blocks
/// one in all of its own threads, in order to wait for it, would otherwise be killed by it.
pub fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let builder = Builder::new().name(name.into());
    // SAFETY: a set is plain integers, and the calls write only to the two sets.
    let before = unsafe {
        let (mut all, mut before) = (zeroed::<libc::sigset_t>(), zeroed::<libc::sigset_t>());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    // The thread inherits the mask.
    let thread = builder.spawn(body);
    // SAFETY: the call only reads the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    thread
}
