//! Error handlers, and the raising of an error on one.

use std::cell::Cell;
use std::rc::Rc;

use ferry_core::Param;

use crate::error::bail;
use crate::{Comm, Error, ErrorClass, Handle, Object, Result, Runtime, Session};

pub(crate) const COMPAT_MPI3: Param = Param::flag(
    c"mpi_compat_mpi3",
    c"false",
    c"Raise errors that belong to no object on MPI_COMM_WORLD, as before MPI-4.0, and not on MPI_COMM_SELF",
);

/// What happens when a call on an object fails.
pub struct Errhandler {
    handle: Cell<Handle<Self>>,
    action: Action,
}

enum Action {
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

/// The object whose handler hears of a call's failure.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// The call names none, so `MPI_COMM_SELF`'s does.
    None,
    /// This communicator's.
    Comm(Handle<Comm>),
    /// This session's.
    Session(Handle<Session>),
    /// This window's.
    Win(Handle<crate::Win>),
    /// This file's, or else that of `MPI_FILE_NULL`.
    File(Handle<crate::File>),
    /// The handler that a constructor was given for its new object of this kind.
    Given(HandlerKind, Handle<Errhandler>),
}

impl Object for Errhandler {
    const KIND: u32 = 7;
    const NULL: u32 = 320;
    const CLASS: ErrorClass = ErrorClass::Errhandler;
    const NOUN: &'static str = "error handler";
}

impl Errhandler {
    /// `MPI_ERRORS_ARE_FATAL`.
    pub const FATAL: Handle<Self> = Handle::from_raw(321);
    /// `MPI_ERRORS_ABORT`.
    pub const ABORT: Handle<Self> = Handle::from_raw(322);
    /// `MPI_ERRORS_RETURN`.
    pub const RETURN: Handle<Self> = Handle::from_raw(323);
}

impl Runtime {
    /// Passes the failure of the procedure `call` to the right handler, and returns the error code.
    #[cold]
    pub fn raise(&self, scope: Scope, call: &str, error: Error) -> i32 {
        match error.origin().or_else(|| self.handler_of(scope)) {
            Some((handler, object)) => self.invoke_errhandler(&handler, object, call, &error),
            None => self.end_job(call, &error),
        }
        error.code()
    }

    /// `MPI_Comm_create_errhandler` and its like.
    pub fn create_errhandler(
        &self,
        kind: HandlerKind,
        callback: ErrorCallback,
    ) -> Result<Handle<Errhandler>> {
        self.share_errhandler(&Rc::new(Errhandler {
            handle: Cell::default(),
            action: Action::Call(kind, callback),
        }))
    }

    /// `MPI_Errhandler_free`.
    pub fn free_errhandler(&self, handle: Handle<Errhandler>) -> Result<()> {
        // What `MPI_Comm_get_errhandler` returns must be freed, and may be predefined.
        if handle.is_predefined() { self.errhandler(handle) } else { self.errhandlers.remove(handle) }
            .map(drop)
    }

    /// `MPI_Comm_set_errhandler`.
    pub fn comm_set_errhandler(&self, comm: Handle<Comm>, handler: Handle<Errhandler>) -> Result<()> {
        self.comm(comm)?.errhandler.replace(self.errhandler_for(HandlerKind::Comm, handler)?);
        Ok(())
    }

    /// `MPI_Comm_get_errhandler`.
    pub fn comm_get_errhandler(&self, comm: Handle<Comm>) -> Result<Handle<Errhandler>> {
        self.share_errhandler(&self.comm(comm)?.errhandler.borrow())
    }

    /// `MPI_Comm_call_errhandler`.
    pub fn comm_call_errhandler(&self, comm: Handle<Comm>, code: i32) -> Result<()> {
        self.comm(comm)?;
        let error = Error::from_code(code, "the program raised an error");
        self.raise(Scope::Comm(comm), "MPI_Comm_call_errhandler", error);
        Ok(())
    }

    /// The handler that `handle` names. The predefined ones exist before `MPI_Init`.
    pub(crate) fn errhandler(&self, handle: Handle<Errhandler>) -> Result<Rc<Errhandler>> {
        if self.errhandlers.find(Errhandler::FATAL).is_none() {
            let (fatal, abort) = ((Errhandler::FATAL, Action::EndJob), (Errhandler::ABORT, Action::EndJob));
            for (handle, action) in [fatal, abort, (Errhandler::RETURN, Action::Return)] {
                self.errhandlers.define(handle, Some(Rc::new(Errhandler { handle: handle.into(), action })));
            }
        }
        self.errhandlers.get(handle)
    }

    /// The handler that `handle` names, if it suits an object of `kind`.
    pub(crate) fn errhandler_for(
        &self,
        kind: HandlerKind,
        handle: Handle<Errhandler>,
    ) -> Result<Rc<Errhandler>> {
        let handler = self.errhandler(handle)?;
        match handler.action {
            Action::Call(made_for, _) if made_for != kind => {
                bail!(Errhandler, "the error handler was made for a {made_for:?}, not for a {kind:?}")
            }
            _ => Ok(handler),
        }
    }

    /// The same for a constructor, to which the null handle means `MPI_ERRORS_ARE_FATAL`.
    pub(crate) fn given_errhandler(
        &self,
        kind: HandlerKind,
        handle: Handle<Errhandler>,
    ) -> Result<Rc<Errhandler>> {
        self.errhandler_for(kind, if handle.is_null() { Errhandler::FATAL } else { handle })
    }

    /// A handle to `handler` that the program must free.
    pub(crate) fn share_errhandler(&self, handler: &Rc<Errhandler>) -> Result<Handle<Errhandler>> {
        self.errhandlers.share(handler, &handler.handle)
    }

    fn handler_of(&self, scope: Scope) -> Option<(Rc<Errhandler>, u32)> {
        let of_comm = |handle| Some((self.comms.find(handle)?.errhandler.borrow().clone(), handle.raw()));
        match scope {
            Scope::None => None,
            Scope::Given(kind, handler) => {
                let null = if kind == HandlerKind::Session { Session::NULL } else { Comm::NULL };
                self.given_errhandler(kind, handler).ok().map(|handler| (handler, null))
            }
            Scope::Comm(handle) => of_comm(handle),
            Scope::Win(handle) => {
                self.windows.find(handle).map(|win| (win.errhandler.borrow().clone(), handle.raw()))
            }
            Scope::File(handle) => [handle, Handle::NULL]
                .into_iter()
                .find_map(|handle| Some((self.file_errhandler(handle).ok()?, handle.raw()))),
            Scope::Session(handle) => {
                self.sessions.find(handle).map(|session| (session.errhandler.borrow().clone(), handle.raw()))
            }
        }
        .or_else(|| of_comm(if self.follows_mpi3() { Comm::WORLD } else { Comm::SELF }))
    }

    fn follows_mpi3(&self) -> bool {
        self.engine
            .mca()
            .is_ok_and(|mca| mca.catalog.value(&COMPAT_MPI3).is_ok_and(|value| value.number != 0))
    }

    fn invoke_errhandler(&self, handler: &Errhandler, object: u32, call: &str, error: &Error) {
        let code = error.own_code();
        match &handler.action {
            Action::EndJob => self.end_job(call, error),
            Action::Return => {}
            Action::Call(_, callback) => self.unlocked(|| callback(object, code)),
        }
    }

    fn end_job(&self, call: &str, error: &Error) -> ! {
        let status = ErrorClass::from_code(error.own_code()).unwrap_or(ErrorClass::Other);
        self.engine.abort(status as i32, &format!("{call}: {error}"))
    }
}
