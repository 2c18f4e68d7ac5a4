//! Finding an address at which a peer answers.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use ferry_core::{Host, PeerId};
use quinn_proto::{ConnectionError, ConnectionHandle};

use crate::card::Card;
use crate::wire::Wire;

/// How long an address has to itself before the next is tried beside it.
pub const STAGGER: Duration = Duration::from_millis(250);

pub struct Dialing {
    peer: PeerId,
    card: Card,
    addresses: Vec<SocketAddr>,
    /// One for each address tried so far: its handshake, or why that failed.
    attempts: Vec<Result<ConnectionHandle, String>>,
    since: Instant,
}

impl Dialing {
    pub fn new(wire: &Wire, peer: PeerId, card: Card) -> Self {
        Self {
            addresses: wire.paths_to(peer, &card),
            peer,
            card,
            attempts: Vec::new(),
            since: Instant::now(),
        }
    }

    /// Tries the next address if that is due, and ends the job if none is left or the time is up.
    pub fn go_on(&mut self, host: Host, wire: &mut Wire) -> bool {
        let (waited, all_failed) = (self.since.elapsed(), self.attempts.iter().all(Result::is_err));
        match self.addresses.get(self.attempts.len()) {
            Some(&address) if all_failed || waited >= STAGGER * self.attempts.len() as u32 => {
                self.attempts
                    .push(wire.dial(self.peer, &self.card, address).map_err(|error| error.to_string()));
                true
            }
            _ if all_failed || waited > wire.settings().connect_timeout => self.give_up(host),
            _ => false,
        }
    }

    pub fn tried(&self, handle: ConnectionHandle) -> bool {
        self.attempts.contains(&Ok(handle))
    }

    pub fn failed(&mut self, handle: ConnectionHandle, reason: &ConnectionError) {
        self.attempts
            .iter_mut()
            .filter(|attempt| **attempt == Ok(handle))
            .for_each(|attempt| *attempt = Err(reason.to_string()));
    }

    pub fn end_others(&self, winner: ConnectionHandle, wire: &mut Wire) {
        self.attempts
            .iter()
            .flatten()
            .filter(|&&handle| handle != winner)
            .for_each(|&handle| wire.close(handle));
    }

    fn give_up(&self, host: Host) -> ! {
        let outcome = |(address, attempt): (&SocketAddr, &Result<_, String>)| {
            format!("{address}: {}", attempt.as_ref().err().map_or("no answer", String::as_str))
        };
        let outcomes: Vec<String> = self.addresses.iter().zip(&self.attempts).map(outcome).collect();
        let outcomes = if outcomes.is_empty() {
            "it has no address of an IP version in use here".into()
        } else {
            outcomes.join("; ")
        };
        host.fail(format_args!(
            "cannot reach {} on {} ({outcomes}); check the firewall's UDP rules, btl_quic_if_include and any certificates",
            self.peer,
            host.host_name(self.peer)
        ))
    }
}
