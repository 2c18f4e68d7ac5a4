//! Receives that no message has matched.

use slab::Slab;

use super::lists::Lists;
use super::{Key, SHAPES};

pub struct Posted<T> {
    entries: Slab<Entry<T>>,
    by_pattern: Lists,
    /// How many entries have each shape of wildcard. The first is not kept.
    counts: [u32; SHAPES],
    posted: u64,
}

struct Entry<T> {
    pattern: Key,
    order: u64,
    receive: T,
}

impl<T> Posted<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds the receive that `make` returns when told its number.
    #[inline(always)]
    pub fn push(&mut self, pattern: Key, make: impl FnOnce(usize) -> T) {
        let place = self.entries.vacant_entry();
        let id = place.key();
        place.insert(Entry { pattern, order: self.posted, receive: make(id) });
        self.posted += 1;
        self.by_pattern.push(pattern, id);
        if pattern.shape() != 0 {
            self.counts[pattern.shape()] += 1;
        }
    }

    /// Takes the oldest receive that matches a message.
    #[inline(always)]
    pub fn take_match(&mut self, message: Key) -> Option<T> {
        if self.counts != [0; SHAPES] {
            return self.take_match_of_any_shape(message);
        }
        let id = self.by_pattern.remove(message, None)?;
        Some(self.entries.remove(id).receive)
    }

    pub fn remove(&mut self, id: usize) -> T {
        let Entry { pattern, receive, .. } = self.entries.remove(id);
        self.by_pattern.remove(pattern, Some(id));
        if pattern.shape() != 0 {
            self.counts[pattern.shape()] -= 1;
        }
        receive
    }

    #[inline(never)]
    fn take_match_of_any_shape(&mut self, message: Key) -> Option<T> {
        let shapes = (0..SHAPES).filter(|&shape| shape == 0 || self.counts[shape] != 0);
        let candidates = shapes.filter_map(|shape| self.by_pattern.first(message.widened(shape)));
        let oldest = candidates.min_by_key(|&id| self.entries[id].order)?;
        Some(self.remove(oldest))
    }
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self { entries: Slab::new(), by_pattern: Lists::default(), counts: [0; SHAPES], posted: 0 }
    }
}
