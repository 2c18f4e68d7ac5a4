//! Where the deferred messages that are not complete are, by their senders' names for them.

use ferry_core::PeerId;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::matching::hash_of_counted;

#[derive(Default)]
pub struct Deferred {
    places: HashTable<(PeerId, u64, Place)>,
    hasher: DefaultHashBuilder,
}

#[derive(Clone, Copy)]
pub enum Place {
    Unexpected(usize),
    Rendezvous(usize),
}

impl Deferred {
    pub fn set(&mut self, peer: PeerId, send: u64, place: Place) {
        let Self { places, hasher } = self;
        let is_it = |it: &(_, _, _)| (it.0, it.1) == (peer, send);
        places
            .entry(hash(hasher, peer, send), is_it, |it| hash(hasher, it.0, it.1))
            .insert((peer, send, place));
    }

    #[inline]
    pub fn forget(&mut self, peer: PeerId, send: u64) -> Option<Place> {
        if self.places.is_empty() {
            return None;
        }
        let entry = self.places.find_entry(hash(&self.hasher, peer, send), |it| (it.0, it.1) == (peer, send));
        Some(entry.ok()?.remove().0.2)
    }

    pub fn forget_all(&mut self, peer: PeerId) {
        self.places.retain(|it| it.0 != peer);
    }
}

/// The high half of a name counts its sender's sends.
#[inline]
fn hash(hasher: &DefaultHashBuilder, peer: PeerId, send: u64) -> u64 {
    hash_of_counted(hasher, (send >> 32) as u32, |run| (peer, run))
}
