//! The listening side of the handshake.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use ferry_core::{Host, PeerId};
use zerocopy::IntoBytes;

use super::{Ready, random, read_message};
use crate::protocol::handshake::{Answerer, Claim, Key};
use crate::socket::{Listener, Socket, is_out_of_descriptors};

/// The most unproven connections. Past it one is dropped, and if that was a member's, it calls again.
const MAX_UNPROVEN: usize = 256;

/// The most connections taken from one listener before those already taken get their turn.
const ACCEPT_BATCH: usize = 32;

/// The listeners, and the connections that have yet to prove themselves.
pub struct Acceptor {
    host: Host,
    key: Key,
    listeners: Vec<Listener>,
    /// Oldest first.
    unproven: VecDeque<Unproven>,
    patience: Duration,
}

struct Unproven {
    socket: Socket,
    arrived: Instant,
    partial: Vec<u8>,
    /// Set once it has named a known process and been challenged.
    challenged: Option<(PeerId, Answerer)>,
}

impl Acceptor {
    pub fn new(host: Host, key: Key, listeners: Vec<Listener>, patience: Duration) -> Self {
        Self { host, key, listeners, unproven: VecDeque::new(), patience }
    }

    /// What to wait on for input.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.listeners.iter().map(AsFd::as_fd).chain(self.unproven.iter().map(|stream| stream.socket.as_fd()))
    }

    /// Returns the connections that have now proved themselves.
    pub fn step(&mut self, ready: &Ready, now: Instant) -> Vec<(PeerId, Claim, Socket)> {
        let mut proven = Vec::new();
        for mut stream in std::mem::take(&mut self.unproven) {
            let verdict = if ready.has(&stream.socket) { self.hear(&mut stream) } else { Ok(None) };
            match verdict {
                Ok(Some((peer, claim))) => proven.push((peer, claim, stream.socket)),
                Ok(None) if now < stream.arrived + self.patience => self.unproven.push_back(stream),
                Ok(None) => self.turn_away(stream, "it said too little"),
                Err(why) => self.turn_away(stream, why),
            }
        }
        for index in 0..self.listeners.len() {
            if ready.has(&self.listeners[index]) {
                self.admit(index, now);
            }
        }
        proven
    }

    fn admit(&mut self, listener: usize, now: Instant) {
        for _ in 0..ACCEPT_BATCH {
            match self.listeners[listener].accept() {
                Ok(socket) => {
                    if self.unproven.len() == MAX_UNPROVEN {
                        self.make_room();
                    }
                    self.unproven.push_back(Unproven {
                        socket,
                        arrived: now,
                        partial: Vec::new(),
                        challenged: None,
                    });
                }
                Err(error) if is_out_of_descriptors(&error) && self.unproven.is_empty() => {
                    self.host.fail(format_args!("cannot accept a connection: {error}; raise `ulimit -n`"))
                }
                Err(error) if is_out_of_descriptors(&error) => return self.make_room(),
                // Either none is waiting, or the fault was that one connection's.
                Err(_) => return,
            }
        }
    }

    fn make_room(&mut self) {
        let silent = self.unproven.iter().position(|stream| stream.challenged.is_none());
        if let Some(stream) = self.unproven.remove(silent.unwrap_or(0)) {
            self.turn_away(stream, "too many are waiting");
        }
    }

    fn hear(&self, stream: &mut Unproven) -> io::Result<Option<(PeerId, Claim)>> {
        let (host, refusal) = (self.host, io::Error::other::<&str>);
        if let Some((peer, answerer)) = &stream.challenged {
            let Some(proof) = read_message(&stream.socket, &mut stream.partial)? else { return Ok(None) };
            let claim = answerer.verify(&proof).ok_or_else(|| refusal("it does not hold the key"))?;
            return Ok(Some((*peer, claim)));
        }
        let Some(hello) = read_message(&stream.socket, &mut stream.partial)? else { return Ok(None) };
        let (answerer, challenge) = Answerer::new(self.key, host.peer(host.me()).name, hello, random()?)
            .ok_or_else(|| refusal("it is not calling this process"))?;
        let peer = host.find_peer(answerer.caller()).ok_or_else(|| refusal("it is not of this job"))?;
        stream.socket.write_whole(challenge.as_bytes())?;
        stream.challenged = Some((peer, answerer));
        Ok(None)
    }

    fn turn_away(&self, stream: Unproven, why: impl std::fmt::Display) {
        self.host.log(2, format_args!("dropped a connection from {}: {why}", stream.socket.far_end()));
    }
}
