//! A transport's state, with a thread that sees off what the program has left behind.
//!
//! After a send, the thread tends the state whenever the program makes no progress, ever more seldom.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use rustix::event::PollFlags;

use crate::biased_mutex::{Guard, Mutex};
use crate::{EventFd, Helper, Ready};

/// The thread's nap after a send. Waking takes some 10 µs from the program.
const TICK: Duration = Duration::from_millis(4);
/// Its nap after it has moved something, and its longest.
const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_secs(1);

/// The longest that the thread leaves a send alone.
pub const WATCH_DELAY: Duration = TICK.saturating_mul(2);

/// The thread ends before the state is dropped.
pub struct Watched<T> {
    _thread: Helper,
    shared: Arc<Shared<T>>,
}

struct Shared<T> {
    state: Mutex<T>,
    /// Counts the calls of `progress`.
    polls: AtomicU32,
    has_sent: AtomicBool,
    /// Whether the nap is longer than a tick.
    is_drowsy: AtomicBool,
    wakeup: Arc<EventFd>,
}

impl<T: Send + 'static> Watched<T> {
    /// `tend` says whether it moved anything. If it panics, `fail` is to end the job.
    pub fn new(
        name: &str,
        state: T,
        tend: fn(&mut T) -> bool,
        fail: impl FnOnce(&str) + Send + 'static,
    ) -> std::io::Result<Self> {
        let (wakeup, (polls, has_sent, is_drowsy)) = (Arc::new(EventFd::new()?), Default::default());
        let shared =
            Arc::new(Shared { state: Mutex::new(state), polls, has_sent, is_drowsy, wakeup: wakeup.clone() });
        let (theirs, mut nap) = (shared.clone(), TICK);
        let thread = Helper::spawn(name, wakeup, fail, move || nap = theirs.take_turn(nap, tend))?;
        Ok(Self { _thread: thread, shared })
    }

    /// For a call that neither sends nor makes progress.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        self.shared.state.lock(true)
    }

    /// For a call that does the thread's work.
    #[inline(always)]
    pub fn lock_for_progress(&self) -> Guard<'_, T> {
        self.shared.polls.store(self.shared.polls.load(Relaxed).wrapping_add(1), Relaxed);
        self.lock()
    }

    /// Lets `send` try, unless the lock or the thread needs any work.
    #[inline(always)]
    pub fn if_at_hand(&self, send: impl FnOnce(&mut T) -> bool) -> bool {
        let Shared { has_sent, is_drowsy, state, .. } = &*self.shared;
        has_sent.store(true, Relaxed);
        !is_drowsy.load(Relaxed) && state.if_favoured(send)
    }

    /// For a call that may leave something behind.
    #[inline(always)]
    pub fn lock_for_sending(&self) -> Guard<'_, T> {
        let Shared { has_sent, is_drowsy, wakeup, .. } = &*self.shared;
        has_sent.store(true, Relaxed);
        if is_drowsy.load(Relaxed) {
            is_drowsy.store(false, Relaxed);
            wakeup.notify();
        }
        self.lock()
    }
}

impl<T> Shared<T> {
    /// Takes a nap, and returns the length of the next.
    fn take_turn(&self, nap: Duration, tend: fn(&mut T) -> bool) -> Duration {
        let polls = self.polls.load(Relaxed);
        self.is_drowsy.store(nap > TICK, Relaxed);
        Ready::wait([(self.wakeup.as_fd(), PollFlags::IN)].into_iter(), nap);
        let (was_woken, has_sent) = (self.wakeup.clear(), self.has_sent.swap(false, Relaxed));
        if !was_woken && self.polls.load(Relaxed) == polls && tend(&mut self.state.lock(false)) {
            SHORTEST_NAP
        } else if was_woken || has_sent {
            TICK
        } else {
            LONGEST_NAP.min(2 * nap)
        }
    }
}
