//! Checking the arguments of a send or a receive.

use std::rc::Rc;

use ferry_core::pml::{Envelope, Operation, SendMode};

use super::Address;
use crate::comm::{Channel, Comm};
use crate::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL};
use crate::datatype::Data;
use crate::engine::request::{CLAIMED, Kind, NOWHERE, PointToPoint};
use crate::error::{Error, ErrorClass, Result, bail};

impl Comm {
    /// Checks a send's arguments.
    #[inline(always)]
    pub(super) fn outgoing(self: &Rc<Self>, data: Data, to: Address, mode: SendMode) -> Result<PointToPoint> {
        let datatype = self.registry.types.get(data.datatype)?;
        let buffer = self.registry.types.devices.place(&datatype, datatype.buffer(data.base, data.count)?)?;
        if to.tag < 0 {
            return Err(bad_tag(to.tag));
        }
        let (kind, envelope) = match to.rank {
            rank if exists(self, rank) => (Kind::Send, self.to(Channel::PointToPoint, rank, to.tag)),
            PROC_NULL => (Kind::ToNobody, NOWHERE),
            rank => return Err(bad_rank(self, rank)),
        };
        let operation = Operation::new(envelope, buffer, mode).taking_faults();
        Ok(PointToPoint { operation, kind, owner: self.clone(), layout: Some(datatype) })
    }

    /// Checks a receive's arguments.
    #[inline(always)]
    pub(super) fn incoming(self: &Rc<Self>, data: Data, from: Address) -> Result<PointToPoint> {
        match pattern(self, from)? {
            Some(envelope) => self.receiving(data, Kind::Receive, envelope),
            None => self.receiving(data, Kind::FromNobody, NOWHERE),
        }
    }

    /// Checks the arguments of a receive of a claimed message.
    pub(super) fn incoming_claimed(self: &Rc<Self>, data: Data, claim: u64) -> Result<PointToPoint> {
        let context = self.context().on(Channel::PointToPoint);
        let envelope = Envelope { context, source: claim as i32, tag: (claim >> 32) as i32, peer: CLAIMED };
        self.receiving(data, Kind::Claimed, envelope)
    }

    #[inline(always)]
    fn receiving(self: &Rc<Self>, data: Data, kind: Kind, envelope: Envelope) -> Result<PointToPoint> {
        let datatype = self.registry.types.get(data.datatype)?;
        let buffer = self.registry.types.devices.place(&datatype, datatype.buffer(data.base, data.count)?)?;
        let operation = Operation::new(envelope, buffer, SendMode::Blocking).taking_faults();
        Ok(PointToPoint { operation, kind, owner: self.clone(), layout: Some(datatype) })
    }
}

/// What a receive or a probe matches, unless it is from `MPI_PROC_NULL`.
#[inline(always)]
pub(super) fn pattern(comm: &Comm, from: Address) -> Result<Option<Envelope>> {
    if from.tag < 0 && from.tag != ANY_TAG {
        bail!(Tag, "the tag {} is negative, and is not MPI_ANY_TAG", from.tag);
    }
    match from.rank {
        rank if exists(comm, rank) || rank == ANY_SOURCE => {
            Ok(Some(comm.from(Channel::PointToPoint, rank, from.tag)))
        }
        PROC_NULL => Ok(None),
        rank => Err(bad_rank(comm, rank)),
    }
}

#[inline(always)]
pub(super) fn exists(comm: &Comm, rank: i32) -> bool {
    (rank as u32) < comm.peer_count() as u32
}

#[cold]
fn bad_tag(tag: i32) -> Error {
    Error::new(ErrorClass::Tag, format_args!("the tag {tag} is negative"))
}

#[cold]
fn bad_rank(comm: &Comm, rank: i32) -> Error {
    let last = comm.peer_count() - 1;
    Error::new(
        ErrorClass::Rank,
        format_args!("there is no rank {rank}: the communicator has ranks 0 to {last}"),
    )
}
