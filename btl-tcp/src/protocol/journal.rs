//! The frames that a peer has not acknowledged. They are written from here, and again after a reset.

use std::collections::VecDeque;
use std::ops::Range;

use super::pool::{Block, Pool};

/// The most blocks in a journal: 4 MiB, several times what a 100 Gbit/s cluster link has in flight.
pub const MAX_BLOCKS: usize = 64;

/// A receiver with no frame of its own to send acknowledges after this many bytes.
pub const ACK_INTERVAL: u64 = 512 << 10;

/// The shortest drafted frame whose block is adopted rather than copied.
pub const MIN_ADOPTED: usize = Block::CAPACITY / 2;

// Any two neighbouring blocks hold `MIN_ADOPTED` bytes, so a full journal always earns an acknowledgement.
const _: () = assert!((MAX_BLOCKS / 2 - 1) * MIN_ADOPTED > ACK_INTERVAL as usize);

/// The frames from one position to another.
#[derive(Default)]
pub struct Journal {
    /// Each with the position of its first byte.
    blocks: VecDeque<(u64, Block)>,
    end: u64,
}

impl Journal {
    /// The position of the oldest frame kept.
    pub fn start(&self) -> u64 {
        self.blocks.front().map_or(self.end, |(start, _)| *start)
    }

    /// The position of the next frame.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn is_full(&self) -> bool {
        self.blocks.len() >= MAX_BLOCKS
    }

    /// Adds the record that `parts` make up.
    #[inline]
    pub fn append(&mut self, parts: [&[u8]; 3], pool: &mut Pool) {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        if self.blocks.back().is_none_or(|(_, block)| block.filled().len() + len > Block::CAPACITY) {
            self.blocks.push_back((self.end, pool.take_block()));
        }
        let last = self.blocks.len() - 1;
        parts.into_iter().for_each(|part| self.blocks[last].1.append(part));
        self.end += len as u64;
    }

    /// Adds the records in `block`.
    pub fn adopt(&mut self, block: Block) {
        let start = self.end;
        self.end += block.filled().len() as u64;
        self.blocks.push_back((start, block));
    }

    /// Frees the blocks that end at or before `position`.
    #[inline]
    pub fn trim(&mut self, position: u64, pool: &mut Pool) {
        let is_spent = |(start, block): &mut (u64, Block)| *start + block.filled().len() as u64 <= position;
        while let Some((_, block)) = self.blocks.pop_front_if(is_spent) {
            pool.return_block(block);
        }
    }

    /// Frees every block, and the room to list them.
    pub fn clear(&mut self, pool: &mut Pool) {
        self.trim(self.end, pool);
        self.blocks.shrink_to_fit();
    }

    /// The bytes in `range`, which must be kept.
    #[inline]
    pub fn slices(&self, range: Range<u64>) -> impl Iterator<Item = &[u8]> {
        let first = self.blocks.partition_point(|(start, _)| *start <= range.start) - 1;
        self.blocks.range(first..).take_while(move |(start, _)| *start < range.end).map(
            move |(start, block)| {
                let bytes = block.filled();
                &bytes[range.start.saturating_sub(*start) as usize
                    ..bytes.len().min((range.end - start) as usize)]
            },
        )
    }
}
