//! The optional thread that makes progress while the program computes.

use std::cell::{Cell, RefCell};
use std::thread::JoinHandle;

use ferry_core::Param;
use ferry_mca::Mca;

use crate::{Runtime, enter};

pub(crate) const PROGRESS_THREAD: Param = Param::flag(
    c"mpi_progress_thread",
    c"false",
    c"Serve one-sided calls and move messages from a thread while the program computes",
);

#[derive(Default)]
pub(crate) struct ProgressThread {
    thread: RefCell<Option<JoinHandle<()>>>,
    wanted: Cell<bool>,
}

impl ProgressThread {
    pub fn is_running(&self) -> bool {
        self.wanted.get()
    }
}

impl Runtime {
    /// Starts the thread if the user asked for it. The caller holds the lock.
    pub(crate) fn start_progress_thread(&self, mca: &Mca) -> Result<(), ferry_core::Error> {
        if mca.catalog.value(&PROGRESS_THREAD)?.number != 0 {
            self.progress_thread.wanted.set(true);
            crate::hand_over();
            let run = || {
                enter(|runtime| {
                    // This is not the program's time.
                    runtime.diagnosis.left();
                    runtime.wait_until(|| !runtime.progress_thread.is_running());
                    runtime.diagnosis.entered();
                })
            };
            self.progress_thread.thread.replace(Some(ferry_core::spawn_thread("ferry-progress", run)?));
        }
        Ok(())
    }

    pub(crate) fn stop_progress_thread(&self) {
        if let Some(thread) = self.progress_thread.thread.take() {
            self.progress_thread.wanted.set(false);
            self.waiters.stir();
            if self.unlocked(|| thread.join()).is_err() {
                self.engine.abort(1, "the progress thread panicked");
            }
        }
    }
}
