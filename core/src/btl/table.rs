//! Both sides of `struct ferry_btl`: the slots made from a [`Btl`], and the calls through them.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice;

use super::{
    Abilities, Btl, CacheShare, Limits, LocalId, Operation, Pace, Posted, RawKey, Region, RemoteId, Sent,
    Ticket,
};
use crate::{PeerId, Sleep};

type This = *mut c_void;

/// A started transport, as a PML holds it. The methods are those of [`Btl`].
#[repr(C)]
pub struct Transport {
    pub(super) this: This,
    pub(super) table: *const Table,
}

macro_rules! call {
    ($self:ident.$slot:ident($($argument:expr),*)) => {
        // SAFETY: the table is that of the open component `this`, and the arguments outlive the call.
        unsafe { ((*$self.table).$slot)($self.this, $($argument),*) }
    };
}

#[allow(missing_docs)]
impl Transport {
    /// # Safety
    /// `this` is open, `table` is its table, and no two calls on it overlap while the result is used.
    #[doc(hidden)]
    pub unsafe fn new(this: This, table: *const Table) -> Self {
        Self { this, table }
    }

    pub fn limits(&self) -> Limits {
        call!(self.limits())
    }

    pub fn reaches(&self, peer: PeerId) -> bool {
        call!(self.reaches(peer))
    }

    pub fn shares_memory(&self) -> bool {
        // SAFETY: the table is that of the open component `this`.
        unsafe { (*self.table).shares_memory.is_some_and(|slot| slot(self.this)) }
    }

    /// Its [`Btl::try_send`], unless it has none.
    pub fn direct_send(&self) -> Option<DirectSend> {
        // SAFETY: the table is that of an open component.
        Some(DirectSend { this: self.this, send: unsafe { (*self.table).try_send }? })
    }

    #[inline]
    pub fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        call!(self.send(peer, header.as_ptr(), header.len(), payload.as_ptr(), payload.len(), pace))
    }

    /// # Safety
    /// As for [`Btl::send_borrowed`].
    #[inline]
    pub unsafe fn send_borrowed(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        // SAFETY: the table is that of the open component `this`, and the caller vouches for the payload.
        unsafe {
            let slot = (*self.table).send_borrowed.unwrap_or((*self.table).send);
            slot(self.this, peer, header.as_ptr(), header.len(), payload.as_ptr(), payload.len(), pace)
        }
    }

    /// Reserves a frame of `len` bytes, has `fill` write it, and commits it.
    #[inline]
    pub fn send_with(&mut self, peer: PeerId, len: usize, pace: Pace, fill: impl FnOnce(&mut [u8])) -> Sent {
        let frame = call!(self.reserve(peer, len));
        if frame.is_null() {
            return Sent::Busy;
        }
        // SAFETY: the transport lends `len` bytes until the commit.
        fill(unsafe { slice::from_raw_parts_mut(frame, len) });
        call!(self.commit(peer, pace))
    }

    #[inline]
    pub fn progress<R: Receiver>(&mut self, receiver: &mut R) -> bool {
        let mut inbox = Inbox::new(receiver);
        call!(self.progress(&mut inbox))
    }

    pub fn flushed(&mut self, peer: PeerId) -> bool {
        call!(self.flushed(peer))
    }

    pub fn arm(&mut self, sleep: &mut Sleep) -> bool {
        call!(self.arm(sleep))
    }

    pub fn finish(&mut self) -> bool {
        call!(self.finish())
    }

    /// `None` unless it [survives](Btl::SURVIVES).
    pub fn abandon(&mut self, peer: PeerId) -> Option<bool> {
        // SAFETY: the table is that of the open component `this`.
        unsafe {
            let Table { survives, abandon, .. } = &*self.table;
            abandon.filter(|_| survives.is_some_and(|slot| slot(self.this))).map(|slot| slot(self.this, peer))
        }
    }

    /// # Safety
    /// As for [`Btl::offer`].
    pub unsafe fn offer(&mut self, peer: PeerId, source: Region) -> Option<Ticket> {
        let mut ticket = Ticket::default();
        call!(self.offer(peer, source, &mut ticket)).then_some(ticket)
    }

    /// # Safety
    /// As for [`Btl::fetch`].
    pub unsafe fn fetch(&mut self, peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        call!(self.fetch(peer, ticket, target, token))
    }

    /// # Safety
    /// The ticket is of an open offer to `peer`.
    pub unsafe fn release(&mut self, peer: PeerId, ticket: &Ticket) {
        call!(self.release(peer, ticket))
    }
}

