//! The optional thread that makes progress while the program computes.

use std::cell::Cell;
use std::thread::JoinHandle;

use ferry_core::Param;
use ferry_mca::Mca;

use super::{Engine, hand_over};
use crate::error::Result;

pub(crate) const PROGRESS_THREAD: Param = Param::flag(
    c"mpi_progress_thread",
    c"false",
    c"Serve one-sided calls and move messages from a thread while the program computes",
);

#[derive(Default)]
pub(super) struct ProgressThread {
    thread: Cell<Option<JoinHandle<()>>>,
    wanted: Cell<bool>,
}

impl Engine {
    pub(crate) fn has_progress_thread(&self) -> bool {
        self.progress_thread.wanted.get()
    }

    /// Starts the thread if the user asked for it. The caller holds the lock.
    pub(super) fn start_progress_thread(&'static self, mca: &Mca) -> Result<(), ferry_core::Error> {
        if mca.catalog.value(&PROGRESS_THREAD)?.number != 0 {
            self.progress_thread.wanted.set(true);
            hand_over();
            let shared = self.for_thread();
            let run = || {
                shared.enter(|engine| {
                    // This is not the program's time.
                    engine.timer.get().inspect(|timer| timer.left());
                    engine.wait_until(|| !engine.has_progress_thread());
                    engine.timer.get().inspect(|timer| timer.entered());
                })
            };
            self.progress_thread.thread.set(Some(ferry_core::spawn_thread("ferry-progress", run)?));
        }
        Ok(())
    }

    /// And the one that serves windows.
    pub(crate) fn stop_progress_thread(&self) {
        self.stop_serving_thread();
        if let Some(thread) = self.progress_thread.thread.take() {
            self.progress_thread.wanted.set(false);
            self.waiters.wake_soon();
            if self.unlocked(|| thread.join()).is_err() {
                self.abort(1, "the progress thread panicked");
            }
        }
    }
}
