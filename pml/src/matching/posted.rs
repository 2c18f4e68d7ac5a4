//! Receives that no message has matched.
//!
//! Messages mostly come in the order of their receives, so a receive waits in a plain queue. It is
//! hashed only once a message has passed it by.

use slab::Slab;

use super::lists::Lists;
use super::queue::Queue;
use super::{Key, SHAPES};

pub struct Posted<T> {
    /// Younger than all that are hashed, oldest first.
    queue: Queue<T>,
    hashed: Slab<Entry<T>>,
    by_pattern: Lists,
    /// How many entries have each shape of wildcard. The first is not kept.
    counts: [u32; SHAPES],
    next_order: u64,
}

/// What [`Posted`] holds.
pub trait Receive {
    fn pattern(&self) -> Key;

    /// Learns the number by which it can be [removed](Posted::remove).
    fn set_number(&mut self, id: usize);
}

struct Entry<T> {
    order: u64,
    receive: T,
}

impl<T: Receive> Posted<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.hashed.is_empty()
    }

    /// Whether [`take_next`](Self::take_next) has another receive to look at, just after it has given one.
    #[inline(always)]
    pub fn has_next(&self) -> bool {
        self.queue.has_front()
    }

    #[inline(always)]
    pub fn push(&mut self, receive: T) {
        self.queue.push(receive);
    }

    /// Takes the oldest receive of all, if it matches a message, that is quick to tell, and `then` agrees.
    #[inline(always)]
    pub fn take_next(&mut self, message: Key, then: impl FnOnce() -> bool) -> Option<T> {
        if !self.hashed.is_empty() {
            return None;
        }
        self.queue.pop_front_if(
            #[inline(always)]
            |receive| receive.pattern().matches(message) && then(),
        )
    }

    /// Takes the oldest receive that matches a message.
    #[inline(always)]
    pub fn take_match(&mut self, message: Key) -> Option<T> {
        self.take_hashed(message)
            .or_else(|| if self.queue.is_empty() { None } else { self.take_queued(message) })
    }

    /// Gives every receive its number.
    pub fn number_all(&mut self) {
        while let Some(receive) = self.queue.pop() {
            self.hash(receive);
        }
    }

    /// Takes all that are `wanted`.
    pub fn take_all(&mut self, wanted: impl Fn(&T) -> bool) -> Vec<T> {
        self.number_all();
        let ids: Vec<_> =
            self.hashed.iter().filter(|(_, entry)| wanted(&entry.receive)).map(|(id, _)| id).collect();
        ids.into_iter().map(|id| self.remove(id)).collect()
    }

    pub fn remove(&mut self, id: usize) -> T {
        let receive = self.hashed.remove(id).receive;
        let pattern = receive.pattern();
        self.by_pattern.remove(pattern, Some(id));
        if pattern.shape() != 0 {
            self.counts[pattern.shape()] -= 1;
        }
        receive
    }

    #[inline(always)]
    fn take_hashed(&mut self, message: Key) -> Option<T> {
        if self.counts != [0; SHAPES] {
            return self.take_hashed_of_any_shape(message);
        }
        let id = self.by_pattern.remove(message, None)?;
        Some(self.hashed.remove(id).receive)
    }

    #[inline(never)]
    fn take_hashed_of_any_shape(&mut self, message: Key) -> Option<T> {
        let shapes = (0..SHAPES).filter(|&shape| shape == 0 || self.counts[shape] != 0);
        let candidates = shapes.filter_map(|shape| self.by_pattern.first(message.widened(shape)));
        let oldest = candidates.min_by_key(|&id| self.hashed[id].order)?;
        Some(self.remove(oldest))
    }

    #[inline(never)]
    fn take_queued(&mut self, message: Key) -> Option<T> {
        loop {
            let receive = self.queue.pop()?;
            if receive.pattern().matches(message) {
                return Some(receive);
            }
            self.hash(receive);
        }
    }

    #[inline(always)]
    fn hash(&mut self, mut receive: T) {
        let (pattern, place) = (receive.pattern(), self.hashed.vacant_entry());
        let id = place.key();
        receive.set_number(id);
        place.insert(Entry { order: self.next_order, receive });
        self.next_order += 1;
        self.by_pattern.push(pattern, id);
        if pattern.shape() != 0 {
            self.counts[pattern.shape()] += 1;
        }
    }
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        let (queue, hashed, by_pattern, counts) = Default::default();
        Self { queue, hashed, by_pattern, counts, next_order: 0 }
    }
}
