//! What every entry point does around its glue: enter the runtime, end the job on a panic, and raise errors.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ferry_runtime::{Result, Runtime, Scope, enter};

use crate::constants::SUCCESS;

/// Runs glue inside the runtime. Each use is a copy, so that nothing stands between it and its caller.
#[inline(always)]
pub fn call_hot(name: &str, owner: Scope, glue: impl FnOnce(&Runtime) -> Result<()>) -> i32 {
    enter(|rt| {
        rt.without_unwinding(name, || {
            glue(rt).map_or_else(|error| rt.raise(owner, name, error), |()| SUCCESS)
        })
    })
}

/// Tries glue that needs no runtime, and if that has done nothing, makes the call in the `general` way.
#[inline(always)]
pub fn call_at_once(glue: impl FnOnce() -> Result<bool>, general: impl Fn() -> i32) -> i32 {
    #[cold]
    #[inline(never)]
    fn apart(general: &impl Fn() -> i32) -> i32 {
        general()
    }
    // SAFETY: it does nothing, but the arguments that `general` holds now have to wait on the stack. In
    // registers, each would cost a push, a move and a pop.
    unsafe { std::arch::asm!("/* {} */", in(reg) &raw const general, options(nostack, preserves_flags)) };
    if matches!(glue(), Ok(true)) { SUCCESS } else { apart(&general) }
}

/// The one copy of [`call_hot`] that most procedures share.
#[inline(never)]
pub fn call(name: &str, owner: Scope, glue: &dyn Fn(&Runtime) -> Result<()>) -> i32 {
    call_hot(name, owner, glue)
}

/// Runs glue that needs no runtime, and so may run on any thread at any time.
#[inline(never)]
pub fn call_outside(name: &str, owner: Scope, glue: &dyn Fn() -> Result<()>) -> i32 {
    match catch_unwind(AssertUnwindSafe(glue)) {
        Ok(Ok(())) => SUCCESS,
        Ok(Err(error)) => enter(|rt| rt.raise(owner, name, error)),
        Err(payload) => enter(|rt| rt.panicked(name, payload)),
    }
}
