//! Waking the tasks that await requests.
//!
//! Messages move only while some thread is in the library, so a thread of its own waits there for as
//! long as any task does.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::task::Waker;
use std::thread::{self, Thread};

use ferry_runtime::{Handle, Runtime};
use parking_lot::Mutex;

use crate::Result;
use crate::error::bail;
use crate::library::{call, is_threaded, without_unwinding};
use crate::request::RequestHandle;

/// By request. A waker is the program's code, so none is called or dropped while this is locked.
static WAITING: Mutex<BTreeMap<u32, Waker>> = Mutex::new(BTreeMap::new());

pub(crate) fn wake_when_complete(request: RequestHandle, waker: &Waker) -> Result<()> {
    static REACTOR: OnceLock<std::io::Result<Thread>> = OnceLock::new();
    if !is_threaded() {
        // No other thread may move messages, so the task must come back to do that.
        waker.wake_by_ref();
        return Ok(());
    }
    let start =
        || thread::Builder::new().name("ferry-reactor".into()).spawn(run).map(|it| it.thread().clone());
    let reactor = match REACTOR.get_or_init(start) {
        Ok(reactor) => reactor,
        Err(error) => bail!(Other, "cannot start the thread that wakes tasks: {error}"),
    };
    let waker = waker.clone();
    let _replaced = WAITING.lock().insert(request.raw(), waker);
    reactor.unpark();
    // Any call rouses the threads that sleep in the library.
    call(|_| Ok(()))
}

fn run() {
    while let Ok(woken) = call(|rt| Ok(next_complete(rt))) {
        if woken.is_empty() {
            thread::park();
        }
        // If this thread were to end, every task would wait for ever.
        without_unwinding(|| woken.into_iter().for_each(Waker::wake));
    }
}

/// The wakers of the next requests to complete, or none if no task waits.
fn next_complete(rt: &Runtime) -> Vec<Waker> {
    let mut woken = Vec::new();
    rt.wait_until(|| {
        let mut waiting = WAITING.lock();
        let is_over = |&request: &u32, _: &mut Waker| rt.is_request_over(Handle::from_raw(request as usize));
        woken.extend(waiting.extract_if(.., is_over).map(|(_, waker)| waker));
        !woken.is_empty() || waiting.is_empty()
    });
    woken
}
