//! What ranks publish, and the packets that they send.
//!
//! A packet is one libfabric message: a [`Prefix`], and then frames, each after its length. An empty
//! frame is its sender's goodbye. A packet with no frames is a receipt: only its prefix matters.

use ferry_core::ProcessName;
use ferry_core::btl::{Region, Ticket};
use serde::{Deserialize, Serialize};
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::fabric::{Buffer, Remote};

/// The bytes of a packet of one frame that are not that frame.
pub const OVERHEAD: usize = size_of::<Prefix>() + size_of::<U32>();

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Prefix {
    /// The receiver's [`ModexEntry::key`].
    pub key: U64,
    pub job: U64,
    pub rank: U32,
    /// Counts the packets, other than receipts, from one process to another. Providers match receives in order, but may
    /// complete a short one before a long one.
    pub number: U32,
    /// How many packets the sender has taken from the receiver.
    pub taken: U32,
    /// The number of the sender's latest probe, and of the latest that it has seen of the receiver's.
    pub asked: U16,
    pub answered: U16,
}

/// A rank's address.
#[derive(Serialize, Deserialize)]
pub struct ModexEntry {
    /// Known only to the job, so that strangers' messages are ignored.
    pub key: u64,
    /// What two ranks must have in common, in words.
    pub terms: String,
    pub rails: Vec<Rail>,
}

#[derive(Serialize, Deserialize)]
pub struct Rail {
    pub network: String,
    /// The endpoint's name.
    pub name: Vec<u8>,
}

/// What a ticket holds. The rails beyond the first are left out from the first whose address or key does not fit.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Offer {
    address: u64,
    key: u64,
    /// The sender's own number, times [`Offer::MOST_RAILS`], plus the number of other rails.
    index: u32,
    other_keys: [u32; Self::MOST_RAILS - 1],
}

impl Offer {
    pub const MOST_RAILS: usize = 4;

    /// There is none without a rail.
    pub fn encode(index: usize, mut rails: impl Iterator<Item = Remote>) -> Option<Ticket> {
        let Remote { address, key } = rails.next()?;
        let index = (index * Self::MOST_RAILS).try_into().ok()?;
        let mut offer = Self { address, key, index, other_keys: Default::default() };
        let keys =
            rails.map_while(|other| u32::try_from(other.key).ok().filter(|_| other.address == address));
        for (place, key) in offer.other_keys.iter_mut().zip(keys) {
            (*place, offer.index) = (key, offer.index + 1);
        }
        Some(Ticket(zerocopy::transmute!(offer)))
    }

    pub fn decode(ticket: &Ticket) -> Self {
        zerocopy::transmute!(ticket.0)
    }

    pub fn index(&self) -> usize {
        self.index as usize / Self::MOST_RAILS
    }

    /// The block's start on one of its sender's rails.
    pub fn remote(&self, rail: usize) -> Option<Remote> {
        let others = &self.other_keys[..self.index as usize % Self::MOST_RAILS];
        let key = if rail == 0 { self.key } else { (*others.get(rail - 1)?).into() };
        Some(Remote { address: self.address, key })
    }
}

impl Prefix {
    pub fn sender(&self) -> ProcessName {
        ProcessName { job: self.job.get(), rank: self.rank.get() }
    }

    pub fn write_into(&self, packet: &mut Buffer) {
        packet.bytes[..size_of::<Self>()].copy_from_slice(self.as_bytes());
    }
}

impl ModexEntry {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("it is plain data")
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok().filter(|entry: &Self| !entry.rails.is_empty())
    }
}

/// Makes `buffer` a packet with no frames.
pub fn empty(mut buffer: Buffer) -> Buffer {
    (buffer.len, buffer.borrowed) = (size_of::<Prefix>(), None);
    buffer
}

pub fn is_receipt(packet: &Buffer) -> bool {
    packet.len == size_of::<Prefix>()
}

/// Whether a frame may join those of a packet.
pub fn has_room(packet: &Buffer, len: usize) -> bool {
    !is_receipt(packet)
        && packet.borrowed.is_none()
        && packet.len + size_of::<U32>() + len <= packet.bytes.len()
}

/// Adds a frame to a packet that has room for it, and lends its bytes.
pub fn append(packet: &mut Buffer, len: usize) -> &mut [u8] {
    let (length, frame) = packet.bytes[packet.len..].split_at_mut(size_of::<U32>());
    length.copy_from_slice(U32::new(len as u32).as_bytes());
    packet.len += size_of::<U32>() + len;
    &mut frame[..len]
}

/// Ends a packet with a frame whose `payload` stays where it is.
pub fn append_borrowed(packet: &mut Buffer, header: &[u8], payload: Region) {
    append(packet, header.len() + payload.len)[..header.len()].copy_from_slice(header);
    (packet.len, packet.borrowed) = (packet.len - payload.len, Some(payload));
}

/// A packet's prefix and its frames.
pub fn parse(packet: &Buffer) -> Option<(&Prefix, impl Iterator<Item = &[u8]>)> {
    let (prefix, mut rest) = Prefix::ref_from_prefix(packet.bytes.get(..packet.len)?).ok()?;
    let frames = std::iter::from_fn(move || {
        let len = U32::read_from_bytes(rest.split_off(..size_of::<U32>())?).ok()?;
        rest.split_off(..len.get() as usize)
    });
    Some((prefix, frames))
}
