//! Requests: making, starting, cancelling and freeing them.

mod completion;
mod orphans;
mod table;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use completion::RequestSlot;
pub(crate) use orphans::Orphans;
pub(crate) use table::{Requests, Vacancy};

use crate::diagnosis::{Awaited, Need};
use crate::error::bail;
use crate::p2p::Transmission;
use crate::task::{Waker, when};
use crate::{ErrorClass, Handle, Object, Result, Runtime, Status};

/// An operation that the program completes later.
pub struct Request {
    handle: Cell<Handle<Self>>,
    stage: Cell<Stage>,
    persistent: Cell<bool>,
    body: RefCell<Body>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The program holds no handle to it.
    Unheld,
    /// Persistent, and not started.
    Inactive,
    Active,
}

#[repr(u8)]
enum Body {
    Free {
        next: Option<&'static Request>,
    },
    /// A plain send or receive lives in the request itself, so that it needs no allocation.
    Transmission(Transmission),
    Activity(Rc<dyn Activity>),
}

/// What stands behind a request that is not a plain send or receive.
///
/// These methods may let go of the lock. An active one is kept until it is complete, even if it is freed.
pub(crate) trait Activity: std::any::Any {
    /// Whether it has finished, since it was last started.
    fn is_complete(&self, runtime: &Runtime) -> bool;

    /// Has `waker` woken when it may have finished.
    fn register(&self, waker: Waker) {
        waker.poll_again();
    }

    /// The program's receive that it carries out or, if there is none, the send.
    fn traffic(&self) -> Option<&Transmission> {
        None
    }

    /// The result of a complete activity. `status` starts empty. It may be asked more than once.
    fn report(&self, runtime: &Runtime, status: &mut Status) -> Result<()>;

    /// Starts a persistent activity.
    fn start(self: Rc<Self>, _runtime: &Runtime) -> Result<()> {
        Ok(())
    }

    /// `MPI_Cancel`. An activity that ignores it completes as usual, which the standard allows.
    fn cancel(&self, _runtime: &Runtime) -> Result<()> {
        Ok(())
    }

    /// What it is waiting for, if that can be said.
    fn awaited(&self, _runtime: &Runtime) -> Option<Awaited> {
        None
    }

    /// It is not under way, and the program's handle has gone.
    fn release(self: Rc<Self>, _runtime: &Runtime) -> Result<()> {
        Ok(())
    }
}

impl Object for Request {
    const KIND: u32 = 5;
    const NULL: u32 = 384;
    const CLASS: ErrorClass = ErrorClass::Request;
    const NOUN: &'static str = "request";
}

impl Request {
    #[inline]
    fn activity(&self) -> Option<Rc<dyn Activity>> {
        match &*self.body.borrow() {
            Body::Activity(activity) => Some(activity.clone()),
            _ => None,
        }
    }

    #[inline(always)]
    fn is_complete(&self, runtime: &Runtime) -> bool {
        if let Body::Transmission(transmission) = &*self.body.borrow() {
            return !transmission.is_pending();
        }
        self.is_activity_complete(runtime)
    }

    /// Says whether it is complete. If not, `waker` is woken when it may be.
    fn poll(&self, runtime: &Runtime, waker: Waker) -> bool {
        let is_complete = self.is_complete(runtime);
        match &*self.body.borrow() {
            Body::Transmission(transmission) if !is_complete => waker.watch(transmission.operation()),
            Body::Activity(activity) if !is_complete => activity.register(waker),
            _ => {}
        }
        is_complete
    }

    fn cancel(&self, runtime: &Runtime) -> Result<()> {
        if let Body::Transmission(transmission) = &*self.body.borrow() {
            transmission.cancel(runtime);
        }
        self.activity().map_or(Ok(()), |activity| activity.cancel(runtime))
    }

    #[inline(never)]
    fn is_activity_complete(&self, runtime: &Runtime) -> bool {
        self.activity().is_none_or(|activity| activity.is_complete(runtime))
    }

    #[inline]
    fn report(&self, runtime: &Runtime, out: Option<&mut Status>) -> Result<()> {
        if let Body::Transmission(transmission) = &*self.body.borrow() {
            return transmission.report(out);
        }
        let mut status = Status::EMPTY;
        let result = self.activity().map_or(Ok(()), |activity| activity.report(runtime, &mut status));
        status.store(out);
        result
    }

    #[cold]
    fn awaited(&self, runtime: &Runtime) -> Awaited {
        if let Body::Transmission(transmission) = &*self.body.borrow() {
            return transmission.label().awaited(runtime);
        }
        let described = self.activity().and_then(|activity| activity.awaited(runtime));
        described.unwrap_or_else(|| runtime.awaited("a nonblocking call", Need::Unknown))
    }

    #[inline]
    fn start(&self, runtime: &Runtime) -> Result<()> {
        if let Body::Transmission(transmission) = &*self.body.borrow() {
            // SAFETY: requests never move, and the body is kept for as long as it is pending.
            unsafe { transmission.start(runtime) };
            return Ok(());
        }
        self.activity().map_or(Ok(()), |activity| activity.start(runtime))
    }
}