/// A transport's [`Btl::try_send`], in a form that a PML can keep with each peer.
#[derive(Clone, Copy)]
pub struct DirectSend {
    this: This,
    send: unsafe extern "C" fn(This, NonNull<u8>, usize, PeerId, u64, u64) -> bool,
}

impl DirectSend {
    /// # Safety
    /// The caller holds the [`Transport`] that it came from, which is in no other call.
    #[inline(always)]
    pub unsafe fn send(&self, peer: PeerId, [first, second]: [u64; 2], payload: &[u8]) -> bool {
        // SAFETY: the caller's promise.
        unsafe { (self.send)(self.this, NonNull::from(payload).cast(), payload.len(), peer, first, second) }
    }
}

/// Whoever takes what a transport has received. The methods are those of [`Inbox`].
#[allow(missing_docs)]
pub trait Receiver {
    fn deliver(&mut self, peer: PeerId, frame: &[u8]) -> bool;
    fn fetched(&mut self, token: u64, whole: bool);
}

/// Where a transport hands over what has arrived.
#[repr(C)]
pub struct Inbox<'a> {
    this: This,
    deliver: unsafe extern "C" fn(This, PeerId, *const u8, usize) -> bool,
    fetched: unsafe extern "C" fn(This, u64, bool),
    receiver: PhantomData<&'a mut ()>,
}

impl<'a> Inbox<'a> {
    /// An inbox that passes everything to `receiver`. A panic there aborts the process.
    #[inline]
    pub fn new<R: Receiver>(receiver: &'a mut R) -> Self {
        unsafe extern "C" fn deliver<R: Receiver>(
            this: This,
            peer: PeerId,
            frame: *const u8,
            len: usize,
        ) -> bool {
            // SAFETY: `this` is the borrowed receiver, and the transport lends the frame for the call.
            unsafe { (*this.cast::<R>()).deliver(peer, bytes(frame, len)) }
        }
        unsafe extern "C" fn fetched<R: Receiver>(this: This, token: u64, whole: bool) {
            // SAFETY: `this` is the borrowed receiver.
            unsafe { (*this.cast::<R>()).fetched(token, whole) }
        }
        let this = std::ptr::from_mut(receiver).cast();
        Self { this, deliver: deliver::<R>, fetched: fetched::<R>, receiver: PhantomData }
    }

    /// Hands over the next frame from `peer`, which is consumed before this returns.
    ///
    /// False means that nobody is waiting for more, so `progress` may go on or leave the rest for later.
    #[inline]
    pub fn deliver(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        // SAFETY: the function and `this` were paired by whoever made the inbox.
        unsafe { (self.deliver)(self.this, peer, frame.as_ptr(), frame.len()) }
    }

    /// Ends a [fetch](Btl::fetch). If it is not `whole`, the data is sent again in frames.
    ///
    /// # Safety
    /// `token` is of a fetch that this transport has started, whose target neither side touches any more.
    pub unsafe fn fetched(&mut self, token: u64, whole: bool) {
        // SAFETY: as in `deliver`.
        unsafe { (self.fetched)(self.this, token, whole) }
    }
}

