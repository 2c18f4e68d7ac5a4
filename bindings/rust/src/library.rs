//! Starting and ending the library, and the one way into its runtime.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use ferry_runtime::{PANIC_STATUS, Runtime, ThreadLevel, enter, environment};

use crate::error::bail;
use crate::{Comm, Error, Result};

static STARTED: AtomicBool = AtomicBool::new(false);
static ANY_THREAD: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_MAIN: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Joins the job, and returns the communicator of all its ranks. Any thread may then make calls.
///
/// The library shuts down when the process exits with success. A rank that panics or exits with a failure
/// does not wait for the others, and ends the whole job unless that [tolerates failures](crate::tolerates_failures).
pub fn init() -> Result<Comm> {
    start(ThreadLevel::Multiple)
}

/// As [`init`], for a program that calls from this thread alone. A call from any other thread is an error.
pub fn init_single_threaded() -> Result<Comm> {
    start(ThreadLevel::Funneled)
}

/// Ends every rank of the job, with `code` as its exit status.
pub fn abort(code: i32) -> ! {
    enter(|rt| rt.abort(code))
}

fn start(level: ThreadLevel) -> Result<Comm> {
    if STARTED.swap(true, Ordering::Relaxed) {
        bail!(Other, "the library may be started only once in a process");
    }
    environment::adopt_launchers_installation();
    enter(|rt| rt.init(level).map_err(Error::copy_of))?;
    IS_MAIN.set(true);
    ANY_THREAD.store(level == ThreadLevel::Multiple, Ordering::Release);
    // SAFETY: the handler is a function of this program, and never follows its argument.
    if unsafe { on_exit(finish, std::ptr::without_provenance_mut(std::process::id() as usize)) } != 0 {
        bail!(NoMem, "cannot register an exit handler");
    }
    call(|rt| Comm::new(rt, ferry_runtime::Comm::WORLD))
}

extern "C" fn finish(status: c_int, process: *mut c_void) {
    // A forked child is no part of the job, and a thread that may not call could race with one that may.
    if status != 0 || process.addr() != std::process::id() as usize || call(|_| Ok(())).is_err() {
        return;
    }
    ferry_runtime::hand_over();
    // This thread's locals have been destroyed by now, and a transport may need its own.
    let finalize = || enter(|rt| rt.finalize().map_err(Error::copy_of));
    match std::thread::Builder::new().spawn(finalize).map(|thread| thread.join()) {
        Ok(Ok(Err(error))) => eprintln!("ferry: cannot shut down: {error}"),
        Err(error) => eprintln!("ferry: cannot shut down: {error}"),
        Ok(_) => {}
    }
}

/// Whether threads other than the first may make calls.
fn is_threaded() -> bool {
    ANY_THREAD.load(Ordering::Acquire)
}

/// Runs `body` inside the runtime. It must run none of the program's code, not even a destructor.
#[inline(always)]
pub(crate) fn call<T>(body: impl FnOnce(&Runtime) -> ferry_runtime::Result<T>) -> Result<T> {
    if !may_call() {
        return Err(refusal());
    }
    call_from_any_thread(|rt| body(rt).map_err(Error::copy_of))
}

/// Whether the program has let this thread make calls.
#[inline(always)]
pub(crate) fn may_call() -> bool {
    IS_MAIN.get() || is_threaded()
}

/// As [`call`], for the library's own threads.
#[inline(always)]
pub(crate) fn call_from_any_thread<T>(body: impl FnOnce(&Runtime) -> T) -> T {
    enter(|rt| rt.without_unwinding("a call from Rust", || body(rt)))
}

#[cold]
fn refusal() -> Error {
    let cause = match ferry_runtime::is_initialized() {
        true => "only the thread that called init_single_threaded may make calls; use init instead",
        false => "ferry_mpi::init has not been called",
    };
    Error::new(crate::ErrorClass::Other, cause)
}

/// Runs the program's code where a panic cannot be unwound, and so ends the job.
pub(crate) fn without_unwinding<T>(body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_payload| abort(PANIC_STATUS))
}

/// Frees an object that all its ranks free together. A rank that panics does not wait for the others.
pub(crate) fn free_together(free: impl FnOnce(&Runtime) -> ferry_runtime::Result<()>) {
    if !std::thread::panicking()
        && let Err(error) = call(free)
    {
        eprintln!("ferry: warning: {error}");
    }
}
