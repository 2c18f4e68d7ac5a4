//! Where requests live. They are made in batches and reused, so one never moves or is allocated alone.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::{Activity, Body, Request, Stage};
use crate::{Handle, Result};

const BATCH: usize = 128;

#[derive(Default)]
pub(crate) struct Requests(RefCell<Lists>);

#[derive(Default)]
struct Lists {
    batches: Vec<&'static [Request; BATCH]>,
    free: Vec<&'static Request>,
    /// Freed by the program while the messaging layer still held them.
    abandoned: Vec<&'static Request>,
}

impl Requests {
    #[inline]
    pub(super) fn get(&self, handle: Handle<Request>) -> Result<&'static Request> {
        let batch = self.0.borrow().batches.get(handle.index() / BATCH).copied();
        batch
            .map(|batch| &batch[handle.index() % BATCH])
            .filter(|request| request.handle.get() == handle && request.stage.get() != Stage::Unheld)
            .ok_or_else(|| handle.invalid())
    }

    #[inline]
    pub(super) fn insert(&self, body: Body, persistent: bool) -> Result<&'static Request> {
        let free = self.0.borrow_mut().free.pop();
        let request = match free {
            Some(request) => request,
            None => self.replenish()?,
        };
        request.stage.set(if persistent { Stage::Inactive } else { Stage::Active });
        request.persistent.set(persistent);
        // A free request holds nothing, so there is nothing to drop.
        std::mem::forget(request.body.replace(body));
        Ok(request)
    }

    /// Makes the request's handle stale, and returns its activity if it had one.
    #[inline]
    pub(super) fn remove(&self, request: &'static Request) -> Option<Rc<dyn Activity>> {
        request.stage.set(Stage::Unheld);
        request.handle.update(Handle::next_generation);
        if is_in_use(request) {
            self.0.borrow_mut().abandoned.push(request);
            return None;
        }
        let activity = request.activity();
        *request.body.borrow_mut() = Body::Nothing;
        self.0.borrow_mut().free.push(request);
        activity
    }

    /// Takes back the abandoned requests that have completed, and makes more if those are few.
    /// That keeps the cost of looking through them constant for each request made.
    #[cold]
    fn replenish(&self) -> Result<&'static Request> {
        let abandoned = std::mem::take(&mut self.0.borrow_mut().abandoned);
        for request in abandoned {
            self.remove(request);
        }
        let lists = &mut *self.0.borrow_mut();
        loop {
            if lists.free.len() > lists.abandoned.len() / 2
                && let Some(request) = lists.free.pop()
            {
                return Ok(request);
            }
            let first = lists.batches.len() * BATCH;
            let handles = (first..first + BATCH).map(Handle::for_slot).collect::<Result<Vec<_>>>()?;
            let batch = Box::leak(Box::new(std::array::from_fn(|index| Request {
                handle: Cell::new(handles[index]),
                stage: Cell::new(Stage::Unheld),
                persistent: Cell::new(false),
                body: RefCell::new(Body::Nothing),
            })));
            lists.batches.push(batch);
            lists.free.extend(batch.iter().rev());
        }
    }
}

#[inline]
fn is_in_use(request: &Request) -> bool {
    match &*request.body.borrow() {
        Body::Transmission(transmission) => transmission.is_pending(),
        Body::Activity(activity) => activity.keeps_slot(),
        Body::Nothing => false,
    }
}
