//! The user's memory that bulk data comes from and goes to.

use std::collections::VecDeque;

use hashbrown::HashMap;
use slab::Slab;

use super::record::Span;
use crate::memory::{Source, Target};

/// What a peer may pull. A number is never used twice, so a late pull cannot read a newer offer.
#[derive(Default)]
pub struct Offers {
    sources: HashMap<u64, Source>,
    next: u64,
}

/// The fetches from one peer that are under way.
#[derive(Default)]
pub struct Fetches {
    active: Slab<Fetch>,
    /// What no link has been asked for.
    pub unassigned: VecDeque<Want>,
}

/// Part of a fetch that has not arrived.
#[derive(Clone, Copy)]
pub struct Want {
    fetch: usize,
    pub span: Span,
}

struct Fetch {
    target: Target,
    token: u64,
    missing: usize,
}

impl Offers {
    pub fn insert(&mut self, source: Source) -> u64 {
        self.next += 1;
        self.sources.insert(self.next, source);
        self.next
    }

    pub fn remove(&mut self, offer: u64) {
        self.sources.remove(&offer);
    }

    /// Whether `span` is empty, or lies outside an offer that stands.
    pub fn refuses(&self, span: Span) -> bool {
        let len = self.sources.get(&span.offer).map_or(u64::MAX, |source| source.len() as u64);
        span.len == 0 || span.offset.checked_add(span.len).is_none_or(|end| end > len)
    }

    pub fn fault(&self) -> Option<String> {
        self.sources.values().find_map(Source::fault)
    }

    /// The bytes of `span`, unless its offer was released.
    pub fn bytes(&self, span: Span) -> Option<&[u8]> {
        Some(self.sources.get(&span.offer)?.bytes(span.offset as usize, span.len as usize))
    }
}

impl Fetches {
    pub fn insert(&mut self, offer: u64, target: Target, token: u64) {
        let missing = target.len();
        let fetch = self.active.insert(Fetch { target, token, missing });
        self.unassigned.push_back(Want { fetch, span: Span { offer, offset: 0, len: missing as u64 } });
    }

    pub fn fault(&self) -> Option<String> {
        self.active.iter().find_map(|(_, fetch)| fetch.target.fault())
    }

    /// Where the next `len` bytes of `want` go.
    pub fn room(&mut self, want: &Want, len: usize) -> &mut [u8] {
        self.active[want.fetch].target.bytes(want.span.offset as usize, len)
    }

    /// Notes that the next `len` bytes of `want` are in place. Returns the token if that ends the fetch.
    pub fn filled(&mut self, want: &mut Want, len: usize) -> Option<u64> {
        want.span.split_off_front(len);
        self.active[want.fetch].missing -= len;
        (self.active[want.fetch].missing == 0).then(|| self.active.remove(want.fetch).token)
    }

    /// Takes at most `most` bytes of the oldest want that no link has been asked for.
    pub fn assign(&mut self, most: usize) -> Option<Want> {
        let oldest = self.unassigned.front_mut()?;
        let want = Want { fetch: oldest.fetch, span: oldest.span.split_off_front(most) };
        self.unassigned.pop_front_if(|oldest| oldest.span.len == 0);
        Some(want)
    }
}
