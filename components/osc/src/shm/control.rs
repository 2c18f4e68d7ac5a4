//! How a window's segment is laid out: what its ranks synchronise through, and then any memory of theirs.

use std::cell::UnsafeCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use ferry_core::osc::{Flavor, Refusal, Window};
use ferry_sys::segment::{Handle, Mapping};

use super::attached::Log;
use super::lane::Lane;
use super::signals::Pair;
use super::stream::Stream;
use super::updates::{Activity, UpdateLock};
use crate::lock;

/// Processors fetch cache lines in pairs.
const APART: usize = 128;
/// How many origins may have orders with one target at once. The others reach its memory themselves.
const MOST_LANES: usize = 4;

/// Where each part starts.
#[derive(Clone, PartialEq)]
pub struct Geometry {
    ranks: usize,
    locks: usize,
    lock_len: usize,
    pairs: usize,
    lanes: usize,
    lanes_per_rank: usize,
    streams: usize,
    /// The length of a part that few windows touch.
    pub streams_len: usize,
    /// Each rank's memory and its length, if the window has it here.
    pub memory: Vec<(usize, usize)>,
    pub alignment: usize,
    pub len: usize,
}

#[repr(C, align(128))]
pub struct Header {
    /// How many ranks may still touch the segment.
    pub users: AtomicU32,
    /// How many have found out how they reach the others.
    pub opened: AtomicU32,
    /// Whether rank 0 may offer the segment again.
    pub is_kept: AtomicBool,
    /// Whether an earlier window has used it.
    pub is_used: AtomicBool,
}

/// What there is for each rank.
#[repr(C)]
pub struct Record {
    pub updates: UpdateLock,
    pub activity: Activity,
    pub status: Status,
}

/// What others often read of a rank whose memory is its own, and is seldom written.
#[repr(C, align(128))]
pub struct Status {
    /// Whether it has left an order lying, and has not looked at its lanes since.
    pub is_away: AtomicBool,
    /// Whether some rank can reach it only by messages.
    pub needs_serving: AtomicBool,
    /// Whether it has attached device memory, which the kernel does not copy.
    pub has_device_memory: AtomicBool,
    /// It stays 0. An origin times taking it from the rank's cache.
    pub beacon: AtomicU64,
    pub attached: Log,
    /// Written when it joins, and read once all have.
    pub card: UnsafeCell<Card>,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Card {
    /// Its server's number for the window.
    pub slot: i32,
    pub base: u64,
    /// Random bytes, and where it keeps them.
    pub proof: [u8; 16],
    pub proof_address: u64,
    /// Where its memory can be mapped, unless the handle is all zeros.
    pub segment: [u8; Handle::LEN],
    pub segment_offset: u64,
}

/// A window's segment in this process.
pub struct Control {
    start: *mut u8,
    pub geometry: Geometry,
    mapping: Rc<Mapping>,
}

impl Geometry {
    /// Parts of memory that need not be adjacent have their own pages.
    pub fn new(window: &Window) -> Result<Self, Refusal> {
        let (ranks, is_allocated) =
            (window.peers().len(), matches!(window.flavor(), Flavor::Allocate | Flavor::Shared));
        let locks = size_of::<Header>() + ranks * size_of::<Record>();
        let lock_len = (lock::word_count(ranks) * size_of::<u64>()).next_multiple_of(APART);
        let pairs = locks + ranks * lock_len;
        let lanes = (pairs + ranks * (ranks + 1) / 2 * size_of::<Pair>()).next_multiple_of(APART);
        let lanes_per_rank = if is_allocated { 0 } else { MOST_LANES.min(ranks - 1) };
        let streams = lanes + ranks * lanes_per_rank * size_of::<Lane>();
        let streams_len = ranks * lanes_per_rank.min(1) * size_of::<Stream>();

        let system = rustix::system::sysinfo();
        let most = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
        let alignment = rustix::param::page_size().max(if is_allocated { window.alignment() } else { 1 });
        let (mut memory, mut end, mut total) = (Vec::new(), streams + streams_len, 0);
        for extent in window.extents().iter().filter(|_| is_allocated) {
            let start =
                if window.adjacent() && !memory.is_empty() { end } else { end.next_multiple_of(alignment) };
            memory.push((start, extent.size));
            // The gaps take no memory.
            (end, total) = (start.saturating_add(extent.size), total + extent.size);
            if total > most || end > isize::MAX as usize {
                return Err(Refusal::NoMemory(format!(
                    "it is larger than this host's {most} bytes of memory"
                )));
            }
        }
        // The last rank's memory has an address even if it is empty.
        Ok(Self {
            ranks,
            locks,
            lock_len,
            pairs,
            lanes,
            lanes_per_rank,
            streams,
            streams_len,
            memory,
            alignment,
            len: end + 1,
        })
    }

