//! Waiting: spin, then yield, then sleep.
//!
//! Of the threads that sleep, one watches the transports and the others follow it on a futex.
//! Whatever may have ended a thread's wait asks for a wake-up, and the sleepers are woken when the
//! lock is next let go.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use ferry_control::note::{Awaited, BEAT, Call, Need};
use ferry_core::pml::{Rx, Transfer};
use ferry_core::{Param, Sleep};
use ferry_mca::Mca;
use ferry_mca::coll::{Modules, Run};
use rustix::thread::futex;
use slab::Slab;

use super::Engine;

use crate::error::Result;

pub(crate) const SPIN_TIME: Param = Param::integer(
    c"mpi_spin_us",
    c"100",
    c"Microseconds that a waiting rank spins before it yields its core. Ranks that outnumber their cores do not spin",
)
.within(0, i32::MAX as i64);
pub(crate) const YIELD_TIME: Param = Param::integer(
    c"mpi_sleep_after_us",
    c"5000",
    c"Microseconds that a rank waits with nothing happening before it sleeps",
)
.within(0, i32::MAX as i64);

/// Reading the clock costs as much as a few polls, so a spinning rank does it this seldom.
const POLLS_PER_CLOCK: u32 = 128;
/// Progress costs more than a call that needs none, so only one in this many of those makes it.
const CALLS_PER_PROGRESS: u8 = 16;
/// The longest sleep of a wait that nothing will wake.
const LONGEST_NAP: Duration = Duration::from_millis(10);

/// How long each stage of a wait lasts.
#[derive(Clone, Copy, Default)]
struct Policy {
    spin: Duration,
    until_sleep: Duration,
    crowded: bool,
}

/// What hears of the waits in which nothing has happened for a while.
pub(crate) trait Watchdog {
    /// Begins to watch this thread's wait, if that is of any use.
    fn watch(&'static self) -> Option<Box<dyn LongWait>>;
}

/// One thread's wait, which is watched until this is dropped.
pub(crate) trait LongWait {
    /// Hears that nothing has happened for `beats`, and says whether it wants to hear of the next.
    /// With nothing `awaited`, a wait that is `polling` may end by itself, and any other needs some rank.
    fn beat(&self, beats: u32, awaited: Vec<Awaited>, polling: bool) -> bool;
}

/// While there is one, the rank is not stalled, however long it waits.
pub(crate) struct BackgroundWork<'a>(&'a Waiters);

/// The threads that are waiting.
#[derive(Default)]
pub(crate) struct Waiters {
    /// The collective calls that wait for more than messages, which whichever thread sleeps must arm.
    pub collectives: RefCell<Slab<(*const Run, *const Modules)>>,
    policy: Cell<Policy>,
    background_work: Cell<u32>,
    watcher_asleep: Cell<bool>,
    followers: Cell<u32>,
    wake_due: Cell<bool>,
    /// Counts the calls that had no need to make progress.
    unhindered: Cell<u8>,
    /// Changes whenever the followers are woken.
    epoch: AtomicU32,
}

impl Waiters {
    pub(super) fn configure(&self, mca: &Mca) -> Result<(), ferry_core::Error> {
        let time = |param| mca.catalog.value(param).map(|value| Duration::from_micros(value.number as u64));
        let crowded = mca.directory.job().crowded();
        self.policy.set(Policy { spin: time(&SPIN_TIME)?, until_sleep: time(&YIELD_TIME)?, crowded });
        Ok(())
    }

    /// Has the sleeping threads woken when the lock is next let go.
    #[inline]
    pub(super) fn wake_soon(&self) {
        self.wake_due.set(true);
    }

    pub(super) fn any_asleep(&self) -> bool {
        self.watcher_asleep.get() || self.followers.get() != 0
    }

    /// Says that a thread of the library's is at work on something that may end a wait.
    pub fn background_work(&self) -> BackgroundWork<'_> {
        self.background_work.update(|count| count + 1);
        BackgroundWork(self)
    }

    pub fn has_background_work(&self) -> bool {
        self.background_work.get() != 0
    }

    /// Prepares every waiting collective for `sleep`, or returns false if one could go on.
    fn arm_collectives(&self, sleep: &mut Sleep) -> bool {
        // SAFETY: a run is listed only while it is in place, and no step is under way without the lock.
        self.collectives.borrow().iter().all(|(_, &(run, modules))| unsafe { (*run).arm(&*modules, sleep) })
    }
}

impl Drop for BackgroundWork<'_> {
    fn drop(&mut self) {
        self.0.background_work.update(|count| count - 1);
    }
}

