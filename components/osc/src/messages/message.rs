//! Sends and receives that own what the messaging layer points to.

use ferry_core::osc::Window;
use ferry_core::pml::{Envelope, Found, Operation, Rx, SendMode, State, Transfer, Tx};
use ferry_core::{Buffer, PeerId};

/// Dropping one that is pending leaks it, so that the messaging layer never holds freed memory.
pub struct Message {
    operation: *mut Operation,
    bytes: Vec<u8>,
}

/// The other end of a message in a window's own context.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub window: &'a Window,
    pub rank: usize,
    pub tag: i32,
}

impl Address<'_> {
    /// The same for the other direction, in which the other rank numbers tags of its own.
    pub fn answer(self) -> Self {
        Self { tag: self.tag | 1, ..self }
    }

    /// Sends to the server's `tag`, in the context that all windows share.
    pub fn send_orders(self, bytes: Vec<u8>) -> Message {
        let envelope = Envelope { context: self.window.common_context(), ..self.outgoing() };
        Message::owning(envelope, bytes, |transfer| self.window.send(transfer))
    }

    pub fn send(self, bytes: Vec<u8>) -> Message {
        Message::owning(self.outgoing(), bytes, |transfer| self.window.send(transfer))
    }

    pub fn receive(self, len: usize) -> Message {
        Message::with_room(self.incoming(), len, |transfer| self.window.recv(transfer))
    }

    /// # Safety
    /// The buffer is valid while the message is pending.
    pub unsafe fn send_from(self, buffer: Buffer) -> Message {
        let operation = Operation::new(self.outgoing(), buffer, SendMode::Blocking);
        // SAFETY: the caller's promise.
        unsafe { Message::start(operation, Vec::new(), |transfer| self.window.send(transfer)) }
    }

    /// # Safety
    /// As for [`send_from`](Self::send_from).
    pub unsafe fn receive_into(self, buffer: Buffer) -> Message {
        let operation = Operation::new(self.incoming(), buffer, SendMode::Blocking);
        // SAFETY: the caller's promise.
        unsafe { Message::start(operation, Vec::new(), |transfer| self.window.recv(transfer)) }
    }

    fn outgoing(self) -> Envelope {
        Envelope { source: self.window.rank() as i32, ..self.incoming() }
    }

    fn incoming(self) -> Envelope {
        let Self { window, rank, tag } = self;
        Envelope { context: window.context(), source: rank as i32, tag, peer: window.peers()[rank] }
    }
}

impl Message {
    /// Matches every order to this component.
    pub fn any_order(window: &Window) -> Envelope {
        let (source, tag) = (Envelope::ANY_SOURCE, Envelope::ANY_TAG);
        Envelope { context: window.common_context(), source, tag, peer: PeerId(u32::MAX) }
    }

    /// Receives orders that were claimed.
    pub fn take_orders(window: &Window, found: Found) -> Self {
        Self::with_room(Self::any_order(window), found.outcome.len, |transfer| {
            window.recv_claimed(found.claim, transfer)
        })
    }

    /// One that has failed stays so, since nothing may follow from it before its window is abandoned.
    pub fn is_pending(&self) -> bool {
        matches!(self.operation().state(), State::Pending | State::Failed)
    }

    /// Whether the messaging layer still holds it.
    pub fn is_held(&self) -> bool {
        self.operation().is_pending()
    }

    /// Whether a complete receive took no bytes, which is how a target says that it refused.
    pub fn is_empty(&self) -> bool {
        self.operation().outcome().len == 0
    }

    /// What a complete receive took.
    pub fn bytes(&self) -> &[u8] {
        assert!(!self.is_pending(), "the messaging layer still holds these bytes");
        let len =
            self.operation().outcome().len.min(self.bytes.capacity()).min(self.operation().buffer().len);
        // SAFETY: the receive has written that many bytes of the room.
        unsafe { std::slice::from_raw_parts(self.bytes.as_ptr(), len) }
    }

    fn operation(&self) -> &Operation {
        // SAFETY: it is freed only when the message is dropped.
        unsafe { &*self.operation }
    }

    fn owning(envelope: Envelope, mut bytes: Vec<u8>, post: impl FnOnce(Transfer<Tx>)) -> Self {
        let operation =
            Operation::new(envelope, Buffer::contiguous(bytes.as_mut_ptr(), bytes.len()), SendMode::Blocking);
        // SAFETY: the message keeps the bytes.
        unsafe { Self::start(operation, bytes, post) }
    }

    fn with_room(envelope: Envelope, len: usize, post: impl FnOnce(Transfer<Rx>)) -> Self {
        let mut room = Vec::with_capacity(len);
        let operation =
            Operation::new(envelope, Buffer::contiguous(room.as_mut_ptr(), len), SendMode::Blocking);
        // SAFETY: the message keeps the room.
        unsafe { Self::start(operation, room, post) }
    }

    unsafe fn start<D>(operation: Operation, bytes: Vec<u8>, post: impl FnOnce(Transfer<D>)) -> Self {
        let message = Self { operation: Box::into_raw(Box::new(operation)), bytes };
        // SAFETY: the operation is on the heap until it is complete, and the caller vouches for its buffer.
        post(unsafe { message.operation().start() });
        message
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        if self.is_held() {
            return std::mem::forget(std::mem::take(&mut self.bytes));
        }
        // SAFETY: it came from a box, and the messaging layer has finished with it.
        drop(unsafe { Box::from_raw(self.operation) });
    }
}

/// Appends `len` bytes of a buffer's stream, from `start` on, to `bytes`.
///
/// # Safety
/// The buffer is valid and readable.
pub unsafe fn append(bytes: &mut Vec<u8>, buffer: &Buffer, start: usize, len: usize) {
    let end = bytes.len();
    bytes.resize(end + len, 0);
    // SAFETY: the caller's promise.
    unsafe { buffer.pack(start, &mut bytes[end..]) };
}

/// The same bytes by themselves.
///
/// # Safety
/// As for [`append`].
pub unsafe fn packed(buffer: &Buffer, start: usize, len: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    // SAFETY: the caller's promise.
    unsafe { append(&mut bytes, buffer, start, len) };
    bytes
}
