//! The memory that a communicator's ranks share, and the rules for using it.
//!
//! All ranks count through the same *steps*. In a step a rank may *post* some bytes, and read what
//! others posted; then it *finishes* the step. A post is announced in one of a ring of cells, and lies
//! in that cell if it is short, or else in one of a ring of slots. Neither is used again until every
//! rank has finished the step that it was last used for. A rank posts a step only when it has read all
//! that it will of the steps before.
//!
//! A rank that is about to sleep names the rank that it waits for, and that one rings its doorbell.
//! Each side writes, fences and then reads, so at least one of them sees the other.

use std::cell::{Cell, UnsafeCell};
use std::future::poll_fn;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::task::Poll;
use std::time::Duration;

use ferry_core::Sleep;
use ferry_core::coll::{Call, ReadData, Span};
use ferry_sys::cache::{Distance, copy_past_caches};
use ferry_sys::segment::Mapping;

use super::setup::Permit;

/// With 16 cells, two ranks met in a quarter less time than with 1, and an eighth less than with 4.
const CELLS: usize = 16;
const SLOTS: usize = 8;
/// Posts that fit take turns in the quarters of a slot. With 16 places for 32 KiB in place of 4, copying
/// 1 MiB from one core to another took from a fifth to two thirds less time.
pub const QUARTERS: usize = 4;
/// The longest post that lies in its cell.
pub const SHORT: usize = 112;
/// The shortest copy that goes past the caches to readers that are far away.
const LEAST_BYPASS: usize = 1 << 10;
/// Looks at a flag before other work gets a turn: a microsecond or two.
const SPINS: u32 = 64;
/// Ends a sleep whose ring was lost because the ringer had no descriptor left.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

/// One rank's view of the shared memory.
pub struct Board {
    mapping: Mapping,
    pub geometry: Geometry,
    rank: usize,
    /// The last step that this rank began.
    step: Cell<u64>,
    /// A step that every rank is known to have finished.
    all_finished: Cell<u64>,
    /// The step that each quarter of this rank's slots was last used for.
    slot_used: [Cell<u64>; SLOTS * QUARTERS],
    awaited: Cell<Option<Event>>,
    distance: Cell<Distance>,
    permit: Permit,
}

/// Something that another rank will do.
#[derive(Clone, Copy)]
enum Event {
    Posted { rank: usize, step: u64 },
    Finished { rank: usize, step: u64 },
}

impl Board {
    /// `mapping` starts as zeros, and is used by one board for each rank.
    pub fn new(mapping: Mapping, geometry: Geometry, rank: usize, permit: Permit) -> Self {
        assert!(mapping.size() == geometry.len() && rank < geometry.ranks);
        let (step, all_finished, slot_used, awaited) = Default::default();
        let distance = Distance::unknown().into();
        let board =
            Self { mapping, geometry, rank, step, all_finished, slot_used, awaited, distance, permit };
        board.status(rank).bell.store(board.permit.doorbell.name(), Relaxed);
        board
    }

    /// Begins the next step.
    #[inline]
    pub fn begin(&self) -> u64 {
        self.step.update(|step| step + 1);
        self.step.get()
    }

