//! A first-in, first-out list of small numbers for each key.
//!
//! The keys that share a bucket share one list, which a search goes through from its oldest number. So a number is added
//! or taken out with no search, and a key needs no record of its own.

use std::hash::{BuildHasher, Hash};

use hashbrown::DefaultHashBuilder;

use super::Key;

const NONE: u32 = u32::MAX;
/// This many neighbouring numbers get neighbouring buckets.
const RUN: u32 = 8;
/// Fewer would soon put two keys in one bucket, of which one may have a long list.
const LEAST_BUCKETS: usize = 1 << 10;

/// Each number is in at most one list.
#[derive(Default)]
pub struct Lists {
    /// A power of two of them, and twice as many as there are links.
    buckets: Vec<Ends>,
    /// By number.
    links: Vec<Link>,
    hasher: DefaultHashBuilder,
}

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy, Default)]
struct Link {
    key: Key,
    before: u32,
    after: u32,
}

impl Lists {
    #[inline(always)]
    pub fn push(&mut self, key: Key, id: usize) {
        if id >= self.links.len() {
            self.grow(id);
        }
        let bucket = self.bucket(key);
        let ends = &mut self.buckets[bucket];
        let before = std::mem::replace(&mut ends.last, id as u32);
        self.links[id] = Link { key, before, after: NONE };
        *self.links.get_mut(before as usize).map_or(&mut ends.first, |link| &mut link.after) = id as u32;
    }

    #[inline(always)]
    pub fn first(&self, key: Key) -> Option<usize> {
        self.first_in(self.bucket(key), key)
    }

    /// Takes `id`, or with `None` the first, out of the list of `key`.
    #[inline(always)]
    pub fn remove(&mut self, key: Key, id: Option<usize>) -> Option<usize> {
        let bucket = self.bucket(key);
        let id = id.or_else(|| self.first_in(bucket, key))?;
        let (Link { before, after, .. }, ends) = (self.links[id], &mut self.buckets[bucket]);
        *self.links.get_mut(before as usize).map_or(&mut ends.first, |link| &mut link.after) = after;
        *self.links.get_mut(after as usize).map_or(&mut ends.last, |link| &mut link.before) = before;
        Some(id)
    }

    /// Searches a list from both ends, since programs undo things oldest first or newest first.
    pub fn find(&self, key: Key, wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let &Ends { mut first, mut last } = self.buckets.get(self.bucket(key))?;
        while first != NONE {
            let mut ids = [first as usize, last as usize].into_iter();
            if let Some(id) = ids.find(|&id| self.links[id].key == key && wanted(id)) {
                return Some(id);
            }
            (first, last) = (self.links[first as usize].after, self.links[last as usize].before);
        }
        None
    }

    #[inline(always)]
    fn first_in(&self, bucket: usize, key: Key) -> Option<usize> {
        let mut id = self.buckets.get(bucket)?.first as usize;
        while self.links.get(id)?.key != key {
            id = self.links[id].after as usize;
        }
        Some(id)
    }

    #[inline(always)]
    fn bucket(&self, key: Key) -> usize {
        let hash = hash_of_counted(&self.hasher, key.tag as u32, |run| Key { tag: run as i32, ..key });
        hash as u32 as usize & self.buckets.len().wrapping_sub(1)
    }

    /// Makes room for `id`.
    #[cold]
    fn grow(&mut self, id: usize) {
        let count = (2 * (id + 1)).next_power_of_two().max(LEAST_BUCKETS);
        self.links.resize(count / 2, Link::default());
        for Ends { first: mut id, .. } in
            std::mem::replace(&mut self.buckets, vec![Ends { first: NONE, last: NONE }; count])
        {
            while let Some(&Link { key, after, .. }) = self.links.get(id as usize) {
                self.push(key, id as usize);
                id = after;
            }
        }
    }
}

/// The hash of a key with a `number` that is counted up or down, as programs count their tags. A table of millions would
/// otherwise miss the cache for each. `key_with` gives the key with another number.
#[inline(always)]
pub fn hash_of_counted<K: Hash>(
    hasher: &DefaultHashBuilder,
    number: u32,
    key_with: impl FnOnce(u32) -> K,
) -> u64 {
    // A table takes the bucket from the low bits, and hashbrown's tells neighbours apart by the top seven.
    let place = u64::from(number % RUN);
    hasher.hash_one(key_with(number - number % RUN)).wrapping_add(place | place << 57)
}
