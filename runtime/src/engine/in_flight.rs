//! Messages that the library sends for its own ends.

use std::any::Any;
use std::cell::RefMut;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use ferry_core::Buffer;
use ferry_core::pml::{Envelope, Found, Operation, SendMode, State};
use ferry_mca::accelerator;
use ferry_mca::pml::Pml;

use super::Engine;
use crate::engine::request::NOWHERE;
use crate::engine::task::completion;
use crate::error::{Result, bail};

/// An operation with its bytes. Dropping the last copy while it is pending leaks both, so that the
/// messaging layer never holds freed memory.
#[derive(Clone)]
pub(crate) struct InFlight(Rc<Parts>);

struct Parts {
    operation: ManuallyDrop<Box<Operation>>,
    bytes: ManuallyDrop<Vec<u8>>,
    /// Whatever holds the layout of a buffer that is not `bytes`.
    owner: ManuallyDrop<Option<Rc<dyn Any>>>,
}

impl InFlight {
    fn new(envelope: Envelope, mut bytes: Vec<u8>) -> Self {
        let buffer = Buffer::contiguous(bytes.as_mut_ptr(), bytes.len());
        Self::of(Operation::new(envelope, buffer, SendMode::Blocking), bytes, None)
    }

    fn of(operation: Operation, bytes: Vec<u8>, owner: Option<Rc<dyn Any>>) -> Self {
        let operation = ManuallyDrop::new(Box::new(operation));
        Self(Rc::new(Parts { operation, bytes: ManuallyDrop::new(bytes), owner: ManuallyDrop::new(owner) }))
    }

    /// An operation on a buffer that `owner` holds or lays out, for the caller to start.
    pub fn unstarted(envelope: Envelope, buffer: Buffer, mode: SendMode, owner: Rc<dyn Any>) -> Self {
        Self::of(Operation::new(envelope, buffer, mode), Vec::new(), Some(owner))
    }

    pub fn operation(&self) -> &Operation {
        &self.0.operation
    }

    pub fn is_pending(&self) -> bool {
        self.operation().is_pending()
    }

    pub fn has_failed(&self) -> bool {
        self.operation().state() == State::Failed
    }

    /// What a complete receive took.
    pub fn bytes(&self) -> &[u8] {
        assert!(!self.is_pending(), "the messaging layer still holds these bytes");
        &self.0.bytes
    }

    /// Waits for it within a task.
    pub async fn done(self) {
        completion(self.operation()).await;
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if !self.operation.is_pending() {
            // SAFETY: nothing uses them after this.
            unsafe {
                ManuallyDrop::drop(&mut self.operation);
                ManuallyDrop::drop(&mut self.bytes);
                ManuallyDrop::drop(&mut self.owner);
            }
        }
    }
}

impl Engine {
    /// Starts sending `bytes`.
    pub(crate) fn send_bytes(&self, to: Envelope, bytes: Vec<u8>) -> InFlight {
        let send = InFlight::new(to, bytes);
        // SAFETY: the operation and its bytes are on the heap, and are not freed while it is pending.
        self.pml_for_start().send(unsafe { send.operation().start() });
        send
    }

    /// Sends `bytes` with nobody to wait for that.
    pub(crate) fn send_detached(&'static self, to: Envelope, bytes: Vec<u8>) {
        let send = self.send_bytes(to, bytes);
        if send.is_pending() {
            self.spawn(send.done());
        }
    }

    /// Starts sending a buffer, whose layout `owner` holds.
    ///
    /// # Safety
    /// The buffer's memory stays valid until the send is complete.
    pub(crate) unsafe fn send_buffer(&self, to: Envelope, buffer: Buffer, owner: Rc<dyn Any>) -> InFlight {
        let send = InFlight::unstarted(to, buffer, SendMode::Blocking, owner);
        // SAFETY: the caller's promise, and as in `send_bytes`.
        self.pml_for_start().send(unsafe { send.operation().start() });
        send
    }

    /// Posts a receive into a buffer.
    ///
    /// # Safety
    /// As for [`send_buffer`](Self::send_buffer).
    pub(crate) unsafe fn post_buffer(&self, from: Envelope, buffer: Buffer, owner: Rc<dyn Any>) -> InFlight {
        let receive = InFlight::unstarted(from, buffer, SendMode::Blocking, owner);
        // SAFETY: the caller's promise, and as in `send_bytes`.
        self.pml_for_start().recv(unsafe { receive.operation().start() });
        receive
    }

    /// Posts a receive of `len` bytes, which is matched in the order of these calls.
    pub(crate) fn post_bytes(&self, from: Envelope, len: usize) -> InFlight {
        let receive = InFlight::new(from, vec![0; len]);
        // SAFETY: as in `send_bytes`.
        self.pml_for_start().recv(unsafe { receive.operation().start() });
        receive
    }

    /// Receives a message that a probe has claimed. It is empty if its sender fails first.
    pub(crate) async fn recv_found(&self, found: Found) -> Vec<u8> {
        let mut receive = InFlight::new(NOWHERE, vec![0; found.outcome.len]);
        // SAFETY: as in `send_bytes`.
        self.pml_for_start().recv_claimed(found.claim, unsafe { receive.operation().start() });
        completion(receive.operation()).await;
        if receive.has_failed() {
            return Vec::new();
        }
        let parts = Rc::get_mut(&mut receive.0).expect("the receive was never shared");
        std::mem::take(&mut *parts.bytes)
    }

    /// The messaging layer, for starting a transfer. That undoes the arming of a sleeping watcher, and
    /// the caller may be a follower's future, which makes no progress before it sleeps again.
    fn pml_for_start(&self) -> RefMut<'_, Pml> {
        self.waiters.wake_soon();
        self.pml()
    }
}

/// A copy of a buffer's packed stream.
///
/// # Safety
/// The buffer is valid and readable.
pub(crate) unsafe fn packed_copy(buffer: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if bytes.try_reserve_exact(buffer.len).is_err() {
        bail!(NoMem, "there is no memory for a copy of the {} bytes to send", buffer.len);
    }
    bytes.resize(buffer.len, 0);
    // SAFETY: the caller's promise.
    match unsafe {
        accelerator::copy(buffer, &Buffer::contiguous(bytes.as_mut_ptr(), buffer.len), buffer.len)
    } {
        Ok(()) => Ok(bytes),
        Err(cause) => bail!(Other, "{cause}"),
    }
}
