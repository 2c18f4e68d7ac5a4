//! Threads that work behind the program's back.

use std::io;
use std::mem::zeroed;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Builder, JoinHandle};

use crate::EventFd;

/// The thread that keeps a transport going while the program computes. Dropping it ends the thread.
pub struct Helper {
    stopping: Arc<AtomicBool>,
    wakeup: Arc<EventFd>,
    thread: Option<JoinHandle<()>>,
}

impl Helper {
    /// Calls `round` again and again. Whenever that waits, it must wait for `wakeup` too. If it panics,
    /// `fail` is to end the job.
    pub fn spawn(
        name: &str,
        wakeup: Arc<EventFd>,
        fail: impl FnOnce(&str) + Send + 'static,
        mut round: impl FnMut() + Send + 'static,
    ) -> io::Result<Self> {
        let stopping = Arc::new(AtomicBool::new(false));
        let must_stop = stopping.clone();
        let thread = spawn_thread(name, move || {
            while !must_stop.load(Ordering::Acquire) {
                if catch_unwind(AssertUnwindSafe(&mut round)).is_err() {
                    return fail("its helper thread panicked");
                }
            }
        })?;
        Ok(Self { stopping, wakeup, thread: Some(thread) })
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::Release);
        self.wakeup.notify();
        self.thread.take().map(JoinHandle::join);
    }
}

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
