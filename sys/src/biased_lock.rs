//! A lock that costs the thread which keeps using it no atomic instruction.
//!
//! The lock is *biased* to that thread, which enters by setting a flag of its own and checking that it
//! is still favoured. Any other thread takes a mutex, withdraws the favour, and has the kernel run a
//! memory barrier on every core of the process (`membarrier`). After that the favoured thread either
//! is seen to be inside, or sees that it is no longer favoured.

use std::cell::UnsafeCell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, compiler_fence};
use std::sync::{LazyLock, Once};
use std::time::Duration;

use parking_lot::RawMutex;
use parking_lot::lock_api::{RawMutex as _, RawMutexFair as _};
use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};

/// How many turns in a row earn a thread the bias, once some thread has lost it. A hand-over takes a
/// few microseconds and the mutex about 10 ns, so threads that take turns lose little to hand-overs.
const TURNS_FOR_BIAS: u32 = 1024;

/// The lock. It is not reentrant.
pub struct BiasedLock {
    /// The slot of the last thread that was favoured.
    slot: AtomicPtr<Slot>,
    mutex: RawMutex,
    history: UnsafeCell<History>,
}

// SAFETY: the history is used only under the mutex.
unsafe impl Sync for BiasedLock {}

/// Each thread has its own, so that one which has lost the bias unawares cannot disturb the next.
struct Slot {
    thread: usize,
    /// The same while the thread is favoured, or else 0.
    favoured: AtomicUsize,
    /// Written only by the thread.
    inside: AtomicBool,
}

struct History {
    last_thread: usize,
    /// How many more turns that thread needs.
    turns_left: u32,
    slots: BTreeMap<usize, &'static Slot>,
}

static NOBODY: Slot = Slot::new(0);

impl BiasedLock {
    /// An open lock, which favours the first thread that allows it.
    pub const fn new() -> Self {
        Self {
            slot: AtomicPtr::new((&raw const NOBODY).cast_mut()),
            mutex: RawMutex::INIT,
            history: UnsafeCell::new(History { last_thread: 0, turns_left: 0, slots: BTreeMap::new() }),
        }
    }

    /// Takes the lock if this thread is favoured.
    #[inline(always)]
    pub fn try_lock_biased(&self) -> bool {
        self.enter().is_some()
    }

    /// Runs `body` with the lock held if this thread is favoured, or else returns false.
    ///
    /// # Safety
    /// `body` does not let go of the lock. If it unwinds, the lock stays held.
    #[inline(always)]
    pub unsafe fn with_bias(&self, body: impl FnOnce() -> bool) -> bool {
        let Some(slot) = self.enter() else { return false };
        let result = body();
        slot.inside.store(false, Release);
        result
    }

    #[inline(always)]
    fn enter(&self) -> Option<&'static Slot> {
        let (slot, me) = (self.slot(), this_thread());
        if slot.favoured.load(Relaxed) != me {
            return None;
        }
        slot.inside.store(true, Relaxed);
        compiler_fence(std::sync::atomic::Ordering::SeqCst);
        if slot.favoured.load(Acquire) == me {
            return Some(slot);
        }
        slot.inside.store(false, Release);
        None
    }

    /// Takes the lock. `may_bias` is asked, with the lock held, when this thread has earned the bias.
    pub fn lock(&self, may_bias: impl FnOnce() -> bool) {
        self.mutex.lock();
        self.revoke();
        // SAFETY: the mutex is held.
        let (history, me) = (unsafe { &mut *self.history.get() }, this_thread());
        let last = std::mem::replace(&mut history.last_thread, me);
        history.turns_left =
            if last == me || last == 0 { history.turns_left.saturating_sub(1) } else { TURNS_FOR_BIAS };
        if history.turns_left == 0 && has_barrier() && may_bias() {
            let slot = *history.slots.entry(me).or_insert_with(|| Box::leak(Box::new(Slot::new(me))));
            slot.inside.store(true, Relaxed);
            slot.favoured.store(me, Relaxed);
            self.slot.store(std::ptr::from_ref(slot).cast_mut(), Release);
            // SAFETY: it was locked above. The flag keeps others out from here on.
            unsafe { self.mutex.unlock() };
        }
    }

    /// Whether this thread is favoured. If it holds the lock and is not, another may want it.
    #[inline(always)]
    pub fn is_favoured(&self) -> bool {
        self.slot().favoured.load(Relaxed) == this_thread()
    }

    /// Lets go of the lock if this thread is favoured.
    ///
    /// # Safety
    /// This thread holds the lock.
    #[inline(always)]
    pub unsafe fn try_unlock_biased(&self) -> bool {
        let slot = self.slot();
        let is_favoured = slot.favoured.load(Relaxed) == this_thread();
        if is_favoured {
            slot.inside.store(false, Release);
        }
        is_favoured
    }

    /// Lets go of the lock.
    ///
    /// # Safety
    /// This thread holds it.
    pub unsafe fn unlock(&self) {
        match self.own_entry() {
            Some(slot) => slot.inside.store(false, Release),
            // SAFETY: a holder that is not inside by its flag has the mutex.
            None => unsafe { self.mutex.unlock() },
        }
    }

    /// Lets any thread that wants the lock have a turn, and takes it back.
    ///
    /// # Safety
    /// This thread holds it.
    pub unsafe fn bump(&self) {
        match self.own_entry() {
            Some(slot) => {
                slot.inside.store(false, Release);
                self.mutex.lock();
            }
            // SAFETY: as in `unlock`.
            None => unsafe { self.mutex.bump() },
        }
        self.revoke();
    }

    /// Gets ready for hand-overs without the lock. The first would otherwise hold it up for milliseconds.
    pub fn prepare(&self) {
        static ONCE: Once = Once::new();
        ONCE.call_once(|| _ = has_barrier().then(barrier));
    }

    /// Gives up the bias, if this thread has it, which saves the next thread a hand-over.
    pub fn renounce(&self) {
        let _ = self.slot().favoured.compare_exchange(this_thread(), 0, Release, Relaxed);
    }

    /// Ends the bias, and waits for its thread to leave. The mutex is held.
    fn revoke(&self) {
        let slot = self.slot();
        if slot.favoured.load(Acquire) != 0 {
            slot.favoured.store(0, Relaxed);
            barrier();
        }
        // The thread leaves without a look at who is waiting, so that leaving is one store.
        for attempt in (0u32..).take_while(|_| slot.inside.load(Acquire)) {
            match attempt {
                ..64 => std::hint::spin_loop(),
                64..128 => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(50)),
            }
        }
    }

    /// This thread's slot, if it entered by its flag.
    fn own_entry(&self) -> Option<&Slot> {
        Some(self.slot()).filter(|slot| slot.thread == this_thread() && slot.inside.load(Relaxed))
    }

    #[inline(always)]
    fn slot(&self) -> &'static Slot {
        // SAFETY: no slot is ever freed.
        unsafe { &*self.slot.load(Acquire) }
    }
}

