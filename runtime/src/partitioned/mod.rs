//! Partitioned communication, on the messaging layer's plain sends and receives.
//!
//! When a send is made, it tells its receiver its [`Plan`] in one message, which the user's tag
//! matches in order. The plan has a context for that pair alone. In each round, each of the sender's
//! partitions is then one message in that context, tagged with its number, for which the receiver
//! posts a receive into the same bytes of its own buffer. Messages with one tag stay in order, so a
//! sender may be any number of rounds ahead, and never needs an answer.
//!
//! Short partitions that become ready all at once are not worth a message each. So where they are short, a
//! round starts with a *head*: a message that either holds all of them, or is empty to say that they follow.

mod pieces;
mod receive;
mod send;

use std::rc::Rc;

use ferry_core::Buffer;
use ferry_core::pml::{Envelope, Operation, SendMode, State};

use crate::comm::{Channel, Comm, Context};
use crate::constants::PROC_NULL;
use crate::datatype::{Data, Datatype};
use crate::engine::request::Owner;
use crate::error::{Result, bail};
use crate::p2p::Address;

/// Each of a sender's partitions takes about 130 bytes on both sides.
const MAX_PARTITIONS: i32 = 1 << 24;

/// The checked arguments of either side.
struct Side {
    comm: Rc<Comm>,
    _datatype: Rc<Datatype>,
    buffer: Buffer,
    partitions: usize,
    /// The other side's rank, or `PROC_NULL`.
    rank: i32,
    tag: i32,
}

/// How a sender's data will come.
#[derive(Clone, Copy)]
struct Plan {
    context: Context,
    partitions: usize,
    /// The packed length of one partition.
    len: usize,
}

impl Side {
    /// `data` describes one partition.
    fn new(comm: &Rc<Comm>, data: Data, partitions: i32, Address { rank, tag }: Address) -> Result<Self> {
        let (comm, datatype) = (comm.clone(), comm.registry.types.get(data.datatype)?);
        if !(0..=MAX_PARTITIONS).contains(&partitions) {
            bail!(Arg, "the number of partitions, {partitions}, is not between 0 and {MAX_PARTITIONS}");
        }
        let Some(count) = data.count.checked_mul(partitions.into()).filter(|_| data.count >= 0) else {
            bail!(Count, "the count {} is negative, or too large for {partitions} partitions", data.count);
        };
        let buffer = comm.registry.types.devices.place(&datatype, datatype.buffer(data.base, count)?)?;
        if tag < 0 {
            bail!(Tag, "the tag {tag} is negative, and a partitioned transfer takes no wildcard");
        }
        if rank != PROC_NULL && !(0..comm.peer_count()).contains(&rank) {
            let last = comm.peer_count() - 1;
            bail!(
                Rank,
                "there is no rank {rank} among 0 to {last}, and a partitioned transfer takes no wildcard"
            );
        }
        Ok(Self { comm, _datatype: datatype, buffer, partitions: partitions as usize, rank, tag })
    }

    /// The packed length of one of this side's partitions.
    fn partition_len(&self) -> usize {
        self.buffer.len.checked_div(self.partitions).unwrap_or(0)
    }

    /// Extends a revocation of the communicator to the pair's own context.
    #[inline]
    fn heed_revocation(&self, plan: Plan) {
        if self.comm.is_revoked() {
            self.comm.engine.close_context(plan.context.on(Channel::PointToPoint));
        }
    }

    /// Fails if any of the pair's `operations` has.
    #[inline]
    fn check<'a>(&self, mut operations: impl Iterator<Item = &'a Operation>) -> Result<()> {
        let failed = self.comm.engine.faults.any().then(|| operations.find(|it| it.state() == State::Failed));
        failed.flatten().map_or(Ok(()), |operation| Err(self.comm.failure(operation.envelope())))
    }

    #[inline(always)]
    fn partition(&self, number: i32) -> Result<usize> {
        if number as usize >= self.partitions {
            bail!(Arg, "there is no partition {number}: the request has {}", self.partitions);
        }
        Ok(number as usize)
    }
}

impl Plan {
    const ENCODED_LEN: usize = 24;
    /// From this length on, a message costs a partition under a tenth more time, in shared memory and over TCP.
    const SHORT_BELOW: usize = 32 << 10;

    fn has_head(self) -> bool {
        self.partitions > 1 && (1..Self::SHORT_BELOW).contains(&self.len)
    }

    /// The head over `buffer`. `envelope` gives the source and peer.
    fn head(self, buffer: Buffer, envelope: Envelope) -> Operation {
        Operation::new(self.envelope(MAX_PARTITIONS, envelope), buffer, SendMode::Blocking)
    }

    fn envelope(self, tag: i32, envelope: Envelope) -> Envelope {
        Envelope { context: self.context.on(Channel::PointToPoint), tag, ..envelope }
    }

    fn encode(self) -> Vec<u8> {
        [self.context.0, self.partitions as u64, self.len as u64].map(u64::to_le_bytes).concat()
    }

    fn decode(bytes: &[u8]) -> Self {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        Self { context: Context(word(0)), partitions: word(1) as usize, len: word(2) as usize }
    }
}
