//! A mutex that costs the program's thread no atomic instruction. One after a send would wait for the stores that carry it.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::BiasedLock;

pub struct Mutex<T> {
    lock: BiasedLock,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only with the lock held.
unsafe impl<T: Send> Sync for Mutex<T> {}

/// It stays on the thread that took the lock.
pub struct Guard<'a, T>(&'a Mutex<T>, PhantomData<*const ()>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self { lock: BiasedLock::new(), value: value.into() }
    }

    /// Only a thread that `may_bias` can come to take it cheaply. No thread takes it twice.
    #[inline(always)]
    pub fn lock(&self, may_bias: bool) -> Guard<'_, T> {
        if !self.lock.try_lock_biased() {
            self.lock.lock(|| may_bias);
        }
        Guard(self, PhantomData)
    }

    /// Runs `body` if this thread can take it cheaply, or else returns false.
    #[inline(always)]
    pub fn if_favoured(&self, body: impl FnOnce(&mut T) -> bool) -> bool {
        // SAFETY: the lock is held, and `body` cannot reach it.
        unsafe { self.lock.with_bias(|| body(&mut *self.value.get())) }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this thread holds the lock.
        unsafe {
            if !self.0.lock.try_unlock_biased() {
                self.0.lock.unlock();
            }
        }
    }
}
