//! The thread that carries out long nonblocking accesses while the program goes on.

use std::cell::RefCell;
use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use crate::engine::task::polling;
use crate::engine::{Engine, Turns};
use crate::error::Result;

type Job = Box<dyn FnOnce() + Send>;

/// It starts with its first job.
#[derive(Default)]
pub(super) struct Worker {
    thread: RefCell<Option<(Sender<Job>, JoinHandle<()>)>>,
    /// Jobs end in order, so only the oldest is polled.
    turns: Turns,
}

impl Worker {
    /// Runs `job` after those that came before it.
    pub async fn run<T: Send + 'static>(
        &self,
        engine: &Engine,
        job: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<io::Result<T>> {
        let (directory, (done, result)) = (engine.directory()?, mpsc::channel());
        let _working = engine.waiters.background_work();
        let submitted = self.submit(Box::new(move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(job));
            // The receiver is there until it has the result.
            let _ = done.send(outcome.unwrap_or_else(|_| Err(io::Error::other("a fault in Ferry"))));
            directory.wake();
        }));
        Ok(match submitted {
            Ok(()) => {
                let _turn = self.turns.join().await;
                polling(|| result.try_recv().ok()).await
            }
            Err(error) => Err(error),
        })
    }

    /// Waits for the jobs that are left.
    pub fn stop(&self) {
        if let Some((jobs, thread)) = self.thread.take() {
            drop(jobs);
            thread.join().expect("a job's panic is caught");
        }
    }

    fn submit(&self, job: Job) -> io::Result<()> {
        let mut running = self.thread.borrow_mut();
        let (jobs, _) = match &mut *running {
            Some(running) => running,
            None => {
                let (jobs, queue) = mpsc::channel::<Job>();
                let work = move || queue.into_iter().for_each(|job| job());
                running.insert((jobs, ferry_core::spawn_thread("ferry-io", work)?))
            }
        };
        jobs.send(job).map_err(|_| io::Error::other("the thread for nonblocking I/O has ended"))
    }
}
