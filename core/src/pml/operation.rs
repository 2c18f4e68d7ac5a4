//! One send or receive. Its caller owns the memory, so starting one allocates nothing.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::{NonNull, read_volatile};

use super::Direct;
use crate::btl::Region;
use crate::{Buffer, PeerId};

/// What a message is matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Envelope {
    /// Messages match only within one context, which may be any number.
    pub context: u64,
    /// The sender's rank in that context. A receive may give [`Envelope::ANY_SOURCE`].
    pub source: i32,
    /// The tag, which is not negative. A receive may give [`Envelope::ANY_TAG`].
    pub tag: i32,
    /// The other process. It means nothing with `ANY_SOURCE`.
    pub peer: PeerId,
}

impl Envelope {
    /// Matches every sender.
    pub const ANY_SOURCE: i32 = -1;
    /// Matches every tag.
    pub const ANY_TAG: i32 = -2;
}

/// What a send's caller needs of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum SendMode {
    /// The caller waits for it next.
    Blocking,
    /// The caller may start more before it waits.
    Nonblocking,
    /// It completes only once it is matched.
    Synchronous,
}

/// Whether an operation is complete, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum State {
    /// The messaging layer still holds it.
    Pending,
    /// The message was sent or received.
    Done,
    /// The message was longer than the receive's buffer, which holds its start.
    Truncated,
    /// It was cancelled and had no effect.
    Cancelled,
    /// Its peer has failed or its context is closed. A receive's buffer may hold anything.
    Failed,
}

/// What was received.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Outcome {
    /// The sender's rank.
    pub source: i32,
    /// The message's tag.
    pub tag: i32,
    /// The length of the whole message, even if it was truncated.
    pub len: usize,
}

/// A send or a receive. It must not move while it is pending.
#[derive(Debug)]
#[repr(C)]
pub struct Operation {
    envelope: Envelope,
    buffer: Buffer,
    outcome: Cell<Outcome>,
    note: Cell<u64>,
    state: Cell<State>,
    mode: SendMode,
    /// A bit for each of the fields below that is there.
    fields: Cell<u32>,
    waker: Cell<MaybeUninit<*const Waker>>,
}

/// Whoever is to be told that an operation is complete. It lies inside its owner's own state.
#[derive(Debug)]
#[repr(C)]
pub struct Waker {
    /// Called with the waker's address from inside the messaging layer, which it must not call.
    pub wake: unsafe extern "C" fn(*const Waker),
}

const HAS_WAKER: u32 = 1;
/// The buffer's layout is the start of a [`Direct`].
const IS_DIRECT: u32 = 2;
/// The library's own: whether the owner looks for a [fault](Operation::fault), and whether there is one.
const TAKES_FAULT: u32 = 1 << 30;
const HAS_FAULT: u32 = 1 << 31;

impl Operation {
    /// An operation that has not been started. A receive ignores `mode`.
    #[inline(always)]
    pub fn new(envelope: Envelope, buffer: Buffer, mode: SendMode) -> Self {
        let (outcome, note, state) = (Cell::default(), Cell::new(0), Cell::new(State::Done));
        let (fields, waker) = (Cell::new(0), Cell::new(MaybeUninit::uninit()));
        Self { envelope, buffer, outcome, note, state, mode, fields, waker }
    }

    /// Asks for `waker` to be called each time that the operation completes. Any other that was set is
    /// called now instead.
    ///
    /// # Safety
    /// The waker is valid for as long as the operation is.
    #[inline]
    pub unsafe fn set_waker(&self, waker: *const Waker) {
        self.wake_unless(waker);
        self.waker.set(MaybeUninit::new(waker));
        self.fields.update(|fields| fields | HAS_WAKER);
    }

    #[inline(always)]
    fn wake_unless(&self, spared: *const Waker) {
        if self.fields.get() & HAS_WAKER != 0 {
            // SAFETY: the bit says that a valid waker is there.
            unsafe {
                let waker = self.waker.get().assume_init();
                if waker != spared {
                    ((*waker).wake)(waker);
                }
            }
        }
    }

    /// Marks the operation pending, and gives the right to complete it. It may be started again
    /// once it is complete.
    ///
    /// # Safety
    /// It is not pending now. Until it is complete it stays where it is and is used by one thread at a time,
    /// and its buffer stays readable for [`Tx`] or writable for [`Rx`].
    #[inline]
    pub unsafe fn start<D>(&self) -> Transfer<D> {
        self.state.set(State::Pending);
        Transfer(self.into(), PhantomData)
    }

