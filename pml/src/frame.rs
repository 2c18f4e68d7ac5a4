//! The wire format: little-endian 64-bit words, then any payload.
//!
//! The commonest frame, a whole message, starts with its source and tag, which are not negative. Any
//! other starts with a word that has the top bit set, and the frame's kind. A [`LONE`] synchronous message has
//! the header of the commonest, with the signs of both numbers set.

use ferry_core::btl::Ticket;

use crate::matching::Key;

/// The length of a [`Header::Short`].
pub const SHORT_LEN: usize = 16;
/// The length of a [`Header::Sync`].
pub const SYNC_LEN: usize = 32;
const MAX_LEN: usize = 72;
const NOT_SHORT: u64 = 1 << 63;
const IS_LONE: u64 = NOT_SHORT | 1 << 31;
/// The name that one [`Header::Sync`] at a time to each peer may have. It takes no room.
pub const LONE: u64 = u64::MAX;

/// What a frame means. `send` and `receive` are each side's own name for a rendezvous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// The payload is a whole message.
    Short { key: Key },
    /// The payload starts a message of `len` bytes. No other message starts before it ends.
    Begin { key: Key, len: u64 },
    /// The payload continues that message.
    More,
    /// The payload ends that message, whose sender then waits for `Fin`.
    SyncEnd { send: u64 },
    /// The payload is a whole message, whose sender waits for `Fin`.
    Sync { key: Key, send: u64 },
    /// Request to send: a message whose data is still with its sender.
    Rts { key: Key, send: u64, len: u64 },
    /// The same, and the transport can fetch the data.
    RtsTicket { key: Key, send: u64, len: u64, ticket: Ticket },
    /// The same, and the payload is an offer of device memory.
    RtsDirect { key: Key, send: u64, len: u64 },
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
    /// Gives back credit.
    Credit { amount: u64 },
    /// The RTS of a message that would have been a `Short` if its sender had had the credit. The payload
    /// is all of a tiny one, or else nothing.
    Deferred { key: Key, send: u64, len: u64 },
    /// Pays for a deferred message, whose sender then wants no answer. The payload is what was left out.
    Supply { send: u64, len: u64 },
    /// Asks that the next `count` long messages each have a `Begin` with no payload. Their receiver probes, and can then post
    /// its receive before the data comes.
    Announce { count: u64 },
}

/// A header's bytes.
pub struct Encoded {
    bytes: [u8; MAX_LEN],
    len: usize,
}

impl Header {
    #[inline(always)]
    pub fn encode(self) -> Encoded {
        let kind = |kind: u64| NOT_SHORT | kind;
        match self {
            Self::Short { key } => Encoded::of(key.words()),
            Self::Begin { key, len } => Encoded::of([kind(1), key.who(), key.context, len]),
            Self::More => Encoded::of([kind(2)]),
            Self::Sync { key, send: LONE } => Encoded::of(key.lone_words()),
            Self::Sync { key, send } => Encoded::of([kind(3), key.who(), key.context, send]),
            Self::Rts { key, send, len } => Encoded::of([kind(4), key.who(), key.context, send, len]),
            Self::RtsTicket { key, send, len, ticket: Ticket([a, b, c, d]) } => {
                Encoded::of([kind(5), key.who(), key.context, send, len, a, b, c, d])
            }
            Self::Cts { send, receive, len } => Encoded::of([kind(6), send, receive, len]),
            Self::Data { receive } => Encoded::of([kind(7), receive]),
            Self::Fin { send } => Encoded::of([kind(8), send]),
            Self::Retract { key, send } => Encoded::of([kind(9), key.who(), key.context, send]),
            Self::Retracted { send } => Encoded::of([kind(10), send]),
            Self::Credit { amount } => Encoded::of([kind(11), amount]),
            Self::Deferred { key, send, len } => Encoded::of([kind(12), key.who(), key.context, send, len]),
            Self::Supply { send, len } => Encoded::of([kind(13), send, len]),
            Self::SyncEnd { send } => Encoded::of([kind(14), send]),
            Self::Announce { count } => Encoded::of([kind(16), count]),
            Self::RtsDirect { key, send, len } => Encoded::of([kind(15), key.who(), key.context, send, len]),
        }
    }