crate::component::table! { c"btl" = ferry_btl, B: Btl, |btl, host|
    fn limits() -> Limits { btl.limits() }
    fn reaches(peer: PeerId) -> bool { btl.reaches(peer) }
    fn start() -> bool { host.started(btl.start()) }
    fn send(peer: PeerId, header: *const u8, header_len: usize, payload: *const u8, len: usize, pace: Pace) -> Sent {
        btl.send(peer, bytes(header, header_len), bytes(payload, len), pace)
    }
    fn reserve(peer: PeerId, len: usize) -> *mut u8 {
        btl.reserve(peer, len).map_or(std::ptr::null_mut(), |frame| frame[..len].as_mut_ptr())
    }
    fn commit(peer: PeerId, pace: Pace) -> Sent { btl.commit(peer, pace) }
    fn progress(inbox: &mut Inbox<'_>) -> bool { btl.progress(inbox) }
    fn flushed(peer: PeerId) -> bool { btl.flushed(peer) }
    fn arm(sleep: &mut Sleep) -> bool { btl.arm(sleep) }
    fn finish() -> bool { btl.finish() }
    fn offer(peer: PeerId, source: Region, ticket: &mut Ticket) -> bool {
        btl.offer(peer, source).map(|made| *ticket = made).is_some()
    }
    fn fetch(peer: PeerId, ticket: &Ticket, target: Region, token: u64) -> bool {
        btl.fetch(peer, ticket, target, token)
    }
    fn release(peer: PeerId, ticket: &Ticket) -> () { btl.release(peer, ticket) };
    fn encrypts() -> bool { B::ENCRYPTS }
    fn shares_memory() -> bool { B::SHARES_MEMORY }
    fn try_send(payload: NonNull<u8>, len: usize, peer: PeerId, first: u64, second: u64) -> bool {
        btl.try_send(peer, [first, second], slice::from_raw_parts(payload.as_ptr(), len))
    }
    fn take_cache(share: CacheShare) -> () { btl.take_cache(share) }
    fn abilities() -> Abilities { btl.abilities() }
    fn register_memory(memory: Region, id: &mut LocalId, key: &mut RawKey) -> bool {
        let len = memory.len;
        let made = btl.register(memory).map_err(|why| host.warn(format_args!("cannot register {len} bytes: {why}")));
        made.map(|(made, bytes)| (*id, *key) = (made, RawKey { bytes: bytes.as_ptr(), len: bytes.len() })).is_ok()
    }
    fn deregister_memory(id: LocalId) -> () { btl.deregister(id) }
    fn import_key(peer: PeerId, key: *const u8, len: usize) -> RemoteId { btl.import(peer, bytes(key, len)) }
    fn forget_key(id: RemoteId) -> () { btl.forget(id) }
    fn post(operation: &Operation) -> Posted { btl.post(operation) }
    fn survives() -> bool { B::SURVIVES }
    fn abandon(peer: PeerId) -> bool { btl.abandon(peer) }
    fn send_borrowed(peer: PeerId, header: *const u8, header_len: usize, payload: *const u8, len: usize, pace: Pace) -> Sent {
        btl.send_borrowed(peer, bytes(header, header_len), Region { start: payload.cast_mut(), len }, pace)
    }
}

/// C may pass null for no bytes, which a slice may not be made from.
#[inline(always)]
pub(super) unsafe fn bytes<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for `len` bytes at `start`.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start, len) } }
}

#[cfg(test)]
crate::layout::matches_c! {
    struct Transport = ferry_transport { this as state, table }
    struct Inbox<'_> = ferry_inbox { this as state, deliver, fetched }
    struct Limits = ferry_limits { max_frame, eager_limit, min_bulk }
    struct Region = ferry_region { start, len }
    struct Ticket = ferry_ticket {}
    const FERRY_MIN_FRAME = Limits::MIN_FRAME;
    const FERRY_PACE_NOW = Pace::Now;
    const FERRY_PACE_BURST = Pace::Burst;
    const FERRY_SENT_DONE = Sent::Done;
    const FERRY_SENT_QUEUED = Sent::Queued;
    const FERRY_SENT_BUSY = Sent::Busy;
}
