//! A first-in, first-out list of small numbers for each key.

use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::Key;

const NONE: u32 = u32::MAX;
/// This many neighbouring numbers get neighbouring buckets.
const RUN: u32 = 8;

/// Each number is in at most one list. Programs often have one key at a time, which is not hashed.
#[derive(Default)]
pub struct Lists {
    only: Option<(Key, Ends)>,
    /// Never holds the key of `only`.
    others: HashTable<(Key, Ends)>,
    hasher: DefaultHashBuilder,
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy)]
struct Link {
    before: u32,
    after: u32,
}

impl Lists {
    #[inline(always)]
    pub fn push(&mut self, key: Key, id: usize) {
        let (alone, link) = (Ends { first: id as u32, last: id as u32 }, Link { before: NONE, after: NONE });
        match self.links.get_mut(id) {
            Some(place) => *place = link,
            None => self.links.resize(id + 1, link),
        }
        match &mut self.only {
            Some((only, ends)) if *only == key => ends.append(&mut self.links, id),
            None if self.others.is_empty() => self.only = Some((key, alone)),
            _ => self.push_hashed(key, id, alone),
        }
    }

    #[inline]
    pub fn first(&self, key: Key) -> Option<usize> {
        self.ends(key).map(|ends| ends.first as usize)
    }

    /// Takes `id`, or with `None` the first, out of the list of `key`.
    #[inline(always)]
    pub fn remove(&mut self, key: Key, id: Option<usize>) -> Option<usize> {
        match &mut self.only {
            Some((only, ends)) if *only == key => {
                let id = id.unwrap_or(ends.first as usize);
                if ends.unlink(&mut self.links, id) {
                    self.only = None;
                }
                Some(id)
            }
            _ if self.others.is_empty() => None,
            _ => self.remove_hashed(key, id),
        }
    }

    /// Searches a list from both ends, since programs undo things oldest first or newest first.
    pub fn find(&self, key: Key, wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let Ends { mut first, mut last } = self.ends(key)?;
        while first != NONE {
            if let Some(id) = [first as usize, last as usize].into_iter().find(|&id| wanted(id)) {
                return Some(id);
            }
            (first, last) = (self.links[first as usize].after, self.links[last as usize].before);
        }
        None
    }

    #[inline]
    fn ends(&self, key: Key) -> Option<Ends> {
        match self.only {
            Some((only, ends)) if only == key => Some(ends),
            _ => self.others.find(hash(&self.hasher, key), |it| it.0 == key).map(|it| it.1),
        }
    }

    #[inline]
    fn push_hashed(&mut self, key: Key, id: usize, alone: Ends) {
        let entry =
            self.others.entry(hash(&self.hasher, key), |it| it.0 == key, |it| hash(&self.hasher, it.0));
        entry.and_modify(|it| it.1.append(&mut self.links, id)).or_insert((key, alone));
    }

    #[inline]
    fn remove_hashed(&mut self, key: Key, id: Option<usize>) -> Option<usize> {
        let mut entry = self.others.find_entry(hash(&self.hasher, key), |it| it.0 == key).ok()?;
        let id = id.unwrap_or(entry.get().1.first as usize);
        if entry.get_mut().1.unlink(&mut self.links, id) {
            entry.remove();
        }
        Some(id)
    }
}

#[inline(always)]
fn hash(hasher: &DefaultHashBuilder, key: Key) -> u64 {
    hash_of_counted(hasher, key.tag as u32, |run| Key { tag: run as i32, ..key })
}

/// The hash of a key with a `number` that is counted up or down, as programs count their tags. A table of millions would
/// otherwise miss the cache for each. `key_with` gives the key with another number.
#[inline(always)]
pub fn hash_of_counted<K: Hash>(
    hasher: &DefaultHashBuilder,
    number: u32,
    key_with: impl FnOnce(u32) -> K,
) -> u64 {
    // The table takes the bucket from the low bits, and tells neighbours apart by the top seven.
    let place = u64::from(number % RUN);
    hasher.hash_one(key_with(number - number % RUN)).wrapping_add(place | place << 57)
}

impl Ends {
    #[inline(always)]
    fn append(&mut self, links: &mut [Link], id: usize) {
        links[id].before = self.last;
        links[self.last as usize].after = id as u32;
        self.last = id as u32;
    }

    /// Says whether that left the list empty.
    #[inline(always)]
    fn unlink(&mut self, links: &mut [Link], id: usize) -> bool {
        let Link { before, after } = links[id];
        *links.get_mut(before as usize).map_or(&mut self.first, |link| &mut link.after) = after;
        *links.get_mut(after as usize).map_or(&mut self.last, |link| &mut link.before) = before;
        self.first == NONE
    }
}
