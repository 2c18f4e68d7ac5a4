//! Blocks that change hands on a board of two ranks, where each post has one reader.
//!
//! A rank that has read a post in such a block owns it, and makes a later post there. Those lines are then in its own
//! cache, so none has to be taken from the other's. A block whose post is never looked at is lost, which costs only speed.

use std::cell::{Cell, RefCell};

/// How many each rank starts with. A rank that only writes uses them up, and then posts in its ring.
pub const PER_RANK: usize = 16;

#[derive(Default)]
pub struct Spares {
    /// In the order in which they came.
    owned: RefCell<Vec<Owned>>,
    last_stamp: Cell<u64>,
}

struct Owned {
    block: usize,
    /// Of the post that it came with.
    len: usize,
    /// The mark from which it may be written.
    free_from: u64,
}

impl Spares {
    /// How many blocks a board of so many `ranks` has.
    pub fn count(ranks: usize) -> usize {
        if ranks == 2 { 2 * PER_RANK } else { 0 }
    }

    /// Goes back to the blocks that `rank` starts with.
    pub fn reset(&self, rank: usize, ranks: usize) {
        let blocks = (rank..Self::count(ranks)).step_by(2);
        self.owned.replace(blocks.map(|block| Owned { block, len: 0, free_from: 0 }).collect());
        self.last_stamp.set(0);
    }

    /// Takes over the block of the post with `stamp`, unless that has been done. Posts are looked at in order.
    pub fn give(&self, block: usize, len: usize, stamp: u64) {
        if stamp > self.last_stamp.get() {
            self.last_stamp.set(stamp);
            self.owned.borrow_mut().push(Owned { block, len, free_from: stamp + 1 });
        }
    }

    /// A block that a rank with this `mark` has finished reading: the last that came with `len` bytes, or else the last.
    #[inline]
    pub fn take(&self, len: usize, mark: impl Fn() -> u64) -> Option<usize> {
        let mut owned = self.owned.borrow_mut();
        let last = owned.iter().rposition(|it| mark() >= it.free_from)?;
        let alike = owned[..=last].iter().rposition(|it| it.len == len);
        Some(owned.remove(alike.unwrap_or(last)).block)
    }
}
