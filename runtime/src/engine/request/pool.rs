//! Where requests live. They are made in batches and reused, so one never moves or is allocated alone.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use slab::Slab;

use super::generalized::Generalized;
use super::orphans::Orphan;
use super::{Activity, Body, Owner, Request, Stage};
use crate::engine::Engine;
use crate::error::Result;
use crate::handle::Handle;
use crate::status::Status;

const BATCH: usize = 128;

#[derive(Default)]
pub(crate) struct Pool {
    /// By the index in their handles.
    all: RefCell<Vec<&'static Request>>,
    /// The first of the free requests, each of which names the next.
    free: Cell<Option<&'static Request>>,
    pub(super) orphans: RefCell<Slab<Rc<Orphan>>>,
    /// The generalised requests that are not complete, by handle, whether or not they have been freed.
    pub(super) unfinished: RefCell<HashMap<u32, Rc<Generalized>>>,
}

/// The first free request.
pub(crate) struct Vacancy {
    request: &'static Request,
    next: Option<&'static Request>,
}

impl Pool {
    #[inline(always)]
    pub(super) fn get(&self, handle: Handle<Request>) -> Result<&'static Request> {
        self.named(handle)
            .filter(|request| request.stage.get() != Stage::Unheld)
            .ok_or_else(|| handle.invalid())
    }

    pub(super) fn active(&self) -> Vec<&'static Request> {
        let is_active = |request: &&Request| request.stage.get() == Stage::Active && !request.is_shared();
        self.all.borrow().iter().copied().filter(is_active).collect()
    }

    #[inline(always)]
    pub(super) fn vacancy(&self) -> Option<Vacancy> {
        let request = self.free.get()?;
        // SAFETY: nothing borrows the body of a free request.
        match unsafe { &*request.body.as_ptr() } {
            &Body::Free { next } => Some(Vacancy { request, next }),
            _ => None,
        }
    }

    #[inline]
    pub fn make_vacancy(&self, engine: &'static Engine) -> Result<Vacancy> {
        loop {
            match self.vacancy() {
                Some(vacancy) => return Ok(vacancy),
                None => self.replenish(engine)?,
            }
        }
    }

    #[inline(always)]
    pub(super) fn fill(&self, vacancy: Vacancy, body: Body, persistent: bool) -> &'static Request {
        let Vacancy { request, next } = vacancy;
        self.free.set(next);
        request.stage.set(if persistent { Stage::Inactive } else { Stage::Active });
        request.persistent.set(persistent);
        // SAFETY: nothing borrows the body of a free request, and it holds nothing to drop.
        unsafe { request.body.as_ptr().write(body) };
        request
    }

    /// Completes the commonest request, a plain send or receive that went well, and says whether `slot`
    /// named one.
    #[inline(always)]
    pub(super) fn retire(&self, slot: &mut Handle<Request>, status: Option<&mut Status>) -> bool {
        if *slot == Request::FINISHED {
            Status::EMPTY.store(status);
            *slot = Handle::NULL;
            return true;
        }
        let is_active = |request: &&Request| request.stage.get() == Stage::Active;
        let Some(request) = self.named(*slot).filter(is_active) else { return false };
        let Ok(mut body) = request.body.try_borrow_mut() else { return false };
        let Body::PointToPoint(p2p) = &*body else { return false };
        if !p2p.went_well() {
            return false;
        }
        p2p.describe(status);
        if request.persistent.get() {
            request.stage.set(Stage::Inactive);
            return true;
        }
        // SAFETY: what is moved out is overwritten without being dropped, and nothing between can
        // panic. `mem::replace` would do, but it copies the whole body.
        let (comm, datatype) = unsafe {
            let owners = std::ptr::read(p2p).into_owners();
            std::ptr::write(&mut *body, Body::Free { next: self.free.replace(Some(request)) });
            owners
        };
        drop(body);
        request.expire();
        *slot = Handle::NULL;
        drop(comm);
        drop(datatype);
        true
    }

    /// Frees a request that has been disowned, and returns its activity if it had one.
    pub(super) fn remove(&self, request: &'static Request) -> Option<Rc<dyn Activity>> {
        if request.is_shared() {
            return None;
        }
        match request.body.replace(Body::Free { next: self.free.replace(Some(request)) }) {
            Body::Activity(activity) => Some(activity),
            _ => None,
        }
    }

    /// The place of the first send or receive on `comm`, from `start` on, that is under way.
    pub(super) fn pending_on(&self, comm: &Rc<impl Owner>, start: usize) -> Option<usize> {
        let is_it = |request: &&'static Request| match &*request.body.borrow() {
            Body::PointToPoint(p2p) => p2p.is_pending() && std::ptr::addr_eq(&*p2p.owner, &**comm),
            _ => false,
        };
        let all = self.all.borrow();
        Some(start + all[start..].iter().take_while(|_| Rc::strong_count(comm) > 1).position(is_it)?)
    }

    #[inline(always)]
    fn named(&self, handle: Handle<Request>) -> Option<&'static Request> {
        // SAFETY: the reference is gone before anything can borrow the list.
        let request = *unsafe { self.all.try_borrow_unguarded() }.ok()?.get(handle.index())?;
        (request.handle.get() == handle).then_some(request)
    }

    #[cold]
    fn replenish(&self, engine: &'static Engine) -> Result<()> {
        let mut all = self.all.borrow_mut();
        let handles = (all.len()..all.len() + BATCH).map(Handle::for_slot);
        let batch: Box<[_]> =
            handles.map(|handle| Ok(Request::new(engine, handle?))).collect::<Result<_>>()?;
        let batch: &'static [Request] = Box::leak(batch);
        all.extend(batch);
        for request in batch.iter().rev() {
            if request.handle.get().index() == 0 {
                request.stage.set(Stage::Active);
                request.body.replace(Body::Finished);
            }
            self.remove(request);
        }
        Ok(())
    }
}

impl Request {
    fn new(engine: &'static Engine, handle: Handle<Self>) -> Self {
        let body = Body::Free { next: None }.into();
        Self { engine, handle: handle.into(), stage: Stage::Unheld.into(), persistent: false.into(), body }
    }

    #[inline(always)]
    pub(super) fn disown(&self) {
        if !self.is_shared() {
            self.expire();
        }
    }

    #[inline(always)]
    fn expire(&self) {
        self.stage.set(Stage::Unheld);
        self.handle.update(Handle::next_generation);
    }

    #[inline(always)]
    fn is_shared(&self) -> bool {
        self.handle.get() == Self::FINISHED
    }
}
