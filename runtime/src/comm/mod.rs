//! Communicators.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ferry_core::PeerId;
use ferry_core::pml::Envelope;

use crate::p2p::Attachment;
use crate::{ANY_SOURCE, Errhandler, Error, ErrorClass, Group, Handle, Object, Result, Runtime};

/// A group, or two, with a context of its own.
pub struct Comm {
    pub(crate) handle: Cell<Handle<Self>>,
    context: Context,
    rank: i32,
    group: Rc<Group>,
    /// Whom ranks in point-to-point calls name: an intercommunicator's remote group, or else `group`.
    peers: Rc<Group>,
    pub(crate) errhandler: RefCell<Rc<Errhandler>>,
    pub(crate) attachment: Attachment,
}

/// What keeps one communicator's messages apart from every other's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Context(pub u64);

/// What keeps the kinds of traffic within a communicator apart.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code)]
pub(crate) enum Channel {
    PointToPoint,
    Collective,
    Partitioned,
    Internal,
}

impl Context {
    pub const WORLD: Self = Self(0);
    pub const SELF: Self = Self(1);

    #[inline]
    fn on(self, channel: Channel) -> u64 {
        self.0 << 2 | channel as u64
    }
}

impl Object for Comm {
    const KIND: u32 = 1;
    const NULL: u32 = 256;
    const CLASS: ErrorClass = ErrorClass::Comm;
    const NOUN: &'static str = "communicator";
}

impl Comm {
    /// `MPI_COMM_WORLD`.
    pub const WORLD: Handle<Self> = Handle::from_raw(257);
    /// `MPI_COMM_SELF`.
    pub const SELF: Handle<Self> = Handle::from_raw(258);

    pub(crate) fn new(
        context: Context,
        group: Rc<Group>,
        remote: Option<Rc<Group>>,
        rank: i32,
        errhandler: Rc<Errhandler>,
    ) -> Self {
        let (handle, attachment) = Default::default();
        let peers = remote.unwrap_or_else(|| group.clone());
        Self { handle, context, rank, group, peers, errhandler: errhandler.into(), attachment }
    }

    /// `MPI_Comm_rank`.
    #[inline]
    pub fn rank(&self) -> i32 {
        self.rank
    }

    /// `MPI_Comm_size`.
    #[inline]
    pub fn size(&self) -> i32 {
        self.group.size()
    }

    /// How many ranks a message can be sent to.
    #[inline]
    pub(crate) fn peer_count(&self) -> i32 {
        self.peers.size()
    }

    /// The envelope of a message to `rank`, which must exist.
    #[inline]
    pub(crate) fn to(&self, channel: Channel, rank: i32, tag: i32) -> Envelope {
        Envelope { context: self.context.on(channel), source: self.rank, tag, peer: self.peer(rank) }
    }

    /// The pattern for a message from `rank`, which must exist or be `ANY_SOURCE`.
    #[inline]
    pub(crate) fn from(&self, channel: Channel, rank: i32, tag: i32) -> Envelope {
        let peer = if rank == ANY_SOURCE { PeerId(u32::MAX) } else { self.peer(rank) };
        Envelope { context: self.context.on(channel), source: rank, tag, peer }
    }

    /// Directs `error` to this communicator's handler, for a call that names only a request.
    #[cold]
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.raised_on(self.errhandler.borrow().clone(), self.handle.get().raw())
    }

    #[inline]
    fn peer(&self, rank: i32) -> PeerId {
        self.peers.peer(rank).expect("ranks are checked before an envelope is made")
    }
}

impl Runtime {
    /// The communicator that `handle` names.
    #[inline]
    pub fn comm(&self, handle: Handle<Comm>) -> Result<Rc<Comm>> {
        self.comms.find(handle).ok_or_else(|| match handle {
            _ if handle == Comm::WORLD || handle == Comm::SELF => crate::lifecycle::not_running(),
            _ => handle.invalid(),
        })
    }

    /// A context that no communicator has had. One member makes it and tells the others.
    #[allow(dead_code)]
    pub(crate) fn new_context(&self) -> Result<Context> {
        loop {
            let context = Context(self.unique_number()? & (u64::MAX >> 2));
            if ![Context::WORLD, Context::SELF].contains(&context) {
                return Ok(context);
            }
        }
    }
}
