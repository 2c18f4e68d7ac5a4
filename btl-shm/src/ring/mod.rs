//! A queue of frames from one process to another.
//!
//! Each frame has a cell of one cache line, which starts with a stamp. A short frame lies in its cell,
//! so it costs one cache miss; a longer one lies in the data area. No payload is ever written where a
//! stamp is read. The receiver writes only its count of frames, which the sender reads only when it
//! seems to be out of room.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ferry_sys::cache::{Distance, copy_past_caches};

use crate::arena::Arena;
use crate::atomic::AtomicU64;
use crate::cpu::{LINE, Padded, copy_short};

/// The longest frame that fits in a cell.
pub const INLINE: usize = LINE - size_of::<Stamp>();
/// The length of the data area.
pub const DATA_LEN: usize = 2 << 20;

/// In a stream each end takes this many cells from the other's cache at a time, so that the misses
/// overlap. They use real loads and stores, since prefetch hints made no difference on Zen 4.
const BATCH: u64 = 16;
/// The shortest frame that is written past the caches. At 256 bytes that gains a sixth, at 1 KiB half.
const LEAST_BYPASS: usize = 256;
/// How much room an idle sender takes back between two polls.
const CLAIM_AT_ONCE: usize = 32 * LINE;
const CELLS: u64 = if cfg!(feature = "model") { 2 } else { 512 };
/// The receiver reports its count after this many short frames.
const REPORT_EVERY: u64 = CELLS.div_ceil(8);

/// The shared part. It has one [`Producer`] and one [`Consumer`], which are used with no other ring.
#[repr(C)]
pub struct Ring {
    consumed: Padded<AtomicU64>,
    cells: [Cell; CELLS as usize],
    data: UnsafeCell<[u8; DATA_LEN]>,
}

#[repr(C, align(64))]
struct Cell {
    stamp: AtomicU64,
    /// The frame, or its offset in the data area.
    body: UnsafeCell<[u8; INLINE]>,
}

impl Ring {
    #[inline(always)]
    fn cell(&self, frame: u64) -> &Cell {
        &self.cells[(frame % CELLS) as usize]
    }

    #[inline(always)]
    fn data(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset + len <= DATA_LEN, "a frame lies outside its ring");
        self.data.get().cast::<u8>().wrapping_add(offset)
    }
}

/// The sending end.
pub struct Producer {
    next: u64,
    /// The first frame for which no cell is known to be free.
    end: u64,
    /// The receiver's count when a frame was last refused.
    refused_at: u64,
    /// The length and the offset of the frame that is reserved.
    len: usize,
    offset: u32,
    /// The length of the last block that was taken from the arena.
    block: usize,
    arena: Arena,
    distance: Distance,
    /// Where a frame that will go past the caches is put together.
    stage: Vec<u8>,
    /// What is left to [`claim`](Self::claim), once that is known.
    unclaimed: Option<Range<usize>>,
}

impl Producer {
    /// `buffer` is how much of the data area it may use.
    pub fn new(buffer: usize, distance: Distance) -> Self {
        let arena = Arena::new(buffer);
        Self {
            next: 0,
            end: CELLS,
            refused_at: 0,
            len: 0,
            offset: 0,
            block: 0,
            arena,
            distance,
            stage: Vec::new(),
            unclaimed: None,
        }
    }

    /// Sends the commonest frame, three words and what else fits in a cell, if a cell is known to be free.
    #[inline(always)]
    pub fn send_usual(&mut self, ring: &Ring, header: &[u8], payload: &[u8]) -> bool {
        const HEADER: usize = 24;
        if header.len() != HEADER || payload.len() > INLINE - HEADER || self.next >= self.end {
            return false;
        }
        // SAFETY: the receiver is done with the cell, and does not read its body before the stamp.
        let (front, back) = unsafe { &mut *ring.cell(self.next).body.get() }.split_at_mut(HEADER);
        copy_short(front, header);
        copy_short(back, payload);
        self.stamp(ring, HEADER + payload.len());
        true
    }

