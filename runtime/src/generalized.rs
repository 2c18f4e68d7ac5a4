//! Generalised requests: operations that the program itself carries out.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use crate::error::bail;
use crate::request::Activity;
use crate::task::{Signal, Waker};
use crate::{Error, Handle, Request, Result, Runtime, Status};

/// A generalised request's callbacks, as its binding wraps them. Each returns an error code, or 0.
pub trait RequestCallbacks: Send + Sync + 'static {
    /// Fills in the status of the complete operation.
    fn query(&self, status: &mut Status) -> i32;
    /// Releases what the operation held. It is the last call.
    fn free(&self) -> i32;
    /// Tries to cancel the operation, which may be `complete` already.
    fn cancel(&self, complete: bool) -> i32;
}

/// The generalised requests that are not complete, by handle, whether or not they have been freed.
#[derive(Default)]
pub(crate) struct Unfinished(RefCell<HashMap<u32, Rc<Generalized>>>);

struct Generalized {
    callbacks: Box<dyn RequestCallbacks>,
    complete: Cell<bool>,
    completed: Signal,
    released: Cell<bool>,
}

impl Runtime {
    /// `MPI_Grequest_start`.
    pub fn grequest_start(&self, callbacks: impl RequestCallbacks) -> Result<Handle<Request>> {
        let (complete, completed, released) = Default::default();
        let request = Rc::new(Generalized { callbacks: Box::new(callbacks), complete, completed, released });
        let handle = self.add_activity(request.clone())?;
        self.unfinished.0.borrow_mut().insert(handle.raw(), request);
        Ok(handle)
    }

    /// `MPI_Grequest_complete`.
    pub fn grequest_complete(&self, handle: Handle<Request>) -> Result<()> {
        let Some(request) = self.unfinished.0.borrow_mut().remove(&handle.raw()) else {
            bail!(Request, "{handle:?} is not a generalised request that is still to be completed");
        };
        request.complete.set(true);
        request.completed.notify();
        let freed = self.activity::<Generalized>(handle).is_err();
        if freed { request.release(self) } else { Ok(()) }
    }
}

impl Generalized {
    fn call(
        &self,
        runtime: &Runtime,
        name: &str,
        call: impl FnOnce(&dyn RequestCallbacks) -> i32,
    ) -> Result<()> {
        let callbacks = &*self.callbacks;
        match runtime.unlocked(|| call(callbacks)) {
            0 => Ok(()),
            code => {
                Err(Error::from_code(code, format_args!("a generalised request's {name} callback failed")))
            }
        }
    }
}

impl Activity for Generalized {
    fn is_complete(&self, _: &Runtime) -> bool {
        self.complete.get()
    }

    fn report(&self, runtime: &Runtime, status: &mut Status) -> Result<()> {
        self.call(runtime, "query", |callbacks| callbacks.query(status))
    }

    fn cancel(&self, runtime: &Runtime) -> Result<()> {
        let complete = self.complete.get();
        self.call(runtime, "cancel", |callbacks| callbacks.cancel(complete))
    }

    fn release(self: Rc<Self>, runtime: &Runtime) -> Result<()> {
        // One that was freed first is released by `MPI_Grequest_complete`, which reports the result.
        if self.released.replace(true) {
            Ok(())
        } else {
            self.call(runtime, "free", |callbacks| callbacks.free())
        }
    }

    fn register(&self, waker: Waker) {
        self.completed.register(waker);
    }
}
