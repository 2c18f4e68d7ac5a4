//! Collective operations: components that carry out one described [`Call`] for a communicator.
//!
//! Each communicator gets a [`Module`] from every component that wants it. A call is offered to
//! them in order of priority, and the first that does not decline carries it out.
//!
//! A component sees no datatypes, only the streams of bytes that buffers pack into. Ranks that
//! describe one type signature in different ways therefore see the same lengths.
//!
//! **Every rank must make the same choice.** Attach, decline and pick algorithms only by what all
//! ranks know, and never by a buffer's address or layout.

mod call;
mod data;
mod table;

pub use call::{Call, Form, Kernel, Kind, Kinds, TransferId, Waker};
pub use data::{Blocks, Data, ReadData, ReadSpan, Span};
#[doc(hidden)]
pub use {
    call::{Description, Kept, RawBlocks, SCRATCH_ALIGN, Services},
    table::{Answer, RawMembers, Table},
};

use std::pin::Pin;

use crate::{Component, PeerId, Sleep};

/// A family of collective algorithms.
///
/// The component, its modules and their schedules are called by one thread at a time, but not
/// always the same one, so they keep nothing in thread-local storage.
pub trait Coll: Component + Send {
    /// What it keeps for one communicator.
    type Module: Module;

    /// Offers it a communicator, at that communicator's first collective call. This is local: it
    /// cannot communicate.
    fn attach(&mut self, members: &Members<'_>) -> Option<Self::Module>;

    /// The kinds of call for which the user forced one of its algorithms. It is offered those
    /// first, whatever its priority.
    fn forced(&self) -> Kinds {
        Kinds::NONE
    }
}

/// A component's state for one communicator. It is dropped after the last call has ended.
pub trait Module: 'static {
    /// Whether its schedules wait for nothing but their [`Call`]'s own futures. One that waits then costs
    /// nothing until a transfer completes. Otherwise it is polled whenever the library makes progress.
    const WAITS_ONLY_FOR_TRANSFERS: bool = false;
    /// Whether a schedule may be dropped wherever it waits, after which no process touches its call's buffers. The
    /// library does that when a member has failed or the communicator is revoked, and then starts no more calls.
    /// A job that tolerates failures passes over the other components.
    const SURVIVES: bool = false;

    /// Declines `call`, carries it out at once, or returns [`Call::schedule`]. It does not block.
    ///
    /// Calls of one [`Form`] start in the same order on every rank, except persistent ones. A module that
    /// waits before it declines keeps that order for the next module.
    fn start<'c>(&'c self, call: &'c Call) -> Start<'c>;

    /// Prepares to sleep while `call` is pending, or returns false if it could go on already.
    /// Only a schedule that waits for something other than its transfers needs this.
    fn arm(&self, _call: &Call, _sleep: &mut Sleep) -> bool {
        true
    }
}

/// How a module answers a call.
#[must_use]
pub enum Start<'c> {
    /// It has answered already.
    Now(Verdict),
    /// The schedule will answer.
    Later(Schedule<'c>),
}

/// How a module's part in a call ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The call is complete once the transfers that were started are.
    Done,
    /// The call goes to the next module. Its buffers are as they were.
    Declined,
}

/// A future that the library polls. It is given no waker; see [`Module::WAITS_ONLY_FOR_TRANSFERS`].
pub struct Schedule<'c>(Pin<&'c mut (dyn Future<Output = Verdict> + 'c)>);

/// The processes of a communicator.
///
/// *Members* are numbered from 0: first the ranks of this process's group, then those of an
/// intercommunicator's remote group.
#[derive(Clone, Copy, Debug)]
pub struct Members<'a> {
    /// This process's rank.
    pub rank: usize,
    /// The size of its group.
    pub size: usize,
    /// Every member's process.
    pub peers: &'a [PeerId],
    /// Whether the user's choice of transports allows shared memory.
    pub may_share_memory: bool,
}

impl Members<'_> {
    /// Whether there is a remote group.
    pub fn is_inter(&self) -> bool {
        self.peers.len() > self.size
    }
}
