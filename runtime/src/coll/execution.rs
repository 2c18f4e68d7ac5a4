//! Running a planned call: stepping it, linking it to the messaging layer, and letting it sleep.

use std::cell::Cell;

use ferry_control::note::Need;
use ferry_core::pml::{self, Envelope, Operation, Rx, Transfer, Tx};
use ferry_mca::coll::{Link, Modules, Step};
use ferry_mca::pml::Pml;

use super::Plan;
use crate::comm::{Channel, Comm};
use crate::engine::task::Waker;
use crate::error::{Error, Result, bail};

/// One run of a plan. From its first step to its last, it must not move or be dropped.
pub(super) struct Execution<'a> {
    comm: &'a Comm,
    modules: &'a Modules,
    plan: &'a Plan,
    tag: i32,
    /// Its place among the engine's waiting collectives, unless it waits only for transfers.
    key: Cell<Option<usize>>,
    /// Whom its transfers wake.
    waker: Cell<Waker>,
}

/// How far a step got.
pub(super) enum Progress {
    None,
    Some,
    Ended(Result<()>),
}

impl<'a> Execution<'a> {
    #[inline(always)]
    pub fn new(comm: &'a Comm, modules: &'a Modules, plan: &'a Plan, tag: i32) -> Self {
        Self { comm, modules, plan, tag, key: Cell::new(None), waker: Cell::default() }
    }

    /// Runs the call to its end.
    #[inline(always)]
    pub unsafe fn block(&self) -> Result<()> {
        self.comm.check()?;
        // SAFETY: the caller's promise.
        let Progress::Ended(result) = (unsafe { self.step() }) else {
            // SAFETY: likewise.
            return unsafe { self.wait() };
        };
        self.comm.engine.progress_now_and_then();
        result
    }

    /// Takes a step for a task, and gives the result if it was the last.
    pub unsafe fn poll(&self, waker: Waker) -> Option<Result<()>> {
        self.waker.set(waker);
        // SAFETY: the caller's promise.
        match unsafe { self.step() } {
            Progress::Ended(result) => return Some(result),
            _ if self.key.get().is_none() => waker.keep_watching(),
            // The engine counts a task that was woken as progress, and so goes on spinning.
            Progress::Some => waker.wake(),
            Progress::None => waker.poll_again(),
        }
        None
    }

    /// Takes the call as far as it can go now. It may let go of the lock.
    #[inline(always)]
    pub unsafe fn step(&self) -> Progress {
        if self.plan.idle {
            return Progress::Ended(Ok(()));
        }
        // SAFETY: the plan holds what the description points to, and the caller vouches for the
        // buffers and for staying in place.
        match unsafe { self.plan.run.step(self.modules, self) } {
            Step::Done if self.key.get().is_none() => Progress::Ended(Ok(())),
            // SAFETY: as above.
            step => unsafe { self.follow(step) },
        }
    }

    #[inline(never)]
    unsafe fn follow(&self, mut step: Step) -> Progress {
        let (waiting, mut progress) = (&self.comm.engine.waiters.collectives, Progress::None);
        while let Step::Combine(combination) = step {
            let user = self.plan.user.as_ref().expect("only a user's operation has no kernel");
            // SAFETY: the streams are the call's own, and otherwise as in `step`.
            unsafe {
                user.combine(combination);
                step = self.plan.run.step(self.modules, self);
            }
            progress = Progress::Some;
        }
        let is_waiting = matches!(step, Step::Idle | Step::Advanced);
        if is_waiting && let Err(error) = self.comm.check() {
            // SAFETY: the caller's promise.
            return unsafe { self.abandon(error) };
        }
        match (is_waiting && !self.plan.run.is_parked(), self.key.get()) {
            (true, None) => self.key.set(Some(waiting.borrow_mut().insert((&self.plan.run, self.modules)))),
            (false, Some(key)) => {
                waiting.borrow_mut().remove(key);
                self.key.take();
            }
            _ => {}
        }
        match step {
            Step::Idle => progress,
            Step::Advanced => Progress::Some,
            _ => Progress::Ended(self.result(step)),
        }
    }

    /// Ends a call that is waiting with `error`, once the transfers that were matched are complete. Those wake it.
    #[cold]
    unsafe fn abandon(&self, error: Error) -> Progress {
        self.key.take().map(|key| self.comm.engine.waiters.collectives.borrow_mut().remove(key));
        // SAFETY: as in `step`. A call begins with a check, which a communicator fails for ever once it has.
        if unsafe { self.plan.run.abandon(self.modules) } {
            Progress::Ended(Err(error))
        } else {
            Progress::None
        }
    }

    #[inline(never)]
    unsafe fn wait(&self) -> Result<()> {
        loop {
            let mut progress = Progress::None;
            // Each advance begins a new wait, which spins again before it sleeps.
            let advanced = || {
                // SAFETY: the caller's promise.
                progress = unsafe { self.step() };
                !matches!(progress, Progress::None)
            };
            let text = || format!("a collective call on {}", self.comm.title());
            self.comm.engine.wait_on(advanced, || vec![self.comm.engine.awaited(&text(), Need::Unknown)]);
            if let Progress::Ended(result) = progress {
                return result;
            }
        }
    }

    fn start<D>(&self, transfer: Transfer<D>, post: impl FnOnce(&mut Pml, Transfer<D>)) {
        self.waker.get().watch(&transfer);
        post(&mut self.comm.engine.pml(), transfer);
    }

    fn result(&self, last: Step) -> Result<()> {
        match last {
            Step::Truncated => {
                bail!(Truncate, "the ranks' counts and datatypes do not describe the same lengths")
            }
            Step::Unsupported => {
                let kind = self.plan.run.description().kind;
                bail!(
                    UnsupportedOperation,
                    "no selected coll component carries out this {kind:?}; check --mca coll"
                )
            }
            _ => Ok(()),
        }
    }
}

impl Link for Execution<'_> {
    fn envelope(&self, member: usize, incoming: bool) -> Envelope {
        let (comm, member) = (self.comm, member as i32);
        // An intercommunicator's two groups have the same ranks, so the tag tells them apart.
        let (rank, tag) =
            if member < comm.size() { (member, self.tag) } else { (member - comm.size(), self.tag | 1) };
        let source = if incoming { rank } else { comm.rank() };
        Envelope { source, peer: comm.member(member), ..comm.to(Channel::Collective, 0, tag) }
    }

    fn send(&self, transfer: Transfer<Tx>) {
        self.start(transfer, Pml::send);
    }

    fn recv(&self, transfer: Transfer<Rx>) {
        self.start(transfer, Pml::recv);
    }

    fn cancel(&self, operation: &Operation) {
        self.comm.engine.pml().cancel(operation);
    }

    fn waker(&self) -> *const pml::Waker {
        self.waker.get().as_raw()
    }

    fn fail(&self, cause: &str) -> ! {
        self.comm.engine.abort(1, cause)
    }
}