impl Default for BiasedLock {
    fn default() -> Self {
        Self::new()
    }
}

impl Slot {
    const fn new(thread: usize) -> Self {
        Self { thread, favoured: AtomicUsize::new(0), inside: AtomicBool::new(false) }
    }
}

/// Where the kernel lacks or forbids the barrier, no thread is ever favoured.
fn has_barrier() -> bool {
    static FOUND: LazyLock<bool> =
        LazyLock::new(|| membarrier_query().contains_command(MembarrierCommand::PrivateExpedited));
    *FOUND
}

fn barrier() {
    // Registering takes milliseconds once there are threads, so it waits until a barrier is needed.
    membarrier(MembarrierCommand::PrivateExpedited)
        .or_else(|_| {
            membarrier(MembarrierCommand::RegisterPrivateExpedited)?;
            membarrier(MembarrierCommand::PrivateExpedited)
        })
        .expect("the kernel offered membarrier");
}

/// A number, not 0, that no other live thread has. A library's thread-local variable would cost a call.
#[inline(always)]
fn this_thread() -> usize {
    let thread: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ABI keeps the address of the thread's control block in that block's first word.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) thread, options(nostack, nomem, pure, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        // SAFETY: it has no conditions.
        thread = unsafe { libc::pthread_self() } as usize;
    }
    thread
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Counter(BiasedLock, UnsafeCell<u64>);
    // SAFETY: the count is used under the lock.
    unsafe impl Sync for Counter {}

    impl Counter {
        /// Says whether the lock came by the bias.
        fn add_one(&self, bump: bool) -> bool {
            let is_biased = self.0.try_lock_biased();
            if !is_biased {
                self.0.lock(|| true);
            }
            // SAFETY: the lock is held.
            unsafe {
                if bump && !self.0.is_favoured() {
                    self.0.bump();
                }
                self.1.get().write_volatile(self.1.get().read_volatile() + 1);
                if !self.0.try_unlock_biased() {
                    self.0.unlock();
                }
            }
            is_biased
        }
    }

    #[test]
    fn no_update_is_lost_while_the_bias_changes_hands() {
        const ROUNDS: u64 = 200;
        const RUN: u64 = 3 * TURNS_FOR_BIAS as u64;
        let counter = Counter(BiasedLock::new(), UnsafeCell::new(0));
        let work = || {
            let run = |_| {
                std::thread::sleep(Duration::from_micros(20));
                (0..RUN).filter(|turn| counter.add_one(turn % 7 == 0)).count()
            };
            (0..ROUNDS).map(run).sum::<usize>()
        };
        let biased: usize = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(work)).into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        assert_eq!(counter.1.into_inner(), 3 * ROUNDS * RUN);
        assert_eq!(biased > 0, has_barrier());
    }
}
