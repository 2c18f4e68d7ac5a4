//! What an origin asks of a target: little-endian words, the target's type map unless it is one
//! block, and then any operand.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Order {
    pub kind: Kind,
    /// The context of the window's communicator.
    pub window: u64,
    pub origin: i32,
    /// Of the answer or the data that goes with the order, or 0 if there is none.
    pub tag: i32,
    /// From the start of the window's memory: of the block, or else of the type's origin.
    pub offset: i64,
    /// Of the stream at the target.
    pub len: u64,
    pub op: u32,
    pub element: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    /// Answered, once all earlier orders are done, with whether any of them was out of range.
    #[default]
    Flush,
    Put,
    Get,
    Update,
    LockShared,
    LockExclusive,
    Unlock,
}

const KINDS: [Kind; 7] =
    [Kind::Flush, Kind::Put, Kind::Get, Kind::Update, Kind::LockShared, Kind::LockExclusive, Kind::Unlock];
const WORDS: usize = 6;

impl Order {
    pub fn encode(&self, map: &[u8]) -> Vec<u8> {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let words: [u64; WORDS] = [
            self.kind as u64 | (map.len() as u64) << 8,
            self.window,
            pair(self.origin as u32, self.tag as u32),
            self.offset as u64,
            self.len,
            pair(self.op, self.element),
        ];
        [words.map(u64::to_le_bytes).as_flattened(), map].concat()
    }

    /// The order, its type map and its operand.
    pub fn decode(bytes: &[u8]) -> Option<(Self, &[u8], &[u8])> {
        let words: &[[u8; 8]; WORDS] = bytes.as_chunks().0.first_chunk()?;
        let [first, window, who, offset, len, what] = words.map(u64::from_le_bytes);
        let (map, operand) = bytes[WORDS * 8..].split_at_checked((first >> 8) as usize)?;
        let (kind, origin, tag) = (*KINDS.get(first as u8 as usize)?, who as i32, (who >> 32) as i32);
        let order = Self {
            kind,
            window,
            origin,
            tag,
            offset: offset as i64,
            len,
            op: what as u32,
            element: (what >> 32) as u32,
        };
        Some((order, map, operand))
    }
}
