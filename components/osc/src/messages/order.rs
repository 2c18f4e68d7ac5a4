//! What an origin asks of a target: little-endian words, the target's type map unless it is one
//! block, and then any short operand. A message holds any number of orders.
//!
//! An answer is what the target had, or one byte if there is no such thing. It is empty if an
//! operation was outside the target's memory.

const WORDS: usize = 6;

#[derive(Clone, Copy, Default)]
pub struct Order {
    pub verb: Verb,
    /// Whether the origin waits for an answer.
    pub answered: bool,
    /// Whether the operand, or an update's answer, needs messages of its own.
    pub is_long: bool,
    /// Of the messages that go with the order. It is even.
    pub tag: i32,
    pub offset: isize,
    /// Of the target's stream.
    pub len: usize,
    pub operand_len: usize,
    /// An update's.
    pub code: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Verb {
    /// Answered once all earlier orders are done.
    #[default]
    Flush,
    Put,
    Get,
    Update,
    /// Later orders wait until the lock is held.
    LockShared,
    LockExclusive,
    /// A flush that also gives up the lock.
    Unlock,
    /// A flush that ends an epoch of `MPI_Win_start`, and has no answer.
    Complete,
    /// A flush with no answer, after which later orders wait until the target's own fence is over.
    Fence,
}

const VERBS: [Verb; 9] = {
    use Verb::*;
    [Flush, Put, Get, Update, LockShared, LockExclusive, Unlock, Complete, Fence]
};

impl Order {
    /// The length of the operand that follows it.
    pub fn inline_len(&self) -> usize {
        if self.is_long { 0 } else { self.operand_len }
    }

    /// Appends it to `bytes`, with room after it for a short operand.
    pub fn encode(&self, map: &[u8], bytes: &mut Vec<u8>) {
        let flags = u64::from(self.answered) << 8 | u64::from(self.is_long) << 9;
        let words: [u64; WORDS] = [
            self.verb as u64 | flags | (self.tag as u64) << 32,
            self.offset as u64,
            self.len as u64,
            self.operand_len as u64,
            self.code,
            map.len() as u64,
        ];
        // A flush is likely to follow.
        bytes.reserve(2 * size_of_val(&words) + map.len() + self.inline_len());
        bytes.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
        bytes.extend_from_slice(map);
    }

    /// Takes an order, its type map and its short operand from the start of `bytes`.
    pub fn decode<'a>(bytes: &mut &'a [u8]) -> Option<(Self, &'a [u8], &'a [u8])> {
        let words: &[[u8; 8]; WORDS] = bytes.split_off(..8 * WORDS)?.as_chunks().0.first_chunk()?;
        let [first, offset, len, operand_len, code, map_len] = words.map(u64::from_le_bytes);
        let order = Self {
            verb: *VERBS.get(first as u8 as usize)?,
            answered: first & 1 << 8 != 0,
            is_long: first & 1 << 9 != 0,
            tag: (first >> 32) as i32,
            offset: offset as isize,
            len: len as usize,
            operand_len: operand_len as usize,
            code,
        };
        Some((order, bytes.split_off(..map_len as usize)?, bytes.split_off(..order.inline_len())?))
    }
}
