//! Communicators.

mod agreement;
mod attributes;
mod context;
mod create;
mod disconnect;
mod failures;
mod handshake;
mod hardware;
mod health;
mod hints;
mod inter;
mod label;
mod members;
mod registry;
mod split;
mod team;
mod topology;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

pub(crate) use attributes::UNIVERSE_SIZE;
pub(crate) use context::{Channel, Context};
use ferry_core::PeerId;
use ferry_core::pml::Envelope;
use ferry_mca::coll::Modules;
pub(crate) use health::Health;
use hints::Hints;
pub(crate) use label::{Label, Role};
pub use registry::Comms;
pub(crate) use registry::Interposer;
pub use split::SplitType;
pub(crate) use team::{Team, Words};
pub use topology::{Axis, Cart, DistGraph, Edge, Graph, Topology, dims_create};
pub(crate) use topology::{Neighborhood, Neighbors};

use crate::attachment::Attachment;
use crate::constants::{self, ANY_SOURCE};
use crate::engine::Engine;
use crate::errhandler::HandlerSlot;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::group::{Comparison, Group, Spacing};
use crate::handle::{Handle, Object, Table};
use crate::state::not_running;

/// A group, or two, with a context of its own.
pub struct Comm {
    pub(crate) engine: &'static Engine,
    pub(crate) registry: &'static Comms,
    pub(crate) handle: Cell<Handle<Self>>,
    /// It changes only when the `MPI_Comm_idup` that made the communicator completes.
    context: Cell<Context>,
    rank: i32,
    group: Rc<Group>,
    /// Whom ranks in point-to-point calls name: an intercommunicator's remote group, or else `group`.
    peers: Rc<Group>,
    spacing: Spacing,
    pub(crate) errhandler: HandlerSlot,
    /// Its buffer for buffered sends.
    pub attachment: Attachment,
    /// Those that carry out its collectives, which are chosen at the first.
    pub(crate) modules: OnceCell<Modules>,
    /// How many collectives of each form it has had.
    pub(crate) collectives_made: [Cell<u32>; 3],
    topology: Option<Rc<Topology>>,
    neighborhood: OnceCell<Box<Neighborhood>>,
    /// At a root of `MPI_Comm_accept` or `MPI_Comm_connect`, for as long as it or a descendant lives.
    pub(crate) liveness: Option<Rc<ferry_port::LivenessMonitor>>,
    /// With its members of other jobs.
    connections: Box<[ferry_mca::Connection]>,
    name: RefCell<Box<[u8]>>,
    hints: Cell<Hints>,
    teams_made: Cell<u32>,
    agreements_made: Cell<u64>,
    /// How many of its failed members the program has acknowledged.
    acknowledged: Cell<usize>,
    /// The last news that left it whole and not revoked.
    healthy_at: Cell<u32>,
    /// Whether it is a window's or a file's.
    is_private: bool,
}

impl Object for Comm {
    const KIND: u32 = 1;
    const NULL: usize = constants::COMM_NULL;
    const CLASS: ErrorClass = ErrorClass::Comm;
    const NOUN: &'static str = "communicator";

    #[cold]
    fn missing(handle: Handle<Self>, _: &Table<Self>) -> Error {
        if handle == Self::WORLD || handle == Self::SELF { not_running() } else { handle.invalid() }
    }
}

impl Comm {
    /// `MPI_COMM_WORLD`.
    pub const WORLD: Handle<Self> = Handle::from_raw(constants::COMM_WORLD);
    /// `MPI_COMM_SELF`.
    pub const SELF: Handle<Self> = Handle::from_raw(constants::COMM_SELF);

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
        self.name
            .replace(name[..name.len().min(constants::MAX_OBJECT_NAME as usize - 1)].trim_ascii_end().into());
    }

    /// `MPI_Comm_get_name`.
    pub fn name(&self) -> Box<[u8]> {
        self.name.borrow().clone()
    }

    /// Fails for a call that is not defined on two groups, if it has two.
    pub(crate) fn check_intra(&self) -> Result<()> {
        if self.is_inter() {
            bail!(Comm, "the call needs an intracommunicator, and was given an intercommunicator");
        }
        Ok(())
    }

    /// The checker, if there is one and all the members are of this job, and so have one too.
    #[inline]
    pub(crate) fn checker(&self) -> Option<&'static dyn Interposer> {
        self.registry.checker.get().copied().filter(|_| !self.spans_jobs())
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
        self.try_to(channel, rank, tag).expect("ranks are checked before an envelope is made")
    }

    /// The same for any `rank`.
    #[inline(always)]
    pub(crate) fn try_to(&self, channel: Channel, rank: i32, tag: i32) -> Option<Envelope> {
        let peer = self.find_peer(rank)?;
        Some(Envelope { context: self.context().on(channel), source: self.rank, tag, peer })
    }

    /// The pattern for a message from `rank`, which must exist or be `ANY_SOURCE`.
    #[inline(always)]
    pub(crate) fn from(&self, channel: Channel, rank: i32, tag: i32) -> Envelope {
        let peer = if rank == ANY_SOURCE { PeerId(u32::MAX) } else { self.peer(rank) };
        Envelope { context: self.context().on(channel), source: rank, tag, peer }
    }

    /// A communicator that inherits this one's error handler.
    pub(crate) fn child(
        &self,
        context: Context,
        group: Rc<Group>,
        remote: Option<Rc<Group>>,
        rank: i32,
    ) -> Self {
        let child = self.registry.make(context, group, remote, rank, self.errhandler.get());
        Self { liveness: self.liveness.clone(), ..child }
    }

    #[inline(always)]
    pub(crate) fn peer(&self, rank: i32) -> PeerId {
        self.find_peer(rank).expect("ranks are checked before an envelope is made")
    }

    #[inline(always)]
    fn find_peer(&self, rank: i32) -> Option<PeerId> {
        self.spacing.peer(rank).or_else(|| self.peers.listed_peer(rank))
    }

    /// The first of the two tags of the next collective constructor.
    fn next_tag(&self) -> i32 {
        let made = self.teams_made.replace(self.teams_made.get().wrapping_add(1));
        (made << 1) as i32 & i32::MAX
    }
}
