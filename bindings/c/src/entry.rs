//! What every entry point does around its glue: enter the runtime, end the job on a panic, and raise errors.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ferry_runtime::{Error, HandlerKind, Result, Runtime, Scope, enter};

use crate::args::RawHandle;
use crate::constants::SUCCESS;

/// The object whose error handler hears of a call's failure.
#[derive(Clone, Copy)]
pub enum Owner {
    None,
    Comm(RawHandle),
    Win(RawHandle),
    File(RawHandle),
    Session(RawHandle),
    /// The call makes an object of this kind, and is given the handler for it.
    Given(HandlerKind, RawHandle),
    /// The tool interface calls no handler.
    Tool,
}

/// Runs glue inside the runtime. Each use is a copy, so that nothing stands between it and its caller.
#[inline(always)]
pub fn call_hot(name: &str, owner: Owner, glue: impl FnOnce(&Runtime) -> Result<()>) -> i32 {
    enter(|rt| {
        rt.without_unwinding(name, || {
            glue(rt).map_or_else(|error| raise(rt, name, owner, error), |()| SUCCESS)
        })
    })
}

/// The one copy of [`call_hot`] that most procedures share.
#[inline(never)]
pub fn call(name: &str, owner: Owner, glue: &dyn Fn(&Runtime) -> Result<()>) -> i32 {
    call_hot(name, owner, glue)
}

/// Runs glue that needs no runtime, and so may run on any thread at any time.
#[inline(never)]
pub fn call_outside(name: &str, owner: Owner, glue: &dyn Fn() -> Result<()>) -> i32 {
    match catch_unwind(AssertUnwindSafe(glue)) {
        Ok(Ok(())) => SUCCESS,
        Ok(Err(error)) => enter(|rt| raise(rt, name, owner, error)),
        Err(payload) => enter(|rt| rt.panicked(name, payload)),
    }
}

#[cold]
fn raise(rt: &Runtime, name: &str, owner: Owner, error: Error) -> i32 {
    let scope = match owner {
        Owner::Tool => return error.tool_code(),
        Owner::Comm(comm) => Scope::Comm(comm.typed()),
        Owner::Session(session) => Scope::Session(session.typed()),
        Owner::Win(win) => Scope::Win(win.typed()),
        Owner::File(file) => Scope::File(file.typed()),
        Owner::Given(kind, handler) => Scope::Given(kind, handler.typed()),
        Owner::None => Scope::None,
    };
    rt.raise(scope, name, error)
}
