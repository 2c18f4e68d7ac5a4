//! Keeping the updates of one rank's memory atomic with each other.
//!
//! Any update may take the rank's update lock. While only single words are updated, that is left alone and the
//! processor's atomics are used, so that origins neither queue nor wait for one that has lost its core. Such an
//! origin says which rank it is working on and then checks that atomics are on. Whoever needs the lock turns them
//! off, and then checks that nobody is still at work.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use ferry_core::osc::{Access, Action};

use super::control::Control;

const OFF: u32 = 0;
const ENDING: u32 = 1;
const ON: u32 = 2;
/// Turning atomics off reads a line of each rank's. So they come on only after a streak of single words that is
/// this much longer than there are ranks.
const STREAK: u32 = 16;

#[repr(C, align(128))]
pub struct UpdateLock {
    /// The rank that holds it, plus one, or 0. None holds it from one call to the next.
    holder: AtomicU32,
    atomics: AtomicU32,
    /// How many updates in a row could have used them.
    streak: AtomicU32,
}

/// The rank whose memory this one is changing with an atomic, plus one, or 0.
#[repr(C, align(128))]
pub struct Activity(AtomicU32);

/// The updates that the rank `me` makes at `target`.
#[derive(Clone, Copy)]
pub struct Updates<'a> {
    pub control: &'a Control,
    pub me: usize,
    pub target: usize,
}

impl Updates<'_> {
    /// Runs `update` under the lock, unless another is under way.
    #[inline(always)]
    pub fn locked<R>(self, update: impl FnOnce() -> R) -> Option<R> {
        let result = self.take().then(update)?;
        self.release();
        Some(result)
    }

    #[inline(always)]
    pub fn take(self) -> bool {
        let lock = self.lock();
        lock.holder.compare_exchange(0, self.me as u32 + 1, Acquire, Relaxed).is_ok()
            && (lock.atomics.load(Relaxed) == OFF || self.end_atomics())
    }

    #[inline(always)]
    pub fn release(self) {
        self.lock().streak.store(0, Relaxed);
        self.lock().holder.store(0, Release);
    }

    /// Carries out an update on the target's mapped `memory`, or does nothing and returns false.
    ///
    /// # Safety
    /// As for [`Access::perform`].
    #[inline(always)]
    pub unsafe fn perform(self, access: &Access, memory: *mut u8) -> bool {
        let (word, len, lock) = (memory.wrapping_offset(access.offset), access.len, self.lock());
        let is_word = len == access.update.size as usize
            && matches!(len, 1 | 2 | 4 | 8)
            && word.addr() & (len - 1) == 0
            && access.layout.addr() | access.source.layout.addr() | access.sink.layout.addr() == 0;
        if is_word && lock.atomics.load(Relaxed) == ON {
            let Activity(activity) = &self.control.record(self.me).activity;
            activity.swap(self.target as u32 + 1, SeqCst);
            let is_on = lock.atomics.load(SeqCst) == ON;
            if is_on {
                // SAFETY: the caller's promise, and all that touch the word meanwhile do so atomically.
                unsafe { update_word(access, word) };
            }
            activity.store(0, Release);
            return is_on;
        }
        // SAFETY: the caller's promise.
        unsafe { self.perform_locked(access, memory, is_word) }
    }

    #[inline(never)]
    unsafe fn perform_locked(self, access: &Access, memory: *mut u8, is_word: bool) -> bool {
        let lock = self.lock();
        if !self.take() {
            return false;
        }
        // SAFETY: the caller's promise.
        unsafe { access.perform(memory) };
        let streak = if is_word { lock.streak.load(Relaxed) + 1 } else { 0 };
        lock.streak.store(streak, Relaxed);
        if streak >= STREAK + self.control.ranks() as u32 {
            lock.atomics.store(ON, SeqCst);
        }
        lock.holder.store(0, Release);
        true
    }

    /// With the lock held. If that takes longer, it gives the lock up.
    #[cold]
    fn end_atomics(self) -> bool {
        self.lock().atomics.store(ENDING, SeqCst);
        let is_at_work = |rank| self.control.record(rank).activity.0.load(SeqCst) == self.target as u32 + 1;
        let have_ended = !(0..self.control.ranks()).any(is_at_work);
        if have_ended {
            self.lock().atomics.store(OFF, Relaxed)
        } else {
            self.release()
        }
        have_ended
    }

    #[inline(always)]
    fn lock(&self) -> &UpdateLock {
        &self.control.record(self.target).updates
    }
}

/// # Safety
/// `access` is valid and has no layouts, and its target is the aligned `word`.
#[inline(always)]
unsafe fn update_word(access: &Access, word: *mut u8) {
    let (source, sink) = (access.source.base, access.sink);
    macro_rules! update {
        ($Atomic:ty, $Integer:ty) => {{
            let (word, operand) = (<$Atomic>::from_ptr(word.cast()), source.cast::<$Integer>());
            let old = match (access.update.action, access.update.kernel) {
                _ if access.source.len == 0 => word.load(SeqCst),
                _ if access.adds_integers => word.fetch_add(operand.read_unaligned(), SeqCst),
                (Action::Swap, _) => {
                    let (value, expected) = (operand.read_unaligned(), operand.add(1).read_unaligned());
                    word.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|old| old)
                }
                (Action::Combine, Some(kernel)) => {
                    let combine = |mut value: $Integer| {
                        let place = (&raw mut value).cast();
                        kernel(place, source, place, size_of::<$Integer>());
                        Some(value)
                    };
                    word.fetch_update(SeqCst, SeqCst, combine).unwrap_or_else(|old| old)
                }
                _ => word.swap(operand.read_unaligned(), SeqCst),
            };
            if sink.len != 0 {
                sink.base.cast::<$Integer>().write_unaligned(old);
            }
        }};
    }
    // SAFETY: the caller's promise. The source and the sink are empty or hold whole words.
    unsafe {
        match access.len {
            8 => update!(AtomicU64, u64),
            4 => update!(AtomicU32, u32),
            2 => update!(AtomicU16, u16),
            _ => update!(AtomicU8, u8),
        }
    }
}