    /// The length of the part that every window uses all of.
    pub fn records_len(&self) -> usize {
        self.pairs
    }

    /// The length of the part that must start as zeros. A window leaves its lanes as good as new.
    pub fn zeros_len(&self) -> usize {
        self.lanes
    }
}

impl Control {
    pub fn new(mapping: Rc<Mapping>, geometry: Geometry) -> Self {
        assert!(mapping.size() == geometry.len);
        Self { start: mapping.start(), geometry, mapping }
    }

    pub fn header_of(mapping: &Mapping) -> &Header {
        // SAFETY: every window's segment starts with one.
        unsafe { &*mapping.start().cast() }
    }

    pub fn header(&self) -> &Header {
        Self::header_of(&self.mapping)
    }

    #[inline(always)]
    pub fn ranks(&self) -> usize {
        self.geometry.ranks
    }

    #[inline(always)]
    pub fn record(&self, rank: usize) -> &Record {
        // SAFETY: the geometry has one for each rank here.
        unsafe { &self.slice(size_of::<Header>(), self.ranks())[rank] }
    }

    #[inline(always)]
    pub fn lock(&self, rank: usize) -> &lock::Words {
        let Geometry { ranks, locks, lock_len, .. } = self.geometry;
        assert!(rank < ranks);
        // SAFETY: as in `record`.
        unsafe { self.slice(locks + rank * lock_len, lock::word_count(ranks)) }
    }

    /// The same for either order.
    #[inline]
    pub fn pair(&self, one: usize, other: usize) -> &Pair {
        let (low, high, ranks) = (one.min(other), one.max(other), self.ranks());
        // SAFETY: the geometry has one for each pair here.
        unsafe { &self.slice(self.geometry.pairs, ranks * (ranks + 1) / 2)[high * (high + 1) / 2 + low] }
    }

    /// Those that lead to `rank`.
    #[inline]
    pub fn lanes(&self, rank: usize) -> &[Lane] {
        let Geometry { ranks, lanes, lanes_per_rank, .. } = self.geometry;
        // SAFETY: the geometry has that many here.
        unsafe { &self.slice(lanes, ranks * lanes_per_rank)[rank * lanes_per_rank..][..lanes_per_rank] }
    }

    /// It goes with the first of the [lanes](Self::lanes) that lead to `rank`.
    pub fn stream(&self, rank: usize) -> &Stream {
        assert!(self.geometry.lanes_per_rank != 0);
        // SAFETY: then the geometry has one for each rank here.
        unsafe { &self.slice(self.geometry.streams, self.ranks())[rank] }
    }

    /// Where the segment has the memory of `rank`.
    pub fn memory(&self, rank: usize) -> Option<*mut u8> {
        self.geometry.memory.get(rank).map(|&(offset, _)| self.start.wrapping_add(offset))
    }

    /// # Safety
    /// The segment has `len` of `T` at `offset`. All of `T` may be shared, and zeros are valid.
    #[inline(always)]
    unsafe fn slice<T>(&self, offset: usize, len: usize) -> &[T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start.add(offset).cast(), len) }
    }
}
