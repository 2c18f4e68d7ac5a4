//! Buffered sends.
//!
//! An attached buffer is used as a quota: its size limits the copies in flight, which live on the
//! heap. So it never fragments, and a program that frees it early corrupts nothing.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use ferry_core::pml::State;

use super::internal::packed_copy;
use super::{InFlight, Transmission};
use crate::error::bail;
use crate::request::Activity;
use crate::task::polling_until;
use crate::{Comm, Handle, Request, Result, Runtime, Status};

/// `MPI_BSEND_OVERHEAD` in MPICH's ABI, which allows less than the standard one.
const OVERHEAD: usize = 96;
/// `MPI_BUFFER_AUTOMATIC`.
const AUTOMATIC: usize = 2;

/// A place where a buffer can be attached: the process, a communicator or a session.
#[derive(Default)]
pub(crate) struct Attachment {
    /// The buffer's address and size.
    buffer: Cell<Option<(*mut u8, usize)>>,
    used: Cell<usize>,
    /// The least that `used` has been since every send was last looked at.
    least_used: Cell<usize>,
    /// Each with what it uses of the buffer.
    sends: RefCell<VecDeque<(InFlight, usize)>>,
}

/// `MPI_Ibsend` or `MPI_Bsend_init`. It is complete as soon as it is started.
struct BufferedSend {
    send: Transmission,
    copy: RefCell<Option<InFlight>>,
    cancelling: Cell<bool>,
}

impl Runtime {
    /// `MPI_Buffer_attach`, or with a communicator, `MPI_Comm_attach_buffer`.
    pub fn attach_buffer(&self, comm: Option<Handle<Comm>>, address: *mut u8, size: i64) -> Result<()> {
        self.with_attachment(comm, |attachment| attachment.attach(address, size))?
    }

    /// `MPI_Buffer_detach` or `MPI_Comm_detach_buffer`. Returns the buffer's address and size.
    pub fn detach_buffer(&self, comm: Option<Handle<Comm>>) -> Result<(*mut u8, usize)> {
        self.with_attachment(comm, |attachment| attachment.detach(self))
    }

    /// `MPI_Buffer_flush` or `MPI_Comm_flush_buffer`.
    pub fn flush_buffer(&self, comm: Option<Handle<Comm>>) -> Result<()> {
        self.with_attachment(comm, |attachment| self.block_on(attachment.flush()))
    }

    /// `MPI_Buffer_iflush` or `MPI_Comm_iflush_buffer`.
    pub fn iflush_buffer(&self, comm: Option<Handle<Comm>>) -> Result<Handle<Request>> {
        self.with_attachment(comm, |attachment| attachment.iflush(self))?
    }

    /// # Safety
    /// The send's buffer is readable.
    pub(super) unsafe fn send_buffered(&self, send: &Transmission) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy_and_send(send) }.map(drop)
    }

    pub(super) fn ibsend(&self, send: Transmission, persistent: bool) -> Result<Handle<Request>> {
        let activity = Rc::new(BufferedSend { send, copy: RefCell::default(), cancelling: Cell::new(false) });
        if persistent {
            return self.add_persistent(activity);
        }
        activity.clone().start(self)?;
        self.add_activity(activity)
    }

    unsafe fn copy_and_send(&self, send: &Transmission) -> Result<Option<InFlight>> {
        let Some((envelope, buffer)) = send.message() else { return Ok(None) };
        let of_session = send.comm.group().session.as_ref().map(|session| &session.attachment);
        let attachments = [Some(&send.comm.attachment), of_session, Some(&self.attachment)];
        let Some(attachment) =
            attachments.into_iter().flatten().find(|attachment| attachment.buffer.get().is_some())
        else {
            bail!(Buffer, "a buffered send needs a buffer; see MPI_Buffer_attach");
        };
        attachment.make_room(self, buffer.len)?;
        // SAFETY: the caller's promise.
        let bytes =
            unsafe { self.checker(&send.comm).map_or_else(|| packed_copy(buffer), |it| it.copy(self, send)) };
        let (copy, charge) = (self.send_bytes(envelope, bytes?), buffer.len + OVERHEAD);
        attachment.used.update(|used| used + charge);
        attachment.sends.borrow_mut().push_back((copy.clone(), charge));
        Ok(Some(copy))
    }

    fn with_attachment<T>(
        &self,
        comm: Option<Handle<Comm>>,
        action: impl FnOnce(&Attachment) -> T,
    ) -> Result<T> {
        Ok(match comm {
            Some(comm) => action(&self.comm(comm)?.attachment),
            None => action(&self.attachment),
        })
    }
}

