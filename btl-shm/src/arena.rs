//! The sender's record of which parts of a ring's data area are in use.

use std::collections::VecDeque;

use crate::cpu::LINE;

/// Hands out blocks in a circle. The circle starts small and widens with the traffic, so that a peer
/// which gets little touches few pages.
pub struct Arena {
    head: usize,
    circle: usize,
    widest: usize,
    /// The blocks in use, oldest first.
    blocks: VecDeque<Block>,
}

struct Block {
    frame: u64,
    start: usize,
}

impl Arena {
    /// The circle holds this many blocks, so that the receiver's count is seldom read, and so that long
    /// ones have left its second-level cache before they are written again, which halves their time.
    const BLOCKS_PER_LAP: usize = 128;

    pub fn new(widest: usize) -> Self {
        Self { head: 0, circle: 0, widest, blocks: VecDeque::with_capacity(Self::BLOCKS_PER_LAP + 1) }
    }

    /// Takes `len` bytes, which is not zero, for the frame numbered `frame`, and returns their offset.
    #[inline]
    pub fn take(&mut self, frame: u64, len: usize) -> Option<usize> {
        let len = len.next_multiple_of(LINE);
        self.circle = self.circle.max(self.widest.min(len * Self::BLOCKS_PER_LAP));
        let start = self.find(len)?;
        self.blocks.push_back(Block { frame, start });
        self.head = start + len;
        Some(start)
    }

    /// Where the next `len` bytes would be taken.
    #[inline]
    pub fn find(&self, len: usize) -> Option<usize> {
        let end = self.head + len;
        match self.blocks.front() {
            Some(oldest) if oldest.start >= self.head => (end <= oldest.start).then_some(self.head),
            _ if end <= self.circle => Some(self.head),
            oldest => (len <= oldest.map_or(self.circle, |oldest| oldest.start)).then_some(0),
        }
    }

    /// Frees the blocks of the first `frames` frames.
    pub fn free(&mut self, frames: u64) {
        while self.blocks.pop_front_if(|block| block.frame < frames).is_some() {}
    }

    /// Widens the circle, because it was full.
    pub fn widen(&mut self) {
        self.circle = self.widest.min(2 * self.circle);
    }
}
