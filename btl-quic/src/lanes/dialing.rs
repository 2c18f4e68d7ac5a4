//! Finding an address at which a peer answers.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ferry_core::{Host, PeerId};
use quinn_proto::ConnectionHandle;

use crate::modex::ModexEntry;
use crate::wire::Wire;

/// How long an address has to itself before the next is tried beside it.
pub const STAGGER: Duration = Duration::from_millis(250);

pub struct Dialing {
    peer: PeerId,
    modex: ModexEntry,
    addresses: Vec<SocketAddr>,
    /// One for each address tried so far: its handshake, or why that failed.
    attempts: Vec<Result<ConnectionHandle, String>>,
    since: Instant,
    has_given_up: bool,
}

impl Dialing {
    pub fn new(wire: &Wire, peer: PeerId, modex: ModexEntry) -> Self {
        Self {
            addresses: wire.paths_to(peer, &modex),
            peer,
            modex,
            attempts: Vec::new(),
            since: Instant::now(),
            has_given_up: false,
        }
    }

    /// Tries the next address if that is due, and reports the peer lost once all have failed.
    pub fn go_on(&mut self, host: Host, wire: &mut Wire) -> bool {
        let (waited, all_failed) = (self.since.elapsed(), self.attempts.iter().all(Result::is_err));
        match self.addresses.get(self.attempts.len()) {
            Some(&address) if all_failed || waited >= STAGGER * self.attempts.len() as u32 => {
                self.attempts
                    .push(wire.dial(self.peer, &self.modex, address).map_err(|error| error.to_string()));
                true
            }
            _ if all_failed && !std::mem::replace(&mut self.has_given_up, true) => {
                self.give_up(host);
                false
            }
            _ => false,
        }
    }

    pub fn tried(&self, handle: ConnectionHandle) -> bool {
        self.attempts.contains(&Ok(handle))
    }

    pub fn failed(&mut self, handle: ConnectionHandle, reason: String) {
        if let Some(attempt) = self.attempts.iter_mut().find(|attempt| **attempt == Ok(handle)) {
            *attempt = Err(reason);
        }
    }

    /// Ends every handshake but the `winner`. If the dialing goes on, it starts again.
    pub fn hang_up(&mut self, winner: Option<ConnectionHandle>, wire: &mut Wire) {
        let losers = self.attempts.drain(..).flatten().filter(|&handle| Some(handle) != winner);
        losers.for_each(|handle| wire.forget(handle));
        self.since = Instant::now();
    }

    fn give_up(&self, host: Host) {
        let reasons = self.attempts.iter().filter_map(|attempt| attempt.as_ref().err());
        let outcomes: Vec<String> = self
            .addresses
            .iter()
            .zip(reasons)
            .map(|(address, reason)| format!("{address}: {reason}"))
            .collect();
        let outcomes = if outcomes.is_empty() {
            "it has no address of an IP version in use here".into()
        } else {
            outcomes.join("; ")
        };
        host.lose(self.peer, format_args!(
            "cannot reach {} on {} ({outcomes}); check that it is running, the firewall's UDP rules, btl_quic_if_include and any certificates",
            self.peer,
            host.host_name(self.peer)
        ))
    }
}
