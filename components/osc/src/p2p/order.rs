//! What an origin asks of a target: little-endian words, the target's type map unless it is one
//! block, and then any short operand.
//!
//! An answer is what the target had, or one byte if there is no such thing. It is empty if an
//! operation was outside the target's memory.

const WORDS: usize = 6;

/// An operand of up to this many bytes travels inside its order.
pub const INLINE: usize = 4 << 10;

#[derive(Clone, Copy, Default)]
pub struct Order {
    pub verb: Verb,
    /// Whether the origin waits for an answer.
    pub answered: bool,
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
}

const VERBS: [Verb; 7] =
    [Verb::Flush, Verb::Put, Verb::Get, Verb::Update, Verb::LockShared, Verb::LockExclusive, Verb::Unlock];

impl Order {
    /// Whether the operand, or an update's answer, needs messages of its own.
    pub fn is_long(&self) -> bool {
        self.verb != Verb::Get && self.len > INLINE
    }

    /// There is room after it for a short operand.
    pub fn encode(&self, map: &[u8]) -> Vec<u8> {
        let first = self.verb as u64 | u64::from(self.answered) << 8 | (self.tag as u64) << 32;
        let words: [u64; WORDS] = [
            first,
            self.offset as u64,
            self.len as u64,
            self.operand_len as u64,
            self.code,
            map.len() as u64,
        ];
        let room = if self.is_long() { 0 } else { self.operand_len };
        let mut bytes = Vec::with_capacity(size_of_val(&words) + map.len() + room);
        bytes.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
        bytes.extend_from_slice(map);
        bytes
    }

    /// The order, its type map and its short operand.
    pub fn decode(bytes: &[u8]) -> Option<(Self, &[u8], &[u8])> {
        let words: &[[u8; 8]; WORDS] = bytes.as_chunks().0.first_chunk()?;
        let [first, offset, len, operand_len, code, map_len] = words.map(u64::from_le_bytes);
        let (map, operand) = bytes[size_of_val(words)..].split_at_checked(map_len as usize)?;
        let order = Self {
            verb: *VERBS.get(first as u8 as usize)?,
            answered: first & 1 << 8 != 0,
            tag: (first >> 32) as i32,
            offset: offset as isize,
            len: len as usize,
            operand_len: operand_len as usize,
            code,
        };
        Some((order, map, operand))
    }
}
