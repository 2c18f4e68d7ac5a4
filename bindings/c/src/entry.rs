//! What every entry point does around its glue: enter the runtime, stop panics, and raise errors.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ferry_runtime::{Error, ErrorClass, Result, Runtime, Scope, enter};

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
    /// The tool interface calls no handler.
    Tool,
}

/// Runs glue inside the runtime. Each use is a copy, so that nothing stands between it and its caller.
#[inline(always)]
pub fn call_hot(name: &str, owner: Owner, glue: impl FnOnce(&Runtime) -> Result<()>) -> i32 {
    enter(|rt| match without_panic(|| glue(rt)) {
        Ok(()) => SUCCESS,
        Err(error) => raise(rt, name, owner, error),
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
    without_panic(glue).map_or_else(|error| enter(|rt| raise(rt, name, owner, error)), |()| SUCCESS)
}

#[inline(always)]
fn without_panic(body: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| Err(panicked(payload)))
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Error::new(ErrorClass::Intern, format_args!("a fault in Ferry: {}", text.unwrap_or("a panic")))
}

#[cold]
fn raise(rt: &Runtime, name: &str, owner: Owner, error: Error) -> i32 {
    let scope = match owner {
        Owner::Tool => return error.tool_code(),
        Owner::Comm(comm) => Scope::Comm(comm.typed()),
        Owner::Session(session) => Scope::Session(session.typed()),
        Owner::Win(win) => Scope::Win(win.typed()),
        Owner::File(file) => Scope::File(file.typed()),
        Owner::None => Scope::None,
    };
    rt.raise(scope, name, error)
}
