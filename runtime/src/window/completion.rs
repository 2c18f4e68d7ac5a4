//! Waiting for what a window's component has started.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};

use ferry_core::osc::{RequestId, Step};

use super::Win;
use crate::datatype::Datatype;
use crate::engine::request::{Activity, Request};
use crate::error::{Error, ErrorClass, Result};
use crate::handle::Handle;
use crate::status::Status;

/// Progress costs more than a call that needs none, so only one in this many makes it. That serves
/// other ranks while a program polls a window, or streams operations.
const CALLS_PER_PROGRESS: u8 = 64;

/// After this many operations, a window waits until the previous batch has left. So an origin holds
/// bounded memory however long the epoch, and the transport always has a batch to work on.
const BATCH: u16 = 4096;

/// How far a window's origin has run ahead of its targets.
#[derive(Default)]
pub(super) struct Backlog {
    in_batch: Cell<u16>,
    last_batch: Cell<Option<RequestId>>,
}

/// The types whose layouts operations are using, with their request IDs and targets, oldest first.
#[derive(Default)]
pub(super) struct Loans(RefCell<VecDeque<(RequestId, usize, Rc<Datatype>)>>);

/// What stands behind the request of `MPI_Rput` and its like.
struct Started {
    win: Rc<Win>,
    id: RequestId,
    rank: Option<usize>,
    result: OnceCell<Result<()>>,
}

impl Win {
    /// Takes a step that completes operations, and reports any that a target refused.
    #[inline(always)]
    pub(super) fn take_step(&self, step: Step, rank: Option<usize>) -> Result<()> {
        self.await_step(step, rank)?;
        self.check_refusals()
    }

    #[inline(always)]
    pub(super) fn await_step(&self, step: Step, rank: Option<usize>) -> Result<()> {
        let id = self.module.synchronize(step, rank);
        if self.is_due() || id != RequestId::DONE { self.await_request(id, rank) } else { Ok(()) }
    }

    /// Counts an operation that is about to start.
    #[inline]
    pub(super) fn throttle(&self) -> Result<()> {
        self.check()?;
        let Backlog { in_batch, last_batch } = &self.backlog;
        in_batch.update(|count| (count + 1) % BATCH);
        if in_batch.get() == 0
            && let Some(id) = last_batch.replace(Some(self.module.synchronize(Step::FlushLocal, None)))
        {
            self.await_request(id, None)?;
        }
        Ok(())
    }

    /// The same, unless it is the one that must wait or make progress.
    #[inline(always)]
    pub(super) fn may_run_ahead(&self) -> bool {
        let in_batch = &self.backlog.in_batch;
        (in_batch.get() + 1 < BATCH && self.may_skip_progress())
            .then(|| in_batch.update(|count| count + 1))
            .is_some()
    }

    /// Keeps `types` until an operation is done.
    pub(super) fn lend(&self, id: RequestId, rank: usize, types: [Option<Rc<Datatype>>; 3]) {
        let types = types.into_iter().flatten().filter(|_| id != RequestId::DONE);
        self.loans.0.borrow_mut().extend(types.map(|datatype| (id, rank, datatype)));
        if self.is_due() {
            self.comm.engine.progress();
            self.comm.check().map(|()| self.end_loans()).ok();
        }
    }

    pub(super) fn request(self: Rc<Self>, id: RequestId, rank: Option<usize>) -> Result<Handle<Request>> {
        // A get from mapped memory is complete already, so no later load or store may pass its loads.
        fence(Ordering::Acquire);
        if self.is_due() {
            self.comm.engine.test_once(|| None::<()>);
        }
        self.comm.engine.requests().add_activity(Rc::new(Started {
            win: self,
            id,
            rank,
            result: OnceCell::new(),
        }))
    }

    #[inline(never)]
    pub(super) fn await_request(&self, id: RequestId, rank: Option<usize>) -> Result<()> {
        if id == RequestId::DONE {
            self.comm.engine.test_once(|| None::<()>);
        }
        self.wait_polling(|| self.module.test(id, rank)).map(|()| self.end_loans())
    }

    /// Counts a call, unless it is the one that must make progress.
    #[inline(always)]
    pub(super) fn may_skip_progress(&self) -> bool {
        let calls = self.unhindered.get();
        (calls < CALLS_PER_PROGRESS).then(|| self.unhindered.set(calls + 1)).is_some()
    }

    #[inline(always)]
    fn is_due(&self) -> bool {
        let is_due = !self.may_skip_progress();
        if is_due {
            self.unhindered.set(0);
        }
        is_due
    }

    fn end_loans(&self) {
        let mut loans = self.loans.0.borrow_mut();
        while loans.pop_front_if(|(id, rank, _)| self.module.test(*id, Some(*rank))).is_some() {}
    }

    #[inline(always)]
    pub(super) fn check_refusals(&self) -> Result<()> {
        self.exposure.refuser.get().map_or(Ok(()), |rank| Err(self.refusal(rank)))
    }

    #[cold]
    fn refusal(&self, rank: usize) -> Error {
        self.exposure.refuser.set(None);
        let cause =
            format_args!("an operation was outside the memory attached at rank {rank}, and was not done");
        self.errhandler.blame(self.handle.get(), Error::new(ErrorClass::RmaRange, cause))
    }
}

impl Activity for Started {
    fn is_complete(&self) -> bool {
        self.win
            .comm
            .check()
            .map_or_else(|_| self.win.try_abandon(), |()| self.win.module.test(self.id, self.rank))
    }

    fn report(&self, _: &mut Status) -> Result<()> {
        self.result.get_or_init(|| self.win.check().and_then(|()| self.win.check_refusals())).clone()
    }
}
