//! Packets, each of which is one active message: a prefix, and then what its kind says.
//!
//! The prefix is two little-endian words of four bytes: the sender's rank with the kind, and the packet's number. Between
//! jobs, the sender's job follows. UCX keeps no order, so each lane counts its packets.

use ferry_core::ProcessName;

/// The most bytes of a packet of one frame that are not that frame.
pub const OVERHEAD: usize = 16 + LENGTH;
const LENGTH: usize = size_of::<u32>();
const HAS_JOB: u32 = 4;
const RANK_SHIFT: u32 = 3;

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
}

pub struct Packet<'a> {
    pub kind: Kind,
    pub rank: u32,
    /// Unless it is the receiver's.
    pub job: Option<u64>,
    pub number: u32,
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

    /// Makes `packet` one with no body and no number.
    #[inline(always)]
    pub fn begin(self, packet: &mut Vec<u8>, kind: Kind) {
        packet.clear();
        packet.extend_from_slice(&u64::from(self.word | kind as u32).to_le_bytes());
        if let Some(job) = self.job {
            packet.extend_from_slice(&job.to_le_bytes());
        }
    }
}

#[inline(always)]
pub fn set_number(packet: &mut [u8], number: u32) {
    packet[4..8].copy_from_slice(&number.to_le_bytes());
}

/// Whether a packet has room for a frame of `len` bytes, if it may grow to `most`.
#[inline(always)]
pub fn has_room(packet: &[u8], len: usize, most: usize) -> bool {
    packet.len() + LENGTH + len <= most
}

#[inline(always)]
pub fn append(packet: &mut Vec<u8>, header: &[u8], payload: &[u8]) {
    packet.extend_from_slice(&((header.len() + payload.len()) as u32).to_le_bytes());
    packet.extend_from_slice(header);
    packet.extend_from_slice(payload);
}

impl<'a> Packet<'a> {
    #[inline(always)]
    pub fn parse(mut body: &'a [u8]) -> Option<Self> {
        let (word, number) = (u32::from_le_bytes(take(&mut body)?), u32::from_le_bytes(take(&mut body)?));
        let job = if word & HAS_JOB != 0 { Some(u64::from_le_bytes(take(&mut body)?)) } else { None };
        let kind = [Kind::Frames, Kind::Offer, Kind::Withdrawal, Kind::Goodbye][word as usize % 4];
        Some(Self { kind, rank: word >> RANK_SHIFT, job, number, body })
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

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}
