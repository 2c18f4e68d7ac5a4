//! Messages whose bytes the library itself owns.

use std::mem::ManuallyDrop;
use std::rc::Rc;

use ferry_core::Buffer;
use ferry_core::pml::{Envelope, Operation, Outcome, SendMode};

use crate::error::bail;
use crate::task::{until, when};
use crate::{Result, Runtime};

/// An operation with its bytes. Dropping the last copy while it is pending leaks both, so that the
/// messaging layer never holds freed memory.
#[derive(Clone)]
pub(crate) struct InFlight(Rc<Parts>);

struct Parts {
    operation: ManuallyDrop<Box<Operation>>,
    bytes: ManuallyDrop<Vec<u8>>,
}

impl InFlight {
    fn new(envelope: Envelope, mut bytes: Vec<u8>) -> Self {
        let buffer = Buffer::contiguous(bytes.as_mut_ptr(), bytes.len());
        let operation = Box::new(Operation::new(envelope, buffer, SendMode::Blocking));
        Self(Rc::new(Parts { operation: ManuallyDrop::new(operation), bytes: ManuallyDrop::new(bytes) }))
    }

    pub fn operation(&self) -> &Operation {
        &self.0.operation
    }

    pub fn is_pending(&self) -> bool {
        self.operation().is_pending()
    }

    /// What a complete receive took.
    pub fn bytes(&self) -> &[u8] {
        assert!(!self.is_pending(), "the messaging layer still holds these bytes");
        &self.0.bytes
    }

    /// Waits for it within a task.
    pub async fn done(self) {
        until(|| !self.is_pending()).await;
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if !self.operation.is_pending() {
            // SAFETY: nothing uses either after this.
            unsafe {
                ManuallyDrop::drop(&mut self.operation);
                ManuallyDrop::drop(&mut self.bytes);
            }
        }
    }
}

impl Runtime {
    /// Starts sending `bytes`.
    pub(crate) fn send_bytes(&self, to: Envelope, bytes: Vec<u8>) -> InFlight {
        let send = InFlight::new(to, bytes);
        // SAFETY: the operation and its bytes are on the heap, and are not freed while it is pending.
        self.engine.pml().send(unsafe { send.operation().start() });
        send
    }

    /// Posts a receive of `len` bytes, which is matched in the order of these calls.
    pub(crate) fn post_bytes(&self, from: Envelope, len: usize) -> InFlight {
        let receive = InFlight::new(from, vec![0; len]);
        // SAFETY: as in `send_bytes`.
        self.engine.pml().recv(unsafe { receive.operation().start() });
        receive
    }

    /// Receives a message of any length. Tasks that wait on one pattern may be served in any order.
    pub(crate) async fn recv_bytes(&self, from: Envelope) -> (Vec<u8>, Outcome) {
        let found = when(|| self.engine.pml().probe(&from, true)).await;
        let mut receive = InFlight::new(from, vec![0; found.outcome.len]);
        // SAFETY: as in `send_bytes`.
        self.engine.pml().recv_claimed(found.claim, unsafe { receive.operation().start() });
        until(|| !receive.is_pending()).await;
        let parts = Rc::get_mut(&mut receive.0).expect("the receive was never shared");
        (std::mem::take(&mut *parts.bytes), found.outcome)
    }
}

/// A copy of a buffer's packed stream.
///
/// # Safety
/// The buffer is valid and readable.
pub(super) unsafe fn packed_copy(buffer: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if bytes.try_reserve_exact(buffer.len).is_err() {
        bail!(NoMem, "there is no memory for a copy of the {} bytes to send", buffer.len);
    }
    bytes.resize(buffer.len, 0);
    // SAFETY: the caller's promise.
    unsafe { buffer.pack(0, &mut bytes) };
    Ok(bytes)
}
