//! A queue of frames from one process to another.
//!
//! The queue is a circle of cells, each one cache line. A frame starts in a cell with a stamp, which
//! the receiver polls. A short frame lies right behind its stamp, in up to [`MAX_CELLS`] cells, so all of
//! it comes in one wait for the other cache. A longer one lies in the data area. The receiver writes
//! its position now and then, which the sender reads only when it seems to be out of room.
//!
//! A frame of one cell, or a long one, may instead go in one of the pair's [`spares`].

mod blocks;
mod consumer;
mod producer;
mod spares;

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Release};

pub use consumer::{Consumer, Taken};
pub use producer::{Producer, Room};
pub use spares::{SpareTable, Spares};

use crate::atomic::AtomicU64;
use crate::cpu::{LINE, Padded};

/// The length of the data area.
pub const DATA_LEN: usize = 3 << 20;
/// Its second half is cut into spare [`blocks`].
const BLOCKS_START: usize = DATA_LEN / 2;

const CELLS: u64 = if cfg!(feature = "model") { 2 } else { 512 };
/// Polling more lines than this slows their sender by more than it saves (Zen 3, distant cores).
const MAX_CELLS: u64 = if cfg!(feature = "model") { 1 } else { 5 };
/// The longest frames that fit in one cell, and in cells at all.
pub const ONE_CELL: usize = LINE - size_of::<Stamp>();
const INLINE: usize = MAX_CELLS as usize * LINE - size_of::<Stamp>();
/// In a stream each end takes this many cells from the other's cache at a time, so that the misses
/// overlap. They use real loads and stores, since prefetch hints made no difference on Zen 4.
/// [Zen 5](ferry_sys::cache::Distance::prefers_hints) does better with hints.
const BATCH: u64 = 16;

/// The shared part. It has one [`Producer`] and one [`Consumer`].
#[repr(C)]
pub struct Ring {
    /// A frame that starts in one of the last cells runs on into the extra ones.
    cells: [Cell; (CELLS + MAX_CELLS - 1) as usize],
    /// The receiver's position, once it has reported one.
    consumed: Padded<AtomicU64>,
    spare: Padded<Cell>,
    data: Padded<UnsafeCell<[u8; DATA_LEN]>>,
}

#[repr(C, align(64))]
struct Cell {
    stamp: AtomicU64,
    /// The start of the frame, or a [`Place`].
    body: UnsafeCell<[u8; ONE_CELL]>,
}

/// Where a long frame lies in the data area.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Place {
    offset: u32,
    len: u32,
}

impl Place {
    /// In the offset, says that it is a block which has come from the pair's other ring.
    const IN_OTHER_RING: u32 = 1 << 31;

    #[inline(always)]
    fn is_spare(self) -> bool {
        self.offset as usize >= BLOCKS_START
    }
}

impl Ring {
    #[inline(always)]
    fn cell(&self, position: Position) -> *const Cell {
        // The pointer comes from the whole array, since a frame may run on into the next cells.
        self.cells.as_ptr().wrapping_add((position.0 / Position::STEP % CELLS) as usize)
    }

    #[inline(always)]
    fn data(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset + len <= DATA_LEN, "a frame lies outside its ring");
        self.data.get().cast::<u8>().wrapping_add(offset)
    }
}

impl Cell {
    #[inline(always)]
    fn body(cell: *const Self) -> *mut u8 {
        cell.cast::<u8>().cast_mut().wrapping_add(std::mem::offset_of!(Self, body))
    }
}

/// A count of cells, in the form of the stamp of an empty frame there.
///
/// Its top bits are a mark. A frame's later cells hold payload where a stamp will be looked for on
/// the next lap, and the receiver wipes any such word that has the mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(u64);

/// A [`Position`] plus a frame's length, or plus one of the two marks of a long frame.
struct Stamp(u64);

impl Position {
    const STEP: u64 = 1 << 9;
    /// As the top of a double this is negative and below 1e-76, so data seldom has it.
    const MARK: u64 = 0xA << 60;

    /// Where a ring starts. The two rings of a pair share their spares, so they count from far apart,
    /// each with room for 2^50 cells.
    pub fn first(is_upward: bool) -> Self {
        Self(Self::MARK | u64::from(is_upward) << 59)
    }

    #[inline(always)]
    fn after(self, cells: u64) -> Self {
        Self(self.0 + cells * Self::STEP)
    }

    /// Whether a multiple of `cells`, a power of two, has been reached since `before`.
    #[inline(always)]
    fn has_crossed(self, before: Self, cells: u64) -> bool {
        self.0 ^ before.0 >= cells * Self::STEP
    }

    #[inline(always)]
    fn could_be(word: u64) -> bool {
        word >> 60 == Self::MARK >> 60
    }
}

impl Stamp {
    const LONG: usize = Position::STEP as usize - 1;
    /// It was written past the caches.
    const UNCACHED: usize = Self::LONG - 1;

    /// # Safety
    /// The cell is valid, and the frame is written.
    #[inline(always)]
    unsafe fn publish(cell: *const Cell, position: Position, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { &(*cell).stamp }.store(position.0 + len as u64, Release);
    }

    /// The length of the frame at `position`, if it is in `cell`.
    ///
    /// # Safety
    /// The cell is valid.
    #[inline(always)]
    unsafe fn read(cell: *const Cell, position: Position) -> Option<usize> {
        // SAFETY: the caller's promise.
        let len = Self(unsafe { &(*cell).stamp }.load(Acquire)).0.wrapping_sub(position.0);
        (len < Position::STEP).then_some(len as usize)
    }
}

/// How many cells a frame of up to [`INLINE`] bytes takes.
#[inline(always)]
fn cells_for(len: usize) -> u64 {
    (len + size_of::<Stamp>() - 1) as u64 / LINE as u64 + 1
}

#[cfg(all(test, feature = "model"))]
mod model;
#[cfg(test)]
mod tests;