    /// Lends room for the next frame.
    #[inline]
    pub fn reserve<'a>(&'a mut self, ring: &'a Ring, len: usize) -> Option<&'a mut [u8]> {
        if self.next >= self.end && !self.refresh(ring) {
            return self.refuse();
        }
        let start = if len <= INLINE {
            ring.cell(self.next).body.get().cast()
        } else {
            self.block = len.next_multiple_of(LINE);
            let offset =
                self.arena.take(self.next, self.block).or_else(|| self.take_after_all(ring, self.block))?;
            (self.offset, self.unclaimed) = (offset as u32, None);
            if self.bypasses(len) {
                self.stage.resize(self.stage.len().max(self.block), 0);
                self.stage.as_mut_ptr()
            } else {
                ring.data(offset, len)
            }
        };
        self.len = len;
        // SAFETY: the receiver is done with these bytes, and does not read them before the stamp.
        Some(unsafe { slice::from_raw_parts_mut(start, len) })
    }

    /// Sends the frame that is reserved, and says whether there is now room to [`claim`](Self::claim).
    #[inline]
    pub fn commit(&mut self, ring: &Ring) -> bool {
        if self.len <= INLINE {
            self.stamp(ring, self.len);
            return false;
        }
        let bypasses = self.bypasses(self.len);
        if bypasses {
            let lines = &self.stage[..self.block];
            // SAFETY: the arena gave these whole lines to this frame.
            unsafe {
                copy_past_caches(lines.as_ptr(), ring.data(self.offset as usize, lines.len()), lines.len())
            };
        }
        // SAFETY: as in `send_usual`; the body is aligned like the stamp.
        unsafe { ring.cell(self.next).body.get().cast::<u32>().write(self.offset) };
        self.stamp(ring, self.len);
        #[cfg(not(feature = "model"))]
        if self.distance.is_due(self.next) {
            self.refresh(ring);
            if let Some(last_read) = (self.end - CELLS).checked_sub(1) {
                self.distance.measure(self.next, &ring.cell(last_read).stamp);
            }
        }
        !bypasses
    }

    /// Takes some of the room for another frame like the last long one out of the receiver's cache, and
    /// says whether more is left. An idle sender does this, which halves the time of its next such frame.
    pub fn claim(&mut self, ring: &Ring) -> bool {
        if self.unclaimed.is_none() && self.block != 0 {
            let len = self.block;
            let start = self.arena.find(len).or_else(|| self.refresh(ring).then(|| self.arena.find(len))?);
            self.unclaimed = start.map(|start| start..start + len);
        }
        let Some(room) = &mut self.unclaimed else { return false };
        let len = room.len().min(CLAIM_AT_ONCE);
        let start = ring.data(room.start, len);
        // SAFETY: this room is free, since taking any from the arena forgets it.
        (0..len).step_by(LINE).for_each(|offset| unsafe { start.add(offset).write_volatile(0) });
        room.start += len;
        room.start < room.end
    }

    #[inline(always)]
    fn bypasses(&self, len: usize) -> bool {
        len >= LEAST_BYPASS && self.distance.is_far()
    }

    /// Whether the receiver has made no room since a frame was last refused.
    pub fn is_still_full(&self, ring: &Ring) -> bool {
        ring.consumed.load(Acquire) == self.refused_at
    }

    /// Reads the receiver's count, and says whether it has grown.
    #[cold]
    fn refresh(&mut self, ring: &Ring) -> bool {
        let consumed = ring.consumed.load(Acquire);
        self.arena.free(consumed);
        std::mem::replace(&mut self.end, consumed + CELLS) != consumed + CELLS
    }

    #[inline(always)]
    fn stamp(&mut self, ring: &Ring, len: usize) {
        let frame = self.next;
        self.next = frame + 1;
        ring.cell(frame).stamp.store(Stamp::new(frame, len).0, Release);
        if frame.is_multiple_of(BATCH) {
            self.claim_cells(ring);
        }
    }

