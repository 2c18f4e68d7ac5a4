//! The byte transfer layer: transports that carry frames between two processes.
//!
//! A transport gives each pair of processes one reliable, ordered lane of frames in each direction.
//! It may also move large contiguous blocks without frames: the sender [offers](Btl::offer) a block,
//! the ticket travels in a frame, the receiver [fetches](Btl::fetch) it, and when the sender hears
//! of that, it [releases](Btl::release) the offer.
//!
//! One that has the [abilities](Btl::abilities) also reaches memory that a peer has [registered](Btl::register), which
//! is how an adapter serves a window.
//!
//! No call blocks. A transport that cannot go on ends the job with [`Host::fail`](crate::Host::fail). One
//! that cannot go on with one peer says so with [`Host::lose`](crate::Host::lose).

mod cache;
mod gathering;
mod rdma;
mod region;
mod table;

pub use cache::{Cache, CacheShare, CacheTable};
pub use gathering::{Gatherer, Hold, Run};
pub use rdma::{Abilities, Completion, LocalId, Operation, Posted, RawKey, Rdma, RemoteId, Verb};
pub use table::{DirectSend, Inbox, Receiver, Table, Transport};

use crate::{Component, Error, PeerId, Sleep};

/// A transport.
pub trait Btl: Component + Send {
    /// Whether it encrypts what it carries. If it then cannot be used for a peer, no transport that
    /// sends in clear takes its place.
    const ENCRYPTS: bool = false;
    /// Whether it works through memory that the processes of a host share. Collectives, windows and
    /// files use shared memory of their own only if one of the selected transports does.
    const SHARES_MEMORY: bool = false;
    /// Whether it can [`abandon`](Self::abandon) a peer. If not, the failure of one that it reaches ends the job.
    const SURVIVES: bool = false;

    /// The sizes that suit this transport. Asked after [`start`](Self::start).
    fn limits(&self) -> Limits;

    /// Whether it could carry frames to `peer`, judging by [`Host::peer`](crate::Host::peer) alone.
    /// This is asked about every peer before `start`, and both sides must agree.
    fn reaches(&self, peer: PeerId) -> bool;

    /// Gets ready to receive, and returns the address that peers read with
    /// [`Host::address`](crate::Host::address). Called only once some peer has no better
    /// transport, which may be long after start-up if that peer is of another job.
    fn start(&mut self) -> Result<Vec<u8>, Error>;

    /// Sends `header` and `payload` as one frame, connecting if this is the first.
    fn send(&mut self, peer: PeerId, header: &[u8], payload: &[u8], pace: Pace) -> Sent {
        let Some(frame) = self.reserve(peer, header.len() + payload.len()) else { return Sent::Busy };
        let (front, back) = frame.split_at_mut(header.len());
        front.copy_from_slice(header);
        back.copy_from_slice(payload);
        self.commit(peer, pace)
    }

    /// Sends a frame of two little-endian words and `payload`, if that can be [`Sent::Done`] there and then.
    /// Otherwise nothing happens, and the frame goes to [`send`](Self::send). This is for transports on which
    /// a short message takes so little time that passing its header in registers matters.
    #[inline(always)]
    fn try_send(&mut self, _peer: PeerId, _header: [u64; 2], _payload: &[u8]) -> bool {
        false
    }

    /// The same as [`send`](Self::send), but the transport may go on reading `payload` instead of copying it. It then answers
    /// [`Sent::Queued`]. Only long payloads come this way.
    ///
    /// # Safety
    /// `payload` stays readable and unchanged until the frame has arrived, the peer is [flushed](Self::flushed), or it has
    /// been [abandoned](Self::abandon).
    unsafe fn send_borrowed(&mut self, peer: PeerId, header: &[u8], payload: Region, pace: Pace) -> Sent {
        // SAFETY: the caller's promise.
        self.send(peer, header, unsafe { table::bytes(payload.start, payload.len) }, pace)
    }

    /// Lends room for a frame of exactly `len` bytes, or returns `None` if there is none now.
    /// The caller fills it in, and its next call is [`commit`](Self::commit).
    fn reserve(&mut self, peer: PeerId, len: usize) -> Option<&mut [u8]>;

    /// Sends the frame just reserved. The result is not [`Sent::Busy`].
    fn commit(&mut self, peer: PeerId, pace: Pace) -> Sent;

