//! The requests of nonblocking and persistent collectives.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ferry_control::note::{Awaited, Site};
use ferry_core::coll::Form;

use super::{Collectives, Execution, Plan, Watch};
use crate::comm::{Comm, Label, Role};
use crate::engine::request::{Activity, Owner};
use crate::engine::task::{Signal, Waker, when};
use crate::error::{Result, bail};
use crate::status::Status;

/// A call that progress carries out.
pub(super) struct Background {
    collectives: &'static Collectives,
    /// Before the communicator, whose modules must outlive it.
    pub plan: Plan,
    comm: Rc<Comm>,
    pub tag: i32,
    site: Option<Site>,
    on_completion: Cell<Option<Box<dyn FnOnce()>>>,
    /// `None` while it runs.
    result: RefCell<Option<Result<()>>>,
    ended: Signal,
}

impl Background {
    /// Its plan and its tag are yet to be filled in. The plan's buffers must be valid whenever the call runs.
    #[inline(always)]
    pub fn new(collectives: &'static Collectives, comm: &Rc<Comm>, form: Form) -> Rc<Self> {
        // Allocating first lets the compiler build it in place.
        let (mut place, comm) = (Rc::new_uninit(), comm.clone());
        Rc::get_mut(&mut place).expect("it is new").write(Self {
            collectives,
            plan: Plan::new(&comm, form, &mut [], &mut []),
            comm,
            tag: 0,
            site: None,
            on_completion: Cell::new(None),
            result: Some(Ok(())).into(),
            ended: Signal::default(),
        });
        // SAFETY: it has just been written.
        unsafe { place.assume_init() }
    }

    pub fn set_watch(&mut self, watch: Option<Watch>) {
        (self.site, *self.on_completion.get_mut()) =
            watch.map(|watch| (watch.site, watch.on_completion)).unzip();
    }

    pub fn launch(self: Rc<Self>) {
        self.result.replace(None);
        self.comm.engine.spawn(async move {
            let result = self.run().await.map_err(|error| self.comm.blame(error));
            self.result.replace(Some(result));
            self.ended.notify();
        });
    }

    async fn run(&self) -> Result<()> {
        self.comm.check()?;
        let execution =
            Execution::new(&self.comm, self.collectives.modules(&self.comm)?, &self.plan, self.tag);
        // SAFETY: a task is pinned and is never dropped early, and the program vouched for the buffers.
        when(|waker| unsafe { execution.poll(waker) }).await
    }
}

impl Activity for Background {
    fn is_complete(&self) -> bool {
        self.result.borrow().is_some()
    }

    fn register(&self, waker: Waker) {
        self.ended.register(waker);
    }

    fn awaited(&self) -> Option<Awaited> {
        Some(Label { comm: self.comm.clone(), role: Role::Collective, site: self.site }.awaited())
    }

    fn report(&self, _: &mut Status) -> Result<()> {
        self.on_completion.take().into_iter().for_each(|then| then());
        self.result.borrow().clone().unwrap_or(Ok(()))
    }

    fn start(self: Rc<Self>) -> Result<()> {
        self.launch();
        Ok(())
    }

    fn cancel(&self) -> Result<()> {
        bail!(Request, "a collective cannot be cancelled")
    }
}
