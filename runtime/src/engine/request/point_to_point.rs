//! A program's send or receive, from its checked arguments to its status.

use std::any::Any;
use std::rc::Rc;

use ferry_control::note::Awaited;
use ferry_core::pml::{Envelope, Operation, Outcome, State};
use ferry_core::{Buffer, PeerId};

use crate::constants::PROC_NULL;
use crate::engine::Engine;
use crate::error::{Error, ErrorClass, Result};
use crate::status::Status;

/// The envelope of an operation that needs none.
pub(crate) const NOWHERE: Envelope =
    Envelope { context: u64::MAX, source: PROC_NULL, tag: 0, peer: PeerId(u32::MAX) };

/// The peer in the envelope of a [`Kind::Claimed`].
pub(crate) const CLAIMED: PeerId = PeerId(u32::MAX - 1);

/// One send or receive, with the objects that must outlive it.
pub(crate) struct PointToPoint {
    pub operation: Operation,
    pub kind: Kind,
    pub owner: Rc<dyn Owner>,
    /// The datatype. A contiguous buffer needs none.
    pub layout: Option<Rc<dyn Any>>,
}

/// A communicator, as far as its sends and receives need it.
pub(crate) trait Owner: Any {
    /// Directs `error` to its handler, for a call that names only a request.
    fn blame(&self, error: Error) -> Error;

    /// The error of one that has failed.
    fn failure(&self, envelope: &Envelope) -> Error;

    /// Whether `operation` is a pending receive from any source, which a rank could match whose failure is not acknowledged.
    fn interrupts(&self, operation: &Operation) -> bool;

    /// Describes a wait for one of them.
    fn awaited(self: Rc<Self>, kind: Kind, envelope: &Envelope) -> Awaited;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Send,
    Receive,
    /// Of a message that a matched probe took. The messaging layer's name for it stands in for the source
    /// and the tag.
    Claimed,
    ToNobody,
    FromNobody,
}

impl PointToPoint {
    /// # Safety
    /// It is not pending now. Until it is complete, neither it nor its buffer is moved or freed.
    #[inline(always)]
    pub unsafe fn start(&self, engine: &Engine) {
        // SAFETY: the caller's promise.
        unsafe { self.start_as(engine, &self.operation) }
    }

    /// Starts `operation` in its place.
    ///
    /// # Safety
    /// As for [`start`](Self::start), of that operation.
    #[inline(always)]
    pub unsafe fn start_as(&self, engine: &Engine, operation: &Operation) {
        // SAFETY: the caller's promise.
        let (send, receive) = unsafe { (|| operation.start(), || operation.start()) };
        if self.kind == Kind::Send {
            engine.pml().send(send());
        } else if self.kind == Kind::Receive {
            engine.pml().recv(receive());
        } else if self.kind == Kind::Claimed {
            let Envelope { source, tag, .. } = *self.operation.envelope();
            engine.pml().recv_claimed(u64::from(source as u32) | u64::from(tag as u32) << 32, receive());
        }
    }

    /// Whether it is complete, and neither truncated nor cancelled.
    #[inline(always)]
    pub fn went_well(&self) -> bool {
        self.operation.state() == State::Done
    }

    /// What it kept alive. Dropping these, and not the whole, lets the compiler see that little is to do.
    #[inline(always)]
    pub fn into_owners(self) -> (Rc<dyn Owner>, Option<Rc<dyn Any>>) {
        (self.owner, self.layout)
    }

    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        self.operation.is_pending()
    }

    pub fn cancel(&self, engine: &Engine) {
        engine.pml().cancel(&self.operation);
    }

    /// The result, once it is complete or interrupted.
    #[inline(always)]
    pub fn report(&self, out: Option<&mut Status>) -> Result<()> {
        match self.operation.state() {
            State::Done | State::Cancelled => {}
            State::Truncated => return Err(self.truncation(self.operation.outcome(), out)),
            State::Failed | State::Pending => return Err(failure(&*self.owner, &self.operation, out)),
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

    #[cold]
    pub fn awaited(&self) -> Awaited {
        self.owner.clone().awaited(self.kind, self.operation.envelope())
    }

    /// The error of a receive whose message was too long, or of a buffer whose device failed.
    #[cold]
    pub fn truncation(&self, outcome: Outcome, out: Option<&mut Status>) -> Error {
        if let Some(cause) = self.operation.fault() {
            Status::EMPTY.store(out);
            return self.owner.blame(Error::new(ErrorClass::Other, cause));
        }
        truncation(&*self.owner, self.operation.buffer().len, outcome, out)
    }
}

/// The error of an operation on `owner` that has failed, or is interrupted.
#[cold]
pub(crate) fn failure(owner: &dyn Owner, operation: &Operation, out: Option<&mut Status>) -> Error {
    Status::EMPTY.store(out);
    if operation.is_pending() {
        let cause = "a rank has failed that the receive from any source could match; acknowledge that, and wait again";
        return owner.blame(Error::new(ErrorClass::ProcFailedPending, cause));
    }
    owner.failure(operation.envelope())
}

/// The error of a receive on `owner` that had only `room`.
#[cold]
pub(crate) fn truncation(
    owner: &dyn Owner,
    room: usize,
    outcome: Outcome,
    out: Option<&mut Status>,
) -> Error {
    let (source, tag, len) = (outcome.source, outcome.tag, outcome.len);
    Status::new(source, tag, room as u64).store(out);
    let cause =
        format!("the message from rank {source} with tag {tag} has {len} bytes, but the buffer holds {room}");
    owner.blame(Error::new(ErrorClass::Truncate, cause))
}
