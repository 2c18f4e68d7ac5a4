//! Knowing that nothing is still on its way, however slow the network.
//!
//! A rank that waits sends an empty marker to each rank that it has dealt with since the last. Messages
//! to one rank arrive in order, so once that has the marker, it has seen all that came before.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use ferry_control::note::{Open, Stall};
use ferry_core::PeerId;
use ferry_core::pml::Envelope;
use slab::Slab;

use super::Checker;
use crate::comm::{Channel, Context};
use crate::constants::ANY_SOURCE;
use crate::engine::{Engine, InFlight};

const CONTEXT: Context = Context(u64::MAX >> 2);

#[derive(Default)]
pub(super) struct Markers {
    unmarked: RefCell<BTreeSet<u32>>,
    pub sent: RefCell<BTreeMap<u32, u32>>,
    pub seen: RefCell<BTreeMap<u32, u32>>,
    /// The sends and receives that may yet complete, or have done so unnoticed.
    pub open: RefCell<Slab<Option<(InFlight, Open)>>>,
}

impl Markers {
    /// Notes that something may be on its way to `peer`.
    pub fn touch(&self, peer: u32) {
        self.unmarked.borrow_mut().insert(peer);
    }

    pub fn send(&self, engine: &'static Engine) {
        for peer in self.unmarked.take() {
            *self.sent.borrow_mut().entry(peer).or_default() += 1;
            engine.send_detached(envelope(engine.world_rank() as i32, PeerId(peer)), Vec::new());
        }
    }

    pub fn receive(&self, engine: &'static Engine) {
        let next = || engine.pml().probe(&envelope(ANY_SOURCE, PeerId(u32::MAX)), true);
        while let Some(found) = next() {
            *self.seen.borrow_mut().entry(found.outcome.source as u32).or_default() += 1;
            engine.spawn(async move { drop(engine.recv_found(found).await) });
        }
    }
}

impl Checker {
    /// Exchanges markers, and says what mpirun needs to know of this rank's traffic.
    pub fn stall(&self, spell: u32, beats: u32) -> Stall {
        let (markers, mut open) = (&self.markers, HashSet::new());
        for (_, entry) in markers.open.borrow_mut().iter_mut() {
            // The end of one sends its last data, or word that it has arrived.
            if let Some((_, ended)) = entry.take_if(|(flight, _)| !flight.is_pending()) {
                ended.peer.into_iter().for_each(|peer| markers.touch(peer));
            }
            open.extend(entry.as_ref().map(|(_, open)| *open));
        }
        markers.send(self.engine);
        markers.receive(self.engine);
        let list = |counts: &RefCell<BTreeMap<u32, u32>>| counts.borrow().clone().into_iter().collect();
        let (markers_sent, markers_seen) = (list(&markers.sent), list(&markers.seen));
        Stall { spell, beats, markers_sent, markers_seen, open: open.into_iter().collect() }
    }
}

pub(super) fn envelope(source: i32, peer: PeerId) -> Envelope {
    Envelope { context: CONTEXT.on(Channel::Internal), source, tag: 0, peer }
}