impl Attachment {
    pub fn attach(&self, address: *mut u8, size: i64) -> Result<()> {
        let size = match usize::try_from(size) {
            _ if self.buffer.get().is_some() => bail!(Buffer, "a buffer is attached already"),
            _ if address.addr() == AUTOMATIC => 0,
            Ok(size) if address.is_null() && size != 0 => bail!(Buffer, "the buffer is null"),
            Ok(size) => size,
            Err(_) => bail!(Arg, "the buffer's size, {size}, is negative"),
        };
        self.buffer.set(Some((address, size)));
        Ok(())
    }

    pub fn detach(&self, runtime: &Runtime) -> (*mut u8, usize) {
        runtime.block_on(self.flush());
        self.forget_sent();
        self.buffer.take().unwrap_or((std::ptr::null_mut(), 0))
    }

    /// Waits for the messages that are in the buffer now.
    pub fn flush(&self) -> impl Future<Output = ()> + use<> {
        let sends = self.sends.borrow().clone();
        async move {
            // Several flushes may wait for one send.
            for (send, _) in sends {
                polling_until(|| !send.is_pending()).await;
            }
        }
    }

    pub fn iflush(&self, runtime: &Runtime) -> Result<Handle<Request>> {
        let flush = self.flush();
        runtime.spawn_request(None, async move |_| {
            flush.await;
            Ok(Status::EMPTY)
        })
    }

    fn make_room(&self, runtime: &Runtime, len: usize) -> Result<()> {
        let Some((address, size)) = self.buffer.get() else { return Ok(()) };
        let fits = || address.addr() == AUTOMATIC || len.saturating_add(OVERHEAD + self.used.get()) <= size;
        runtime.progress();
        while let Some((_, charge)) = self.sends.borrow_mut().pop_front_if(|(send, _)| !send.is_pending()) {
            self.used.update(|used| used - charge);
        }
        // Copies that have left pile up behind a send that waits, and an automatic buffer never fills.
        self.least_used.update(|least| least.min(self.used.get()));
        if self.used.get() > 2 * self.least_used.get() {
            self.forget_sent();
        }
        // A receiver's word that it has a message may still be on its way in.
        while !fits() {
            let moved = runtime.progress();
            self.forget_sent();
            if !moved && !fits() {
                let used = self.used.get();
                bail!(
                    Buffer,
                    "{len} bytes and MPI_BSEND_OVERHEAD do not fit in the attached {size}, of which {used} are in use"
                );
            }
        }
        Ok(())
    }

    fn forget_sent(&self) {
        let mut sends = self.sends.borrow_mut();
        sends.retain(|(send, _)| send.is_pending());
        self.used.set(sends.iter().map(|(_, charge)| charge).sum());
        self.least_used.set(self.used.get());
    }
}

impl Activity for BufferedSend {
    fn start(self: Rc<Self>, runtime: &Runtime) -> Result<()> {
        self.cancelling.set(false);
        // SAFETY: the program keeps a send's buffer valid whenever it starts the request.
        let copy = unsafe { runtime.copy_and_send(&self.send) };
        self.copy.replace(copy.map_err(|error| self.send.comm.blame(error))?);
        Ok(())
    }

    fn is_complete(&self, _: &Runtime) -> bool {
        !(self.cancelling.get() && self.copy.borrow().as_ref().is_some_and(InFlight::is_pending))
    }

    fn report(&self, _: &Runtime, status: &mut Status) -> Result<()> {
        let copy = self.copy.borrow();
        status.set_cancelled(copy.as_ref().is_some_and(|copy| copy.operation().state() == State::Cancelled));
        Ok(())
    }

    fn cancel(&self, runtime: &Runtime) -> Result<()> {
        if let Some(copy) = &*self.copy.borrow() {
            self.cancelling.set(true);
            runtime.engine.pml().cancel(copy.operation());
        }
        Ok(())
    }
}
