//! Messages that no receive has matched.

use slab::Slab;

use super::lists::Lists;
use super::{Key, SHAPES};

pub struct Unexpected<T> {
    entries: Slab<Entry<T>>,
    /// The messages by their pattern of each shape, from when that shape is first asked for.
    by_shape: [Option<Lists>; SHAPES],
    arrived: u64,
}

struct Entry<T> {
    key: Key,
    /// `None` once it is claimed.
    order: Option<u64>,
    message: T,
}

impl<T> Unexpected<T> {
    pub fn push(&mut self, key: Key, message: T) -> usize {
        let id = self.entries.insert(Entry { key, order: Some(self.arrived), message });
        self.arrived += 1;
        for (shape, lists) in in_use(&mut self.by_shape) {
            lists.push(key.widened(shape), id);
        }
        id
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The oldest message that `pattern` matches.
    #[inline]
    pub fn first(&mut self, pattern: Key) -> Option<usize> {
        if self.entries.is_empty() { None } else { self.lists(pattern.shape()).first(pattern) }
    }

    /// The message with exactly `key` that is `wanted`.
    pub fn find(&mut self, key: Key, wanted: impl Fn(&T) -> bool) -> Option<usize> {
        self.lists(0);
        self.by_shape[0].as_ref()?.find(key, |id| wanted(&self.entries[id].message))
    }

    pub fn get(&mut self, id: usize) -> &mut T {
        &mut self.entries[id].message
    }

    /// Keeps a message, but lets nothing match it.
    pub fn claim(&mut self, id: usize) {
        let entry = &mut self.entries[id];
        if entry.order.take().is_some() {
            for (shape, lists) in in_use(&mut self.by_shape) {
                lists.remove(entry.key.widened(shape), Some(id));
            }
        }
    }

    pub fn remove(&mut self, id: usize) -> T {
        self.claim(id);
        self.entries.remove(id).message
    }

    fn lists(&mut self, shape: usize) -> &Lists {
        self.by_shape[shape].get_or_insert_with(|| {
            let mut waiting: Vec<_> =
                self.entries.iter().filter_map(|(id, entry)| Some((entry.order?, id))).collect();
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
        Self { entries: Slab::new(), by_shape: Default::default(), arrived: 0 }
    }
}

fn in_use(by_shape: &mut [Option<Lists>]) -> impl Iterator<Item = (usize, &mut Lists)> {
    by_shape.iter_mut().enumerate().filter_map(|(shape, lists)| Some((shape, lists.as_mut()?)))
}