    /// Waits for room to post `len` bytes in `step`.
    #[inline]
    pub async fn room(&self, call: &Call, step: u64, len: usize) -> Span<'_> {
        let mut last_use = step.saturating_sub(CELLS as u64);
        if len > SHORT {
            let quarters = &self.slot_used[self.quarters(step, len)];
            last_use = quarters.iter().map(|used| used.replace(step)).fold(last_use, u64::max);
        }
        if last_use > self.all_finished.get() {
            let mut slowest = step - 1;
            for rank in self.others() {
                self.until(call, Event::Finished { rank, step: last_use }).await;
                slowest = slowest.min(self.status(rank).finished.load(Acquire));
            }
            self.all_finished.set(slowest);
        }
        self.bytes(self.rank, step, len)
    }

    /// Fills a part of this rank's room from `data`, starting at `offset`.
    #[inline]
    pub fn fill<'c>(&self, room: Span<'_>, data: impl Into<ReadData<'c>>, offset: usize) {
        let data = data.into();
        match data.span() {
            Some(span) if room.len() >= LEAST_BYPASS && self.readers_are_far() => {
                let from = span.slice(offset..offset + room.len());
                // SAFETY: both are spans of one length, and only one lies in the board.
                unsafe { copy_past_caches(from.start(), room.start(), room.len()) }
            }
            _ => data.pack(offset, room),
        }
    }

    fn readers_are_far(&self) -> bool {
        let (mut distance, step) = (self.distance.get(), self.step.get());
        if distance.is_due(step) {
            distance.measure(step, &self.cell(self.rank, self.all_finished.get()).step);
            self.distance.set(distance);
        }
        distance.is_far()
    }

    /// Whether the next step has room for a short post, as far as is known without looking.
    #[inline]
    pub fn has_short_room(&self) -> bool {
        self.step.get() < self.all_finished.get() + CELLS as u64
    }

    /// Announces what was put in the room. `total` is the length that this rank gave the whole call.
    #[inline]
    pub fn post(&self, step: u64, total: usize) {
        let cell = self.cell(self.rank, step);
        cell.total.store(total as u64, Relaxed);
        cell.step.store(step, Release);
    }

    /// Waits for the post of `rank`, and returns its total.
    #[inline]
    pub async fn posted(&self, call: &Call, rank: usize, step: u64) -> usize {
        self.until(call, Event::Posted { rank, step }).await;
        self.cell(rank, step).total.load(Relaxed) as usize
    }

    /// Waits for every other rank's post, and says whether all had this `total`.
    #[inline]
    pub async fn all_posted(&self, call: &Call, step: u64, total: usize) -> bool {
        let mut agreed = true;
        for rank in self.others() {
            self.until(call, Event::Posted { rank, step }).await;
            agreed &= self.cell(rank, step).total.load(Relaxed) == total as u64;
        }
        self.all_finished.set(step - 1);
        agreed
    }

    /// Whether every other rank's post comes within a short spin, and has this `total`.
    #[inline(always)]
    pub fn all_posted_soon(&self, step: u64, total: usize) -> bool {
        for rank in self.others() {
            if !self.happens_soon(Event::Posted { rank, step })
                || self.cell(rank, step).total.load(Relaxed) != total as u64
            {
                return false;
            }
        }
        self.all_finished.set(step - 1);
        true
    }

    /// A post of `len` bytes. It may be read from when it is announced until the step is finished.
    #[inline(always)]
    pub fn bytes(&self, rank: usize, step: u64, len: usize) -> Span<'_> {
        let Geometry { ranks, slot, slots_at, .. } = self.geometry;
        let start = if len <= SHORT {
            self.cell(rank, step).bytes.get().cast()
        } else {
            assert!(rank < ranks && len <= slot);
            self.mapping.start().wrapping_add(
                slots_at + rank * SLOTS * slot + self.quarters(step, len).start * (slot / QUARTERS),
            )
        };
        // SAFETY: the bytes are within the mapping, and no reference covers them but an `UnsafeCell`'s.
        unsafe { Span::from_raw(start, len) }
    }

    /// Says that this rank has read all that it will of `step`.
    #[inline(always)]
    pub fn finish(&self, step: u64) {
        self.status(self.rank).finished.store(step, Release);
        self.wake_sleepers();
    }

    /// The other ranks, starting with the next so that not all wait on the same one.
    #[inline]
    pub fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let (me, ranks) = (self.rank, self.geometry.ranks);
        (me + 1..me + ranks).map(move |rank| if rank < ranks { rank } else { rank - ranks })
    }

    /// Asks to be woken by the rank that is awaited, or returns false if there is no need to wait.
    pub fn arm(&self, sleep: &mut Sleep) -> bool {
        let Some(event @ (Event::Posted { rank, .. } | Event::Finished { rank, .. })) = self.awaited.get()
        else {
            return true;
        };
        self.status(self.rank).asleep_on.store(rank as u32 + 1, Relaxed);
        self.status(rank).has_sleepers.store(1, Release);
        fence(SeqCst);
        sleep.at_most(LONGEST_SLEEP);
        sleep.until_readable(&self.permit.doorbell);
        // A ring that has come may have been for a communicator that was armed a moment ago.
        self.permit.doorbell.answer().is_none() && !self.has_happened(event)
    }

    #[inline]
    fn until(&self, call: &Call, event: Event) -> impl Future<Output = ()> {
        let mut waiting = false;
        poll_fn(move |_| {
            let happened = if waiting { self.has_happened(event) } else { self.happens_soon(event) };
            if happened {
                if waiting {
                    self.awaited.set(None);
                    call.report_progress();
                }
                return Poll::Ready(());
            }
            if !std::mem::replace(&mut waiting, true) {
                self.awaited.set(Some(event));
                self.wake_sleepers();
            }
            Poll::Pending
        })
    }

    #[inline(always)]
    fn happens_soon(&self, event: Event) -> bool {
        let mut spins = if self.geometry.crowded { 0 } else { SPINS };
        while !self.has_happened(event) {
            if spins == 0 {
                return false;
            }
            spins -= 1;
            std::hint::spin_loop();
        }
        true
    }

    /// The quarters of a rank's slots that a long post covers.
    #[inline]
    fn quarters(&self, step: u64, len: usize) -> Range<usize> {
        let (first, turn) = (step as usize % SLOTS * QUARTERS, step as usize / SLOTS % QUARTERS);
        if len <= self.geometry.slot / QUARTERS {
            first + turn..first + turn + 1
        } else {
            first..first + QUARTERS
        }
    }

    #[inline(always)]
    fn has_happened(&self, event: Event) -> bool {
        match event {
            Event::Posted { rank, step } => self.cell(rank, step).step.load(Acquire) >= step,
            Event::Finished { rank, step } => self.status(rank).finished.load(Acquire) >= step,
        }
    }

    #[inline]
    fn wake_sleepers(&self) {
        fence(SeqCst);
        if self.status(self.rank).has_sleepers.load(Relaxed) != 0 {
            self.ring_sleepers();
        }
    }

    #[cold]
    fn ring_sleepers(&self) {
        self.status(self.rank).has_sleepers.swap(0, SeqCst);
        fence(SeqCst);
        for status in self.others().map(|rank| self.status(rank)) {
            if status.asleep_on.compare_exchange(self.rank as u32 + 1, 0, Relaxed, Relaxed).is_ok() {
                // If this fails, the sleep ends by its limit.
                self.permit.doorbell.ring(status.bell.load(Relaxed));
            }
        }
    }

    #[inline(always)]
    fn status(&self, rank: usize) -> &Status {
        &self.flags(rank).status
    }

    #[inline(always)]
    fn cell(&self, rank: usize, step: u64) -> &Announcement {
        &self.flags(rank).cells.0[step as usize % CELLS]
    }

    #[inline(always)]
    fn flags(&self, rank: usize) -> &Flags {
        assert!(rank < self.geometry.ranks);
        // SAFETY: the mapping starts with the flags of each rank, and any bytes are valid for them.
        unsafe { &*self.mapping.start().cast::<Flags>().add(rank) }
    }
}

