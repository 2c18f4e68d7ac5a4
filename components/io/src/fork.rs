//! Keeps `fork` and direct reads apart.
//!
//! A direct read fills the pages that its buffer had when it began. After a fork, a write beside the
//! buffer moves the program to a copy of such a page, which the data never reaches.

use std::sync::Once;

static mut READING: libc::pthread_rwlock_t = libc::PTHREAD_RWLOCK_INITIALIZER;

struct Reading;

/// Runs `read`, while another thread's fork waits.
pub fn postponed<T>(read: impl FnOnce() -> T) -> T {
    static HANDLERS: Once = Once::new();
    // SAFETY: the C library forgets the handlers if this code is unloaded.
    HANDLERS.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) });
    // SAFETY: the lock is initialised and never moves.
    unsafe { libc::pthread_rwlock_rdlock(&raw mut READING) };
    let _reading = Reading;
    read()
}

impl Drop for Reading {
    fn drop(&mut self) {
        // SAFETY: this thread holds the lock.
        unsafe { libc::pthread_rwlock_unlock(&raw mut READING) };
    }
}

unsafe extern "C" fn before() {
    // SAFETY: the lock is initialised and never moves.
    unsafe { libc::pthread_rwlock_wrlock(&raw mut READING) };
}

unsafe extern "C" fn in_parent() {
    // SAFETY: this thread took the lock in `before`.
    unsafe { libc::pthread_rwlock_unlock(&raw mut READING) };
}

unsafe extern "C" fn in_child() {
    // SAFETY: the child has no other thread.
    unsafe { READING = libc::PTHREAD_RWLOCK_INITIALIZER };
}
