//! Waking the tasks that await requests.
//!
//! Messages move only while some thread is in the library, so a thread of its own waits there for as
//! long as any task does.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::task::Waker;
use std::thread::{self, Thread};

use parking_lot::Mutex;

use crate::Result;
use crate::error::bail;
use crate::library::{call, call_from_any_thread, without_unwinding};
use crate::request::RequestHandle;

/// A waker is the program's code, so none is called or dropped while this is locked.
static WAKERS: Mutex<Wakers> = Mutex::new(Wakers { waiting: BTreeMap::new(), due: Vec::new() });

struct Wakers {
    /// By request.
    waiting: BTreeMap<u32, Waker>,
    /// Those whose requests are complete.
    due: Vec<Waker>,
}

pub(crate) fn wake_when_complete(request: RequestHandle, waker: &Waker) -> Result<()> {
    static REACTOR: OnceLock<std::io::Result<Thread>> = OnceLock::new();
    let start =
        || thread::Builder::new().name("ferry-reactor".into()).spawn(run).map(|it| it.thread().clone());
    let reactor = match REACTOR.get_or_init(start) {
        Ok(reactor) => reactor,
        Err(error) => bail!(Other, "cannot start the thread that wakes tasks: {error}"),
    };
    let waker = waker.clone();
    let replaced = WAKERS.lock().waiting.insert(request.raw(), waker);
    if replaced.is_none() {
        let make_due = move || {
            let wakers = &mut *WAKERS.lock();
            wakers.due.extend(wakers.waiting.remove(&request.raw()));
        };
        call(|rt| {
            rt.requests.on_completion(request, make_due);
            Ok(())
        })?;
        reactor.unpark();
    }
    Ok(())
}

fn run() {
    let has_news = || {
        let wakers = WAKERS.lock();
        !wakers.due.is_empty() || wakers.waiting.is_empty()
    };
    loop {
        call_from_any_thread(|rt| rt.engine.wait_until(has_news));
        let due = std::mem::take(&mut WAKERS.lock().due);
        if due.is_empty() {
            thread::park();
        }
        // If this thread were to end, every task would wait for ever.
        without_unwinding(|| due.into_iter().for_each(Waker::wake));
    }
}
