//! Messages that no receive has matched.
//!
//! Receives mostly come in the order of their messages, so a message waits in a plain queue. It is
//! hashed only once a receive has passed it by.

use slab::Slab;

use super::lists::Lists;
use super::queue::Queue;
use super::{Key, SHAPES};

pub struct Unexpected<T> {
    entries: Slab<Entry<T>>,
    /// Younger than all that are hashed, oldest first.
    queue: Queue<usize>,
    /// The others by their pattern of each shape, from when that shape is first asked for.
    by_shape: [Option<Lists>; SHAPES],
    hashed: usize,
    next_order: u64,
}

struct Entry<T> {
    key: Key,
    state: State,
    message: T,
}

#[derive(Clone, Copy)]
enum State {
    Queued,
    Hashed { order: u64 },
    Claimed,
}

impl<T> Unexpected<T> {
    #[inline(always)]
    pub fn push(&mut self, key: Key, message: T) -> usize {
        let id = self.entries.insert(Entry { key, state: State::Queued, message });
        self.queue.push(id);
        id
    }

    /// How many there are, with those that are claimed.
    #[inline]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The oldest message that `pattern` matches.
    #[inline(always)]
    pub fn first(&mut self, pattern: Key) -> Option<usize> {
        match self.queue.first().copied() {
            Some(id) if self.hashed == 0 && pattern.matches(self.entries[id].key) => Some(id),
            None if self.hashed == 0 => None,
            _ => self.search(pattern),
        }
    }

    /// The message with exactly `key` that is `wanted`.
    pub fn find(&mut self, key: Key, wanted: impl Fn(&T) -> bool) -> Option<usize> {
        self.hash_until(|_| false);
        self.lists(0);
        self.by_shape[0].as_ref()?.find(key, |id| wanted(&self.entries[id].message))
    }

    /// All that are `wanted`, each with whether it is claimed. They count as just found.
    pub fn select(&mut self, wanted: impl Fn(Key, &T) -> bool) -> Vec<(usize, bool)> {
        self.hash_until(|_| false);
        let found = self.entries.iter().filter(|(_, entry)| wanted(entry.key, &entry.message));
        found.map(|(id, entry)| (id, matches!(entry.state, State::Claimed))).collect()
    }

    pub fn key(&self, id: usize) -> Key {
        self.entries[id].key
    }

    #[inline(always)]
    pub fn get(&mut self, id: usize) -> &mut T {
        &mut self.entries[id].message
    }

    /// Keeps a message that was just found, but lets nothing match it.
    #[inline(always)]
    pub fn claim(&mut self, id: usize) {
        let entry = &mut self.entries[id];
        match std::mem::replace(&mut entry.state, State::Claimed) {
            State::Queued => assert!(self.queue.pop() == Some(id), "a message that is found leads the queue"),
            State::Hashed { .. } => {
                self.hashed -= 1;
                for (shape, lists) in in_use(&mut self.by_shape) {
                    lists.remove(entry.key.widened(shape), Some(id));
                }
            }
            State::Claimed => {}
        }
    }

    /// Takes a message that was just found, or is claimed.
    #[inline(always)]
    pub fn remove(&mut self, id: usize) -> T {
        self.claim(id);
        self.entries.remove(id).message
    }

    #[inline(never)]
    fn search(&mut self, pattern: Key) -> Option<usize> {
        let hashed = (self.hashed != 0).then(|| self.lists(pattern.shape()).first(pattern)).flatten();
        hashed.or_else(|| self.hash_until(|key| pattern.matches(key)))
    }

    /// Hashes the queue's messages up to one that is `wanted`, and returns that.
    fn hash_until(&mut self, wanted: impl Fn(Key) -> bool) -> Option<usize> {
        while let Some(id) = self.queue.pop_if(|&id| !wanted(self.entries[id].key)) {
            let entry = &mut self.entries[id];
            entry.state = State::Hashed { order: self.next_order };
            (self.next_order, self.hashed) = (self.next_order + 1, self.hashed + 1);
            for (shape, lists) in in_use(&mut self.by_shape) {
                lists.push(entry.key.widened(shape), id);
            }
        }
        self.queue.first().copied()
    }

    fn lists(&mut self, shape: usize) -> &Lists {
        self.by_shape[shape].get_or_insert_with(|| {
            let hashed = |(id, entry): (usize, &Entry<T>)| match entry.state {
                State::Hashed { order } => Some((order, id)),
                _ => None,
            };
            let mut waiting: Vec<_> = self.entries.iter().filter_map(hashed).collect();
            waiting.sort_unstable();
            let mut lists = Lists::default();
            for (_, id) in waiting {
                lists.push(self.entries[id].key.widened(shape), id);
            }
            lists
        })
    }
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        let (entries, queue, by_shape) = Default::default();
        Self { entries, queue, by_shape, hashed: 0, next_order: 0 }
    }
}

fn in_use(by_shape: &mut [Option<Lists>]) -> impl Iterator<Item = (usize, &mut Lists)> {
    by_shape.iter_mut().enumerate().filter_map(|(shape, lists)| Some((shape, lists.as_mut()?)))
}
