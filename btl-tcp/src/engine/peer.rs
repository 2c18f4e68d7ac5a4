//! The session with one peer, and the sockets in its lanes.

use std::time::Instant;

use ferry_core::PeerId;
use ferry_core::btl::Run;
use rustix::event::epoll::EventFlags;

use crate::protocol::Session;
use crate::protocol::handshake::Generation;
use crate::socket::Socket;
use crate::splice::Pipe;

/// The peers that have been talked to.
#[derive(Default)]
pub struct Peers(Vec<Option<Box<Peer>>>);

pub struct Peer {
    pub session: Session,
    /// The main lane is always there.
    pub lanes: Vec<Lane>,
    pub run: Run,
    /// Whether frames wait to be written together.
    pub is_gathering: bool,
    /// Whether it is in the engine's list of peers with output to write.
    pub is_pending: bool,
    /// Whether the connection manager has been asked how many lanes it could have.
    pub is_surveyed: bool,
    /// Whether it has finished and closed, so that nothing more is sent.
    pub is_gone: bool,
    /// Whether it has failed, so that nothing more is received either.
    pub is_abandoned: bool,
    /// How many main links in a row have stalled soon after they were made.
    pub stalls: u32,
}

#[derive(Default)]
pub struct Lane {
    pub state: State,
    /// That of its last link.
    pub generation: Generation,
}

#[derive(Default)]
pub enum State {
    #[default]
    Idle,
    Dialing,
    Up(Connection),
    /// No link could be made, and none is tried before this time.
    Resting(Instant),
}

pub struct Connection {
    pub socket: Socket,
    /// Holds the start of the link's output, if the socket took only part of what was lent to it.
    pub pipe: Option<Pipe>,
    pub since: Instant,
    /// Whether the socket refused the last write, and has not been reported writable since.
    pub is_full: bool,
    /// What `epoll` reports of it.
    pub watched: EventFlags,
}

impl Peers {
    /// The peer's state, which is made on first use.
    #[inline]
    pub fn get(&mut self, peer: PeerId) -> &mut Peer {
        if peer.index() >= self.0.len() {
            self.0.resize_with(peer.index() + 1, || None);
        }
        self.0[peer.index()].get_or_insert_with(Peer::new)
    }

    pub fn ids(&self) -> Vec<PeerId> {
        (0..).zip(&self.0).filter(|(_, peer)| peer.is_some()).map(|(id, _)| PeerId(id)).collect()
    }
}

impl Peer {
    #[cold]
    fn new() -> Box<Self> {
        Box::new(Self {
            session: Session::default(),
            lanes: vec![Lane::default()],
            run: Run::default(),
            is_gathering: false,
            is_pending: false,
            is_surveyed: false,
            is_gone: false,
            is_abandoned: false,
            stalls: 0,
        })
    }

    pub fn widen(&mut self, lanes: usize) {
        self.lanes.resize_with(lanes.max(self.lanes.len()), Lane::default);
        self.session.widen(lanes);
    }
}

impl Lane {
    #[inline]
    pub fn connection(&mut self) -> Option<&mut Connection> {
        if let State::Up(connection) = &mut self.state { Some(connection) } else { None }
    }
}