/// How far one wait has got since anything last happened.
#[derive(Default)]
struct Idle {
    polls: u32,
    since: Option<Instant>,
    stage: Stage,
    /// How often the watchdog has been told of it.
    beats: u32,
    /// How long it had lasted when that was last done.
    last_beat: Duration,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Spin,
    Yield,
    Sleep,
}

impl Engine {
    /// Moves messages and tasks once, and says whether anything happened.
    #[inline(always)]
    pub(crate) fn progress(&self) -> bool {
        let mut moved = self.try_pml().is_some_and(|mut pml| pml.progress());
        // One test serves for both, so a program with no window pays nothing for them.
        if self.tasks.any_due() | self.serving.is_wanted() {
            moved |= self.run_tasks_and_service();
        }
        // Progress undoes the arming that a sleeping watcher relies on.
        if moved | self.waiters.watcher_asleep.get() {
            self.waiters.wake_soon();
        }
        moved
    }

    #[inline(never)]
    fn run_tasks_and_service(&self) -> bool {
        self.tasks.run_due() | self.serve_if_due()
    }

    /// Posts a receive, and moves messages once unless it is then complete. That runs no task, and the result
    /// says that none is due. Only a thread that is not favoured has sleepers to wake, which its call's end does.
    #[inline(always)]
    pub(crate) fn recv_and_poll(&self, receive: Transfer<Rx>) -> bool {
        let (mut pml, operation) = (self.pml(), &raw const *receive);
        pml.recv(receive);
        // SAFETY: its owner is the caller, which has yet to see that it is complete.
        if unsafe { &*operation }.is_pending() {
            pml.progress();
        }
        !self.tasks.any_due()
    }

    /// As [`wait_on`](Self::wait_on), after [`recv_and_poll`](Self::recv_and_poll).
    #[inline(always)]
    pub(crate) fn wait_after_poll(&self, done: impl FnMut() -> bool, awaited: impl Fn() -> Vec<Awaited>) {
        self.tasks.run_due();
        self.wait_on(done, awaited);
    }

    /// For a call that ended without waiting. A process that makes only such calls must still serve others.
    #[inline(always)]
    pub(crate) fn progress_now_and_then(&self) {
        let calls = &self.waiters.unhindered;
        calls.update(|calls| calls.wrapping_add(1));
        if calls.get().is_multiple_of(CALLS_PER_PROGRESS) {
            self.progress();
        }
    }

