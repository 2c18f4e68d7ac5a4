//! The records that follow the handshake on a link.
//!
//! Each starts with 16 little-endian bytes: a kind (4), a length (4) and a value (8).

/// The longest frame: 64 KiB, and room for the messaging layer's header.
pub const MAX_FRAME: usize = (64 << 10) + 64;

/// The most bulk data in one record, and so the most that a frame queues behind.
pub const MAX_CHUNK: usize = 1 << 20;

/// The length of a record's fixed part.
pub const HEADER: usize = 16;

/// The longest encoded [`Record`].
pub const MAX_ENCODED: usize = HEADER + 16;

/// A record, without the data that follows it. A position counts the bytes of all earlier frames
/// in one direction, with their headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    /// A frame of `len` bytes follows. It acknowledges as [`Record::Ack`] does.
    Frame { len: usize, received: u64 },
    /// All frames before this position have arrived.
    Ack { received: u64 },
    /// The next frame on this link has this position.
    Resume { position: u64 },
    /// Asks for part of an offer, to be sent on this link after the parts asked for earlier.
    Pull(Span),
    /// The next `len` bytes of the oldest unanswered pull follow.
    Chunk { len: usize },
    /// The sender awaits nothing more, and will close once its frames are acknowledged.
    Bye,
}

/// Part of an offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub offer: u64,
    pub offset: u64,
    pub len: u64,
}

/// Something that no correct peer sends.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("a record of kind {kind} and length {len}")]
    Malformed { kind: u32, len: usize },
    #[error("a frame out of sequence")]
    Sequence,
    #[error("an acknowledgement of frames that were never sent")]
    Ack,
    #[error("bulk data that was not asked for")]
    Chunk,
    #[error("a request for more than was offered")]
    Pull,
}

const FRAME: u32 = 1;
const ACK: u32 = 2;
const RESUME: u32 = 3;
const PULL: u32 = 4;
const CHUNK: u32 = 5;
const BYE: u32 = 6;

impl Record {
    /// Reads the record at the start of `bytes`, or returns `None` if it is not all there.
    #[inline]
    pub fn decode(bytes: &[u8]) -> Result<Option<Self>, Violation> {
        let word = |index: usize| Some(u64::from_le_bytes(*bytes.get(8 * index..)?.first_chunk()?));
        let (Some(first), Some(value)) = (word(0), word(1)) else { return Ok(None) };
        Ok(match (first as u32, (first >> 32) as usize) {
            (FRAME, len @ ..=MAX_FRAME) => Some(Self::Frame { len, received: value }),
            (ACK, 0) => Some(Self::Ack { received: value }),
            (RESUME, 0) => Some(Self::Resume { position: value }),
            (PULL, 0) => {
                word(2).zip(word(3)).map(|(offset, len)| Self::Pull(Span { offer: value, offset, len }))
            }
            (CHUNK, len @ 1..=MAX_CHUNK) => Some(Self::Chunk { len }),
            (BYE, 0) => Some(Self::Bye),
            (kind, len) => return Err(Violation::Malformed { kind, len }),
        })
    }

    /// The record, in the first [`encoded_len`](Self::encoded_len) bytes.
    #[inline]
    pub fn encode(self) -> [u8; MAX_ENCODED] {
        let first = |kind: u32, len: usize| u64::from(kind) | (len as u64) << 32;
        let words = match self {
            Self::Frame { len, received } => [first(FRAME, len), received, 0, 0],
            Self::Ack { received } => [first(ACK, 0), received, 0, 0],
            Self::Resume { position } => [first(RESUME, 0), position, 0, 0],
            Self::Pull(span) => [first(PULL, 0), span.offer, span.offset, span.len],
            Self::Chunk { len } => [first(CHUNK, len), 0, 0, 0],
            Self::Bye => [first(BYE, 0), 0, 0, 0],
        };
        zerocopy::transmute!(words.map(u64::to_le_bytes))
    }

    #[inline]
    pub fn encoded_len(self) -> usize {
        if matches!(self, Self::Pull(_)) { MAX_ENCODED } else { HEADER }
    }
}

impl Span {
    /// Removes and returns the first `most` bytes, or all if there are fewer.
    pub fn split_off_front(&mut self, most: usize) -> Self {
        let front = Self { len: self.len.min(most as u64), ..*self };
        self.offset += front.len;
        self.len -= front.len;
        front
    }
}
