//! Requests: making, starting, cancelling and freeing them.

mod completion;
mod generalized;
mod orphans;
mod point_to_point;
mod pool;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use ferry_control::note::{Awaited, Need};
pub use generalized::RequestCallbacks;
pub(crate) use point_to_point::{CLAIMED, Kind, NOWHERE, Owner, PointToPoint, failure, truncation};
pub(super) use pool::Pool;
use pool::Vacancy;

use super::Engine;
use crate::constants;
use crate::engine::task::{Signal, Waker, when};
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::{Handle, Object};
use crate::status::Status;

/// An engine's requests.
#[derive(Clone, Copy)]
pub struct Requests(&'static Engine);

/// An operation that the program completes later.
pub struct Request {
    engine: &'static Engine,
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
    PointToPoint(PointToPoint),
    Activity(Rc<dyn Activity>),
    /// That of [`Request::FINISHED`].
    Finished,
}

/// What stands behind a request that is not a plain send or receive.
///
/// These methods may let go of the lock. An active one is kept until it is complete, even if it is freed.
pub(crate) trait Activity: std::any::Any {
    /// Whether it has finished, since it was last started.
    fn is_complete(&self) -> bool;

    /// Has `waker` woken when it may have finished.
    fn register(&self, waker: Waker) {
        waker.poll_again();
    }

    /// The program's receive that it carries out or, if there is none, the send.
    fn traffic(&self) -> Option<&PointToPoint> {
        None
    }

    /// The result of a complete activity. `status` starts empty. It may be asked more than once.
    fn report(&self, status: &mut Status) -> Result<()>;

    /// Starts a persistent activity.
    fn start(self: Rc<Self>) -> Result<()> {
        Ok(())
    }

    /// `MPI_Cancel`. An activity that ignores it completes as usual, which the standard allows.
    fn cancel(&self) -> Result<()> {
        Ok(())
    }

    /// What it is waiting for, if that can be said.
    fn awaited(&self) -> Option<Awaited> {
        None
    }

    /// It is not under way, and the program's handle has gone.
    fn release(self: Rc<Self>) -> Result<()> {
        Ok(())
    }
}

/// The request of a task.
#[derive(Default)]
struct TaskResult {
    result: OnceCell<Result<Status>>,
    ended: Signal,
}

impl Object for Request {
    const KIND: u32 = 5;
    const NULL: usize = constants::REQUEST_NULL;
    const CLASS: ErrorClass = ErrorClass::Request;
    const NOUN: &'static str = "request";
}

impl dyn Activity {
    fn report_to(&self, out: Option<&mut Status>) -> Result<()> {
        let mut status = Status::EMPTY;
        let result = self.report(&mut status);
        status.store(out);
        result
    }
}

impl Request {
    /// The one request of all the sends that were complete at once. It is always active, and never freed.
    pub const FINISHED: Handle<Self> = Handle::FIRST;

    #[inline]
    fn activity(&self) -> Option<Rc<dyn Activity>> {
        match &*self.body.borrow() {
            Body::Activity(activity) => Some(activity.clone()),
            _ => None,
        }
    }

    #[inline(always)]
    fn is_complete(&self) -> bool {
        if let Body::PointToPoint(p2p) = &*self.body.borrow() {
            return !p2p.is_pending();
        }
        self.is_activity_complete()
    }

    /// Whether a wait for it is over: it is complete, or a receive from any source that a failure has interrupted.
    #[inline(always)]
    fn is_reportable(&self) -> bool {
        self.is_complete() || self.engine.faults.any() && self.is_interrupted()
    }

    #[cold]
    fn is_interrupted(&self) -> bool {
        let is_interrupted = |p2p: &PointToPoint| p2p.owner.interrupts(&p2p.operation);
        match &*self.body.borrow() {
            Body::PointToPoint(p2p) => is_interrupted(p2p),
            Body::Activity(activity) => activity.traffic().is_some_and(is_interrupted),
            Body::Free { .. } | Body::Finished => false,
        }
    }

    /// Says whether it is complete. If not, `waker` is woken when it may be.
    fn poll(&self, waker: Waker) -> bool {
        let is_complete = self.is_complete();
        match &*self.body.borrow() {
            Body::PointToPoint(p2p) if !is_complete => waker.watch(&p2p.operation),
            Body::Activity(activity) if !is_complete => activity.register(waker),
            _ => {}
        }
        is_complete
    }

    fn cancel(&self) -> Result<()> {
        if let Body::PointToPoint(p2p) = &*self.body.borrow() {
            p2p.cancel(self.engine);
        }
        self.activity().map_or(Ok(()), |activity| activity.cancel())
    }

    #[inline(never)]
    fn is_activity_complete(&self) -> bool {
        self.activity().is_none_or(|activity| activity.is_complete())
    }

    #[inline]
    fn report(&self, out: Option<&mut Status>) -> Result<()> {
        if let Body::PointToPoint(p2p) = &*self.body.borrow() {
            return p2p.report(out);
        }
        let Some(activity) = self.activity() else {
            Status::EMPTY.store(out);
            return Ok(());
        };
        activity.report_to(out)
    }

    /// Gives back the place of a request that has no handle and is not under way.
    #[inline]
    fn release(&'static self) -> Result<()> {
        self.engine.requests.remove(self).map_or(Ok(()), |activity| activity.release())
    }

    #[cold]
    fn awaited(&self) -> Awaited {
        if let Body::PointToPoint(p2p) = &*self.body.borrow() {
            return p2p.awaited();
        }
        let described = self.activity().and_then(|activity| activity.awaited());
        described.unwrap_or_else(|| self.engine.awaited("a nonblocking call", Need::Unknown))
    }

    #[cold]
    fn not_startable(&self) -> Error {
        let cause = match self.persistent.get() {
            true => "the request is active; complete it before it is started again",
            false => "the request is not persistent",
        };
        Error::new(ErrorClass::Request, cause)
    }

    #[inline(always)]
    fn start(&self) -> Result<()> {
        if let Body::PointToPoint(p2p) = &*self.body.borrow() {
            // SAFETY: requests never move, and the body is kept for as long as it is pending.
            unsafe { p2p.start(self.engine) };
            return Ok(());
        }
        self.activity().map_or(Ok(()), |activity| activity.start())
    }
}

impl Engine {
    #[inline(always)]
    pub(crate) fn requests(&'static self) -> Requests {
        Requests(self)
    }
}

impl Requests {
    /// A free request, if there is one at hand. It is filled before another is asked for.
    #[inline(always)]
    pub(crate) fn vacancy(self) -> Option<Vacancy> {
        self.pool().vacancy()
    }

    /// Makes a request, and starts it unless it is persistent.
    #[inline(always)]
    pub(crate) fn add(self, p2p: PointToPoint, persistent: bool) -> Result<Handle<Request>> {
        Ok(self.fill(self.pool().make_vacancy(self.0)?, p2p, persistent))
    }

    /// The same for a caller that has found a free request.
    #[inline(always)]
    pub(crate) fn fill(self, vacancy: Vacancy, p2p: PointToPoint, persistent: bool) -> Handle<Request> {
        let request = self.pool().fill(vacancy, Body::PointToPoint(p2p), persistent);
        // SAFETY: starting runs nothing that could reach the body. Requests never move, and a body is
        // kept for as long as it is pending.
        unsafe {
            if !persistent && let Body::PointToPoint(p2p) = &*request.body.as_ptr() {
                p2p.start(self.0);
            }
        }
        request.handle.get()
    }

    /// Makes a request for an activity that is under way.
    pub(crate) fn add_activity(self, activity: Rc<dyn Activity>) -> Result<Handle<Request>> {
        self.insert(activity, false)
    }

    /// Makes an inactive persistent request.
    pub(crate) fn add_persistent(self, activity: Rc<dyn Activity>) -> Result<Handle<Request>> {
        self.insert(activity, true)
    }

    /// Makes a request for an activity, which it starts first unless it is persistent.
    pub(crate) fn launch(self, activity: Rc<dyn Activity>, persistent: bool) -> Result<Handle<Request>> {
        if !persistent {
            activity.clone().start()?;
        }
        self.insert(activity, persistent)
    }

    /// Starts an activity and waits for it, with no request.
    pub(crate) fn run(self, activity: Rc<dyn Activity>, out: Option<&mut Status>) -> Result<()> {
        activity.clone().start()?;
        self.0.wait_on(|| activity.is_complete(), || activity.awaited().into_iter().collect());
        activity.report_to(out)
    }

    /// Starts a task, with a request that completes with its result.
    pub(crate) fn spawn(
        self,
        task: impl Future<Output = Result<Status>> + 'static,
    ) -> Result<Handle<Request>> {
        let activity = Rc::new(TaskResult::default());
        let request = self.add_activity(activity.clone())?;
        self.0.spawn(async move {
            let outcome = task.await;
            activity.result.get_or_init(|| outcome);
            activity.ended.notify();
        });
        Ok(request)
    }

    /// The activity behind a request, if it is an `A`, and whether the request is active.
    #[inline(always)]
    pub(crate) fn activity<A: Activity>(self, handle: Handle<Request>) -> Result<Option<(Rc<A>, bool)>> {
        let request = self.pool().get(handle)?;
        let activity =
            request.activity().and_then(|activity| (activity as Rc<dyn std::any::Any>).downcast().ok());
        Ok(activity.map(|activity| (activity, request.stage.get() == Stage::Active)))
    }

    /// `MPI_Start` and `MPI_Startall`. If any handle is bad, none is started.
    #[inline(always)]
    pub fn start(self, requests: &[Handle<Request>]) -> Result<()> {
        for &handle in requests.iter().skip(1) {
            self.startable(handle)?;
        }
        for &handle in requests {
            let request = self.startable(handle)?;
            request.start()?;
            request.stage.set(Stage::Active);
        }
        Ok(())
    }

    /// `MPI_Cancel`.
    pub fn cancel(self, handle: Handle<Request>) -> Result<()> {
        let request = self.pool().get(handle)?;
        if request.stage.get() != Stage::Active {
            bail!(Request, "the persistent request has not been started");
        }
        request.cancel()
    }

    /// `MPI_Request_free`. An operation that is under way goes on.
    pub fn free(self, slot: &mut Handle<Request>) -> Result<()> {
        self.free_then(slot, || {})
    }

    /// The same, and runs `release` outside the lock once the operation is complete.
    pub fn free_then(self, slot: &mut Handle<Request>, release: impl FnOnce() + 'static) -> Result<()> {
        let request = self.pool().get(*slot)?;
        let is_under_way = request.stage.get() == Stage::Active && !request.is_complete();
        *slot = Handle::NULL;
        request.disown();
        if is_under_way {
            self.adopt(request, move || self.0.unlocked(release));
            return Ok(());
        }
        let result = request.release();
        self.0.unlocked(release);
        result
    }

    /// Runs `then`, with the lock held, once an active request is complete, interrupted or gone.
    pub fn on_completion(self, handle: Handle<Request>, then: impl FnOnce() + 'static) {
        self.0.spawn(async move {
            let is_over =
                |waker| self.pool().get(handle).ok().is_none_or(|it| it.poll(waker) || it.is_reportable());
            when(|waker| is_over(waker).then_some(())).await;
            then();
        });
    }

    /// The requests that the program has started and has neither completed nor freed.
    pub(crate) fn pending(self) -> Vec<Awaited> {
        self.pool().active().into_iter().map(|request| request.awaited()).collect()
    }

    /// The place of the first send or receive of `owner`, from `start` on, that is under way.
    pub(crate) fn pending_on(self, owner: &Rc<impl Owner>, start: usize) -> Option<usize> {
        self.pool().pending_on(owner, start)
    }

    #[inline(always)]
    fn pool(self) -> &'static Pool {
        &self.0.requests
    }

    fn insert(self, activity: Rc<dyn Activity>, persistent: bool) -> Result<Handle<Request>> {
        let vacancy = self.pool().make_vacancy(self.0)?;
        Ok(self.pool().fill(vacancy, Body::Activity(activity), persistent).handle.get())
    }

    #[inline(always)]
    fn startable(self, handle: Handle<Request>) -> Result<&'static Request> {
        let request = self.pool().get(handle)?;
        if request.stage.get() == Stage::Inactive { Ok(request) } else { Err(request.not_startable()) }
    }
}

impl Activity for TaskResult {
    fn is_complete(&self) -> bool {
        self.result.get().is_some()
    }

    fn register(&self, waker: Waker) {
        self.ended.register(waker);
    }

    fn report(&self, status: &mut Status) -> Result<()> {
        *status = self.result.get().cloned().unwrap_or(Ok(Status::EMPTY))?;
        Ok(())
    }
}
