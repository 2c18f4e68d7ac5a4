//! Collective operations: checking a call, describing it to the coll components, and running it.
//!
//! Every `unsafe` call here has the standard's own condition: the memory and arrays that its
//! [`Collective`] describes are valid, and the program leaves the buffers alone until it is complete.
#![allow(clippy::missing_safety_doc)]

mod arguments;
mod blocks;
mod execution;
mod plan;
mod request;

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::MaybeUninit;
use std::rc::Rc;

use ferry_core::coll::{Form, Members};
use ferry_mca::Mca;
use ferry_mca::coll::{Components, Modules};

pub use arguments::{Collective, Column, IN_PLACE, ROOT, Reduce, Spread};
use execution::{Execution, Waiting};
use plan::Plan;
use request::Background;

use crate::{Comm, Handle, Info, Request, Result, Runtime};

/// Holds the schedule and the scratch of a short blocking call, so that it needs no allocation.
const STACK_ROOM: usize = 4096;

/// The runtime's state for collectives.
#[derive(Default)]
pub(crate) struct Collectives {
    components: RefCell<Option<Components>>,
    may_share_memory: Cell<bool>,
    pub waiting: Waiting,
}

/// A communicator's state for collectives.
#[derive(Default)]
pub(crate) struct CommCollectives {
    modules: OnceCell<Modules>,
    /// How many calls of each [`Form`] were made.
    calls: [Cell<u32>; 3],
}

impl Runtime {
    /// A blocking collective.
    #[inline(always)]
    pub unsafe fn collective(&self, comm: Handle<Comm>, collective: Collective<'_>) -> Result<()> {
        let comm = self.comm(comm)?;
        let mut plan = Plan::new(&comm, Form::Blocking);
        let mut room = MaybeUninit::<[u8; STACK_ROOM]>::uninit();
        // SAFETY: the caller's promise.
        unsafe {
            plan.describe(self, &comm, collective)?;
            if self.diagnosis.is_watching() {
                self.watch_collective(&comm, collective, Form::Blocking)?;
            }
            let tag = comm.collectives.next_tag(Form::Blocking);
            Execution::new(self, &comm, self.modules(&comm)?, &plan, tag, room.as_mut_ptr()).block()
        }
    }

    /// A nonblocking collective.
    pub unsafe fn start_collective(
        &self,
        comm: Handle<Comm>,
        collective: Collective<'_>,
    ) -> Result<Handle<Request>> {
        // SAFETY: the caller's promise.
        let activity = unsafe { self.background(comm, collective, Form::Nonblocking) }?;
        let request = self.add_activity(activity.clone())?;
        activity.launch(self);
        Ok(request)
    }

    /// A persistent collective. Making one is local.
    pub unsafe fn init_collective(
        &self,
        comm: Handle<Comm>,
        collective: Collective<'_>,
        info: Handle<Info>,
    ) -> Result<Handle<Request>> {
        Info::hints(info)?;
        // SAFETY: the caller's promise.
        self.add_persistent(unsafe { self.background(comm, collective, Form::Persistent) }?)
    }

    unsafe fn background(
        &self,
        comm: Handle<Comm>,
        collective: Collective<'_>,
        form: Form,
    ) -> Result<Rc<Background>> {
        let comm = self.comm(comm)?;
        let mut plan = Plan::new(&comm, form);
        // SAFETY: the caller's promise.
        unsafe { plan.describe(self, &comm, collective) }?;
        // SAFETY: the caller's promise.
        let watch = unsafe { self.watch_collective(&comm, collective, form) }?;
        let tag = comm.collectives.next_tag(form);
        Ok(Rc::new(Background::new(comm, plan, tag, watch)))
    }

    /// Whether the user's choice of transports allows shared memory.
    pub(crate) fn may_share_memory(&self) -> bool {
        self.collectives.may_share_memory.get()
    }

    /// The modules of `comm`, which are chosen at its first call.
    #[inline]
    fn modules<'c>(&self, comm: &'c Comm) -> Result<&'c Modules> {
        comm.collectives.modules.get().map_or_else(|| self.attach_modules(comm), Ok)
    }

    #[cold]
    fn attach_modules<'c>(&self, comm: &'c Comm) -> Result<&'c Modules> {
        let components = self.collectives.components.borrow();
        let components = components.as_ref().ok_or_else(crate::lifecycle::not_running)?;
        let peers: Vec<_> =
            (0..comm.size() + comm.remote_count()).map(|member| comm.member(member)).collect();
        let (rank, size) = (comm.rank() as usize, comm.size() as usize);
        let members =
            Members { rank, size, peers: &peers, may_share_memory: self.collectives.may_share_memory.get() };
        Ok(comm.collectives.modules.get_or_init(|| components.attach(&members)))
    }
}

impl Collectives {
    /// Opens the components.
    pub fn open(&self, mca: &Mca, may_share_memory: bool) -> Result<(), ferry_core::Error> {
        self.may_share_memory.set(may_share_memory);
        self.components.replace(Some(Components::open(mca)?));
        Ok(())
    }

    /// Each component closes once its last module has gone.
    pub fn close(&self) {
        self.components.take();
    }
}

impl CommCollectives {
    /// Each call has a tag: the count, then two bits for the form, then a bit that [`Execution`] uses. Even a
    /// blocking one has, so that it cannot be given what a failed call left behind.
    #[inline(always)]
    fn next_tag(&self, form: Form) -> i32 {
        let count = &self.calls[form as usize];
        count.update(|count| count.wrapping_add(1));
        (count.get() << 3 | (form as u32) << 1) as i32 & i32::MAX
    }
}