/// The sizes that all ranks of a board agree on.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub ranks: usize,
    /// The longest post.
    pub slot: usize,
    /// Whether ranks take turns on the cores.
    pub crowded: bool,
    slots_at: usize,
}

impl Geometry {
    pub fn new(ranks: usize, slot: usize, crowded: bool) -> Self {
        Self { ranks, slot: slot.next_multiple_of(4096), crowded, slots_at: ranks * size_of::<Flags>() }
    }

    /// The bytes in the whole board.
    pub fn len(&self) -> usize {
        self.slots_at + self.ranks * SLOTS * self.slot
    }
}

/// One rank's flags. Prefetchers stop at the end of a page, so reading the cells leaves the status alone.
#[repr(C)]
struct Flags {
    cells: Cells,
    status: Status,
}

#[repr(C, align(4096))]
struct Cells([Announcement; CELLS]);

#[repr(C)]
struct Status {
    finished: AtomicU64,
    bell: AtomicU64,
    /// One more than the rank that is to ring this one's bell, or 0.
    asleep_on: AtomicU32,
    /// Whether some rank may be asleep on this one.
    has_sleepers: AtomicU32,
}

/// A cell: the flag and a short post share a cache line.
#[repr(C, align(128))]
struct Announcement {
    step: AtomicU64,
    total: AtomicU64,
    bytes: UnsafeCell<[u8; SHORT]>,
}
