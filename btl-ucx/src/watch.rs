//! The thread that sees off what the program has left behind.
//!
//! UCX reports a send as complete while part of it may still wait in a buffer of its own, and the only way to know that it
//! has left takes a round trip. So after a send, a thread makes progress whenever the program does not, ever more seldom.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use ferry_core::Host;
use ferry_sys::{EventFd, Helper, Ready};
use rustix::event::PollFlags;

use crate::engine::Engine;
use crate::lock::{Guard, Mutex};

/// The thread's nap after a send. Waking takes some 10 µs from the program.
pub const TICK: Duration = Duration::from_millis(4);
/// Its nap after it has moved something, and its longest.
const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_secs(1);

/// The thread ends before the engine is dropped.
pub struct Watched {
    _thread: Helper,
    shared: Arc<Shared>,
}

struct Shared {
    engine: Mutex<Engine>,
    /// Counts the calls of `progress`.
    polls: AtomicU32,
    has_sent: AtomicBool,
    /// Whether the nap is longer than a tick.
    is_drowsy: AtomicBool,
    wakeup: Arc<EventFd>,
}

impl Watched {
    pub fn new(host: Host, engine: Engine) -> std::io::Result<Self> {
        let (wakeup, (polls, has_sent, is_drowsy)) = (Arc::new(EventFd::new()?), Default::default());
        let shared = Arc::new(Shared {
            engine: Mutex::new(engine),
            polls,
            has_sent,
            is_drowsy,
            wakeup: wakeup.clone(),
        });
        let (theirs, mut nap) = (shared.clone(), TICK);
        let thread = Helper::spawn(
            "ferry-ucx",
            wakeup,
            move |cause| host.fail(cause),
            move || nap = theirs.take_turn(nap),
        )?;
        Ok(Self { _thread: thread, shared })
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, Engine> {
        self.shared.engine.lock(true)
    }

    #[inline(always)]
    pub fn lock_for_progress(&self) -> Guard<'_, Engine> {
        self.shared.polls.store(self.shared.polls.load(Relaxed).wrapping_add(1), Relaxed);
        self.lock()
    }

    /// Lets `send` try, unless the lock or the thread needs any work.
    #[inline(always)]
    pub fn if_at_hand(&self, send: impl FnOnce(&mut Engine) -> bool) -> bool {
        let Shared { has_sent, is_drowsy, engine, .. } = &*self.shared;
        has_sent.store(true, Relaxed);
        !is_drowsy.load(Relaxed) && engine.if_favoured(send)
    }

    #[inline(always)]
    pub fn lock_for_sending(&self) -> Guard<'_, Engine> {
        let Shared { has_sent, is_drowsy, wakeup, .. } = &*self.shared;
        has_sent.store(true, Relaxed);
        if is_drowsy.load(Relaxed) {
            is_drowsy.store(false, Relaxed);
            wakeup.notify();
        }
        self.lock()
    }
}

impl Shared {
    /// Takes a nap, and returns the length of the next.
    fn take_turn(&self, nap: Duration) -> Duration {
        let polls = self.polls.load(Relaxed);
        self.is_drowsy.store(nap > TICK, Relaxed);
        Ready::wait([(self.wakeup.as_fd(), PollFlags::IN)].into_iter(), nap);
        let (was_woken, has_sent) = (self.wakeup.clear(), self.has_sent.swap(false, Relaxed));
        if !was_woken && self.polls.load(Relaxed) == polls && self.engine.lock(false).tend() {
            SHORTEST_NAP
        } else if was_woken || has_sent {
            TICK
        } else {
            LONGEST_NAP.min(2 * nap)
        }
    }
}