    /// Moves data, hands what has arrived to `inbox`, and says whether anything happened.
    /// A waiting process calls this in a tight loop. It does a bounded amount of work.
    fn progress(&mut self, inbox: &mut Inbox<'_>) -> bool;

    /// Whether every frame that was [`Sent::Queued`] for `peer` is now as good as [`Sent::Done`].
    fn flushed(&mut self, _peer: PeerId) -> bool {
        true
    }

    /// Prepares to sleep, or returns false if `progress` has work to do already.
    ///
    /// `sleep` must end when a frame arrives, when there is room for one that was refused, and
    /// whenever else `progress` is needed. The arming need last only until the next call.
    fn arm(&mut self, sleep: &mut Sleep) -> bool;

    /// Whether the transport can be dropped without loss to any peer. At shutdown this is asked
    /// between calls to `progress`, after the last frame was sent and the last awaited one came. A barrier
    /// comes first, so it may wait for the peers that it has exchanged frames with, unless they have closed.
    fn finish(&mut self) -> bool {
        true
    }

    /// Lets `peer` fetch `source`. With `None`, the data goes in frames.
    ///
    /// # Safety
    /// `source` stays readable until the ticket is released.
    unsafe fn offer(&mut self, _peer: PeerId, _source: Region) -> Option<Ticket> {
        None
    }

    /// Starts copying the first `target.len` bytes of what `peer` offered, and later reports
    /// `token` to [`Inbox::fetched`]. With false, nothing was started and the data goes in frames.
    ///
    /// # Safety
    /// The ticket is of an open offer from `peer` that is no shorter than `target`, which stays writable
    /// until `token` is reported.
    unsafe fn fetch(&mut self, _peer: PeerId, _ticket: &Ticket, _target: Region, _token: u64) -> bool {
        false
    }

    /// Ends an offer. The peer's fetch is over or will never start.
    fn release(&mut self, _peer: PeerId, _ticket: &Ticket) {}

    /// Gives up on a peer that has failed, which it may never have heard from. This is asked between calls to
    /// `progress` until it returns true, and until then a sleep must end when it might.
    ///
    /// From then on it delivers nothing of that peer's and reports no fetch from it, neither side touches the
    /// targets of those fetches, and `finish` does not wait for it. The offers to the peer are then released.
    /// Apart from that, no call after the first of these names the peer.
    fn abandon(&mut self, _peer: PeerId) -> bool {
        true
    }

    /// Takes its share of the registration [`Cache`], before [`start`](Self::start). That is for a transport whose
    /// registrations are slow, and whose network's library keeps none itself.
    fn take_cache(&mut self, _share: CacheShare) {}

    /// What it can do to registered memory. Asked after [`start`](Self::start). With none, no method
    /// from here on is called.
    fn abilities(&self) -> Abilities {
        Abilities::NONE
    }

    /// Lets the job's processes reach `memory`, which is not empty, and lends the key that they need. That
    /// may have any length. An error becomes a warning, and messages then serve the window.
    ///
    /// # Safety
    /// `memory` stays readable and writable until it is deregistered.
    unsafe fn register(&mut self, _memory: Region) -> Result<(LocalId, &[u8]), Error> {
        Err("the transport registers no memory".into())
    }

    /// Ends a registration, on which no operation is under way.
    fn deregister(&mut self, _id: LocalId) {}

    /// Prepares to reach some memory of `peer`, which may be this process.
    ///
    /// # Safety
    /// The same transport gave `key` there, for memory that is still registered.
    unsafe fn import(&mut self, _peer: PeerId, _key: &[u8]) -> RemoteId {
        RemoteId::default()
    }

    /// Undoes that. No operation on the memory is under way, and the peer may have deregistered it.
    fn forget(&mut self, _id: RemoteId) {}

    /// Starts an operation. Until it is reported, [`arm`](Self::arm) wakes whichever side it needs.
    ///
    /// # Safety
    /// Its local memory stays valid until it is reported, and its target registered.
    unsafe fn post(&mut self, _operation: &Operation) -> Posted {
        Posted::Declined
    }
}

/// The sizes that suit a transport.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Limits {
    /// The longest frame: at least [`Limits::MIN_FRAME`]. Longer messages are cut into a pipeline.
    pub max_frame: usize,
    /// The longest message to send before its receive is known to be posted.
    pub eager_limit: usize,
    /// The shortest block worth [offering](Btl::offer).
    pub min_bulk: usize,
}

impl Limits {
    /// Every transport carries frames of this length.
    pub const MIN_FRAME: usize = 256;
    /// In [shared memory](Btl::SHARES_MEMORY), each frame of a longer message but the last has a multiple of this much data,
    /// if its transport's frames are that long. So they can lie end to end in blocks of one size.
    pub const SHARED_STEP: usize = 24 << 10;
}

/// How soon a frame must leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Pace {
    /// Its sender is waiting for it to go.
    Now,
    /// More may follow at once, as from a run of nonblocking sends. A transport may gather such frames
    /// until the next `progress`, but not hold a lone one back from a program that computes. [`Gatherer`] decides that.
    Burst,
}

/// What became of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Sent {
    /// It will arrive even if this process now computes for a long time.
    Done,
    /// It was copied, but needs `progress` until [`Btl::flushed`].
    Queued,
    /// There is no room. The caller tries again after `progress`.
    Busy,
}

/// Contiguous memory that belongs to the user.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Region {
    /// The first byte.
    pub start: *mut u8,
    /// The number of bytes.
    pub len: usize,
}

// SAFETY: a region is only an address; using it is `unsafe` on any thread.
unsafe impl Send for Region {}

/// A transport's own description of an offer, which the receiving side of it reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Ticket(pub [u64; 4]);