    /// The same for one that is two words long.
    #[inline(always)]
    pub fn words(self) -> [u64; 2] {
        let Encoded { bytes, len } = self.encode();
        assert!(len == SHORT_LEN);
        [0, 1].map(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
    }

    /// Splits a frame into its header and its payload, unless it is malformed.
    #[inline(always)]
    pub fn decode(frame: &[u8]) -> Option<(Self, &[u8])> {
        if let Some((key, payload)) = Self::decode_short(frame) {
            return Some((Self::Short { key }, payload));
        }
        if let Some((key, payload)) = Self::decode_lone(frame) {
            return Some((Self::Sync { key, send: LONE }, payload));
        }
        let mut rest = Words(frame);
        let header = match rest.word()? ^ NOT_SHORT {
            1 => Self::Begin { key: rest.key()?, len: rest.word()? },
            2 => Self::More,
            3 => Self::Sync { key: rest.key()?, send: rest.word().filter(|&send| send != LONE)? },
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
            11 => Self::Credit { amount: rest.word()? },
            12 => Self::Deferred { key: rest.key()?, send: rest.word()?, len: rest.word()? },
            13 => Self::Supply { send: rest.word()?, len: rest.word()? },
            14 => Self::SyncEnd { send: rest.word()? },
            15 => Self::RtsDirect { key: rest.key()?, send: rest.word()?, len: rest.word()? },
            16 => Self::Announce { count: rest.word()? },
            _ => return None,
        };
        Some((header, rest.0))
    }

    /// [`decode`](Self::decode) for the commonest frame alone.
    #[inline(always)]
    pub fn decode_short(frame: &[u8]) -> Option<(Key, &[u8])> {
        let (header, payload) = frame.split_at_checked(SHORT_LEN)?;
        Some((Words(header).key().filter(|key| key.tag >= 0)?, payload))
    }

    /// The same for [`More`](Self::More).
    #[inline(always)]
    pub fn decode_more(frame: &[u8]) -> Option<&[u8]> {
        frame.strip_prefix(Self::More.encode().bytes())
    }

    /// The same for a [`LONE`] message.
    #[inline(always)]
    pub fn decode_lone(frame: &[u8]) -> Option<(Key, &[u8])> {
        let (header, payload) = frame.split_at_checked(SHORT_LEN)?;
        let Key { context, source, tag } = Words(header).key().filter(|key| key.source & key.tag < 0)?;
        Some((Key { context, source: source ^ i32::MIN, tag: tag ^ i32::MIN }, payload))
    }
}

impl Key {
    /// The header of a [`Header::Short`].
    #[inline(always)]
    pub fn words(self) -> [u64; 2] {
        [self.who(), self.context]
    }

    /// That of a [`LONE`] message.
    #[inline(always)]
    pub fn lone_words(self) -> [u64; 2] {
        [self.who() | IS_LONE, self.context]
    }

    #[inline(always)]
    fn who(self) -> u64 {
        u64::from(self.source as u32) | u64::from(self.tag as u32) << 32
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
        let (who, context) = (self.word()?, self.word()?);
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
        let expected = [[3, 0, 0, 0, 4, 0, 0, 0], [2, 1, 0, 0, 0, 0, 0, 0]].concat();
        assert_eq!(Header::Short { key }.encode().bytes(), expected);
        assert_eq!(expected.len(), SHORT_LEN);
        assert_eq!(Header::Sync { key, send: 0 }.encode().bytes().len(), SYNC_LEN);
    }

    #[test]
    fn a_lone_message_keeps_any_source_and_tag() {
        for (source, tag) in [(0, 0), (8, 0), (i32::MAX, i32::MAX)] {
            let header = Header::Sync { key: Key { context: u64::MAX, source, tag }, send: LONE };
            assert_eq!(header.encode().bytes().len(), SHORT_LEN);
            assert_eq!(Header::decode(header.encode().bytes()), Some((header, &[][..])));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_are_refused_or_encode_back(kind in 0u64..18, short: bool, rest in prop::collection::vec(any::<u8>(), 0..90)) {
            let frame = [&(if short { kind } else { NOT_SHORT | kind }).to_le_bytes()[..], &rest].concat();
            match Header::decode(&frame) {
                Some((header, payload)) => {
                    prop_assert_eq!(&[header.encode().bytes(), payload].concat(), &frame);
                    prop_assert_eq!(matches!(header, Header::Short { .. }), short);
                }
                None => prop_assert!(frame.len() < MAX_LEN || !(short || (1..=16).contains(&kind))),
            }
        }
    }
}
