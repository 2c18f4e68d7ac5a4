//! Buffers that all sessions share, so that an idle peer holds none and a busy one allocates none.

use super::record::{HEADER, MAX_FRAME};

/// The most spare buffers of each kind: a full journal's worth.
const MAX_SPARE: usize = super::journal::MAX_BLOCKS;

/// Spare buffers. The last returned is the first reused, while it is still in the cache.
#[derive(Default)]
pub struct Pool {
    blocks: Vec<Block>,
    inputs: Vec<Box<[u8]>>,
}

/// Whole frames with their headers, in a buffer that has room for the longest.
pub struct Block {
    bytes: Box<[u8]>,
    len: usize,
}

impl Pool {
    /// The length of an input buffer.
    pub(super) const INPUT: usize = 2 * Block::CAPACITY;

    pub(super) fn take_block(&mut self) -> Block {
        self.blocks.pop().unwrap_or_default()
    }

    pub(super) fn return_block(&mut self, block: Block) {
        if self.blocks.len() < MAX_SPARE {
            self.blocks.push(Block { len: 0, ..block });
        }
    }

    pub(super) fn take_input(&mut self) -> Box<[u8]> {
        self.inputs.pop().unwrap_or_else(|| vec![0; Self::INPUT].into())
    }

    pub(super) fn return_input(&mut self, input: Box<[u8]>) {
        if self.inputs.len() < MAX_SPARE {
            self.inputs.push(input);
        }
    }
}

impl Block {
    pub const CAPACITY: usize = HEADER + MAX_FRAME;

    /// Empties the block, and lends the room for one frame of `len` bytes.
    pub fn draft(&mut self, len: usize) -> &mut [u8] {
        self.len = HEADER + len;
        &mut self.bytes[HEADER..self.len]
    }

    /// The frame that was [drafted](Self::draft).
    pub fn drafted(&self) -> &[u8] {
        &self.bytes[HEADER..self.len]
    }

    pub(super) fn set_header(&mut self, header: &[u8]) {
        self.bytes[..HEADER].copy_from_slice(header);
    }

    #[inline]
    pub(super) fn append(&mut self, bytes: &[u8]) {
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    #[inline]
    pub(super) fn filled(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl Default for Block {
    fn default() -> Self {
        Self { bytes: vec![0; Self::CAPACITY].into(), len: 0 }
    }
}
