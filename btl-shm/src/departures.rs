//! Letting go of the processes of other jobs once they have ended, so that a process may spawn or
//! serve any number in turn.

use ferry_core::{Host, PeerId};
use ferry_sys::doorbell::Doorbell;

use crate::address::Address;
use crate::incoming::Incoming;
use crate::outgoing::Outgoing;

/// The processes of other jobs that may still be there.
pub struct Departures {
    host: Host,
    remotes: Vec<PeerId>,
    /// How many peers have been looked at.
    seen: u32,
    /// They are rung when there are this many, which keeps the cost for each constant.
    due: usize,
}

impl Departures {
    const FEWEST: usize = 8;

    pub fn new(host: Host) -> Self {
        Self { host, remotes: Vec::new(), seen: 0, due: Self::FEWEST }
    }

    /// Closes the lanes of those that have gone, if it is time.
    pub fn sweep(
        &mut self,
        own: &Address,
        bell: &Doorbell,
        incoming: &mut Incoming,
        outgoing: &mut Outgoing,
    ) {
        let (host, count) = (self.host, self.host.peer_count());
        let is_guest = |&peer: &PeerId| {
            host.peer(peer).is_local && host.peer(peer).name.job != host.peer(host.me()).name.job
        };
        self.remotes.extend((std::mem::replace(&mut self.seen, count)..count).map(PeerId).filter(is_guest));
        if self.remotes.len() < self.due {
            return;
        }
        self.remotes.retain(|&peer| {
            let address = incoming
                .source(peer)
                .map(|source| source.address)
                .or(outgoing.outlet(peer).map(|it| it.address));
            if address.is_none_or(|address| !address.can_ring(own) || bell.ring(address.bell)) {
                return true;
            }
            incoming.take_calls();
            outgoing.close(peer);
            !incoming.close(peer)
        });
        self.due = Self::FEWEST.max(2 * self.remotes.len());
    }
}
