//! Communicators.

mod create;
mod hints;
mod inter;
mod members;
mod split;
mod team;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ferry_core::PeerId;
use ferry_core::pml::Envelope;
use hints::Hints;
pub(crate) use hints::MEMORY_KINDS;
pub use split::SplitType;
pub(crate) use team::{Team, Words};

use crate::coll::CommCollectives;
use crate::error::bail;
use crate::p2p::Attachment;
use crate::{
    ANY_SOURCE, Comparison, Errhandler, Error, ErrorClass, Group, Handle, Object, Result, Runtime, Topology,
};

/// The longest name, which with its terminator fills `MPI_MAX_OBJECT_NAME`.
const MAX_NAME: usize = 127;

/// A group, or two, with a context of its own.
pub struct Comm {
    pub(crate) handle: Cell<Handle<Self>>,
    /// It changes only when the `MPI_Comm_idup` that made the communicator completes.
    context: Cell<Context>,
    rank: i32,
    group: Rc<Group>,
    /// Whom ranks in point-to-point calls name: an intercommunicator's remote group, or else `group`.
    peers: Rc<Group>,
    pub(crate) errhandler: RefCell<Rc<Errhandler>>,
    pub(crate) attachment: Attachment,
    pub(crate) collectives: CommCollectives,
    pub(crate) topology: Option<Rc<Topology>>,
    /// At a root of `MPI_Comm_accept` or `MPI_Comm_connect`, for as long as it or a descendant lives.
    pub(crate) liveness: Option<Rc<ferry_port::LivenessMonitor>>,
    pub(crate) name: RefCell<Box<[u8]>>,
    hints: Cell<Hints>,
    teams_made: Cell<u32>,
}

/// What keeps one communicator's messages apart from every other's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Context(pub u64);

/// What keeps the kinds of traffic within a communicator apart.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Channel {
    PointToPoint,
    Collective,
    Partitioned,
    Internal,
}

impl Context {
    pub const WORLD: Self = Self(0);
    pub const SELF: Self = Self(1);

    #[inline(always)]
    pub fn on(self, channel: Channel) -> u64 {
        self.0 << 2 | channel as u64
    }

    /// The reverse of [`on`](Self::on).
    pub fn of(with_channel: u64) -> Self {
        Self(with_channel >> 2)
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
        Self {
            handle: Cell::default(),
            context: context.into(),
            rank,
            peers: remote.unwrap_or_else(|| group.clone()),
            group,
            errhandler: errhandler.into(),
            attachment: Attachment::default(),
            collectives: CommCollectives::default(),
            topology: None,
            liveness: None,
            name: RefCell::default(),
            hints: Cell::default(),
            teams_made: Cell::new(0),
        }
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

    /// `MPI_Comm_group`.
    #[inline]
    pub fn group(&self) -> &Rc<Group> {
        &self.group
    }

    /// `MPI_Comm_test_inter`.
    #[inline]
    pub fn is_inter(&self) -> bool {
        !Rc::ptr_eq(&self.group, &self.peers)
    }

    /// `MPI_Comm_remote_group`.
    pub fn remote_group(&self) -> Result<&Rc<Group>> {
        if !self.is_inter() {
            bail!(Comm, "the call needs an intercommunicator, and was given an intracommunicator");
        }
        Ok(&self.peers)
    }

    /// `MPI_Comm_compare`.
    pub fn compare(&self, other: &Self) -> Comparison {
        match self.group.compare(&other.group).max(self.peers.compare(&other.peers)) {
            Comparison::Identical if !std::ptr::eq(self, other) => Comparison::Congruent,
            comparison => comparison,
        }
    }

    /// `MPI_Comm_set_name`. As the standard says, a long name is cut and trailing spaces are dropped.
    pub fn set_name(&self, name: &[u8]) {
        self.name.replace(name[..name.len().min(MAX_NAME)].trim_ascii_end().into());
    }

    #[inline]
    pub(crate) fn context(&self) -> Context {
        self.context.get()
    }

    /// How many ranks a message can be sent to.
    #[inline(always)]
    pub fn peer_count(&self) -> i32 {
        self.peers.size()
    }

    /// The envelope of a message to `rank`, which must exist.
    #[inline(always)]
    pub(crate) fn to(&self, channel: Channel, rank: i32, tag: i32) -> Envelope {
        Envelope { context: self.context().on(channel), source: self.rank, tag, peer: self.peer(rank) }
    }

    /// The pattern for a message from `rank`, which must exist or be `ANY_SOURCE`.
    #[inline(always)]
    pub(crate) fn from(&self, channel: Channel, rank: i32, tag: i32) -> Envelope {
        let peer = if rank == ANY_SOURCE { PeerId(u32::MAX) } else { self.peer(rank) };
        Envelope { context: self.context().on(channel), source: rank, tag, peer }
    }

    /// Directs `error` to this communicator's handler, for a call that names only a request.
    #[cold]
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.raised_on(self.errhandler.borrow().clone(), self.handle.get().raw())
    }

