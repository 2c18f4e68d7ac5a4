//! How a board lies in its shared memory: the flags of each rank, then the ring of each, and then any spare blocks.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use ferry_core::coll::{ReadSpan, Span};
use ferry_sys::cache::{Distance, LINE, copy_past_caches, prefetch};
use ferry_sys::segment::Mapping;

use super::Spares;

/// How many posts a rank may have out at once. The tests have fewer, so that they soon use them again.
pub const CELLS: usize = if cfg!(feature = "simulated") { 32 } else { 64 };
/// The longest post that lies in its cell. Up to here, a post that follows its flag arrived in two thirds of the time
/// of one in the ring. An odd number of cache lines also spreads the cells over a cache's sets.
pub const INLINE: usize = 9 * 64 - 16;
/// A rank's ring holds this many of the longest posts.
pub const SLOTS: usize = 8;

/// One rank's mapping of a board.
pub struct Memory {
    mapping: Mapping,
    ranks: usize,
    ring: usize,
}

/// Where a post is announced. The flag and the start of a short post share a cache line.
#[repr(C, align(64))]
pub struct Cell {
    /// Which post it holds.
    pub stamp: AtomicU64,
    /// What the algorithm says of the post, such as the length of the whole call.
    pub label: AtomicU64,
    /// The post, or else a word with its place in the low half and its length in the high one.
    bytes: UnsafeCell<[u8; INLINE]>,
}

/// What others may ask of a rank. They seldom do, so it usually stays in the rank's own cache.
#[repr(C, align(2048))]
pub struct Status {
    /// How far it has come.
    pub mark: AtomicU64,
    pub bell: AtomicU64,
    /// For each thing that it may wait for, one more than the rank that is to ring its bell, or 0.
    pub asleep_on: [AtomicU32; 2],
    /// Whether some rank may be asleep on this one.
    pub has_sleepers: AtomicU32,
    /// The CPU on which it last waited, where ranks take turns on the cores. It has a line that is seldom written.
    pub cpu: Apart<AtomicU32>,
}

#[repr(align(128))]
pub struct Apart<T>(pub T);

/// Whole pages, which their rank touches first, so that they lie on its NUMA node.
#[repr(C, align(4096))]
struct Flags {
    cells: [Cell; CELLS],
    status: Status,
}

impl Memory {
    /// The bytes in a board whose longest post is `slot`.
    pub fn size(ranks: usize, slot: usize) -> usize {
        ranks * (size_of::<Flags>() + SLOTS * slot) + Spares::count(ranks) * slot
    }

    pub fn new(mapping: Mapping, ranks: usize, slot: usize) -> Self {
        assert!(mapping.size() == Self::size(ranks, slot));
        Self { mapping, ranks, ring: SLOTS * slot }
    }

    #[inline(always)]
    pub fn cell(&self, rank: usize, index: usize) -> &Cell {
        let cell = &self.flags(rank).cells[index % CELLS];
        touch(std::ptr::from_ref(cell).cast());
        cell
    }

    #[inline(always)]
    pub fn status(&self, rank: usize) -> &Status {
        let status = &self.flags(rank).status;
        touch(std::ptr::from_ref(status).cast());
        status
    }

    /// The ring of `rank`, from `offset` to its end.
    #[inline(always)]
    pub fn ring(&self, rank: usize, offset: usize) -> Span<'_> {
        assert!(rank < self.ranks && offset <= self.ring);
        let start = self.mapping.start().wrapping_add(self.ring_start(rank) + offset);
        touch(start);
        // SAFETY: the bytes are within the mapping, and no reference covers them.
        unsafe { Span::from_raw(start, self.ring - offset) }
    }

    /// A spare block, which holds the longest post.
    #[inline]
    pub fn block(&self, index: usize) -> Span<'_> {
        assert!(index < Spares::count(self.ranks));
        let len = self.ring / SLOTS;
        let start = self.mapping.start().wrapping_add(self.ring_start(self.ranks) + index * len);
        touch(start);
        // SAFETY: as for a ring.
        unsafe { Span::from_raw(start, len) }
    }

    /// Whether `room`, which lies in the board, is in a spare block.
    #[inline]
    pub fn is_spare(&self, room: Span<'_>) -> bool {
        room.start().addr() >= self.mapping.start().addr() + self.ring_start(self.ranks)
    }

    /// Gives the first `len` bytes of the ring of `rank` their pages.
    #[cold]
    pub fn prefault_ring(&self, rank: usize, len: usize) {
        self.mapping.prefault(self.ring_start(rank)..self.ring_start(rank) + len);
    }

    /// Takes back all of a rank's posts, and its mark.
    pub fn clear(&self, rank: usize) {
        let Flags { cells, status } = self.flags(rank);
        cells.iter().map(|cell| &cell.stamp).chain([&status.mark]).for_each(|word| word.store(0, Relaxed));
    }

    #[inline(always)]
    fn ring_start(&self, rank: usize) -> usize {
        self.ranks * size_of::<Flags>() + rank * self.ring
    }

    #[inline(always)]
    fn flags(&self, rank: usize) -> &Flags {
        assert!(rank < self.ranks);
        // SAFETY: the mapping starts with the flags of each rank, and any bytes are valid for them.
        unsafe { &*self.mapping.start().cast::<Flags>().add(rank) }
    }
}

impl Cell {
    #[inline(always)]
    pub fn bytes(&self) -> Span<'_> {
        // SAFETY: no reference covers the bytes but the `UnsafeCell`'s.
        unsafe { Span::from_raw(self.bytes.get().cast(), INLINE) }
    }

    /// Called while waiting, this has the line come together with the stamp, and not after it.
    #[inline(always)]
    pub fn fetch_second_line(&self) {
        prefetch(std::ptr::from_ref(self).cast::<u8>().wrapping_add(LINE));
    }
}

/// Copies a long part of a post in the way that suits readers at this `distance`.
pub fn write_for(distance: Distance, to: Span<'_>, from: ReadSpan<'_>) {
    assert!(to.len() == from.len() && to.start().addr().abs_diff(from.start().addr()) >= to.len());
    // SAFETY: they are spans of one length, and apart.
    unsafe {
        if distance.bypasses(to.len()) {
            copy_past_caches(from.start(), to.start(), to.len());
        } else {
            distance.copy(from.start(), to.start(), to.len());
        }
    }
}

#[cfg(feature = "simulated")]
thread_local! {
    /// The first cache line of each cell, status and post that this thread has reached.
    pub static TOUCHED_LINES: std::cell::RefCell<std::collections::HashSet<usize>> = Default::default();
}

#[inline(always)]
fn touch(_address: *const u8) {
    #[cfg(feature = "simulated")]
    TOUCHED_LINES.with_borrow_mut(|lines| lines.insert(_address.addr() / ferry_sys::cache::LINE));
}
