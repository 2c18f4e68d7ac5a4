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
    hashed: Hashed<T>,
}

/// What [`Posted`] holds.
pub trait Receive {
    fn pattern(&self) -> Key;

    /// Learns the number by which it can be [removed](Posted::remove).
    fn set_number(&mut self, id: usize);
}

struct Hashed<T> {
    entries: Slab<Entry<T>>,
    by_pattern: Lists,
    /// How many entries have each shape of wildcard. The first is not kept.
    counts: [u32; SHAPES],
    next_order: u64,
}

struct Entry<T> {
    order: u64,
    receive: T,
}

impl<T: Receive> Posted<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.hashed.entries.is_empty()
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
        if !self.hashed.entries.is_empty() {
            return None;
        }
        self.queue.pop_front_if(
            #[inline(always)]
            |receive| receive.pattern().matches(message) && then(),
        )
    }

    /// Whether it is quick to tell that no receive matches a message.
    #[inline(always)]
    pub fn plainly_lacks(&self, message: Key) -> bool {
        self.hashed.entries.is_empty()
            && self.queue.plainly_lacks(|receive| receive.pattern().matches(message))
    }

    /// Takes the oldest receive that matches a message.
    #[inline(always)]
    pub fn take_match(&mut self, message: Key) -> Option<T> {
        let Key { context, source, tag } = message;
        self.hashed
            .take(message)
            .or_else(|| if self.queue.is_empty() { None } else { self.take_queued(context, source, tag) })
    }

    /// Gives every receive its number.
    pub fn number_all(&mut self) {
        while let Some(receive) = self.queue.pop() {
            self.hashed.push(receive);
        }
    }

    /// Takes all that are `wanted`.
    pub fn take_all(&mut self, wanted: impl Fn(&T) -> bool) -> Vec<T> {
        self.number_all();
        let ids: Vec<_> = self
            .hashed
            .entries
            .iter()
            .filter(|(_, entry)| wanted(&entry.receive))
            .map(|(id, _)| id)
            .collect();
        ids.into_iter().map(|id| self.remove(id)).collect()
    }

    pub fn remove(&mut self, id: usize) -> T {
        self.hashed.remove(id)
    }

    /// The key comes in parts, so that the caller keeps it in registers.
    #[inline(never)]
    fn take_queued(&mut self, context: u64, source: i32, tag: i32) -> Option<T> {
        self.queue.pop_until(
            #[inline(always)]
            |receive| {
                if receive.pattern().matches(Key { context, source, tag }) {
                    return Some(receive);
                }
                self.hashed.push(receive);
                None
            },
        )
    }
}

impl<T: Receive> Hashed<T> {
    #[inline(always)]
    fn push(&mut self, mut receive: T) {
        let (pattern, place) = (receive.pattern(), self.entries.vacant_entry());
        let id = place.key();
        receive.set_number(id);
        place.insert(Entry { order: self.next_order, receive });
        self.next_order += 1;
        self.by_pattern.push(pattern, id);
        if pattern.has_wildcard() {
            self.counts[pattern.shape()] += 1;
        }
    }

    fn remove(&mut self, id: usize) -> T {
        let receive = self.entries.remove(id).receive;
        let pattern = receive.pattern();
        self.by_pattern.remove(pattern, Some(id));
        if pattern.has_wildcard() {
            self.counts[pattern.shape()] -= 1;
        }
        receive
    }

    #[inline(always)]
    fn take(&mut self, message: Key) -> Option<T> {
        if self.entries.is_empty() {
            return None;
        } else if self.counts != [0; SHAPES] {
            return self.take_of_any_shape(message.context, message.source, message.tag);
        }
        let id = self.by_pattern.remove(message, None)?;
        Some(self.entries.try_remove(id)?.receive)
    }

    /// The key comes in parts here too.
    #[inline(never)]
    fn take_of_any_shape(&mut self, context: u64, source: i32, tag: i32) -> Option<T> {
        let shapes = (0..SHAPES).filter(|&shape| shape == 0 || self.counts[shape] != 0);
        let candidates =
            shapes.filter_map(|shape| self.by_pattern.first(Key { context, source, tag }.widened(shape)));
        let oldest = candidates.min_by_key(|&id| self.entries[id].order)?;
        Some(self.remove(oldest))
    }
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        let (queue, entries, by_pattern, counts) = Default::default();
        Self { queue, hashed: Hashed { entries, by_pattern, counts, next_order: 0 } }
    }
}
