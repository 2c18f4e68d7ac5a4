//! A *board*: the memory that some ranks of one host share, and the rules for using it.
//!
//! All ranks make the same calls on a board in the same order, and each call counts through *steps*. In a step a rank
//! may *post* some bytes, and then read what others posted. A *stamp* names a step of a call. A post is announced in one
//! of its rank's cells, and lies in that cell if it is short, or else in the rank's ring. Neither is used again until
//! the *mark* of each of the post's readers has passed its stamp.
//!
//! Ranks need not agree on a call's steps, so those that were given different lengths stay in step. A rank that finds
//! out leaves the call, and its mark then tells those who wait for it that no post will come.

mod crowd;
mod lane;
mod levels;
#[allow(unsafe_code)]
mod memory;
mod seat;
mod setup;
mod sleep;
mod space;
mod spares;
mod turns;
mod waits;

use std::cell::{Cell, OnceCell};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ferry_core::coll::Span;
use ferry_sys::cache::Distance;
pub use lane::{Lanes, Ticket};
pub use levels::{Group, Levels};
use memory::Memory;
#[cfg(feature = "simulated")]
pub use memory::TOUCHED_LINES;
pub use seat::{Post, Seat};
use setup::Permit;
pub use setup::{PARAMS, Resources};
pub use space::Readers;
use space::{Space, Use};
use spares::Spares;

/// Ranks are counted in 16 bits, and this many have 4 GiB of addresses between them.
pub const MAX_RANKS: usize = 4096;

/// One rank's view of a board.
pub struct Board {
    memory: Memory,
    pub rank: usize,
    pub geometry: Geometry,
    pub levels: Levels,
    /// How often a rank looks at a flag before other work gets a turn.
    spins: u32,
    calls: Cell<u64>,
    space: Space,
    spares: Spares,
    /// Each rank's mark, as it was last seen.
    marks: Box<[Cell<u64>]>,
    /// A mark that every rank is known to have reached.
    least_mark: Cell<u64>,
    neighbors: OnceCell<Box<[u32]>>,
    awaited: [Cell<Option<Event>>; 2],
    idle_polls: Cell<u8>,
    distance: Cell<Distance>,
    long_writes: Cell<u64>,
    permit: Permit,
}

/// What all ranks of a board agree on.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub ranks: usize,
    /// The longest post.
    pub slot: usize,
    /// Whether ranks take turns on the cores.
    pub crowded: bool,
}

/// Something that another rank will do.
#[derive(Clone, Copy)]
struct Event {
    rank: usize,
    stamp: u64,
}

/// What a call may wait for. One call waits for room while an earlier one waits for a post.
#[derive(Clone, Copy)]
enum Want {
    Post,
    Room,
}

/// A stamp is the number of the call, that of the step, and a spare bit.
const CALL_SHIFT: u32 = 33;
/// In a cell, the spare bit says that the post lies elsewhere. A mark that equals a stamp says that the rank has made
/// its posts up to that step. With the bit, it has also read all that it will of them.
const SPARE_BIT: u64 = 1;
/// The *place* of a long post is its offset in its rank's ring, or this plus the number of a [spare block](spares).
const FIRST_BLOCK: usize = 1 << 30;

impl Board {
    /// `memory` starts as zeros, and is used by one board for each rank. This rank has cleared its own part.
    fn new(
        memory: Memory,
        geometry: Geometry,
        rank: usize,
        levels: Levels,
        spins: u32,
        permit: Permit,
    ) -> Self {
        let (calls, least_mark, neighbors, awaited, idle_polls, long_writes) = Default::default();
        let spares = Spares::default();
        spares.reset(rank, geometry.ranks);
        Self {
            memory,
            rank,
            geometry,
            levels,
            spins,
            calls,
            space: Space::new(geometry.slot),
            spares,
            marks: vec![Cell::new(0); geometry.ranks].into(),
            least_mark,
            neighbors,
            awaited,
            idle_polls,
            distance: Distance::unknown().into(),
            long_writes,
            permit,
        }
    }

    /// Counts calls from 0 again, while no rank uses the board.
    fn reset(&self) {
        self.memory.clear(self.rank);
        self.space.clear();
        self.spares.reset(self.rank, self.geometry.ranks);
        self.marks.iter().chain([&self.calls, &self.least_mark]).for_each(|count| count.set(0));
    }

    /// Which of a rank's cells has the post with `stamp`. With this stride, a call of up to four steps meets no cell of
    /// the five calls before it.
    #[inline(always)]
    fn cell_index(stamp: u64) -> usize {
        (5 * (stamp >> CALL_SHIFT) + (stamp >> 1)) as usize % memory::CELLS
    }

    #[inline(always)]
    fn post_of(&self, Event { rank, stamp }: Event) -> Option<Post<'_>> {
        let cell = self.memory.cell(rank, Self::cell_index(stamp));
        let bytes = match cell.stamp.load(Acquire) ^ stamp {
            0 => cell.bytes(),
            SPARE_BIT => {
                let mut word = [0; size_of::<u64>()];
                cell.bytes().slice(0..word.len()).read(&mut word);
                self.long_post(Event { rank, stamp }, u64::from_ne_bytes(word))
            }
            _ => return None,
        };
        Some(Post { label: cell.label.load(Relaxed), bytes: bytes.read_only() })
    }

    #[inline(never)]
    fn long_post(&self, Event { rank, stamp }: Event, word: u64) -> Span<'_> {
        let (place, len) = (word as u32 as usize, (word >> 32) as usize);
        if let Some(block) = place.checked_sub(FIRST_BLOCK).filter(|_| rank != self.rank) {
            self.spares.give(block, len, stamp);
        }
        self.room_at(rank, place)
    }

    #[inline(always)]
    fn room_at(&self, rank: usize, place: usize) -> Span<'_> {
        match place.checked_sub(FIRST_BLOCK) {
            Some(block) => self.memory.block(block),
            None => self.memory.ring(rank, place),
        }
    }

    #[inline(always)]
    fn has_posted(&self, Event { rank, stamp }: Event) -> bool {
        self.memory.cell(rank, Self::cell_index(stamp)).stamp.load(Relaxed) & !SPARE_BIT == stamp
    }

    #[inline(always)]
    fn mark_of(&self, rank: usize) -> u64 {
        self.memory.status(rank).mark.load(Acquire)
    }

    #[inline(always)]
    fn set_mark(&self, mark: u64) {
        self.memory.status(self.rank).mark.store(mark, Release);
        self.wake_sleepers();
    }
}
