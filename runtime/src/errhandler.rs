//! Error handlers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ferry_core::Param;

use crate::constants;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::{Handle, Object, Table};

pub(crate) const COMPAT_MPI3: Param = Param::flag(
    c"mpi_compat_mpi3",
    c"false",
    c"Raise errors that belong to no object on MPI_COMM_WORLD, as before MPI-4.0, and not on MPI_COMM_SELF",
);

/// What happens when a call on an object fails.
pub struct Errhandler {
    handle: Cell<Handle<Self>>,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    /// With no fault tolerance, ending the object's processes and ending the job are the same.
    EndJob,
    Return,
    Call(HandlerKind, ErrorCallback),
}

/// A user's handler as its binding wraps it. It takes the object's handle and the error code.
pub type ErrorCallback = Box<dyn Fn(u32, i32) + Send + Sync>;

/// The kind of object that a user's handler was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum HandlerKind {
    Comm,
    Win,
    File,
    Session,
}

/// The handlers that the program holds handles to. The predefined ones exist before `MPI_Init`.
pub struct Errhandlers(Table<Errhandler>);

/// Where an object keeps its handler.
pub(crate) struct HandlerSlot(RefCell<Rc<Errhandler>>);

impl Object for Errhandler {
    const KIND: u32 = 7;
    const NULL: usize = constants::ERRHANDLER_NULL;
    const CLASS: ErrorClass = ErrorClass::Errhandler;
    const NOUN: &'static str = "error handler";
}

impl Errhandler {
    /// `MPI_ERRORS_ARE_FATAL`.
    pub const FATAL: Handle<Self> = Handle::from_raw(constants::ERRORS_ARE_FATAL);
    /// `MPI_ERRORS_ABORT`.
    pub const ABORT: Handle<Self> = Handle::from_raw(constants::ERRORS_ABORT);
    /// `MPI_ERRORS_RETURN`.
    pub const RETURN: Handle<Self> = Handle::from_raw(constants::ERRORS_RETURN);
}

impl Errhandlers {
    pub(crate) fn new() -> Self {
        let table = Table::default();
        let (fatal, abort) = ((Errhandler::FATAL, Action::EndJob), (Errhandler::ABORT, Action::EndJob));
        for (handle, action) in [fatal, abort, (Errhandler::RETURN, Action::Return)] {
            table.define(handle, Some(Rc::new(Errhandler { handle: handle.into(), action })));
        }
        Self(table)
    }

    /// `MPI_Comm_create_errhandler` and its like.
    pub fn create(&self, kind: HandlerKind, callback: ErrorCallback) -> Result<Handle<Errhandler>> {
        self.share(&Rc::new(Errhandler { handle: Cell::default(), action: Action::Call(kind, callback) }))
    }

    /// `MPI_Errhandler_free`.
    pub fn free(&self, handle: Handle<Errhandler>) -> Result<()> {
        // What `MPI_Comm_get_errhandler` returns must be freed, and may be predefined.
        if handle.is_predefined() { self.0.get(handle) } else { self.0.remove(handle) }.map(drop)
    }

    /// The handler that a constructor was given. To it the null handle means `MPI_ERRORS_ARE_FATAL`.
    pub fn given(&self, kind: HandlerKind, handle: Handle<Errhandler>) -> Result<Rc<Errhandler>> {
        self.get(kind, if handle.is_null() { Errhandler::FATAL } else { handle })
    }

    /// The handler that `handle` names, if it suits an object of `kind`.
    pub(crate) fn get(&self, kind: HandlerKind, handle: Handle<Errhandler>) -> Result<Rc<Errhandler>> {
        let handler = self.0.get(handle)?;
        match handler.action {
            Action::Call(made_for, _) if made_for != kind => {
                bail!(Errhandler, "the error handler was made for a {made_for:?}, not for a {kind:?}")
            }
            _ => Ok(handler),
        }
    }

    pub(crate) fn predefined(&self, handle: Handle<Errhandler>) -> Rc<Errhandler> {
        self.0.find(handle).expect("a predefined handler is never freed")
    }

    /// A handle to `handler` that the program must free.
    pub(crate) fn share(&self, handler: &Rc<Errhandler>) -> Result<Handle<Errhandler>> {
        self.0.share(handler, &handler.handle)
    }
}

impl HandlerSlot {
    pub fn new(handler: Rc<Errhandler>) -> Self {
        Self(handler.into())
    }

    pub fn get(&self) -> Rc<Errhandler> {
        self.0.borrow().clone()
    }

    pub fn set(&self, handler: Rc<Errhandler>) {
        self.0.replace(handler);
    }

    /// Directs `error` to this handler of `object`, for a call that names only a request.
    #[cold]
    pub fn blame<T>(&self, object: Handle<T>, error: Error) -> Error {
        error.raised_on(self.get(), object.raw())
    }
}
