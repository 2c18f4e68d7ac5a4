//! The pieces of one lane's fetches, which either side may claim.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::cpu::Padded;

/// A queue of pieces, numbered from zero. Only the receiver posts.
#[derive(Default)]
#[repr(C)]
pub struct Board {
    closed: Padded<AtomicBool>,
    sender_waits: Padded<AtomicBool>,
    counts: Padded<Counts>,
    notices: [Notice; Self::CAPACITY as usize],
}

#[derive(Default)]
#[repr(C)]
struct Counts {
    posted: AtomicU64,
    claimed: AtomicU64,
}

#[derive(Default)]
#[repr(C)]
struct Notice {
    source: AtomicU64,
    target: AtomicU64,
    len: AtomicU32,
    state: AtomicU32,
}

/// Bytes to copy from an address of the sender's to one of the receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub source: u64,
    pub target: u64,
    pub len: u32,
}

const UNSETTLED: u32 = 0;
const COPIED: u32 = 1;
const FAILED: u32 = 2;

impl Board {
    /// How many pieces may be posted past the oldest whose outcome the receiver has yet to see.
    pub const CAPACITY: u64 = 32;

    /// Tells the sender to make no more offers.
    pub fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// Says whether the sender has had nothing to do but wait since its last offer.
    pub fn set_sender_waits(&self, waits: bool) {
        if self.sender_waits() != waits {
            self.sender_waits.store(waits, Relaxed);
        }
    }

    pub fn sender_waits(&self) -> bool {
        self.sender_waits.load(Relaxed)
    }

    /// The number of the next piece to be posted.
    pub fn posted(&self) -> u64 {
        self.counts.posted.load(Acquire)
    }

    pub fn post(&self, number: u64, piece: Piece) {
        let notice = self.notice(number);
        notice.source.store(piece.source, Relaxed);
        notice.target.store(piece.target, Relaxed);
        notice.len.store(piece.len, Relaxed);
        notice.state.store(UNSETTLED, Relaxed);
        self.counts.posted.store(number + 1, Release);
    }

    pub fn has_unclaimed(&self) -> bool {
        self.counts.claimed.load(Relaxed) < self.posted()
    }

    /// Takes the next piece, which the caller must then settle.
    pub fn claim(&self) -> Option<(u64, Piece)> {
        let next = |claimed| (claimed < self.posted()).then_some(claimed + 1);
        let number = self.counts.claimed.fetch_update(Relaxed, Relaxed, next).ok()?;
        Some((number, self.piece(number)))
    }

    pub fn piece(&self, number: u64) -> Piece {
        let Notice { source, target, len, .. } = self.notice(number);
        Piece { source: source.load(Relaxed), target: target.load(Relaxed), len: len.load(Relaxed) }
    }

    pub fn settle(&self, number: u64, copied: bool) {
        self.notice(number).state.store(if copied { COPIED } else { FAILED }, Release);
    }

    /// Whether a piece was copied, once it is settled.
    pub fn outcome(&self, number: u64) -> Option<bool> {
        let state = self.notice(number).state.load(Acquire);
        (state != UNSETTLED).then_some(state == COPIED)
    }

    fn notice(&self, number: u64) -> &Notice {
        &self.notices[(number % Self::CAPACITY) as usize]
    }
}
