//! A program's send or receive, from its checked arguments to its status.

use std::rc::Rc;

use ferry_core::pml::{Envelope, Operation, Outcome, SendMode, State};
use ferry_core::{Buffer, PeerId};

use super::{Address, Data};
use crate::comm::Channel;
use crate::diagnosis::{Label, Role};
use crate::error::bail;
use crate::{ANY_SOURCE, ANY_TAG, Comm, Datatype, Error, ErrorClass, PROC_NULL, Result, Runtime, Status};

/// The envelope of an operation that needs none.
pub(super) const NOWHERE: Envelope =
    Envelope { context: u64::MAX, source: PROC_NULL, tag: 0, peer: PeerId(u32::MAX) };

/// The peer in the envelope of a [`Kind::Claimed`].
pub(crate) const CLAIMED: PeerId = PeerId(u32::MAX - 1);

/// One send or receive, with the objects that must outlive it.
pub(crate) struct Transmission {
    operation: Operation,
    kind: Kind,
    pub comm: Rc<Comm>,
    /// A contiguous buffer needs none.
    datatype: Option<Rc<Datatype>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Send,
    Receive,
    /// Of a message that a matched probe took. The messaging layer's name for it stands in for the source
    /// and the tag.
    Claimed,
    ToNobody,
    FromNobody,
}

impl Runtime {
    /// The usual send or receive: valid, contiguous, and with a named peer and tag. This calls nothing,
    /// so that its caller stays in registers; anything else is left to the full checks below.
    #[inline(always)]
    pub(super) fn usual(&self, kind: Kind, data: Data, at: Address, mode: SendMode) -> Option<Transmission> {
        // SAFETY: nothing here changes a table.
        let (comm, datatype) = unsafe { (self.comms.peek(at.comm)?, self.datatypes.peek(data.datatype)?) };
        let buffer = datatype.contiguous_buffer(data.base, data.count)?;
        if at.tag < 0 || !exists(comm, at.rank) || self.diagnosis.is_watching() {
            return None;
        }
        let envelope = match kind {
            Kind::Send => comm.to(Channel::PointToPoint, at.rank, at.tag),
            _ => comm.from(Channel::PointToPoint, at.rank, at.tag),
        };
        let operation = Operation::new(envelope, buffer, mode);
        Some(Transmission { operation, kind, comm: comm.clone(), datatype: None })
    }

    /// Checks a send's arguments.
    #[inline(always)]
    pub(crate) fn outgoing(&self, data: Data, to: Address, mode: SendMode) -> Result<Transmission> {
        let (comm, datatype) = (self.comm(to.comm)?, self.datatype(data.datatype)?);
        let buffer = datatype.buffer(data.base, data.count)?;
        if to.tag < 0 {
            return Err(bad_tag(to.tag));
        }
        let (kind, envelope) = match to.rank {
            rank if exists(&comm, rank) => (Kind::Send, comm.to(Channel::PointToPoint, rank, to.tag)),
            PROC_NULL => (Kind::ToNobody, NOWHERE),
            rank => return Err(bad_rank(&comm, rank)),
        };
        Ok(Transmission {
            operation: Operation::new(envelope, buffer, mode),
            kind,
            comm,
            datatype: Some(datatype),
        })
    }

    /// Checks a receive's arguments.
    #[inline(always)]
    pub(crate) fn incoming(&self, data: Data, from: Address) -> Result<Transmission> {
        let comm = self.comm(from.comm)?;
        match pattern(&comm, from)? {
            Some(envelope) => self.receiving(data, comm, Kind::Receive, envelope),
            None => self.receiving(data, comm, Kind::FromNobody, NOWHERE),
        }
    }

    /// Checks the arguments of a receive of a claimed message.
    pub(super) fn incoming_claimed(&self, data: Data, comm: Rc<Comm>, claim: u64) -> Result<Transmission> {
        let context = comm.context().on(Channel::PointToPoint);
        let envelope = Envelope { context, source: claim as i32, tag: (claim >> 32) as i32, peer: CLAIMED };
        self.receiving(data, comm, Kind::Claimed, envelope)
    }

    #[inline(always)]
    fn receiving(&self, data: Data, comm: Rc<Comm>, kind: Kind, envelope: Envelope) -> Result<Transmission> {
        let datatype = self.datatype(data.datatype)?;
        let operation = Operation::new(envelope, datatype.buffer(data.base, data.count)?, SendMode::Blocking);
        Ok(Transmission { operation, kind, comm, datatype: Some(datatype) })
    }
}

impl Transmission {
    /// # Safety
    /// It is not pending now. Until it is complete, neither it nor its buffer is moved or freed.
    #[inline(always)]
    pub unsafe fn start(&self, runtime: &Runtime) {
        // SAFETY: the caller's promise.
        unsafe { self.start_as(runtime, &self.operation) }
    }