    /// One attempt of a call such as `MPI_Test`, which programs make in a loop.
    #[inline]
    pub(crate) fn test_once<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        self.progress_now_and_then();
        attempt().or_else(|| {
            if !self.progress() && self.waiters.policy.get().crowded {
                self.unlocked(std::thread::yield_now);
            }
            attempt()
        })
    }

    /// Makes progress until `done`, which only progress or another thread's call may make true.
    /// `done` is not called again once it has returned true.
    #[inline(always)]
    pub fn wait_until(&self, done: impl FnMut() -> bool) {
        self.wait_for(done, false, Vec::new);
    }

    /// As [`wait_until`](Self::wait_until). If the wait is long, `awaited` says what could end it.
    #[inline(always)]
    pub(crate) fn wait_on(&self, done: impl FnMut() -> bool, awaited: impl Fn() -> Vec<Awaited>) {
        self.wait_for(done, false, awaited);
    }

    /// As [`wait_until`](Self::wait_until), for a condition that may come true with nothing to wake
    /// this process. Its sleeps are short beside the time already waited.
    #[inline]
    pub(crate) fn wait_polling(&self, done: impl FnMut() -> bool) {
        self.wait_for(done, true, Vec::new);
    }

    #[inline(always)]
    fn wait_for(&self, mut done: impl FnMut() -> bool, polling: bool, awaited: impl Fn() -> Vec<Awaited>) {
        let mut idle = Idle::default();
        if !self.wait_a_beat(&mut idle, &mut done, polling) {
            // Moving them lets the short wait keep what they hold in registers.
            self.wait_in_view(idle, &mut { done }, polling, &{ awaited });
        }
    }

    /// A wait for something that cannot be described further.
    pub(crate) fn awaited(&self, text: &str, need: Need) -> Awaited {
        Awaited { call: Call { rank: self.world_rank(), site: None, text: text.into() }, need }
    }

    /// The rest of a wait that has become long, which the watchdog hears of.
    #[cold]
    #[inline(never)]
    fn wait_in_view(
        &self,
        mut idle: Idle,
        mut done: &mut dyn FnMut() -> bool,
        polling: bool,
        awaited: &dyn Fn() -> Vec<Awaited>,
    ) {
        let watched = self.watchdog.get().and_then(|watchdog| watchdog.watch());
        loop {
            idle.beats = idle.beats.saturating_add(1);
            if !watched.as_ref().is_some_and(|watched| watched.beat(idle.beats, awaited(), polling)) {
                idle.last_beat = Duration::MAX;
            }
            if self.wait_a_beat(&mut idle, &mut done, polling) {
                return;
            }
        }
    }

    /// Waits until `done`, or returns false once nothing has happened for a [`BEAT`].
    #[inline(always)]
    fn wait_a_beat(&self, idle: &mut Idle, done: &mut impl FnMut() -> bool, polling: bool) -> bool {
        while !done() {
            let following = idle.stage == Stage::Sleep && self.waiters.watcher_asleep.get();
            if !following && self.progress() {
                *idle = Idle::default();
                if self.is_contended() {
                    if done() {
                        return true;
                    }
                    self.take_turns();
                }
            } else if idle.stage == Stage::Sleep && done() {
                // A task may have moved on without reporting it, and nothing would end the sleep.
                return true;
            } else if !self.rest(idle, polling) {
                return false;
            }
        }
        true
    }

    /// Returns false instead if a beat is due.
    #[inline(always)]
    fn rest(&self, idle: &mut Idle, polling: bool) -> bool {
        idle.polls = idle.polls.wrapping_add(1);
        if idle.stage == Stage::Spin
            && !idle.polls.is_multiple_of(POLLS_PER_CLOCK)
            && !self.waiters.policy.get().crowded
        {
            self.take_turns();
            return true;
        }
        self.rest_longer(idle, polling)
    }

    #[inline(never)]
    fn rest_longer(&self, idle: &mut Idle, polling: bool) -> bool {
        let (policy, now) = (self.waiters.policy.get(), Instant::now());
        let waited = now - *idle.since.get_or_insert(now);
        let until_beat = idle.last_beat.checked_add(BEAT).map(|due| due.saturating_sub(waited));
        match idle.stage {
            _ if until_beat == Some(Duration::ZERO) => {
                idle.last_beat = waited;
                return false;
            }
            Stage::Sleep if polling => self.sleep(Some((waited / 8).min(LONGEST_NAP))),
            Stage::Sleep => self.sleep(until_beat),
            _ if waited >= policy.until_sleep => idle.stage = Stage::Sleep,
            Stage::Spin if waited < policy.spin && !policy.crowded => {}
            _ => {
                idle.stage = Stage::Yield;
                self.unlocked(std::thread::yield_now);
            }
        }
        self.serving.hurry();
        true
    }

    fn sleep(&self, limit: Option<Duration>) {
        let waiters = &self.waiters;
        // Wake the others first, so that this thread does not wake itself on its way to sleep.
        self.wake_sleepers();
        if waiters.watcher_asleep.get() {
            let (epoch, seen) = (&waiters.epoch, waiters.epoch.load(Ordering::Relaxed));
            let limit = limit.and_then(|limit| limit.try_into().ok());
            waiters.followers.update(|count| count + 1);
            // It fails when the epoch has moved on or the time is up, and either ends the sleep.
            let _ = self.unlocked(|| futex::wait(epoch, futex::Flags::PRIVATE, seen, limit.as_ref()));
            return waiters.followers.update(|count| count - 1);
        }
        let Ok(mca) = self.mca() else { return self.unlocked(|| std::thread::sleep(LONGEST_NAP)) };
        let mut sleep = Sleep::default();
        sleep.at_most(limit.unwrap_or(Duration::MAX));
        mca.directory.arm(&mut sleep);
        self.serving.arm(&mut sleep);
        if !self.tasks.any_woken() && waiters.arm_collectives(&mut sleep) && self.pml().arm(&mut sleep) {
            waiters.watcher_asleep.set(true);
            self.unlocked(|| sleep.wait());
            waiters.watcher_asleep.set(false);
            mca.directory.woken();
            // If this thread now leaves, a follower must take over the watch.
            waiters.wake_soon();
        } else {
            self.take_turns();
        }
    }

    /// Wakes the sleeping threads if that is due.
    #[inline]
    pub(super) fn wake_sleepers(&self) {
        let waiters = &self.waiters;
        if !waiters.wake_due.replace(false) {
            return;
        }
        if waiters.watcher_asleep.get()
            && let Ok(mca) = self.mca()
        {
            mca.directory.wake();
        }
        if waiters.followers.get() != 0 {
            waiters.epoch.fetch_add(1, Ordering::Relaxed);
            // Waking cannot fail for a valid address.
            let _ = futex::wake(&waiters.epoch, futex::Flags::PRIVATE, i32::MAX as u32);
        }
    }
}
