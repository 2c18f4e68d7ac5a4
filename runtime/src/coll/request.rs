//! The requests of nonblocking and persistent collectives.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Execution, Plan};
use crate::diagnosis::{Awaited, CollectiveWatch, Label, Role};
use crate::error::bail;
use crate::request::Activity;
use crate::task::{Signal, Waker, when};
use crate::{Comm, Result, Runtime, Status};

/// A call that progress carries out.
pub(super) struct Background {
    comm: Rc<Comm>,
    plan: Plan,
    tag: i32,
    watch: RefCell<Option<CollectiveWatch>>,
    /// `None` while it runs.
    result: RefCell<Option<Result<()>>>,
    ended: Signal,
}

impl Background {
    /// The plan's buffers must be valid whenever the call runs.
    pub fn new(comm: Rc<Comm>, plan: Plan, tag: i32, watch: Option<CollectiveWatch>) -> Self {
        Self { comm, plan, tag, watch: watch.into(), result: Some(Ok(())).into(), ended: Signal::default() }
    }

    pub fn launch(self: Rc<Self>, runtime: &Runtime) {
        self.result.replace(None);
        runtime.spawn(async move |runtime| {
            let result = self.run(runtime).await.map_err(|error| self.comm.blame(error));
            self.result.replace(Some(result));
            self.ended.notify();
        });
    }

    async fn run(&self, runtime: &Runtime) -> Result<()> {
        let execution =
            Execution::new(runtime, &self.comm, runtime.modules(&self.comm)?, &self.plan, self.tag, &mut []);
        // SAFETY: a task is pinned and is never dropped early, and the program vouched for the buffers.
        when(|waker| unsafe { execution.poll(waker) }).await
    }
}

impl Activity for Background {
    fn is_complete(&self, _: &Runtime) -> bool {
        self.result.borrow().is_some()
    }

    fn register(&self, waker: Waker) {
        self.ended.register(waker);
    }

    fn awaited(&self, runtime: &Runtime) -> Option<Awaited> {
        let site = self.watch.borrow().as_ref().and_then(|watch| watch.label.site);
        Some(Label { comm: self.comm.clone(), role: Role::Collective, site }.awaited(runtime))
    }

    fn report(&self, runtime: &Runtime, _: &mut Status) -> Result<()> {
        self.watch.borrow_mut().iter_mut().for_each(|watch| watch.complete(runtime));
        self.result.borrow().clone().unwrap_or(Ok(()))
    }

    fn start(self: Rc<Self>, runtime: &Runtime) -> Result<()> {
        self.launch(runtime);
        Ok(())
    }

    fn cancel(&self, _: &Runtime) -> Result<()> {
        bail!(Request, "a collective cannot be cancelled")
    }
}
