//! The receiving side.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use ferry_core::pml::{Operation, State};

use super::pieces::Pieces;
use super::{Plan, Side};
use crate::comm::{Channel, Comm};
use crate::constants::PROC_NULL;
use crate::datatype::Data;
use crate::engine::InFlight;
use crate::engine::request::{Activity, Owner, Request, Requests};
use crate::engine::task::completion;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::Handle;
use crate::p2p::Address;
use crate::status::Status;

struct PartitionedReceive {
    side: Side,
    /// The receive of the sender's plan. None for `MPI_PROC_NULL`.
    matching: Option<InFlight>,
    /// Set when the first round's receives are posted.
    matched: OnceCell<Matched>,
    /// Whether this round's head has yet to be looked at.
    awaits_head: Cell<bool>,
}

struct Matched {
    plan: Plan,
    head: Operation,
    pieces: Pieces,
}

impl Comm {
    /// `MPI_Precv_init`. `data` describes the first partition.
    ///
    /// # Safety
    /// The memory is valid, and left alone but for partitions that have arrived, while it is active.
    pub unsafe fn precv_init(
        self: &Rc<Self>,
        data: Data,
        partitions: i32,
        from: Address,
    ) -> Result<Handle<Request>> {
        let side = Side::new(self, data, partitions, from)?;
        let pattern =
            (from.rank != PROC_NULL).then(|| side.comm.from(Channel::Partitioned, from.rank, from.tag));
        let matching = pattern.map(|pattern| self.engine.post_bytes(pattern, Plan::ENCODED_LEN));
        self.engine.requests().add_persistent(Rc::new(PartitionedReceive {
            side,
            matching,
            matched: OnceCell::new(),
            awaits_head: Cell::new(false),
        }))
    }
}

impl Requests {
    /// `MPI_Parrived`.
    pub fn parrived(self, request: Handle<Request>, partition: i32) -> Result<bool> {
        if request.is_null() {
            return Ok(true);
        }
        let Some((receive, active)) = self.activity::<PartitionedReceive>(request)? else {
            bail!(Request, "the request is not a partitioned receive");
        };
        let partition = receive.side.partition(partition).map_err(|error| receive.side.comm.blame(error))?;
        let has_arrived = || receive.has_arrived(partition).then_some(());
        let has_arrived = !active || receive.side.comm.engine.test_once(has_arrived).is_some();
        receive.check().map(|()| has_arrived)
    }
}

impl PartitionedReceive {
    /// Posts one round's receives.
    async fn post(self: Rc<Self>, matching: InFlight) {
        completion(matching.operation()).await;
        if matching.has_failed() {
            return;
        }
        let Matched { plan, head, pieces } = self.matched.get_or_init(|| {
            let (plan, buffer, envelope) =
                (Plan::decode(matching.bytes()), self.side.buffer, *matching.operation().envelope());
            // SAFETY: `side` keeps the datatype, and so the layout.
            let pieces = unsafe { Pieces::new(&self.side, plan, envelope) };
            Matched { plan, head: plan.head(buffer, envelope), pieces }
        });
        let engine = self.side.comm.engine;
        self.side.heed_revocation(*plan);
        if plan.has_head() {
            self.awaits_head.set(true);
            // SAFETY: the last round is complete, and this task keeps the head while it is pending.
            engine.pml().recv(unsafe { head.start() });
            completion(head).await;
            self.awaits_head.set(false);
            if head.state() == State::Failed || head.outcome().len != 0 {
                return;
            }
        }
        for index in 0..plan.partitions {
            // SAFETY: the last round is complete, and the request keeps the pieces while any is pending.
            engine.pml().recv(unsafe { pieces.start(index) });
        }
    }

    /// Fails if any of its messages has, and sees to it that they do after a revocation.
    fn check(&self) -> Result<()> {
        let matched = self.matched.get().inspect(|matched| self.side.heed_revocation(matched.plan));
        let data = matched.into_iter().flat_map(|it| it.pieces.operations().iter().chain([&it.head]));
        self.side.check(self.matching.iter().map(InFlight::operation).chain(data))
    }

    fn has_arrived(&self, partition: usize) -> bool {
        let Some(Matched { plan, pieces, .. }) = self.matched.get() else { return self.matching.is_none() };
        match (self.side.partition_len(), plan.len) {
            _ if self.awaits_head.get() => false,
            (0, _) | (_, 0) => pieces.are_idle(),
            (mine, theirs) => {
                pieces.are_idle_in(partition * mine / theirs..((partition + 1) * mine).div_ceil(theirs))
            }
        }
    }
}

impl Activity for PartitionedReceive {
    fn start(self: Rc<Self>) -> Result<()> {
        if let Some(matching) = self.matching.clone() {
            self.side.comm.engine.spawn(self.post(matching));
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        let Some(Matched { plan, pieces, .. }) = self.matched.get() else {
            return self.matching.as_ref().is_none_or(InFlight::has_failed);
        };
        self.side.heed_revocation(*plan);
        !self.awaits_head.get() && pieces.are_idle()
    }

    fn report(&self, status: &mut Status) -> Result<()> {
        self.check()?;
        let Some(Matched { plan, .. }) = self.matched.get() else {
            *status = Status::FROM_NOBODY;
            return Ok(());
        };
        let Side { rank, tag, .. } = self.side;
        let (sent, room) = (plan.partitions * plan.len, self.side.buffer.len);
        *status = Status::new(rank, tag, sent.min(room) as u64);
        if sent > room {
            let cause = format!(
                "the partitions from rank {rank} with tag {tag} have {sent} bytes, but the buffer holds {room}"
            );
            return Err(self.side.comm.blame(Error::new(ErrorClass::Truncate, cause)));
        }
        Ok(())
    }

    /// A receive that was never started still takes its sender's plan, so later pairs stay in step.
    fn release(self: Rc<Self>) -> Result<()> {
        self.matching.clone().into_iter().for_each(|matching| self.side.comm.engine.spawn(matching.done()));
        Ok(())
    }
}
