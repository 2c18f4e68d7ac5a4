//! Packets, each of which is one active message: a prefix, and then what its kind says.
//!
//! The prefix is two little-endian words of four bytes: the sender's rank with the kind, and the packet's number. Between
//! jobs, the sender's job follows. UCX keeps no order, so each lane counts its packets.
//!
//! UCX's shared memory has room for 28 bytes in a message's first cache line, and a second line takes 40% longer. So
//! there, a short frame goes in a *compact* packet: one word with the rank and the low bits of the number, then those of
//! the frame's two header words that differ from the last such frame's, and then its payload.

use ferry_core::{FEW_WORDS, ProcessName};

/// The most bytes of a packet of one frame that are not that frame.
pub const OVERHEAD: usize = 16 + LENGTH;
const LENGTH: usize = size_of::<u32>();
const HAS_JOB: u32 = 4;
const IS_COMPACT: u32 = 8;
const RANK_SHIFT: u32 = 4;
const COMPACT_RANK_SHIFT: u32 = 12;
/// The longest payload of a compact packet, which then fills two cache lines.
pub const MOST_COMPACT: usize = 88;

/// Room for a compact packet.
pub type Compact = [u8; 20 + MOST_COMPACT];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Frames, each after its length.
    Frames,
    /// The header of a block, which the packet's number names.
    Offer,
    /// The number of an offer that will not be fetched, unless it has been.
    Withdrawal,
    /// Its sender's last packet.
    Goodbye,
    /// One frame, with a bit for each header word that it has.
    Compact(u8),
}

const KINDS: [Kind; 4] = [Kind::Frames, Kind::Offer, Kind::Withdrawal, Kind::Goodbye];

pub struct Packet<'a> {
    pub kind: Kind,
    pub rank: u32,
    /// Unless it is the receiver's.
    pub job: Option<u64>,
    number: u32,
    pub body: &'a [u8],
}

/// How a process names itself to one peer.
#[derive(Clone, Copy)]
pub struct Sender {
    word: u32,
    job: Option<u64>,
}

impl Sender {
    pub fn new(me: ProcessName, peer: ProcessName) -> Self {
        let job = (me.job != peer.job).then_some(me.job);
        Self { word: me.rank << RANK_SHIFT | job.map_or(0, |_| HAS_JOB), job }
    }

    /// Whether it fits a compact packet.
    pub fn is_compact(self) -> bool {
        self.job.is_none() && (self.word >> RANK_SHIFT).leading_zeros() >= COMPACT_RANK_SHIFT
    }

    /// Writes the start of a compact packet, and returns its length. `last` is the header of the one before.
    #[inline(always)]
    pub fn compact(self, packet: &mut Compact, number: u32, last: [u64; 2], header: [u64; 2]) -> usize {
        let mut word =
            self.word << (COMPACT_RANK_SHIFT - RANK_SHIFT) | (number & 0xff) << RANK_SHIFT | IS_COMPACT;
        let mut end = 4;
        for index in (0..2).filter(|&index| header[index] != last[index]) {
            packet[end..end + 8].copy_from_slice(&header[index].to_le_bytes());
            (word, end) = (word | 1 << index, end + 8);
        }
        packet[..4].copy_from_slice(&word.to_le_bytes());
        end
    }

    /// Makes `packet` one with no body and no number.
    #[inline(always)]
    pub fn begin(self, packet: &mut Vec<u8>, kind: Kind) {
        packet.clear();
        packet.extend_from_slice(
            &u64::from(self.word | KINDS.iter().position(|&it| it == kind).unwrap_or(0) as u32).to_le_bytes(),
        );
        if let Some(job) = self.job {
            packet.extend_from_slice(&job.to_le_bytes());
        }
    }
}

/// For any packet but a compact one.
#[inline(always)]
pub fn set_number(packet: &mut [u8], number: u32) {
    packet[4..8].copy_from_slice(&number.to_le_bytes());
}

/// Whether a packet has room for a frame of `len` bytes, if it may grow to `most`.
#[inline(always)]
pub fn has_room(packet: &[u8], len: usize, most: usize) -> bool {
    packet.len() + LENGTH + len <= most
}

/// Begins a frame, whose `len` bytes must follow.
#[inline(always)]
pub fn begin_frame(packet: &mut Vec<u8>, len: usize) {
    packet.extend_from_slice(&(len as u32).to_le_bytes());
}

/// The same, with the two `words` that come first.
#[inline(always)]
pub fn begin_headed_frame(packet: &mut Vec<u8>, words: [u64; 2], len: usize) {
    packet.reserve(LENGTH + len);
    begin_frame(packet, len);
    packet.extend_from_slice(&words[0].to_le_bytes());
    packet.extend_from_slice(&words[1].to_le_bytes());
}

impl<'a> Packet<'a> {
    #[inline(always)]
    pub fn parse(mut body: &'a [u8]) -> Option<Self> {
        if let Some(packet) = Self::parse_compact(body) {
            return Some(packet);
        }
        let word = u32::from_le_bytes(take(&mut body)?);
        let number = u32::from_le_bytes(take(&mut body)?);
        let job = if word & HAS_JOB != 0 { Some(u64::from_le_bytes(take(&mut body)?)) } else { None };
        let kind = KINDS[word as usize % 4];
        Some(Self { kind, rank: word >> RANK_SHIFT, job, number, body })
    }

    #[inline(always)]
    pub fn parse_compact(mut body: &'a [u8]) -> Option<Self> {
        let word = Some(u32::from_le_bytes(take(&mut body)?)).filter(|word| word & IS_COMPACT != 0)?;
        let (kind, number) = (Kind::Compact(word as u8 % 4), word >> RANK_SHIFT & 0xff);
        Some(Self { kind, rank: word >> COMPACT_RANK_SHIFT, job: None, number, body })
    }

    /// Whether it is the one that has `number`. Shared memory keeps its order, so a compact one needs few bits for that.
    #[inline(always)]
    pub fn is(&self, number: u32) -> bool {
        self.number == if let Kind::Compact(_) = self.kind { number & 0xff } else { number }
    }

    /// Writes a compact packet's frame over the last one's, and returns its length.
    #[inline(always)]
    pub fn expand(&self, words: u8, frame: &mut [u8; 16 + MOST_COMPACT]) -> Option<usize> {
        let mut rest = self.body;
        if words & 1 != 0 {
            frame[..8].copy_from_slice(&take::<8>(&mut rest)?);
        }
        if words & 2 != 0 {
            frame[8..16].copy_from_slice(&take::<8>(&mut rest)?);
        }
        copy_payload(rest, frame[16..].get_mut(..rest.len())?);
        Some(16 + rest.len())
    }

    #[inline(always)]
    pub fn frames(&self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.body;
        std::iter::from_fn(move || {
            let len = u32::from_le_bytes(take(&mut rest)?);
            rest.split_off(..len as usize)
        })
    }
}

/// Copies that of a compact packet with no call.
#[inline(always)]
pub fn copy_payload(from: &[u8], to: &mut [u8]) {
    if from.len() <= FEW_WORDS {
        return ferry_core::copy_slice(from, to);
    }
    let last = from.len() - 32;
    to[..FEW_WORDS].copy_from_slice(&from[..FEW_WORDS]);
    to[last..][..32].copy_from_slice(&from[last..]);
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}
