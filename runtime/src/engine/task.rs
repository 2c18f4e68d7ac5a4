//! Operations of several steps, written as futures.
//!
//! Progress runs only the tasks that have been woken, so one that waits costs nothing. A completed
//! send or receive wakes its task, and so does a [`Signal`]. A task that waits for something which
//! cannot wake it asks to be [polled](Waker::poll_again).

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};

use std::task::{self, Context, Poll, RawWaker, RawWakerVTable};

use ferry_control::note::Awaited;
use ferry_core::pml::{self, Operation};

use super::Engine;

type Boxed = Pin<Box<dyn Future<Output = ()>>>;

/// The futures that are still running.
#[derive(Default)]
pub(super) struct Tasks {
    /// Those that progress is to run, in order.
    due: RefCell<VecDeque<&'static Task>>,
    /// How many of them were woken. The process does not sleep before they have run.
    woken: Cell<usize>,
    free: RefCell<Vec<&'static Task>>,
    all: RefCell<Vec<&'static Task>>,
    /// Whether the messaging layer wakes whoever waits for an operation.
    pub operations_wake: Cell<bool>,
}

/// The place of one future after another. It is never freed, so a late wake-up does no harm.
#[repr(C)]
struct Task {
    /// First, so that its address is the task's.
    completion: pml::Waker,
    tasks: &'static Tasks,
    /// `None` while it runs, since it may call the user, who may make progress.
    future: Cell<Option<Boxed>>,
    is_running: Cell<bool>,
    due: Cell<Due>,
}

/// Whether and why a task is to run again.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Due {
    No,
    Polled,
    Woken,
}

/// Who waits for a future: a task, or else a blocking call, which polls it after all progress.
#[derive(Clone, Copy)]
pub(crate) struct Waker(Option<&'static Task>);

/// Wakes the tasks that wait for some state to change.
#[derive(Default)]
pub(crate) struct Signal(RefCell<Vec<Waker>>);

impl Engine {
    /// Runs `task` now until it first waits, and from then on whenever it is due.
    pub(crate) fn spawn(&'static self, task: impl Future<Output = ()> + 'static) {
        self.tasks.spawn(Box::pin(task));
    }

    /// Runs `future` to its end, for the blocking form of a call.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.block_for(future, Vec::new)
    }

    /// The same, with what it is waiting for, as in [`wait_on`](Self::wait_on).
    pub(crate) fn block_for<T>(
        &self,
        future: impl Future<Output = T>,
        awaited: impl Fn() -> Vec<Awaited>,
    ) -> T {
        let (mut future, mut output) = (pin!(future), None);
        let done = || {
            if let Poll::Ready(value) = Waker::BLOCKING.poll(future.as_mut()) {
                output = Some(value);
            }
            output.is_some()
        };
        self.wait_on(done, awaited);
        output.expect("the wait ends only with an output")
    }
}

impl Tasks {
    fn spawn(&'static self, future: Boxed) {
        let reused = self.free.borrow_mut().pop();
        let task = reused.unwrap_or_else(|| {
            let (completion, due) = (pml::Waker { wake: completed }, Cell::new(Due::No));
            let (future, is_running) = Default::default();
            let task = &*Box::leak(Box::new(Task { completion, tasks: self, future, is_running, due }));
            self.all.borrow_mut().push(task);
            task
        });
        task.run(future);
    }

    /// For news that any of them may be waiting for.
    pub fn wake_all(&self) {
        self.all.borrow().iter().for_each(|task| task.make_due(Due::Woken));
    }

    /// Runs each task that is due once, and says whether any had been woken or has ended.
    #[inline(always)]
    pub fn run_due(&self) -> bool {
        self.any_due() && self.run_next()
    }

    #[inline(always)]
    pub fn any_due(&self) -> bool {
        // SAFETY: the reference is gone before anything can borrow the queue.
        !unsafe { &*self.due.as_ptr() }.is_empty()
    }

    /// Whether a task has been woken and has yet to run.
    pub fn any_woken(&self) -> bool {
        self.woken.get() != 0
    }

    #[inline(never)]
    fn run_next(&self) -> bool {
        let (mut moved, count) = (false, self.due.borrow().len());
        for _ in 0..count {
            let Some(task) = self.due.borrow_mut().pop_front() else { break };
            if task.due.replace(Due::No) == Due::Woken {
                self.woken.update(|woken| woken - 1);
                moved = true;
            }
            moved |= task.future.take().is_some_and(|future| task.run(future));
        }
        moved
    }
}

impl Task {
    /// Says whether the future has ended.
    fn run(&'static self, mut future: Boxed) -> bool {
        self.is_running.set(true);
        let ended = Waker(Some(self)).poll(future.as_mut()).is_ready();
        self.is_running.set(false);
        let due = self.due.replace(Due::No);
        if ended {
            self.tasks.free.borrow_mut().push(self);
        } else {
            self.future.set(Some(future));
            self.make_due(due);
        }
        ended
    }