    /// What it is matched by.
    #[inline]
    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    /// The same, read field by field. One wide load of fields that were just stored has to wait for
    /// every earlier store, among which may be a cache miss.
    #[inline(always)]
    pub fn fresh_envelope(&self) -> Envelope {
        let Envelope { context, source, tag, peer } = &self.envelope;
        // SAFETY: these are references.
        let (context, source, tag) =
            unsafe { (read_volatile(context), read_volatile(source), read_volatile(tag)) };
        Envelope { context, source, tag, peer: *peer }
    }

    /// Its memory.
    #[inline]
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// What a send's caller needs of it.
    #[inline]
    pub fn mode(&self) -> SendMode {
        self.mode
    }

    /// Whether it is complete, and how.
    #[inline]
    pub fn state(&self) -> State {
        self.state.get()
    }

    /// Whether the messaging layer still holds it.
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.state() == State::Pending
    }

    /// What a complete receive took.
    #[inline]
    pub fn outcome(&self) -> Outcome {
        self.outcome.get()
    }

    /// What the messaging layer gave to [`Transfer::set_note`].
    #[inline]
    pub fn note(&self) -> u64 {
        self.note.get()
    }

    #[inline(always)]
    pub(super) fn direct(&self) -> Option<&Direct> {
        // SAFETY: the bit says what the layout is, and that is valid for as long as the operation is.
        (self.fields.get() & IS_DIRECT != 0).then(|| unsafe { &*self.buffer.layout.cast() })
    }
}

/// For the library, which stages a buffer in device memory through a second operation.
#[doc(hidden)]
impl Operation {
    /// # Safety
    /// If it `is_direct`, the buffer's layout is the start of a [`Direct`] that outlasts the operation.
    pub unsafe fn stand_in(&self, buffer: Buffer, is_direct: bool) -> Self {
        let fields = self.fields.get() & !(HAS_WAKER | TAKES_FAULT | HAS_FAULT);
        let fields = Cell::new(if is_direct { fields | IS_DIRECT } else { fields });
        Self { fields, ..Self::new(self.envelope, buffer, self.mode) }
    }

    /// Says that its owner asks for the [fault](Self::fault) of one that ends as [`State::Truncated`].
    #[inline(always)]
    pub fn taking_faults(self) -> Self {
        self.fields.update(|fields| fields | TAKES_FAULT);
        self
    }

    /// Why its buffer could not be read or written.
    pub fn fault(&self) -> Option<&'static str> {
        let has_fault = self.state() == State::Truncated && self.fields.get() & HAS_FAULT != 0;
        // SAFETY: the bit says that `Transfer::faulted` left the note.
        has_fault.then(|| unsafe { &**std::ptr::with_exposed_provenance::<String>(self.note() as usize) })
    }
}

/// A pending operation in a messaging layer's hands: the right to use its buffer, and the duty to
/// complete it. The library polls the operation without a lock, so this cannot go to another thread.
///
/// A send's buffer may only be read, and a receive's only written:
///
/// ```compile_fail,E0599
/// use ferry_core::pml::{Transfer, Tx};
/// fn scribble(mut send: Transfer<Tx>) { send.unpack(0, b"x") }
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Transfer<D>(NonNull<Operation>, PhantomData<D>);

/// Makes a [`Transfer`] a send.
#[derive(Debug)]
pub enum Tx {}

/// Makes a [`Transfer`] a receive.
#[derive(Debug)]
pub enum Rx {}

impl<D> std::ops::Deref for Transfer<D> {
    type Target = Operation;

    #[inline]
    fn deref(&self) -> &Operation {
        // SAFETY: the operation stays put until this transfer completes it.
        unsafe { self.0.as_ref() }
    }
}

impl<D> Transfer<D> {
    /// The length of a send's message, or the room in a receive's buffer.
    #[inline]
    pub fn size(&self) -> usize {
        self.buffer.len
    }

    /// The buffer, if it is one block of memory.
    #[inline(always)]
    pub fn region(&self) -> Option<Region> {
        self.buffer.layout.is_null().then_some(Region { start: self.buffer.base, len: self.buffer.len })
    }

    /// Leaves a number by which to find the operation when it is cancelled.
    #[inline]
    pub fn set_note(&mut self, note: u64) {
        self.note.set(note);
    }

    /// Completes the operation as cancelled.
    pub fn cancelled(self) {
        self.complete(State::Cancelled);
    }

