//! Calls in words, and the communicator that is behind a send or a receive.

use std::any::Any;
use std::rc::Rc;

use ferry_control::note::{Awaited, Call, Need, Site};
use ferry_core::PeerId;
use ferry_core::pml::{Envelope, Operation};

use super::Comm;
use crate::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL};
use crate::engine::request::{Kind, Owner, PointToPoint};
use crate::error::Error;

/// What is needed to describe an operation, should that be called for.
#[derive(Clone)]
pub(crate) struct Label {
    pub comm: Rc<Comm>,
    pub role: Role,
    pub site: Option<Site>,
}

/// What an operation does, with the rank and the tag that the program gave.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Send(i32, i32),
    Receive(i32, i32),
    Probe(i32, i32),
    /// The receive of a message that a matched probe took.
    Claimed,
    Collective,
}

impl Label {
    /// A wait for the operation, which its peer can end.
    pub fn awaited(&self) -> Awaited {
        let need = match self.role {
            Role::Collective => Need::Unknown,
            Role::Claimed => Need::Nobody,
            _ => self.peer().map_or(Need::Anyone, |peer| Need::Rank(peer.0)),
        };
        self.needing(need)
    }

    pub fn needing(&self, need: Need) -> Awaited {
        Awaited { call: self.call(""), need }
    }

    /// `more` follows the noun, as " of 4 x MPI_INT" does.
    pub fn call(&self, more: &str) -> Call {
        let between = |rank, tag| {
            let rank = match (rank, self.peer()) {
                (ANY_SOURCE, _) => "any rank".into(),
                (PROC_NULL, _) => return "MPI_PROC_NULL".into(),
                (_, Some(peer)) if peer.0 != rank as u32 => format!("rank {rank} (world rank {})", peer.0),
                _ => format!("rank {rank}"),
            };
            if tag == ANY_TAG { format!("{rank} with any tag") } else { format!("{rank} with tag {tag}") }
        };
        let what = match self.role {
            Role::Send(rank, tag) => format!("a send{more} to {}", between(rank, tag)),
            Role::Receive(rank, tag) => format!("a receive{more} from {}", between(rank, tag)),
            Role::Probe(rank, tag) => format!("a message from {}", between(rank, tag)),
            Role::Claimed => format!("a receive{more} of a probed message"),
            Role::Collective => format!("a collective call{more}"),
        };
        Call {
            rank: self.comm.engine.world_rank(),
            site: self.site,
            text: format!("{what} on {}", self.comm.title()),
        }
    }

    /// The other process, if there is one and it is known.
    pub fn peer(&self) -> Option<PeerId> {
        match self.role {
            Role::Send(rank, _) | Role::Receive(rank, _) | Role::Probe(rank, _) if rank >= 0 => {
                Some(self.comm.peer(rank))
            }
            _ => None,
        }
    }
}

impl Comm {
    /// Its name, or else what little tells it from others.
    pub(crate) fn title(&self) -> String {
        match &self.name.borrow()[..] {
            [] => format!("an unnamed communicator of {}", self.size()),
            name => String::from_utf8_lossy(name).into(),
        }
    }

    #[cold]
    fn label(self: Rc<Self>, kind: Kind, &Envelope { source, tag, peer, .. }: &Envelope) -> Label {
        let role = match kind {
            Kind::Send => Role::Send(self.rank_of_peer(peer), tag),
            Kind::Receive => Role::Receive(source, tag),
            Kind::Claimed => Role::Claimed,
            Kind::ToNobody => Role::Send(PROC_NULL, ANY_TAG),
            Kind::FromNobody => Role::Receive(PROC_NULL, ANY_TAG),
        };
        Label { comm: self, role, site: None }
    }
}

impl Owner for Comm {
    #[cold]
    fn blame(&self, error: Error) -> Error {
        self.errhandler.blame(self.handle.get(), error)
    }

    fn failure(&self, envelope: &Envelope) -> Error {
        self.blame(self.failure_with(envelope.peer))
    }

    fn interrupts(&self, operation: &Operation) -> bool {
        self.interrupts_receive(operation)
    }

    fn awaited(self: Rc<Self>, kind: Kind, envelope: &Envelope) -> Awaited {
        self.label(kind, envelope).awaited()
    }
}

impl PointToPoint {
    pub(crate) fn comm(&self) -> Rc<Comm> {
        (self.owner.clone() as Rc<dyn Any>).downcast().expect("only a communicator is an owner")
    }

    pub(crate) fn label(&self) -> Label {
        self.comm().label(self.kind, self.operation.envelope())
    }

    /// The processes that may be at its other end.
    pub(super) fn possible_peers(&self) -> impl Iterator<Item = PeerId> {
        let (comm, &Envelope { source, peer, .. }) = (self.comm(), self.operation.envelope());
        let is_wild = self.kind == Kind::Receive && source == ANY_SOURCE;
        let named = (matches!(self.kind, Kind::Send | Kind::Receive) && !is_wild).then_some(peer);
        (0..if is_wild { comm.peer_count() } else { 0 }).map(move |rank| comm.peer(rank)).chain(named)
    }
}
