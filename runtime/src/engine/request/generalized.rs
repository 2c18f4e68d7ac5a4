//! Generalised requests: operations that the program itself carries out.

use std::cell::Cell;
use std::rc::Rc;

use super::{Activity, Request, Requests};
use crate::engine::Engine;
use crate::engine::task::{Signal, Waker};
use crate::error::{Error, Result, bail};
use crate::handle::Handle;
use crate::status::Status;

/// A generalised request's callbacks, as its binding wraps them. Each returns an error code, or 0.
pub trait RequestCallbacks: Send + Sync + 'static {
    /// Fills in the status of the complete operation.
    fn query(&self, status: &mut Status) -> i32;
    /// Releases what the operation held. It is the last call.
    fn free(&self) -> i32;
    /// Tries to cancel the operation, which may be `complete` already.
    fn cancel(&self, complete: bool) -> i32;
}

pub(super) struct Generalized {
    engine: &'static Engine,
    callbacks: Box<dyn RequestCallbacks>,
    complete: Cell<bool>,
    completed: Signal,
    released: Cell<bool>,
}

impl Requests {
    /// `MPI_Grequest_start`.
    pub fn start_generalized(self, callbacks: impl RequestCallbacks) -> Result<Handle<Request>> {
        let (callbacks, (complete, completed, released)) = (Box::new(callbacks), Default::default());
        let request = Rc::new(Generalized { engine: self.0, callbacks, complete, completed, released });
        let handle = self.add_activity(request.clone())?;
        self.pool().unfinished.borrow_mut().insert(handle.raw(), request);
        Ok(handle)
    }

    /// `MPI_Grequest_complete`.
    pub fn complete_generalized(self, handle: Handle<Request>) -> Result<()> {
        let Some(request) = self.pool().unfinished.borrow_mut().remove(&handle.raw()) else {
            bail!(Request, "{handle:?} is not a generalised request that is still to be completed");
        };
        request.complete.set(true);
        request.completed.notify();
        let freed = self.activity::<Generalized>(handle).is_err();
        if freed { request.release() } else { Ok(()) }
    }
}

impl Generalized {
    fn call(&self, name: &str, call: impl FnOnce(&dyn RequestCallbacks) -> i32) -> Result<()> {
        let callbacks = &*self.callbacks;
        match self.engine.unlocked(|| call(callbacks)) {
            0 => Ok(()),
            code => {
                Err(Error::from_code(code, format_args!("a generalised request's {name} callback failed")))
            }
        }
    }
}

impl Activity for Generalized {
    fn is_complete(&self) -> bool {
        self.complete.get()
    }

    fn report(&self, status: &mut Status) -> Result<()> {
        self.call("query", |callbacks| callbacks.query(status))
    }

    fn cancel(&self) -> Result<()> {
        let complete = self.complete.get();
        self.call("cancel", |callbacks| callbacks.cancel(complete))
    }

    fn release(self: Rc<Self>) -> Result<()> {
        // One that was freed first is released by `MPI_Grequest_complete`, which reports the result.
        if self.released.replace(true) { Ok(()) } else { self.call("free", |callbacks| callbacks.free()) }
    }

    fn register(&self, waker: Waker) {
        self.completed.register(waker);
    }
}