    /// Completes the operation as failed. Nothing may touch its buffer any more.
    pub fn failed(self) {
        self.complete(State::Failed);
    }

    /// Completes the operation as its stand-in was.
    #[doc(hidden)]
    pub fn end_as(self, stand_in: &Operation) {
        self.fields.update(|fields| fields & !HAS_FAULT);
        self.outcome.set(stand_in.outcome());
        self.complete(stand_in.state());
    }

    /// Completes the operation with a [fault](Operation::fault), and says whether its owner will see that.
    #[doc(hidden)]
    #[must_use]
    pub fn faulted(self, cause: &'static String) -> bool {
        let is_seen = self.fields.get() & TAKES_FAULT != 0;
        self.fields.update(|fields| fields | HAS_FAULT);
        self.note.set(std::ptr::from_ref(cause).expose_provenance() as u64);
        self.complete(State::Truncated);
        is_seen
    }

    /// Drops the optional fields of an operation whose maker does not fill in their mask.
    #[doc(hidden)]
    pub fn plain(self) -> Self {
        self.fields.set(0);
        self
    }

    #[inline(always)]
    fn complete(self, state: State) {
        self.state.set(state);
        // Its owner cannot free the operation before the messaging layer's call returns.
        self.wake_unless(std::ptr::null());
    }
}

impl Transfer<Tx> {
    /// A send's message, if it is one block of memory.
    #[inline(always)]
    pub fn bytes(&self) -> Option<&[u8]> {
        self.region().map(|Region { start, len }| match len {
            0 => &[][..],
            // SAFETY: the buffer is valid while the operation is pending.
            _ => unsafe { std::slice::from_raw_parts(start, len) },
        })
    }

    /// Copies a send's message, from `offset` on, into `out`.
    #[inline]
    pub fn pack(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: the buffer is valid while the operation is pending.
        unsafe { self.buffer.pack(offset, out) }
    }

    /// Completes a send.
    #[inline]
    pub fn sent(self) {
        self.complete(State::Done);
    }
}

impl Transfer<Rx> {
    /// Stores the part of a message that starts at `offset`, dropping what the buffer has no room for.
    #[inline(always)]
    pub fn unpack(&mut self, offset: usize, bytes: &[u8]) {
        if let Some(room) = self.size().checked_sub(offset) {
            // SAFETY: the buffer is valid while the operation is pending.
            unsafe { self.buffer.unpack(offset, &bytes[..bytes.len().min(room)]) }
        }
    }

    /// Stores a whole message, and completes the receive.
    #[inline(always)]
    pub fn receive_whole(self, source: i32, tag: i32, message: &[u8]) {
        let state = if message.len() > self.size() { State::Truncated } else { State::Done };
        let buffer = self.buffer;
        self.outcome.set(Outcome { source, tag, len: message.len() });
        // SAFETY: the buffer is valid while the operation is pending.
        unsafe { buffer.unpack(0, &message[..message.len().min(buffer.len)]) };
        self.complete(state);
    }

    /// Completes a receive.
    #[inline(always)]
    pub fn received(self, outcome: Outcome) {
        self.outcome.set(outcome);
        let state = if outcome.len > self.size() { State::Truncated } else { State::Done };
        self.complete(state);
    }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Operation = ferry_operation { envelope, buffer, outcome, note, state, mode, fields, waker }
    struct Waker = ferry_waker { wake }
    struct Envelope = ferry_envelope { context, source, tag, peer }
    struct Outcome = ferry_outcome { source, tag, len }
    struct Buffer = ferry_buffer { base, len, layout }
    struct crate::Layout = ferry_layout { plan, pack, unpack }
    const FERRY_OPERATION_WAKER = HAS_WAKER;
    const FERRY_OPERATION_DIRECT = IS_DIRECT;
    const FERRY_ANY_SOURCE = Envelope::ANY_SOURCE;
    const FERRY_ANY_TAG = Envelope::ANY_TAG;
    const FERRY_MODE_BLOCKING = SendMode::Blocking;
    const FERRY_MODE_NONBLOCKING = SendMode::Nonblocking;
    const FERRY_MODE_SYNCHRONOUS = SendMode::Synchronous;
    const FERRY_STATE_PENDING = State::Pending;
    const FERRY_STATE_DONE = State::Done;
    const FERRY_STATE_TRUNCATED = State::Truncated;
    const FERRY_STATE_CANCELLED = State::Cancelled;
    const FERRY_STATE_FAILED = State::Failed;
}
