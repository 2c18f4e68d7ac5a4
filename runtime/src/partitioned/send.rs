//! The sending side.

use std::cell::Cell;
use std::rc::Rc;

use super::pieces::Pieces;
use super::{Plan, Side};
use crate::comm::{Channel, Comm, Context};
use crate::constants::PROC_NULL;
use crate::datatype::Data;
use crate::engine::request::{Activity, Owner, Request, Requests};
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::Handle;
use crate::p2p::Address;
use crate::status::Status;

struct PartitionedSend {
    side: Side,
    /// None for `MPI_PROC_NULL`.
    pieces: Option<Pieces>,
    ready: Box<[Cell<bool>]>,
    unready: Cell<usize>,
}

impl Comm {
    /// `MPI_Psend_init`. `data` describes the first partition.
    ///
    /// # Safety
    /// A partition's memory is valid and unchanged from when it is ready until the request completes.
    pub unsafe fn psend_init(
        self: &Rc<Self>,
        data: Data,
        partitions: i32,
        to: Address,
    ) -> Result<Handle<Request>> {
        let side = Side::new(self, data, partitions, to)?;
        let plan = Plan {
            context: Context::fresh(self.engine)?,
            partitions: side.partitions,
            len: side.partition_len(),
        };
        let envelope = (to.rank != PROC_NULL).then(|| side.comm.to(Channel::Partitioned, to.rank, to.tag));
        // SAFETY: `side` keeps the datatype, and so the layout.
        let pieces = envelope.map(|envelope| unsafe { Pieces::new(side.buffer, plan, envelope) });
        let ready = vec![Cell::new(false); side.partitions].into();
        let request = self.engine.requests().add_persistent(Rc::new(PartitionedSend {
            side,
            pieces,
            ready,
            unready: 0.into(),
        }))?;
        if let Some(envelope) = envelope {
            self.engine.send_detached(envelope, plan.encode());
        }
        Ok(request)
    }
}

impl Requests {
    /// `MPI_Pready` and its like. If any partition is bad, none becomes ready.
    pub fn pready(
        self,
        request: Handle<Request>,
        partitions: impl Iterator<Item = i32> + Clone,
    ) -> Result<()> {
        let Some((send, active)) = self.activity::<PartitionedSend>(request)? else {
            bail!(Request, "the request is not a partitioned send");
        };
        send.mark(active, partitions.clone()).map_err(|error| send.side.comm.blame(error))?;
        if let Some(pieces) = &send.pieces {
            for partition in partitions {
                // SAFETY: it was not ready in this round, the last round is complete, and the request
                // keeps the pieces for as long as any is pending.
                send.side.comm.engine.pml().send(unsafe { pieces.start(partition as usize) });
            }
            // A large partition needs its sender's help, and the next call may be a long way off.
            send.side.comm.engine.progress();
        }
        Ok(())
    }

    /// `MPI_Pready_range`.
    pub fn pready_range(self, request: Handle<Request>, low: i32, high: i32) -> Result<()> {
        if let Some((send, _)) = self.activity::<PartitionedSend>(request)?
            && i64::from(low) > i64::from(high) + 1
        {
            let cause = format!("the range of partitions from {low} to {high} runs backwards");
            return Err(send.side.comm.blame(Error::new(ErrorClass::Arg, cause)));
        }
        self.pready(request, low..=high)
    }
}

impl PartitionedSend {
    fn mark(&self, active: bool, partitions: impl Iterator<Item = i32> + Clone) -> Result<()> {
        if !active {
            bail!(Request, "the partitioned send has not been started");
        }
        let mut marked = 0;
        let result = partitions.clone().try_for_each(|number| {
            if self.ready[self.side.partition(number)?].replace(true) {
                bail!(Arg, "partition {number} is ready already");
            }
            marked += 1;
            Ok(())
        });
        match result {
            Ok(()) => self.unready.update(|unready| unready - marked),
            Err(_) => partitions.take(marked).for_each(|number| self.ready[number as usize].set(false)),
        }
        result
    }

    fn is_idle(&self) -> bool {
        self.pieces.as_ref().is_none_or(Pieces::are_idle)
    }
}

impl Activity for PartitionedSend {
    fn start(self: Rc<Self>) -> Result<()> {
        self.ready.iter().for_each(|ready| ready.set(false));
        self.unready.set(self.ready.len());
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.pieces.is_none() || (self.unready.get() == 0 && self.is_idle())
    }

    fn report(&self, _: &mut Status) -> Result<()> {
        Ok(())
    }
}