    #[inline(never)]
    fn claim_cells(&self, ring: &Ring) {
        for frame in self.next + BATCH..self.end.min(self.next + 2 * BATCH) {
            // SAFETY: as in `send_usual`.
            unsafe { ring.cell(frame).body.get().cast::<u8>().write_volatile(0) };
        }
    }

    #[cold]
    fn take_after_all(&mut self, ring: &Ring, len: usize) -> Option<usize> {
        self.refresh(ring);
        self.arena.take(self.next, len).or_else(|| {
            self.arena.widen();
            self.arena.take(self.next, len).or_else(|| self.refuse())
        })
    }

    fn refuse<T>(&mut self) -> Option<T> {
        self.refused_at = self.end - CELLS;
        None
    }
}

/// The receiving end.
#[derive(Default)]
pub struct Consumer {
    next: u64,
}

impl Consumer {
    /// How many frames it has taken.
    pub fn count(&self) -> u64 {
        self.next
    }

    /// Whether a frame is waiting.
    #[inline(always)]
    pub fn is_ready(&self, ring: &Ring) -> bool {
        self.stamp(ring).is_some()
    }

    /// Passes frames to `read` until there is none, it returns false, or the sender is told of the
    /// room that they leave.
    #[inline(always)]
    pub fn take(&mut self, ring: &Ring, mut read: impl FnMut(&[u8]) -> bool) -> Taken {
        let mut in_a_run = false;
        while let Some(stamp) = self.stamp(ring) {
            let (len, body) = (stamp.len(), ring.cell(self.next).body.get().cast::<u8>());
            if len > INLINE {
                return self.take_long(ring, len, read);
            }
            if in_a_run && self.next.is_multiple_of(BATCH / 2) {
                for frame in self.next + 1..=self.next + BATCH / 2 {
                    std::hint::black_box(ring.cell(frame).stamp.load(Relaxed));
                }
            }
            in_a_run = true;
            // SAFETY: the sender wrote the frame before the stamp, and leaves it until the count passes it.
            let wants_more = read(unsafe { slice::from_raw_parts(body, len) });
            self.next += 1;
            if self.next.is_multiple_of(REPORT_EVERY) {
                return self.report(ring, wants_more);
            }
            if !wants_more {
                return Taken { wants_more, reported: false };
            }
        }
        Taken { wants_more: true, reported: false }
    }

    #[inline(never)]
    fn take_long(&mut self, ring: &Ring, len: usize, mut read: impl FnMut(&[u8]) -> bool) -> Taken {
        // SAFETY: the sender wrote the offset before the stamp.
        let start = ring.data(unsafe { ring.cell(self.next).body.get().cast::<u32>().read() } as usize, len);
        // SAFETY: as in `take`.
        let wants_more = read(unsafe { slice::from_raw_parts(start, len) });
        self.next += 1;
        self.report(ring, wants_more)
    }

    #[inline(always)]
    fn report(&self, ring: &Ring, wants_more: bool) -> Taken {
        ring.consumed.store(self.next, Release);
        Taken { wants_more, reported: true }
    }

    #[inline(always)]
    fn stamp(&self, ring: &Ring) -> Option<Stamp> {
        Some(Stamp(ring.cell(self.next).stamp.load(Acquire))).filter(|stamp| stamp.is_of(self.next))
    }
}

/// How [`Consumer::take`] ended.
#[derive(Clone, Copy)]
pub struct Taken {
    /// What `read` last returned.
    pub wants_more: bool,
    /// Whether the sender has new room.
    pub reported: bool,
}

/// A frame's length and the low bits of its number, counted from one so that a new cell is empty.
#[derive(Clone, Copy)]
struct Stamp(u64);

impl Stamp {
    #[inline(always)]
    fn new(frame: u64, len: usize) -> Self {
        Self((len as u64) << 32 | u64::from((frame + 1) as u32))
    }

    #[inline(always)]
    fn is_of(self, frame: u64) -> bool {
        self.0 as u32 == (frame + 1) as u32
    }

    #[inline(always)]
    fn len(self) -> usize {
        (self.0 >> 32) as usize
    }
}

#[cfg(all(test, feature = "model"))]
mod model;
#[cfg(test)]
mod tests;
