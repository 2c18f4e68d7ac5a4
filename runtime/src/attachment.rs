//! The buffers that programs attach for buffered sends.
//!
//! An attached buffer is used as a quota: its size limits the copies in flight, which live on the
//! heap. So it never fragments, and a program that frees it early corrupts nothing.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use ferry_core::pml::Envelope;

use crate::constants;
use crate::engine::request::Request;
use crate::engine::task::polling_until;
use crate::engine::{Engine, InFlight};
use crate::error::{Result, bail};
use crate::handle::Handle;
use crate::status::Status;

/// `MPI_BSEND_OVERHEAD` in MPICH's ABI, which allows less than the standard one.
const OVERHEAD: usize = 96;

/// A place where a buffer can be attached: the process, a communicator or a session.
pub struct Attachment {
    engine: &'static Engine,
    /// The buffer's address and size.
    buffer: Cell<Option<(*mut u8, usize)>>,
    used: Cell<usize>,
    /// The least that `used` has been since every send was last looked at.
    least_used: Cell<usize>,
    /// Each with what it uses of the buffer.
    sends: RefCell<VecDeque<(InFlight, usize)>>,
}

impl Attachment {
    pub(crate) fn new(engine: &'static Engine) -> Self {
        let (buffer, used, least_used, sends) = Default::default();
        Self { engine, buffer, used, least_used, sends }
    }

    /// `MPI_Buffer_attach` and its like.
    pub fn attach(&self, address: *mut u8, size: i64) -> Result<()> {
        let size = match usize::try_from(size) {
            _ if self.buffer.get().is_some() => bail!(Buffer, "a buffer is attached already"),
            _ if address.addr() == constants::BUFFER_AUTOMATIC => 0,
            Ok(size) if address.is_null() && size != 0 => bail!(Buffer, "the buffer is null"),
            Ok(size) => size,
            Err(_) => bail!(Arg, "the buffer's size, {size}, is negative"),
        };
        self.buffer.set(Some((address, size)));
        Ok(())
    }

    /// `MPI_Buffer_detach` and its like. Returns the buffer's address and size.
    pub fn detach(&self) -> (*mut u8, usize) {
        self.flush();
        self.forget_sent();
        self.buffer.take().unwrap_or((std::ptr::null_mut(), 0))
    }

    /// `MPI_Buffer_flush` and its like.
    pub fn flush(&self) {
        self.engine.block_on(self.sent());
    }

    /// Waits for the messages that are in the buffer now.
    fn sent(&self) -> impl Future<Output = ()> + use<> {
        let sends = self.sends.borrow().clone();
        async move {
            // Several flushes may wait for one send.
            for (send, _) in sends {
                polling_until(|| !send.is_pending()).await;
            }
        }
    }

    /// `MPI_Buffer_iflush` and its like.
    pub fn iflush(&self) -> Result<Handle<Request>> {
        let sent = self.sent();
        self.engine.requests().spawn(async move {
            sent.await;
            Ok(Status::EMPTY)
        })
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.buffer.get().is_some()
    }

    /// Starts sending the `copy` of a message of `len` bytes, if there is room for it.
    pub(crate) fn send(
        &self,
        to: Envelope,
        len: usize,
        copy: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<InFlight> {
        self.make_room(len)?;
        let (send, charge) = (self.engine.send_bytes(to, copy()?), len + OVERHEAD);
        self.used.update(|used| used + charge);
        self.sends.borrow_mut().push_back((send.clone(), charge));
        Ok(send)
    }

    fn make_room(&self, len: usize) -> Result<()> {
        let Some((address, size)) = self.buffer.get() else { return Ok(()) };
        let fits = || {
            address.addr() == constants::BUFFER_AUTOMATIC
                || len.saturating_add(OVERHEAD + self.used.get()) <= size
        };
        self.engine.progress();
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
            let moved = self.engine.progress();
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
