//! Finding the handler that is to hear of an error, and calling it.

use std::rc::Rc;

use super::Runtime;
use crate::comm::Comm;
use crate::constants;
use crate::errhandler::{Action, COMPAT_MPI3, Errhandler, HandlerKind, HandlerSlot};
use crate::error::{Error, ErrorClass, Result};
use crate::handle::Handle;

/// The object whose handler hears of a call's failure.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// The call names none, so `MPI_COMM_SELF`'s does.
    None,
    /// The object of this kind that has this handle, which may be junk. For a file that is not open,
    /// `MPI_FILE_NULL`.
    Of(HandlerKind, usize),
    /// The handler that a constructor was given for its new object of this kind.
    Given(HandlerKind, Handle<Errhandler>),
    /// The tool interface calls no handler, and has codes of its own.
    Tool,
}

impl Runtime {
    /// Passes the failure of the procedure `call` to the right handler, and returns the error code.
    #[cold]
    pub fn raise(&self, scope: Scope, call: &str, error: Error) -> i32 {
        if let Scope::Tool = scope {
            return error.tool_code();
        }
        let origin = error.origin().and_then(|(handler, object)| Some((handler.downcast().ok()?, object)));
        let (handler, object) = origin
            .or_else(|| self.handler_of(scope))
            .unwrap_or_else(|| (self.errhandlers.predefined(Errhandler::FATAL), 0));
        let code = error.own_code();
        match &handler.action {
            Action::EndJob => {
                let status = ErrorClass::from_code(code).unwrap_or(ErrorClass::Other);
                self.engine.abort(status as i32, &format!("{call}: {error}"))
            }
            Action::Return => {}
            Action::Call(_, callback) => self.engine.unlocked(|| callback(object, code)),
        }
        error.code()
    }

    /// `MPI_Comm_set_errhandler` and its like.
    pub fn set_errhandler(
        &self,
        kind: HandlerKind,
        object: usize,
        handler: Handle<Errhandler>,
    ) -> Result<()> {
        self.with_slot(kind, object, |slot| self.errhandlers.get(kind, handler).map(|it| slot.set(it)))?
    }

    /// `MPI_Comm_get_errhandler` and its like.
    pub fn get_errhandler(&self, kind: HandlerKind, object: usize) -> Result<Handle<Errhandler>> {
        self.errhandlers.share(&self.with_slot(kind, object, HandlerSlot::get)?)
    }

    /// `MPI_Comm_call_errhandler` and its like.
    pub fn call_errhandler(&self, kind: HandlerKind, object: usize, code: i32) -> Result<()> {
        self.with_slot(kind, object, |_| ())?;
        let error = Error::from_code(code, "the program raised an error");
        self.raise(Scope::Of(kind, object), &format!("MPI_{kind:?}_call_errhandler"), error);
        Ok(())
    }

    fn with_slot<T>(
        &self,
        kind: HandlerKind,
        object: usize,
        action: impl FnOnce(&HandlerSlot) -> T,
    ) -> Result<T> {
        Ok(match kind {
            HandlerKind::Comm => action(&self.comms.get(Handle::from_raw(object))?.errhandler),
            HandlerKind::Win => action(&self.windows.table.get(Handle::from_raw(object))?.errhandler),
            HandlerKind::File if object == constants::FILE_NULL => action(&self.files.errhandler),
            HandlerKind::File => action(&self.files.table.get(Handle::from_raw(object))?.errhandler),
            HandlerKind::Session => action(&self.sessions.table.get(Handle::from_raw(object))?.errhandler),
        })
    }

    fn handler_of(&self, scope: Scope) -> Option<(Rc<Errhandler>, u32)> {
        let of = |kind, object| Some((self.with_slot(kind, object, HandlerSlot::get).ok()?, object as u32));
        let follows_mpi3 = || self.engine.setting(&COMPAT_MPI3).is_ok_and(|value| value.number != 0);
        match scope {
            Scope::None | Scope::Tool => None,
            Scope::Given(kind, handler) => {
                let null =
                    if kind == HandlerKind::Session { constants::SESSION_NULL } else { constants::COMM_NULL };
                self.errhandlers.given(kind, handler).ok().map(|handler| (handler, null as u32))
            }
            Scope::Of(kind @ HandlerKind::File, object) => {
                of(kind, object).or_else(|| of(kind, constants::FILE_NULL))
            }
            Scope::Of(kind, object) => of(kind, object),
        }
        .or_else(|| of(HandlerKind::Comm, if follows_mpi3() { Comm::WORLD } else { Comm::SELF }.word()))
    }
}