    /// Starts `operation` in its place.
    ///
    /// # Safety
    /// As for [`start`](Self::start), of that operation.
    #[inline(always)]
    pub unsafe fn start_as(&self, runtime: &Runtime, operation: &Operation) {
        // SAFETY: the caller's promise.
        let (send, receive) = unsafe { (|| operation.start(), || operation.start()) };
        if self.kind == Kind::Send {
            runtime.engine.pml().send(send());
        } else if self.kind == Kind::Receive {
            runtime.engine.pml().recv(receive());
        } else if self.kind == Kind::Claimed {
            let Envelope { source, tag, .. } = *self.operation.envelope();
            runtime
                .engine
                .pml()
                .recv_claimed(u64::from(source as u32) | u64::from(tag as u32) << 32, receive());
        }
    }

    /// Whether it is complete, and neither truncated nor cancelled.
    #[inline(always)]
    pub fn went_well(&self) -> bool {
        self.operation.state() == State::Done
    }

    /// What it kept alive. Dropping these, and not the whole, lets the compiler see that little is to do.
    #[inline(always)]
    pub fn into_owners(self) -> (Rc<Comm>, Option<Rc<Datatype>>) {
        (self.comm, self.datatype)
    }

    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        self.operation.is_pending()
    }

    pub fn is_pending_on(&self, comm: &Rc<Comm>) -> bool {
        self.is_pending() && Rc::ptr_eq(&self.comm, comm)
    }

    /// The processes that may be at its other end.
    pub fn possible_peers(&self) -> impl Iterator<Item = PeerId> {
        let Envelope { source, peer, .. } = *self.operation.envelope();
        let is_wild = self.kind == Kind::Receive && source == ANY_SOURCE;
        let named = (matches!(self.kind, Kind::Send | Kind::Receive) && !is_wild).then_some(peer);
        (0..if is_wild { self.comm.peer_count() } else { 0 }).map(|rank| self.comm.peer(rank)).chain(named)
    }

    pub fn cancel(&self, runtime: &Runtime) {
        runtime.engine.pml().cancel(&self.operation);
    }

    /// The result, once it is complete.
    #[inline(always)]
    pub fn report(&self, out: Option<&mut Status>) -> Result<()> {
        if self.operation.state() == State::Truncated {
            return Err(self.truncation(self.operation.outcome(), out));
        }
        self.describe(out);
        Ok(())
    }

    /// The status, once it is complete and if it is not truncated.
    #[inline(always)]
    pub fn describe(&self, out: Option<&mut Status>) {
        if out.is_some() {
            match self.kind {
                _ if self.operation.state() == State::Cancelled => Status::CANCELLED,
                Kind::Send | Kind::ToNobody => Status::EMPTY,
                Kind::Receive | Kind::Claimed => self.operation.outcome().into(),
                Kind::FromNobody => Status::FROM_NOBODY,
            }
            .store(out);
        }
    }

    /// Where a send goes and what it holds, unless it is to `MPI_PROC_NULL`.
    pub fn message(&self) -> Option<(Envelope, &Buffer)> {
        (self.kind == Kind::Send).then(|| (*self.operation.envelope(), self.operation.buffer()))
    }

    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// The buffer and the datatype of one that has had the full checks.
    pub fn memory(&self) -> (Buffer, &Rc<Datatype>) {
        (*self.operation.buffer(), self.datatype.as_ref().expect("the full checks keep the datatype"))
    }

    #[cold]
    pub fn label(&self) -> Label {
        let Envelope { source, tag, peer, .. } = *self.operation.envelope();
        let role = match self.kind {
            Kind::Send => Role::Send(self.comm.rank_of_peer(peer), tag),
            Kind::Receive => Role::Receive(source, tag),
            Kind::Claimed => Role::Claimed,
            Kind::ToNobody => Role::Send(PROC_NULL, ANY_TAG),
            Kind::FromNobody => Role::Receive(PROC_NULL, ANY_TAG),
        };
        Label { comm: self.comm.clone(), role, site: None }
    }

    /// The error of a receive whose message was too long.
    #[cold]
    pub fn truncation(&self, outcome: Outcome, out: Option<&mut Status>) -> Error {
        let room = self.operation.buffer().len;
        let (source, tag, len) = (outcome.source, outcome.tag, outcome.len);
        Status::new(source, tag, room as u64).store(out);
        let cause = format!(
            "the message from rank {source} with tag {tag} has {len} bytes, but the buffer holds {room}"
        );
        self.comm.blame(Error::new(ErrorClass::Truncate, cause))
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
fn exists(comm: &Comm, rank: i32) -> bool {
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
