//! A rank's record of which of its posts lie where, and who may still be reading them.

use std::cell::Cell;
use std::ops::Range;

use ferry_sys::cache::LINE;

use super::memory::{CELLS, SLOTS};

/// The ring is taken back in this many parts.
const PARTS: usize = 32;
/// The ring is only used as far as holds this many of its longest post, so short posts take little memory. With 8 in
/// place of 128, long copies between two cores of one cache took a third longer.
const POSTS_IN_RING: usize = 64;

/// The ranks that may read a post.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Readers {
    #[default]
    All,
    /// `count` ranks that are spread evenly over the `width` from `first` on.
    Spread { first: u16, width: u16, count: u16 },
    /// The first rank of each term at the top level.
    Leaders,
    /// The destinations in the communicator's topology.
    Neighbors,
}

impl Readers {
    #[inline(always)]
    pub fn one(rank: usize) -> Self {
        Self::run(rank..rank + 1)
    }

    #[inline(always)]
    pub fn run(ranks: Range<usize>) -> Self {
        Self::spaced(ranks.start, 1, ranks.end - ranks.start)
    }

    #[inline(always)]
    pub fn spaced(first: usize, stride: usize, count: usize) -> Self {
        Self::Spread { first: first as u16, width: (stride * count) as u16, count: count as u16 }
    }
}

/// The last use of some memory.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub stamp: u64,
    pub readers: Readers,
}

pub struct Space {
    pub cells: [Cell<Use>; CELLS],
    parts: [Cell<Use>; PARTS],
    part: usize,
    /// Where the last post in the ring ended.
    head: Cell<usize>,
    /// How much of the ring is in use. It never shrinks, so a post never waits for the few just before it.
    limit: Cell<usize>,
}

impl Space {
    pub fn new(slot: usize) -> Self {
        let part = slot * SLOTS / PARTS;
        let cells = std::array::from_fn(|_| Cell::default());
        Self { cells, parts: Default::default(), part, head: 0.into(), limit: 0.into() }
    }

    /// Brings enough of the ring into use for posts of `len` bytes, and says how much that is if it is more than before.
    #[inline]
    pub fn widen(&self, len: usize) -> Option<usize> {
        let limit = (2 * self.part + POSTS_IN_RING * len).min(PARTS * self.part);
        (limit > self.limit.get()).then(|| self.limit.set(limit)).map(|()| limit)
    }

    /// Where in the ring a post of `len` bytes goes next, and the uses that must be over first.
    #[inline]
    pub fn find(&self, len: usize) -> (usize, &[Cell<Use>]) {
        let start = Some(self.head.get()).filter(|head| head + len <= self.limit.get()).unwrap_or(0);
        (start, &self.parts[start.div_ceil(self.part)..(start + len).div_ceil(self.part)])
    }

    /// Takes what was found.
    #[inline]
    pub fn take(&self, start: usize, len: usize, new: Use) {
        for index in start / self.part..(start + len).div_ceil(self.part) {
            let is_shared = index * self.part < start && self.parts[index].get().readers != new.readers;
            self.parts[index].set(if is_shared { Use { readers: Readers::All, ..new } } else { new });
        }
        self.head.set((start + len).next_multiple_of(LINE));
    }

    /// Forgets every use.
    pub fn clear(&self) {
        self.cells.iter().chain(&self.parts).for_each(|used| used.set(Use::default()));
    }
}
