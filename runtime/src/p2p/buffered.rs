//! Buffered sends.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ferry_core::pml::State;

use crate::comm::Comm;
use crate::engine::request::{Activity, Owner, PointToPoint};
use crate::engine::{InFlight, packed_copy};
use crate::error::{Result, bail};
use crate::status::Status;

/// `MPI_Ibsend` or `MPI_Bsend_init`. It is complete as soon as it is started.
pub(super) struct BufferedSend {
    comm: Rc<Comm>,
    send: PointToPoint,
    copy: RefCell<Option<InFlight>>,
    cancelling: Cell<bool>,
}

impl Comm {
    /// # Safety
    /// The send's buffer is readable.
    pub(super) unsafe fn copy_and_send(&self, send: &PointToPoint) -> Result<Option<InFlight>> {
        let Some((envelope, buffer)) = send.message() else { return Ok(None) };
        let of_session = self.group().session.as_ref().map(|session| &session.attachment);
        let attachments = [Some(&self.attachment), of_session, Some(&self.registry.attachment)];
        let Some(attachment) = attachments.into_iter().flatten().find(|it| it.is_attached()) else {
            bail!(Buffer, "a buffered send needs a buffer; see MPI_Buffer_attach");
        };
        // SAFETY: the caller's promise.
        let copy = || unsafe { self.checker().map_or_else(|| packed_copy(buffer), |it| it.copy(send)) };
        let send = attachment.send(envelope, buffer.len, copy)?;
        if send.has_failed() { Err(self.failure_with(envelope.peer)) } else { Ok(Some(send)) }
    }
}

impl BufferedSend {
    pub fn new(comm: Rc<Comm>, send: PointToPoint) -> Rc<Self> {
        Rc::new(Self { comm, send, copy: RefCell::default(), cancelling: Cell::new(false) })
    }
}

impl Activity for BufferedSend {
    fn start(self: Rc<Self>) -> Result<()> {
        self.cancelling.set(false);
        // SAFETY: the program keeps a send's buffer valid whenever it starts the request.
        let copy = unsafe { self.comm.copy_and_send(&self.send) };
        self.copy.replace(copy.map_err(|error| self.comm.blame(error))?);
        Ok(())
    }

    fn is_complete(&self) -> bool {
        !(self.cancelling.get() && self.copy.borrow().as_ref().is_some_and(InFlight::is_pending))
    }

    fn report(&self, status: &mut Status) -> Result<()> {
        let copy = self.copy.borrow();
        status.set_cancelled(copy.as_ref().is_some_and(|copy| copy.operation().state() == State::Cancelled));
        Ok(())
    }

    fn cancel(&self) -> Result<()> {
        if let Some(copy) = &*self.copy.borrow() {
            self.cancelling.set(true);
            self.comm.engine.pml().cancel(copy.operation());
        }
        Ok(())
    }
}