    /// A communicator that inherits this one's error handler.
    pub(crate) fn child(
        &self,
        context: Context,
        group: Rc<Group>,
        remote: Option<Rc<Group>>,
        rank: i32,
    ) -> Self {
        let errhandler = self.errhandler.borrow().clone();
        Self { liveness: self.liveness.clone(), ..Self::new(context, group, remote, rank, errhandler) }
    }

    #[inline(always)]
    pub(crate) fn peer(&self, rank: i32) -> PeerId {
        self.peers.peer(rank).expect("ranks are checked before an envelope is made")
    }

    /// The first of the two tags of the next collective constructor.
    fn next_tag(&self) -> i32 {
        let made = self.teams_made.replace(self.teams_made.get().wrapping_add(1));
        (made << 1) as i32 & i32::MAX
    }
}

impl Runtime {
    /// The communicator that `handle` names.
    #[inline(always)]
    pub fn comm(&self, handle: Handle<Comm>) -> Result<Rc<Comm>> {
        self.comms.find(handle).ok_or_else(|| match handle {
            _ if handle == Comm::WORLD || handle == Comm::SELF => crate::lifecycle::not_running(),
            _ => handle.invalid(),
        })
    }

    /// `MPI_Comm_get_name`.
    pub fn comm_name(&self, handle: Handle<Comm>) -> Result<Box<[u8]>> {
        if handle.is_null() {
            return Ok(b"MPI_COMM_NULL".as_slice().into());
        }
        Ok(self.comm(handle)?.name.borrow().clone())
    }

    /// `MPI_Comm_free`. If a delete callback fails, the communicator stays.
    pub fn free_comm(&self, handle: Handle<Comm>) -> Result<()> {
        self.part_later(self.release_comm(handle)?)
    }

    /// Takes a communicator from the program.
    pub(crate) fn release_comm(&self, handle: Handle<Comm>) -> Result<Rc<Comm>> {
        let comm = self.comm(handle)?;
        if handle.is_predefined() {
            bail!(Comm, "MPI_COMM_WORLD and MPI_COMM_SELF cannot be freed");
        }
        self.delete_attributes(handle)?;
        comm.attachment.detach(self);
        self.remember_comm(&comm);
        self.comms.remove(handle)
    }

    /// The communicator that `handle` names, for a call that is not defined on two groups.
    pub(crate) fn intracomm(&self, handle: Handle<Comm>) -> Result<Rc<Comm>> {
        let comm = self.comm(handle)?;
        if comm.is_inter() {
            bail!(Comm, "the call needs an intracommunicator, and was given an intercommunicator");
        }
        Ok(comm)
    }

    /// Gives the program a handle to a new communicator.
    pub(crate) fn add_comm(&self, comm: Comm) -> Result<Handle<Comm>> {
        let comm = Rc::new(comm);
        self.comms.share(&comm, &comm.handle)
    }

    /// A context that no communicator has had. One member makes it and tells the others.
    pub(crate) fn new_context(&self) -> Result<Context> {
        loop {
            let context = Context(self.unique_number()? & (u64::MAX >> 2));
            if ![Context::WORLD, Context::SELF].contains(&context) {
                return Ok(context);
            }
        }
    }
}