    fn make_due(&'static self, due: Due) {
        let (before, future) = (self.due.get(), self.future.take());
        let is_waiting = future.is_some();
        self.future.set(future);
        if due <= before || !(is_waiting || self.is_running.get()) {
            return;
        }
        self.due.set(due);
        if is_waiting {
            self.tasks.woken.update(|woken| woken + usize::from(due == Due::Woken));
            if before == Due::No {
                self.tasks.due.borrow_mut().push_back(self);
            }
        }
    }
}

unsafe extern "C" fn completed(waker: *const pml::Waker) {
    // SAFETY: it is the start of a task, and the messaging layer is called with the lock held.
    unsafe { &*waker.cast::<Task>() }.make_due(Due::Woken);
}

/// A standard waker only carries a [`Waker`] to the futures of this module. It wakes nothing itself,
/// since it could be sent to a thread that does not hold the lock.
static CARRIER: RawWakerVTable = RawWakerVTable::new(|task| RawWaker::new(task, &CARRIER), drop, drop, drop);

impl Waker {
    const BLOCKING: Self = Self(None);

    /// Has the task run at the next progress.
    pub fn wake(self) {
        self.0.inspect(|task| task.make_due(Due::Woken));
    }

    /// The same for a task that does not know of anything to do. The process may sleep first.
    pub fn poll_again(self) {
        self.0.inspect(|task| task.make_due(Due::Polled));
    }

    /// Has the task run when `operation` completes. Two tasks that watch one keep waking each other.
    #[inline]
    pub fn watch(self, operation: &Operation) {
        if let Some(task) = self.0 {
            // SAFETY: a task is never freed.
            unsafe { operation.set_waker(std::ptr::from_ref(task).cast()) };
            self.keep_watching();
        }
    }

    /// As a component holds it. That of a blocking call is null.
    #[inline]
    pub fn as_raw(self) -> *const pml::Waker {
        self.0.map_or(std::ptr::null(), |task| std::ptr::from_ref(task).cast())
    }

    /// For a task that goes on waiting for operations which it watched on an earlier run.
    pub fn keep_watching(self) {
        if self.0.is_some_and(|task| !task.tasks.operations_wake.get()) {
            self.poll_again();
        }
    }

    #[inline]
    fn poll<F: Future + ?Sized>(self, future: Pin<&mut F>) -> Poll<F::Output> {
        let task = self.0.map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: the table's functions do nothing with the pointer.
        let carrier = unsafe { task::Waker::new(task.cast(), &CARRIER) };
        future.poll(&mut Context::from_waker(&carrier))
    }

    #[inline]
    fn of(context: &Context<'_>) -> Self {
        assert!(std::ptr::eq(context.waker().vtable(), &CARRIER), "only the runtime polls its futures");
        // SAFETY: that table goes with null or a task.
        Self(unsafe { context.waker().data().cast::<Task>().as_ref() })
    }
}

impl Default for Waker {
    fn default() -> Self {
        Self::BLOCKING
    }
}

impl Signal {
    /// Wakes all that wait.
    pub fn notify(&self) {
        self.0.take().into_iter().for_each(Waker::wake);
    }

    /// Has the next [`notify`](Self::notify) wake `waker`.
    pub fn register(&self, waker: Waker) {
        if waker.0.is_some() {
            self.0.borrow_mut().push(waker);
        }
    }
}

/// Waits for `attempt` to give a value. When it gives none, it has arranged for a wake-up.
pub(crate) fn when<T>(mut attempt: impl FnMut(Waker) -> Option<T>) -> impl Future<Output = T> {
    poll_fn(move |context| attempt(Waker::of(context)).map_or(Poll::Pending, Poll::Ready))
}

/// Waits for `attempt`, which is made whenever there is progress, to give a value.
pub(crate) fn polling<T>(mut attempt: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
    when(move |waker| {
        let value = attempt();
        if value.is_none() {
            waker.poll_again();
        }
        value
    })
}

/// The same for a condition.
pub(crate) fn polling_until(mut condition: impl FnMut() -> bool) -> impl Future<Output = ()> {
    polling(move || condition().then_some(()))
}

/// Lets the call that spawned a task return first.
pub(crate) fn next_progress() -> impl Future<Output = ()> {
    let mut has_waited = false;
    when(move |waker| {
        let is_over = std::mem::replace(&mut has_waited, true);
        if !is_over {
            waker.wake();
        }
        is_over.then_some(())
    })
}

/// Waits for a send or a receive.
pub(crate) fn completion(operation: &Operation) -> impl Future<Output = ()> {
    when(|waker| {
        if operation.is_pending() {
            waker.watch(operation);
            return None;
        }
        Some(())
    })
}
