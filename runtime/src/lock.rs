//! The one lock around the runtime. Below `MPI_THREAD_MULTIPLE` it is never taken.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RawMutex;
use parking_lot::lock_api::{RawMutex as _, RawMutexFair as _};

use crate::Runtime;

struct Shared(Runtime);

// SAFETY: the runtime is reached only through `enter`. There either the lock is held, or the
// program has promised by its thread level that no two threads are in MPI at once.
unsafe impl Sync for Shared {}
// SAFETY: as for `Sync`.
unsafe impl Send for Shared {}

static RUNTIME: LazyLock<Shared> = LazyLock::new(|| Shared(Runtime::default()));
static LOCK: RawMutex = RawMutex::INIT;
/// True until a program says that it needs less.
static THREADED: AtomicBool = AtomicBool::new(true);

thread_local! {
    static HELD: Cell<bool> = const { Cell::new(false) };
}

/// Runs one MPI call. It works before `MPI_Init` and from inside a user's callback.
#[inline(always)]
pub fn enter<R>(call: impl FnOnce(&Runtime) -> R) -> R {
    let runtime = &RUNTIME.0;
    let _guard = THREADED.load(Ordering::Relaxed).then(|| Held::take(runtime));
    call(runtime)
}

impl Runtime {
    /// Runs `body`, which may block or call MPI, while other threads may be in MPI.
    ///
    /// `body` must not touch the runtime's objects, not even to drop an `Rc`.
    pub fn unlocked<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Retake;
        impl Drop for Retake {
            fn drop(&mut self) {
                acquire();
            }
        }
        let _retake = HELD.get().then(|| {
            release(self);
            Retake
        });
        body()
    }

    /// Lets any thread that is queueing for the lock have its turn.
    #[inline(always)]
    pub(crate) fn take_turns(&self) {
        if self.is_threaded() {
            self.offer_lock();
        }
    }

    #[inline(never)]
    fn offer_lock(&self) {
        if HELD.get() {
            self.rouse_sleepers();
            // SAFETY: this thread holds the lock.
            unsafe { LOCK.bump() }
        }
    }

    /// Whether several threads may be in MPI at once.
    #[inline]
    pub(crate) fn is_threaded(&self) -> bool {
        THREADED.load(Ordering::Relaxed)
    }

    /// Turns locking on or off for later calls. No other thread may be in a call that needs it.
    pub(crate) fn set_threaded(&self, threaded: bool) {
        THREADED.store(
            threaded
                || self.progress_thread.is_running()
                || self.tool.is_threaded()
                || self.diagnosis.is_timing(),
            Ordering::Relaxed,
        );
    }

    /// The runtime, for a task, which runs only inside later calls.
    pub(crate) fn for_task(&self) -> &'static Self {
        &RUNTIME.0
    }
}

struct Held<'a>(&'a Runtime);

impl<'a> Held<'a> {
    #[inline(never)]
    fn take(runtime: &'a Runtime) -> Self {
        acquire();
        // Any call may complete what another thread is asleep waiting for.
        runtime.waiters.stir();
        runtime.diagnosis.entered();
        Self(runtime)
    }
}

impl Drop for Held<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        self.0.diagnosis.left();
        // A call that let go of the lock on its way has used up the stir that it began with.
        self.0.waiters.stir();
        release(self.0);
    }
}

fn acquire() {
    LOCK.lock();
    HELD.set(true);
}

fn release(runtime: &Runtime) {
    runtime.rouse_sleepers();
    HELD.set(false);
    // SAFETY: both callers run only while this thread holds the lock.
    unsafe { LOCK.unlock() }
}
