//! The one lock around the runtime. Every call takes it, whatever the thread level, and a program that
//! calls from one thread pays next to nothing for that.

use ferry_sys::BiasedLock;

use super::Engine;

static LOCK: BiasedLock = BiasedLock::new();

/// What measures the time that threads spend in calls. It needs [`Engine::favour_nobody`].
pub(crate) trait CallTimer {
    /// A thread has begun a call.
    fn entered(&self);

    /// A thread has ended a call.
    fn left(&self);
}

/// An engine, for one of the library's own threads.
pub(super) struct SharedEngine(&'static Engine);

// SAFETY: it lends the engine only with the lock held.
unsafe impl Send for SharedEngine {}

/// Runs one call with the lock held. Only the lock's slow way asks for the `engine`, and the first call
/// of all takes that way.
#[inline(always)]
pub(crate) fn locked<R>(engine: impl Fn() -> &'static Engine, call: impl FnOnce() -> R) -> R {
    if !LOCK.try_lock_biased() {
        engine().begin_call();
    }
    let _held = Held(engine);
    call()
}

/// Runs a call that never lets go of the lock, if this thread is favoured.
#[inline(always)]
pub(crate) fn try_locked(call: impl FnOnce() -> bool) -> bool {
    // SAFETY: the call keeps the lock.
    unsafe { LOCK.with_bias(call) }
}

/// Says that another thread is about to call in this one's place.
pub fn hand_over() {
    LOCK.renounce();
}

impl SharedEngine {
    pub fn enter(self, call: impl FnOnce(&Engine)) {
        locked(|| self.0, || call(self.0));
    }

    /// Does now what would make the first [`step_in`](Self::step_in) take milliseconds. That is quick while the process
    /// has one thread.
    pub fn prepare(&self) {
        LOCK.prepare();
    }

    /// As [`enter`](Self::enter), for the serving thread, which is no call: it is not timed or favoured, and wakes nobody.
    pub fn step_in<R>(&self, body: impl FnOnce(&Engine) -> R) -> R {
        self.prepare();
        LOCK.lock(|| false);
        let result = body(self.0);
        // SAFETY: it was taken above.
        unsafe { LOCK.unlock() };
        result
    }
}

impl Engine {
    /// Runs `body`, which may block or call MPI, while other threads may be in MPI.
    ///
    /// `body` must not touch the runtime's objects, not even to drop an `Rc`.
    pub(crate) fn unlocked<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Retake<'a>(&'a Engine);
        impl Drop for Retake<'_> {
            fn drop(&mut self) {
                if !LOCK.try_lock_biased() {
                    self.0.acquire();
                }
            }
        }
        self.release();
        let _retake = Retake(self);
        body()
    }

    /// Sends every later call the slow way, for the sake of a timer or a checker.
    pub(crate) fn favour_nobody(&self) {
        self.is_watched.set(true);
        hand_over();
    }

    pub(super) fn for_thread(&'static self) -> SharedEngine {
        SharedEngine(self)
    }

    /// Whether another thread may want the lock, or be asleep in a call.
    #[inline(always)]
    pub(super) fn is_contended(&self) -> bool {
        !LOCK.is_favoured()
    }

    /// Lets any thread that is queueing for the lock have its turn.
    #[inline(always)]
    pub(super) fn take_turns(&self) {
        if self.is_contended() {
            self.offer_lock();
        }
    }

    #[inline(never)]
    fn offer_lock(&self) {
        self.wake_sleepers();
        self.bump();
        self.serving_thread.relieve();
    }

    pub(super) fn bump(&self) {
        // SAFETY: whoever has the engine holds the lock.
        unsafe { LOCK.bump() }
    }

    #[cold]
    #[inline(never)]
    fn begin_call(&self) {
        self.acquire();
        // Any call may complete what another thread is asleep waiting for.
        self.waiters.wake_soon();
        self.timer.get().inspect(|timer| timer.entered());
    }

    #[cold]
    #[inline(never)]
    fn end_call(&self) {
        self.timer.get().inspect(|timer| timer.left());
        // A call that let go of the lock on its way has used up the wake-up that it began with.
        self.waiters.wake_soon();
        self.release();
    }

    /// A favoured thread neither wakes sleepers nor times its calls, so there must be no need for that.
    /// Nor is one favoured while the thread that exchanges addresses is yet to have its turn.
    fn acquire(&self) {
        LOCK.lock(|| !(self.waiters.any_asleep() || self.is_watched.get() || self.is_alone.get()));
        self.serving_thread.relieve();
    }

    fn release(&self) {
        self.wake_sleepers();
        // SAFETY: both callers run only while this thread holds the lock.
        unsafe { LOCK.unlock() }
    }
}

struct Held<E: Fn() -> &'static Engine>(E);

impl<E: Fn() -> &'static Engine> Drop for Held<E> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `locked` holds the lock.
        if !unsafe { LOCK.try_unlock_biased() } {
            self.0().end_call();
        }
    }
}
