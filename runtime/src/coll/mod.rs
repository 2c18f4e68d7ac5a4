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
mod rounds;

use std::cell::{OnceCell, RefCell};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::rc::Rc;

use ferry_control::note::Site;
use ferry_core::coll::{Form, Members};
use ferry_mca::Mca;
use ferry_mca::coll::{Components, Modules};

pub use arguments::{Collective, Column, IN_PLACE, Reduce, Spread};
use execution::Execution;
use plan::{Plan, Tables};
use request::Background;

use crate::comm::Comm;
use crate::datatype::Datatypes;
use crate::engine::request::Request;
use crate::error::Result;
use crate::handle::Handle;
use crate::op::Ops;
use crate::state::not_running;

/// Holds the schedule and the scratch of a short blocking call, so that it needs no allocation.
const STACK_SCRATCH: usize = 2304;
/// The same for the blocks of a v form, on up to 16 ranks. With the scratch, they stay below the page beyond which
/// the compiler probes the stack.
const STACK_LISTS: usize = 896;

/// The coll components, and what carries out the collectives of any communicator with them.
pub struct Collectives {
    tables: Tables,
    components: RefCell<Option<Components>>,
    pub(crate) observer: OnceCell<&'static dyn Observer>,
}

/// What hears of every collective call, as `--check` and `--profile` do.
pub(crate) trait Observer {
    /// Takes note of a call whose arguments are valid. A blocking one may first meet the other ranks' calls.
    ///
    /// # Safety
    /// As for the call itself.
    unsafe fn watch(
        &'static self,
        comm: &Rc<Comm>,
        call: Collective<'_>,
        form: Form,
    ) -> Result<Option<Watch>>;
}

/// What an observer keeps of a call until the program has completed it.
pub(crate) struct Watch {
    pub site: Site,
    pub on_completion: Box<dyn FnOnce()>,
}

impl Collectives {
    pub(crate) fn new(types: &'static Datatypes, ops: &'static Ops) -> Self {
        Self { tables: Tables { types, ops }, components: RefCell::default(), observer: OnceCell::new() }
    }

    /// A blocking collective.
    #[inline(always)]
    pub unsafe fn run(&self, comm: &Rc<Comm>, collective: Collective<'_>) -> Result<()> {
        let (mut scratch, mut lists) =
            (MaybeUninit::<[u8; STACK_SCRATCH]>::uninit(), MaybeUninit::<[u8; STACK_LISTS]>::uninit());
        let mut plan =
            ManuallyDrop::new(Plan::new(comm, Form::Blocking, scratch.as_mut_ptr(), lists.as_mut_ptr()));
        // SAFETY: the caller's promise, and the plan is not used once it is dropped.
        unsafe {
            let result = self.block(comm, collective, &mut plan);
            // Asking takes far fewer instructions than dropping.
            if !plan.owns_nothing() {
                ManuallyDrop::drop(&mut plan);
            }
            result
        }
    }

    /// A nonblocking collective.
    pub unsafe fn start(
        &'static self,
        comm: &Rc<Comm>,
        collective: Collective<'_>,
    ) -> Result<Handle<Request>> {
        // SAFETY: the caller's promise.
        let activity = unsafe { self.background(comm, collective, Form::Nonblocking) }?;
        let request = comm.engine.requests().add_activity(activity.clone())?;
        activity.launch();
        Ok(request)
    }

    /// A persistent collective. Making one is local.
    pub unsafe fn init(
        &'static self,
        comm: &Rc<Comm>,
        collective: Collective<'_>,
    ) -> Result<Handle<Request>> {
        // SAFETY: the caller's promise.
        comm.engine.requests().add_persistent(unsafe { self.background(comm, collective, Form::Persistent) }?)
    }

    /// Opens the components.
    pub(crate) fn open(&self, mca: &Mca) -> Result<(), ferry_core::Error> {
        self.components.replace(Some(Components::open(mca)?));
        Ok(())
    }

    /// Each component closes once its last module has gone.
    pub(crate) fn close(&self) {
        self.components.take();
    }

    #[inline(always)]
    unsafe fn block(&self, comm: &Rc<Comm>, collective: Collective<'_>, plan: &mut Plan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            plan.describe(&self.tables, comm, collective)?;
            plan.place(&self.tables)?;
            if self.observer.get().is_some() {
                self.watch(comm, collective, Form::Blocking)?;
            }
            let (modules, tag) = (self.modules(comm)?, next_tag(comm, Form::Blocking));
            if collective.reduces_one_vector() && rounds::are_needed(plan.run.description()) {
                return rounds::block(comm, modules, plan, tag);
            }
            Execution::new(comm, modules, plan, tag).block()
        }
    }

    unsafe fn background(
        &'static self,
        comm: &Rc<Comm>,
        collective: Collective<'_>,
        form: Form,
    ) -> Result<Rc<Background>> {
        let mut background = Background::new(self, comm, form);
        let fresh = Rc::get_mut(&mut background).expect("no one else has it yet");
        // SAFETY: the caller's promise.
        unsafe {
            fresh.plan.describe(&self.tables, comm, collective)?;
            fresh.plan.place(&self.tables)?;
            if self.observer.get().is_some() {
                fresh.set_watch(self.watch(comm, collective, form)?);
            }
        }
        fresh.tag = next_tag(comm, form);
        Ok(background)
    }

    #[inline(never)]
    unsafe fn watch(&self, comm: &Rc<Comm>, call: Collective<'_>, form: Form) -> Result<Option<Watch>> {
        // SAFETY: the caller's promise.
        self.observer.get().map_or(Ok(None), |observer| unsafe { observer.watch(comm, call, form) })
    }

    /// The modules of `comm`, which are chosen at its first call.
    #[inline]
    fn modules<'c>(&self, comm: &'c Comm) -> Result<&'c Modules> {
        comm.modules.get().map_or_else(|| self.attach_modules(comm), Ok)
    }

    #[cold]
    fn attach_modules<'c>(&self, comm: &'c Comm) -> Result<&'c Modules> {
        let components = self.components.borrow();
        let components = components.as_ref().ok_or_else(not_running)?;
        let peers: Vec<_> = comm.everyone().collect();
        let (rank, size) = (comm.rank() as usize, comm.size() as usize);
        let members = Members { rank, size, peers: &peers, may_share_memory: comm.engine.may_share_memory() };
        Ok(comm.modules.get_or_init(|| components.attach(&members)))
    }
}

/// Each call has a tag: the count, then two bits for the form, then a bit that [`Execution`] uses. Even a
/// blocking one has, so that it cannot be given what a failed call left behind.
#[inline(always)]
fn next_tag(comm: &Comm, form: Form) -> i32 {
    let count = &comm.collectives_made[form as usize];
    count.update(|count| count.wrapping_add(1));
    (count.get() << 3 | (form as u32) << 1) as i32 & i32::MAX
}
