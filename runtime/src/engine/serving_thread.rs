//! The thread that serves one-sided calls while the program computes.
//!
//! It naps for as long as the program looks for such calls itself, and takes no lock then. After a nap in which
//! the program did not, it goes on duty: it serves what has come, and sleeps on the transports. The program's
//! next call relieves it. It runs no tasks, so the program's functions run only on the program's threads.

use std::cell::{Cell, RefCell};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use ferry_core::Sleep;
use ferry_sys::{EventFd, Helper, Ready};
use rustix::event::PollFlags;

use super::Engine;
use super::lock::SharedEngine;

/// Naps are this short after a turn of duty in which something came, and otherwise double.
const SHORTEST_NAP: Duration = Duration::from_micros(500);
/// A nap takes some 10 µs from the program, and a turn of duty 50. So neither costs it 1% if nothing comes.
const LONGEST_NAP: Duration = Duration::from_millis(8);

#[derive(Default)]
pub(super) struct ServingThread {
    /// How many windows need it.
    demand: Cell<usize>,
    thread: RefCell<Option<(Helper, Arc<EventFd>)>>,
    /// Whether it sleeps until there is demand.
    is_parked: Cell<bool>,
    unlocked: Unlocked,
}

/// What the thread reads without the lock. It is written with the lock held.
#[derive(Default)]
struct Unlocked {
    looks: AtomicU32,
    is_on_duty: AtomicBool,
}

/// While there is one, the thread is there.
pub(crate) struct Demand(&'static ServingThread);

/// The thread's own state.
struct Server {
    engine: SharedEngine,
    unlocked: &'static Unlocked,
    wakeup: Arc<EventFd>,
    nap: Duration,
}

impl Engine {
    /// Starts the thread unless it is there, or the progress thread does its work.
    pub(crate) fn demand_serving(&'static self) -> Result<Demand, ferry_core::Error> {
        let serving = &self.serving_thread;
        if serving.thread.borrow().is_none() && !self.has_progress_thread() {
            let (engine, wakeup) = (self.for_thread(), Arc::new(EventFd::new()?));
            let mut server =
                Server { engine, unlocked: &serving.unlocked, wakeup: wakeup.clone(), nap: SHORTEST_NAP };
            let directory = self.directory().map_err(|error| error.to_string())?;
            let fail = move |cause: &str| directory.fail(&format!("serving a window: {cause}"));
            let helper = Helper::spawn("ferry-serve", wakeup.clone(), fail, move || server.take_turn())?;
            serving.thread.replace(Some((helper, wakeup)));
        }
        serving.demand.update(|count| count + 1);
        if serving.is_parked.replace(false) {
            serving.wake();
        }
        Ok(Demand(serving))
    }

    pub(super) fn stop_serving_thread(&self) {
        self.serving_thread.is_parked.set(true);
        if let Some(thread) = self.serving_thread.thread.take() {
            self.unlocked(|| drop(thread));
        }
    }

    /// Serves until nothing is left, and prepares a sleep. It gives none if the thread has been relieved meanwhile.
    fn serve_alone(&self, has_served: &mut bool) -> Option<Sleep> {
        let mca = self.mca().ok()?;
        self.serving.settle();
        // A thread that is asleep in a call wakes for whatever comes, and then relieves this one.
        while !self.waiters.any_asleep() {
            mca.directory.woken();
            let moved = self.pml().progress();
            let (served, mut sleep) = (self.serve(), Sleep::default());
            *has_served |= served;
            if !moved && !served && self.pml().arm(&mut sleep) {
                mca.directory.arm(&mut sleep);
                self.serving.arm(&mut sleep);
                return Some(sleep);
            }
            self.bump();
            if !self.serving_thread.unlocked.is_on_duty.load(Relaxed) {
                return None;
            }
        }
        Some(Sleep::default())
    }
}

impl ServingThread {
    /// Notes that the service has been looked at.
    #[inline]
    pub fn count_look(&self) {
        let looks = &self.unlocked.looks;
        looks.store(looks.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// For any other thread that has taken the lock, which it cannot do by a bias while this one is on duty.
    #[inline]
    pub fn relieve(&self) {
        if self.unlocked.is_on_duty.load(Relaxed) {
            self.unlocked.is_on_duty.store(false, Relaxed);
            self.wake();
        }
    }

    fn wake(&self) {
        self.thread.borrow().as_ref().inspect(|(_, wakeup)| wakeup.notify());
    }
}

impl Drop for Demand {
    fn drop(&mut self) {
        self.0.demand.update(|count| count - 1);
    }
}

impl Server {
    fn take_turn(&mut self) {
        let looks = self.unlocked.looks.load(Relaxed);
        Ready::wait([(self.wakeup.as_fd(), PollFlags::IN)].into_iter(), self.nap);
        let was_woken = self.wakeup.clear();
        self.nap = self.nap.saturating_mul(2).min(LONGEST_NAP);
        if !was_woken && self.unlocked.looks.load(Relaxed) == looks {
            self.be_on_duty();
        }
    }

    fn be_on_duty(&mut self) {
        let (is_on_duty, mut is_first, mut has_served) = (&self.unlocked.is_on_duty, true, false);
        while let Some(mut sleep) = self.engine.step_in(|engine| {
            let serving = &engine.serving_thread;
            if std::mem::take(&mut is_first) {
                serving.is_parked.update(|is_stopping| is_stopping || serving.demand.get() == 0);
                is_on_duty.store(!serving.is_parked.get(), Relaxed);
                self.nap = if serving.is_parked.get() { Duration::MAX } else { self.nap };
            }
            is_on_duty.load(Relaxed).then(|| engine.serve_alone(&mut has_served))?
        }) {
            sleep.until_readable(&*self.wakeup);
            sleep.wait();
            if self.wakeup.clear() {
                break;
            }
        }
        if has_served {
            self.nap = SHORTEST_NAP;
        }
    }
}
