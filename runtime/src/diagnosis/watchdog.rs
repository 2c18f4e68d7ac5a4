//! The stall watchdog, which tells mpirun of the waits in which nothing has happened for a while.

use std::cell::{Cell, RefCell};

use ferry_control::note::{Awaited, Need, Note, Site, Stall, Waiting};
use slab::Slab;

use super::{Checker, Reporter};
use crate::engine::{LongWait, Watchdog};
use crate::session::Sessions;
use crate::state::is_thread_multiple;

/// How the names of the library's own threads start.
const OWN_THREAD: &str = "ferry-";

/// A call that waits for any of very many requests shows this many.
const MAX_SHOWN: usize = 16;

pub(super) struct StallWatchdog {
    reporter: &'static Reporter,
    checker: Option<&'static Checker>,
    sessions: &'static Sessions,
    waits: RefCell<Slab<Wait>>,
    spell: Cell<u32>,

    pub finalizing: Cell<bool>,
}

struct Wait {
    site: Site,
    awaited: Vec<Awaited>,
    beats: u32,
}

/// One thread's long wait, of which mpirun knows until this is dropped.
struct Watched {
    watchdog: &'static StallWatchdog,
    key: usize,
}

impl StallWatchdog {
    pub fn new(
        reporter: &'static Reporter,
        checker: Option<&'static Checker>,
        sessions: &'static Sessions,
    ) -> Self {
        let (waits, spell, finalizing) = Default::default();
        Self { reporter, checker, sessions, waits, spell, finalizing }
    }

    fn stall(&self) -> Option<Stall> {
        let engine = self.reporter.engine;
        let checker = self.checker.filter(|_| !engine.waiters.has_background_work())?;
        let (beats, count) = {
            let waits = self.waits.borrow();
            (waits.iter().map(|(_, wait)| wait.beats).min()?, waits.len())
        };
        let stall = checker.stall(self.spell.get(), beats);
        // A thread that is not waiting here may yet make a call.
        if (self.sessions.need_engine() || is_thread_multiple()) && programs_threads()? > count {
            return None;
        }
        // So may a process of another job.
        let size = engine.job().ok()?.size();
        let has_met_others = engine.directory().ok()?.count() > size;
        let is_ours = |it: &Awaited| match it.need {
            Need::Rank(rank) | Need::Held(rank) => rank < size,
            Need::Finalize => true,
            Need::Anyone | Need::Unknown => !has_met_others,
            Need::Nobody => false,
        };
        self.waits.borrow().iter().flat_map(|(_, wait)| &wait.awaited).all(is_ours).then_some(stall)
    }

    fn tell(&self, stall: Option<Stall>) {
        let threads = self.waits.borrow().iter().map(|(_, wait)| (wait.site, wait.awaited.clone())).collect();
        self.reporter.note(Note::Waiting(Waiting { threads, stall }));
    }
}

impl Watchdog for StallWatchdog {
    /// Only a wait of the program's is watched, and only if mpirun is there to tell.
    fn watch(&'static self) -> Option<Box<dyn LongWait>> {
        let engine = self.reporter.engine;
        let is_heard = engine.is_running() && engine.job().is_ok_and(|job| job.contact().is_some());
        (is_heard && !is_own_thread("/proc/thread-self".as_ref())).then(|| {
            let wait = Wait { site: self.reporter.site(), awaited: Vec::new(), beats: 0 };
            Box::new(Watched { watchdog: self, key: self.waits.borrow_mut().insert(wait) }) as _
        })
    }
}

impl LongWait for Watched {
    fn beat(&self, beats: u32, mut awaited: Vec<Awaited>, polling: bool) -> bool {
        let (watchdog, engine) = (self.watchdog, self.watchdog.reporter.engine);
        if awaited.len() > MAX_SHOWN {
            let rest = awaited.split_off(MAX_SHOWN);
            let is_open_ended = rest.iter().any(|it| matches!(it.need, Need::Nobody | Need::Held(_)));
            let need = if is_open_ended { Need::Nobody } else { Need::Unknown };
            awaited.push(engine.awaited(&format!("{} more", rest.len()), need));
        } else if awaited.is_empty() {
            let need = if watchdog.finalizing.get() { Need::Finalize } else { Need::Unknown };
            awaited.push(engine.awaited("other ranks", if polling { Need::Nobody } else { need }));
        }
        if let Some(wait) = watchdog.waits.borrow_mut().get_mut(self.key) {
            (wait.awaited, wait.beats) = (awaited, beats);
        }
        if beats == 1 {
            watchdog.spell.update(|spell| spell.wrapping_add(1));
        }
        watchdog.tell(watchdog.stall());
        watchdog.checker.is_some()
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.watchdog.waits.borrow_mut().remove(self.key);
        self.watchdog.spell.update(|spell| spell.wrapping_add(1));
        self.watchdog.tell(None);
    }
}

fn programs_threads() -> Option<usize> {
    Some(
        std::fs::read_dir("/proc/self/task")
            .ok()?
            .flatten()
            .filter(|task| !is_own_thread(&task.path()))
            .count(),
    )
}

/// `task` is the thread's folder in `/proc`. The main thread has the program's name, which may be any.
fn is_own_thread(task: &std::path::Path) -> bool {
    let is_main = task.canonicalize().is_ok_and(|task| task.ends_with(std::process::id().to_string()));
    !is_main && std::fs::read(task.join("comm")).is_ok_and(|name| name.starts_with(OWN_THREAD.as_bytes()))
}