impl Runtime {
    /// Makes a request, and starts it unless it is persistent.
    #[inline(always)]
    pub(crate) fn add_transmission(
        &self,
        transmission: Transmission,
        persistent: bool,
    ) -> Result<Handle<Request>> {
        if let Some(checker) = self.checker(&transmission.comm) {
            return checker.request(self, vec![transmission], false, persistent);
        }
        Ok(self.fill_request(self.requests.make_vacancy()?, transmission, persistent))
    }

    /// A free request, if there is one at hand. It is filled before another is asked for.
    #[inline(always)]
    pub(crate) fn vacancy(&self) -> Option<Vacancy> {
        self.requests.vacancy()
    }

    /// [`add_transmission`](Self::add_transmission) for a caller that has found a free request.
    #[inline(always)]
    pub(crate) fn fill_request(
        &self,
        vacancy: Vacancy,
        transmission: Transmission,
        persistent: bool,
    ) -> Handle<Request> {
        let request = self.requests.fill(vacancy, Body::Transmission(transmission), persistent);
        // SAFETY: starting runs nothing that could reach the body. Requests never move, and a body is
        // kept for as long as it is pending.
        unsafe {
            if !persistent && let Body::Transmission(transmission) = &*request.body.as_ptr() {
                transmission.start(self);
            }
        }
        request.handle.get()
    }

    /// Makes a request for an activity that is under way.
    pub(crate) fn add_activity(&self, activity: Rc<dyn Activity>) -> Result<Handle<Request>> {
        Ok(self.requests.insert(Body::Activity(activity), false)?.handle.get())
    }

    /// Makes an inactive persistent request.
    pub(crate) fn add_persistent(&self, activity: Rc<dyn Activity>) -> Result<Handle<Request>> {
        Ok(self.requests.insert(Body::Activity(activity), true)?.handle.get())
    }

    /// The activity behind a request, if it is an `A`, and whether the request is active.
    pub(crate) fn activity<A: Activity>(&self, handle: Handle<Request>) -> Result<Option<(Rc<A>, bool)>> {
        let request = self.requests.get(handle)?;
        let activity =
            request.activity().and_then(|activity| (activity as Rc<dyn std::any::Any>).downcast().ok());
        Ok(activity.map(|activity| (activity, request.stage.get() == Stage::Active)))
    }

    /// `MPI_Start` and `MPI_Startall`. If any handle is bad, none is started.
    pub fn start(&self, requests: &[impl RequestSlot]) -> Result<()> {
        for slot in requests {
            self.startable(slot.handle())?;
        }
        for slot in requests {
            let request = self.startable(slot.handle())?;
            request.start(self)?;
            request.stage.set(Stage::Active);
        }
        Ok(())
    }

    /// `MPI_Cancel`.
    pub fn cancel(&self, handle: Handle<Request>) -> Result<()> {
        let request = self.requests.get(handle)?;
        if request.stage.get() != Stage::Active {
            bail!(Request, "the persistent request has not been started");
        }
        request.cancel(self)
    }

    /// `MPI_Request_free`. An operation that is under way goes on.
    pub fn free_request(&self, slot: &mut impl RequestSlot) -> Result<()> {
        self.free_request_then(slot, || {})
    }

    /// The same, and runs `release` outside the lock once the operation is complete.
    pub fn free_request_then(
        &self,
        slot: &mut impl RequestSlot,
        release: impl FnOnce() + 'static,
    ) -> Result<()> {
        let request = self.requests.get(slot.handle())?;
        let is_under_way = request.stage.get() == Stage::Active && !request.is_complete(self);
        slot.clear();
        request.disown();
        if is_under_way {
            self.adopt(request, |runtime| runtime.unlocked(release));
            return Ok(());
        }
        let result = self.release_request(request);
        self.unlocked(release);
        result
    }

    /// Runs `then`, with the lock held, once an active request is complete or gone.
    pub fn on_completion(&self, handle: Handle<Request>, then: impl FnOnce() + 'static) {
        self.spawn(async move |runtime| {
            let is_over = |waker| runtime.requests.get(handle).ok().is_none_or(|it| it.poll(runtime, waker));
            when(|waker| is_over(waker).then_some(())).await;
            then();
        });
    }

    /// The requests that the program has started and has neither completed nor freed.
    pub(crate) fn pending_requests(&self) -> Vec<Awaited> {
        self.requests.active().into_iter().map(|request| request.awaited(self)).collect()
    }

    /// Gives back the place of a request that has no handle and is not under way.
    #[inline]
    fn release_request(&self, request: &'static Request) -> Result<()> {
        self.requests.remove(request).map_or(Ok(()), |activity| activity.release(self))
    }

    fn startable(&self, handle: Handle<Request>) -> Result<&'static Request> {
        let request = self.requests.get(handle)?;
        match request.stage.get() {
            Stage::Inactive => Ok(request),
            _ if request.persistent.get() => {
                bail!(Request, "the request is active; complete it before it is started again")
            }
            _ => bail!(Request, "the request is not persistent"),
        }
    }
}
