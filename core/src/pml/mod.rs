//! The point-to-point messaging layer: matches messages with receives, and moves them over transports.
//!
//! Everything else in MPI, from buffered sends to collectives, is built on these few calls.

mod direct;
mod operation;
mod table;
mod transports;

pub use direct::Fetch;
pub use operation::{Envelope, Operation, Outcome, Rx, SendMode, State, Transfer, Tx, Waker};
pub use transports::Transports;
#[doc(hidden)]
pub use {
    direct::Direct,
    table::{Sender, Table},
    transports::TransportsTable,
};

use crate::{Component, Error, PeerId, Sleep};

/// A messaging layer. Every process of a job uses the same one. No call blocks.
///
/// What it is given is not `Send`, since only the library's calls may use it. Those come from one thread
/// at a time but not always the same one, so it keeps nothing in thread-local storage.
pub trait Pml: Component {
    /// Whether it has [`abandon`](Self::abandon) and [`close`](Self::close), which a job that tolerates failures needs.
    const SURVIVES: bool = false;

    /// Gets ready to reach every known peer, and returns its own address, if it needs one.
    /// It is called again whenever more peers become known.
    fn start(&mut self, transports: Transports) -> Result<Vec<u8>, Error>;

    /// Starts a send. Messages to one peer are matched in the order of these calls.
    fn send(&mut self, transfer: Transfer<Tx>);

    /// Sends a message in standard mode, if that can be complete there and then, so that it needs no
    /// operation. Otherwise nothing happens, and the message goes to [`send`](Self::send).
    #[inline(always)]
    fn try_send(&mut self, _envelope: Envelope, _message: &[u8]) -> bool {
        false
    }

    /// Posts a receive.
    fn recv(&mut self, transfer: Transfer<Rx>);

    /// Finds the message that a receive for `pattern` would take now. With `claim`, that message is
    /// taken out of matching and kept for [`recv_claimed`](Self::recv_claimed).
    fn probe(&mut self, pattern: &Envelope, claim: bool) -> Option<Found>;

    /// Receives the message whose [`Found::claim`] is given.
    fn recv_claimed(&mut self, claim: u64, transfer: Transfer<Rx>);

    /// Tries to cancel an operation that is not complete. Either way, it then completes as usual.
    fn cancel(&mut self, operation: &Operation);

    /// Moves messages, and says whether anything happened.
    fn progress(&mut self) -> bool;

    /// Prepares to sleep, or returns false if `progress` has work to do already.
    fn arm(&mut self, sleep: &mut Sleep) -> bool;

    /// Whether everything that was sent has left. At shutdown it is asked between calls to `progress`.
    fn finish(&mut self) -> bool;

    /// Gives up on a peer that has failed. Every operation that names it or has matched it completes soon, as
    /// [failed](Transfer::failed) unless its data has moved. Of its unexpected messages, only those stay that have come
    /// whole and follow none that is lost. The library starts no more sends to it, and only receives that a probe matches.
    fn abandon(&mut self, _peer: PeerId) {}

    /// Closes a context for ever. Its operations fail unless they are matched, and its unexpected messages are of no
    /// more use. The library starts no more in it, except to receive a message that is claimed.
    fn close(&mut self, _context: u64) {}
}

/// A message that has arrived and has no receive yet.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Found {
    /// Its sender, tag and length.
    pub outcome: Outcome,
    /// The layer's own name for it, if it was claimed.
    pub claim: u64,
}
