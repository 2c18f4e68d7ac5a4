//! Operations in words.

use std::rc::Rc;

use ferry_control::note::{Awaited, Call, Need, Site};
use ferry_core::PeerId;

use crate::{ANY_SOURCE, ANY_TAG, Comm, PROC_NULL, Runtime};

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
    pub fn awaited(&self, rt: &Runtime) -> Awaited {
        let need = match self.role {
            Role::Collective => Need::Unknown,
            Role::Claimed => Need::Nobody,
            _ => self.peer().map_or(Need::Anyone, |peer| Need::Rank(peer.0)),
        };
        self.needing(rt, need)
    }

    pub fn needing(&self, rt: &Runtime, need: Need) -> Awaited {
        Awaited { call: self.call(rt, ""), need }
    }

    /// `more` follows the noun, as " of 4 x MPI_INT" does.
    pub(super) fn call(&self, rt: &Runtime, more: &str) -> Call {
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
        Call { rank: rt.world_rank(), site: self.site, text: format!("{what} on {}", title(&self.comm)) }
    }

    /// The other process, if there is one and it is known.
    pub(super) fn peer(&self) -> Option<PeerId> {
        match self.role {
            Role::Send(rank, _) | Role::Receive(rank, _) | Role::Probe(rank, _) if rank >= 0 => {
                Some(self.comm.peer(rank))
            }
            _ => None,
        }
    }
}

/// A communicator's name, or else what little tells it from others.
pub(crate) fn title(comm: &Comm) -> String {
    match &comm.name.borrow()[..] {
        [] => format!("an unnamed communicator of {}", comm.size()),
        name => String::from_utf8_lossy(name).into(),
    }
}

impl Runtime {
    /// A wait for something that cannot be described.
    pub(crate) fn awaited(&self, text: &str, need: Need) -> Awaited {
        Awaited { call: Call { rank: self.world_rank(), site: None, text: text.into() }, need }
    }
}
