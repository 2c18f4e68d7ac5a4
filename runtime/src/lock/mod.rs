//! The one lock around the runtime. Every call takes it, whatever the thread level, and a program that
//! calls from one thread pays next to nothing for that.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Once;

use ferry_sys::BiasedLock;

use crate::Runtime;

struct Shared(UnsafeCell<MaybeUninit<Runtime>>);

// SAFETY: the runtime is reached only with the lock held.
unsafe impl Sync for Shared {}

/// Made before the lock is first taken.
static RUNTIME: Shared = Shared(UnsafeCell::new(MaybeUninit::uninit()));
static LOCK: BiasedLock = BiasedLock::new();

/// Runs one MPI call. It works before `MPI_Init`, on any thread, and from inside a user's callback.
#[inline(always)]
pub fn enter<R>(call: impl FnOnce(&Runtime) -> R) -> R {
    if !LOCK.try_lock_biased() {
        begin_call();
    }
    let _held = Held;
    call(runtime())
}

/// Says that another thread is about to call in this one's place.
pub fn hand_over() {
    LOCK.renounce();
}

impl Runtime {
    /// Runs `body`, which may block or call MPI, while other threads may be in MPI.
    ///
    /// `body` must not touch the runtime's objects, not even to drop an `Rc`.
    pub fn unlocked<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Retake;
        impl Drop for Retake {
            fn drop(&mut self) {
                if !LOCK.try_lock_biased() {
                    acquire();
                }
            }
        }
        release();
        let _retake = Retake;
        body()
    }

    /// Whether another thread may want the lock, or be asleep in a call.
    #[inline(always)]
    pub(crate) fn is_contended(&self) -> bool {
        !LOCK.is_favoured()
    }

    /// Lets any thread that is queueing for the lock have its turn.
    #[inline(always)]
    pub(crate) fn take_turns(&self) {
        if self.is_contended() {
            self.offer_lock();
        }
    }

    #[inline(never)]
    fn offer_lock(&self) {
        self.rouse_sleepers();
        // SAFETY: whoever has the runtime holds the lock.
        unsafe { LOCK.bump() }
    }

    /// The runtime, for a task, which runs only inside later calls.
    pub(crate) fn for_task(&self) -> &'static Self {
        runtime()
    }
}

#[inline(always)]
fn runtime() -> &'static Runtime {
    // SAFETY: only a thread that has taken the lock gets here.
    unsafe { (*RUNTIME.0.get()).assume_init_ref() }
}

struct Held;

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `enter` holds the lock.
        if !unsafe { LOCK.try_unlock_biased() } {
            end_call();
        }
    }
}

#[cold]
#[inline(never)]
fn begin_call() {
    static MADE: Once = Once::new();
    // SAFETY: no thread has the runtime yet.
    MADE.call_once(|| unsafe { RUNTIME.0.get().write(MaybeUninit::new(Runtime::default())) });
    acquire();
    // Any call may complete what another thread is asleep waiting for.
    runtime().waiters.stir();
    runtime().diagnosis.entered();
    runtime().tidy_profile();
}

#[cold]
#[inline(never)]
fn end_call() {
    runtime().diagnosis.left();
    // A call that let go of the lock on its way has used up the stir that it began with.
    runtime().waiters.stir();
    release();
}

/// A favoured thread neither rouses sleepers nor times its calls, so there must be no need for that.
/// Nor is one favoured while the thread that exchanges addresses is yet to have its turn.
fn acquire() {
    LOCK.lock(|| {
        let Runtime { waiters, diagnosis, engine, .. } = runtime();
        !(waiters.any_asleep() || diagnosis.is_timing() || engine.is_alone.get())
    });
}

fn release() {
    runtime().rouse_sleepers();
    // SAFETY: both callers run only while this thread holds the lock.
    unsafe { LOCK.unlock() }
}
