//! Telling mpirun of the waits in which nothing has happened for a while.

use std::cell::{Cell, RefCell};

use ferry_control::note::{Awaited, Need, Note, Site, Stall, Waiting};
use slab::Slab;

use crate::Runtime;

/// How the names of the library's own threads start.
const OWN_THREAD: &str = "ferry-";

/// A call that waits for any of very many requests shows this many.
const MAX_SHOWN: usize = 16;

#[derive(Default)]
pub(super) struct Vigils {
    waits: RefCell<Slab<Wait>>,
    spell: Cell<u32>,
    excuses: Cell<u32>,
    pub finalizing: Cell<bool>,
}

struct Wait {
    site: Site,
    awaited: Vec<Awaited>,
    beats: u32,
}

/// One thread's long wait, of which mpirun knows until this is dropped.
pub(crate) struct Vigil<'a> {
    rt: &'a Runtime,
    key: usize,
}

/// While there is one, the rank is not stalled, however long it waits.
pub(crate) struct Excuse<'a>(&'a Vigils);

impl Runtime {
    /// The vigil of this thread's wait, if it is the program's thread and mpirun is there to tell.
    pub(crate) fn vigil(&self) -> Option<Vigil<'_>> {
        let is_heard = self.engine.is_running() && self.engine.job().is_ok_and(|job| job.contact().is_some());
        (is_heard && !is_own_thread("/proc/thread-self".as_ref())).then(|| {
            let wait = Wait { site: self.site(), awaited: Vec::new(), beats: 0 };
            Vigil { rt: self, key: self.diagnosis.vigils.waits.borrow_mut().insert(wait) }
        })
    }

    /// Says that a thread of the library's is at work on something that may end a wait.
    pub(crate) fn excuse_waiting(&self) -> Excuse<'_> {
        self.diagnosis.vigils.excuses.update(|count| count + 1);
        Excuse(&self.diagnosis.vigils)
    }
}

impl Vigil<'_> {
    /// Tells mpirun that nothing has happened for `beats`, and says whether it wants to hear of the next.
    /// With nothing `awaited`, a wait that is `polling` may end by itself, and any other needs some rank.
    pub fn beat(&self, beats: u32, mut awaited: Vec<Awaited>, polling: bool) -> bool {
        let (rt, vigils) = (self.rt, &self.rt.diagnosis.vigils);
        if awaited.len() > MAX_SHOWN {
            let rest = awaited.split_off(MAX_SHOWN);
            let is_open_ended = rest.iter().any(|it| matches!(it.need, Need::Nobody | Need::Held(_)));
            let need = if is_open_ended { Need::Nobody } else { Need::Unknown };
            awaited.push(rt.awaited(&format!("{} more", rest.len()), need));
        } else if awaited.is_empty() {
            let need = if vigils.finalizing.get() { Need::Finalize } else { Need::Unknown };
            awaited.push(rt.awaited("other ranks", if polling { Need::Nobody } else { need }));
        }
        if let Some(wait) = vigils.waits.borrow_mut().get_mut(self.key) {
            (wait.awaited, wait.beats) = (awaited, beats);
        }
        if beats == 1 {
            vigils.spell.update(|spell| spell.wrapping_add(1));
        }
        self.tell(self.stall());
        rt.diagnosis.checker.get().is_some()
    }

    fn stall(&self) -> Option<Stall> {
        let (rt, vigils) = (self.rt, &self.rt.diagnosis.vigils);
        let checker = rt.diagnosis.checker.get().filter(|_| vigils.excuses.get() == 0)?;
        let (beats, count) = {
            let waits = vigils.waits.borrow();
            (waits.iter().map(|(_, wait)| wait.beats).min()?, waits.len())
        };
        let stall = checker.stall(rt, vigils.spell.get(), beats);
        // A thread that is not waiting here may yet make a call.
        if rt.is_threaded() && programs_threads()? > count {
            return None;
        }
        // So may a process of another job.
        let size = rt.engine.job().ok()?.size();
        let has_met_others = rt.engine.mca().ok()?.directory.count() > size;
        let is_ours = |it: &Awaited| match it.need {
            Need::Rank(rank) | Need::Held(rank) => rank < size,
            Need::Finalize => true,
            Need::Anyone | Need::Unknown => !has_met_others,
            Need::Nobody => false,
        };
        vigils.waits.borrow().iter().flat_map(|(_, wait)| &wait.awaited).all(is_ours).then_some(stall)
    }

    fn tell(&self, stall: Option<Stall>) {
        let waits = self.rt.diagnosis.vigils.waits.borrow();
        let threads = waits.iter().map(|(_, wait)| (wait.site, wait.awaited.clone())).collect();
        self.rt.note(Note::Waiting(Waiting { threads, stall }));
    }
}

impl Drop for Vigil<'_> {
    fn drop(&mut self) {
        let vigils = &self.rt.diagnosis.vigils;
        vigils.waits.borrow_mut().remove(self.key);
        vigils.spell.update(|spell| spell.wrapping_add(1));
        self.tell(None);
    }
}

impl Drop for Excuse<'_> {
    fn drop(&mut self) {
        self.0.excuses.update(|count| count - 1);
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
