//! Operations of several steps, written as futures that progress polls. There are no wakers.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::diagnosis::Awaited;
use crate::request::Activity;
use crate::{Comm, Handle, Request, Result, Runtime, Status};

type Boxed = Pin<Box<dyn Future<Output = ()>>>;

/// The futures that are still running, in the order that they were started.
#[derive(Default)]
pub(crate) struct Tasks(RefCell<VecDeque<Boxed>>);

/// The request of a task.
struct TaskResult(OnceCell<Result<Status>>);

impl Runtime {
    /// Runs `task` now until it first waits, and from then on whenever progress is made.
    pub(crate) fn spawn(&self, task: impl AsyncFnOnce(&Runtime) + 'static) {
        let runtime = self.for_task();
        let mut future: Boxed = Box::pin(async move { task(runtime).await });
        if poll(future.as_mut()).is_pending() {
            self.tasks.0.borrow_mut().push_back(future);
        }
    }

    /// As [`spawn`](Self::spawn), with a request that completes with the task's result. An error
    /// goes to the handler of `comm`.
    pub(crate) fn spawn_request(
        &self,
        comm: Option<Rc<Comm>>,
        task: impl AsyncFnOnce(&Runtime) -> Result<Status> + 'static,
    ) -> Result<Handle<Request>> {
        let result = Rc::new(TaskResult(OnceCell::new()));
        let request = self.add_activity(result.clone())?;
        self.spawn(async move |runtime| {
            let outcome = task(runtime).await.map_err(|error| match comm {
                Some(comm) => comm.blame(error),
                None => error,
            });
            result.0.get_or_init(|| outcome);
        });
        Ok(request)
    }

    /// Runs `future` to its end, for the blocking form of a call.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.block_for(future, Vec::new)
    }

    /// The same, with what it is waiting for, as in [`wait_on`](Self::wait_on).
    pub(crate) fn block_for<T>(
        &self,
        future: impl Future<Output = T>,
        awaited: impl Fn() -> Vec<Awaited>,
    ) -> T {
        let (mut future, mut output) = (pin!(future), None);
        let done = || {
            if let Poll::Ready(value) = poll(future.as_mut()) {
                output = Some(value);
            }
            output.is_some()
        };
        self.wait_on(done, awaited);
        output.expect("the wait ends only with an output")
    }

    /// Polls each task once, and says whether any ended.
    #[inline]
    pub(crate) fn poll_tasks(&self) -> bool {
        let count = self.tasks.0.borrow().len();
        count != 0 && self.poll_next_tasks(count)
    }

    #[inline(never)]
    fn poll_next_tasks(&self, count: usize) -> bool {
        let mut ended = false;
        for _ in 0..count {
            // A task is out of the queue while it runs, since it may call the user, who may call MPI.
            let Some(mut future) = self.tasks.0.borrow_mut().pop_front() else { break };
            match poll(future.as_mut()) {
                Poll::Ready(()) => ended = true,
                Poll::Pending => self.tasks.0.borrow_mut().push_back(future),
            }
        }
        ended
    }
}

/// Waits, within a task, for `attempt` to give a value.
pub(crate) fn when<T>(mut attempt: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
    poll_fn(move |_| attempt().map_or(Poll::Pending, Poll::Ready))
}

/// Waits, within a task, for `condition` to hold.
pub(crate) fn until(mut condition: impl FnMut() -> bool) -> impl Future<Output = ()> {
    when(move || condition().then_some(()))
}

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

impl Activity for TaskResult {
    fn is_complete(&self, _: &Runtime) -> bool {
        self.0.get().is_some()
    }

    fn report(&self, _: &Runtime, status: &mut Status) -> Result<()> {
        *status = self.0.get().cloned().unwrap_or(Ok(Status::EMPTY))?;
        Ok(())
    }
}
