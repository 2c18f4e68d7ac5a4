//! The wire format: little-endian 64-bit words, then any payload.
//!
//! The first word holds the frame's kind in its low half and returned credit in its high half.

use ferry_core::btl::Ticket;

use crate::matching::Key;

/// The length of a [`Header::Short`].
pub const SHORT_LEN: usize = 24;
/// The length of a [`Header::Sync`].
pub const SYNC_LEN: usize = 32;
const MAX_LEN: usize = 72;

/// What a frame means. `send` and `receive` are each side's own name for a rendezvous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// The payload is a whole message.
    Short { key: Key },
    /// The payload starts a message of `len` bytes. No other message starts before it ends.
    Begin { key: Key, len: u64 },
    /// The payload continues that message.
    More,
    /// The payload is a whole message, whose sender waits for `Fin`.
    Sync { key: Key, send: u64 },
    /// Request to send: a message whose data is still with its sender.
    Rts { key: Key, send: u64, len: u64 },
    /// The same, and the transport can fetch the data.
    RtsTicket { key: Key, send: u64, len: u64, ticket: Ticket },
    /// Clear to send: asks for the first `len` bytes of that message.
    Cts { send: u64, receive: u64, len: u64 },
    /// The payload is the next part of what was cleared.
    Data { receive: u64 },
    /// The message is matched, and nothing more is needed from its sender.
    Fin { send: u64 },
    /// Asks that a message be dropped if it is not matched yet.
    Retract { key: Key, send: u64 },
    /// It was dropped.
    Retracted { send: u64 },
    /// Carries nothing but its credit.
    Credit,
    /// The RTS of a message that would have been a `Short` if its sender had had the credit. The payload
    /// is all of a tiny one, or else nothing.
    Deferred { key: Key, send: u64, len: u64 },
    /// Pays for a deferred message, whose sender then wants no answer. The payload is what was left out.
    Supply { send: u64, len: u64 },
}

/// A header's bytes.
pub struct Encoded {
    bytes: [u8; MAX_LEN],
    len: usize,
}

impl Header {
    #[inline(always)]
    pub fn encode(self, credit: u32) -> Encoded {
        let first = |kind: u64| kind | u64::from(credit) << 32;
        let who = |key: Key| u64::from(key.source as u32) | u64::from(key.tag as u32) << 32;
        match self {
            Self::Short { key } => Encoded::of([first(0), key.context, who(key)]),
            Self::Begin { key, len } => Encoded::of([first(1), key.context, who(key), len]),
            Self::More => Encoded::of([first(2)]),
            Self::Sync { key, send } => Encoded::of([first(3), key.context, who(key), send]),
            Self::Rts { key, send, len } => Encoded::of([first(4), key.context, who(key), send, len]),
            Self::RtsTicket { key, send, len, ticket: Ticket([a, b, c, d]) } => {
                Encoded::of([first(5), key.context, who(key), send, len, a, b, c, d])
            }
            Self::Cts { send, receive, len } => Encoded::of([first(6), send, receive, len]),
            Self::Data { receive } => Encoded::of([first(7), receive]),
            Self::Fin { send } => Encoded::of([first(8), send]),
            Self::Retract { key, send } => Encoded::of([first(9), key.context, who(key), send]),
            Self::Retracted { send } => Encoded::of([first(10), send]),
            Self::Credit => Encoded::of([first(11)]),
            Self::Deferred { key, send, len } => Encoded::of([first(12), key.context, who(key), send, len]),
            Self::Supply { send, len } => Encoded::of([first(13), send, len]),
        }
    }

    /// Splits a frame into its header, its credit and its payload, unless it is malformed.
    #[inline(always)]
    pub fn decode(frame: &[u8]) -> Option<(Self, u32, &[u8])> {
        let mut rest = Words(frame);
        let first = rest.word()?;
        let header = match first as u32 {
            0 => Self::Short { key: rest.key()? },
            1 => Self::Begin { key: rest.key()?, len: rest.word()? },
            2 => Self::More,
            3 => Self::Sync { key: rest.key()?, send: rest.word()? },
            4 => Self::Rts { key: rest.key()?, send: rest.word()?, len: rest.word()? },
            5 => Self::RtsTicket {
                key: rest.key()?,
                send: rest.word()?,
                len: rest.word()?,
                ticket: rest.ticket()?,
            },
            6 => Self::Cts { send: rest.word()?, receive: rest.word()?, len: rest.word()? },
            7 => Self::Data { receive: rest.word()? },
            8 => Self::Fin { send: rest.word()? },
            9 => Self::Retract { key: rest.key()?, send: rest.word()? },
            10 => Self::Retracted { send: rest.word()? },
            11 => Self::Credit,
            12 => Self::Deferred { key: rest.key()?, send: rest.word()?, len: rest.word()? },
            13 => Self::Supply { send: rest.word()?, len: rest.word()? },
            _ => return None,
        };
        Some((header, (first >> 32) as u32, rest.0))
    }

    /// [`encode`](Self::encode) for the commonest frame alone.
    #[inline(always)]
    pub fn encode_short(key: Key, credit: u32) -> [u8; SHORT_LEN] {
        let encoded = Self::Short { key }.encode(credit);
        *encoded.bytes.first_chunk().expect("no header is shorter")
    }

    /// [`decode`](Self::decode) for the commonest frame alone.
    #[inline(always)]
    pub fn decode_short(frame: &[u8]) -> Option<(Key, u32, &[u8])> {
        if frame.len() < SHORT_LEN {
            return None;
        }
        let mut rest = Words(frame);
        let first = rest.word().filter(|&first| first as u32 == 0)?;
        Some((rest.key()?, (first >> 32) as u32, rest.0))
    }
}

impl Encoded {
    #[inline(always)]
    fn of<const N: usize>(words: [u64; N]) -> Self {
        let mut bytes = [0; MAX_LEN];
        for (place, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            *place = word.to_le_bytes();
        }
        Self { bytes, len: N * 8 }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

struct Words<'a>(&'a [u8]);

impl Words<'_> {
    #[inline(always)]
    fn word(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }

    #[inline(always)]
    fn key(&mut self) -> Option<Key> {
        let (context, who) = (self.word()?, self.word()?);
        Some(Key { context, source: who as i32, tag: (who >> 32) as i32 })
    }

    fn ticket(&mut self) -> Option<Ticket> {
        Some(Ticket([self.word()?, self.word()?, self.word()?, self.word()?]))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_byte_order_is_fixed() {
        let key = Key { context: 0x0102, source: 3, tag: 4 };
        let expected =
            [[0, 0, 0, 0, 9, 0, 0, 0], [2, 1, 0, 0, 0, 0, 0, 0], [3, 0, 0, 0, 4, 0, 0, 0]].concat();
        assert_eq!(Header::Short { key }.encode(9).bytes(), expected);
        assert_eq!(expected.len(), SHORT_LEN);
        assert_eq!(Header::Sync { key, send: 0 }.encode(0).bytes().len(), SYNC_LEN);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_are_refused_or_encode_back(kind in 0u32..16, rest in prop::collection::vec(any::<u8>(), 0..90)) {
            let frame = [&kind.to_le_bytes()[..], &rest].concat();
            match Header::decode(&frame) {
                Some((header, credit, payload)) => {
                    prop_assert_eq!(&[header.encode(credit).bytes(), payload].concat(), &frame);
                    let short = if let Header::Short { key } = header { Some((key, credit, payload)) } else { None };
                    prop_assert_eq!(Header::decode_short(&frame), short);
                }
                None => prop_assert!(kind > 13 || frame.len() < MAX_LEN),
            }
        }
    }
}
