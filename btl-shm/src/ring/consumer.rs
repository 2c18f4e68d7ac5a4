//! The receiving end of a ring.

use std::hint::black_box;
use std::rc::Rc;
use std::slice;
use std::sync::atomic::Ordering::{Relaxed, Release};

use ferry_sys::cache::prefetch;

use super::{BATCH, CELLS, Cell, INLINE, ONE_CELL, Place, Position, Ring, Spares, Stamp, cells_for};
use crate::cpu::LINE;

/// The receiver reports its position after this many cells, and after each long frame that is not in a spare.
const REPORT_EVERY: u64 = CELLS.div_ceil(8);

/// A frame of this length is likely to be one of several.
const LOOKS_AHEAD: usize = 8 << 10;

/// The receiving end.
pub struct Consumer {
    ring: *const Ring,
    spares: Rc<Spares>,
    next: Position,
    /// How many cells the last frame took that was not in a spare. The next is likely to take as many.
    width: u64,
    /// The position that is next to be reported.
    report_at: Position,
    /// No later than that: a frame that reaches it needs more work once it has been read.
    settle_at: Position,
    /// Whether that frame took several cells.
    is_wide: bool,
    /// The position after the last frame of [`LOOKS_AHEAD`] bytes or more.
    after_long: Position,
}

/// How [`Consumer::take`] ended.
#[derive(Clone, Copy)]
pub struct Taken {
    /// What `read` returned.
    pub wants_more: bool,
    /// If not, [`Consumer::settle`] comes next.
    pub is_settled: bool,
}

impl Consumer {
    /// # Safety
    /// The ring has had no other consumer, and is valid for as long as `spares` is.
    pub unsafe fn new(ring: &Ring, first: Position, spares: Rc<Spares>) -> Self {
        let report_at = first.after(REPORT_EVERY);
        Self {
            ring,
            spares,
            next: first,
            width: 1,
            report_at,
            settle_at: report_at,
            is_wide: false,
            after_long: first,
        }
    }

    /// It changes with each frame.
    pub fn position(&self) -> Position {
        self.next
    }

    /// Whether the last frame took far longer to copy than a line takes between two caches.
    pub fn has_taken_long_frame(&self) -> bool {
        self.after_long == self.next
    }

    /// Whether a frame is waiting.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        self.in_ring().or_else(|| self.in_spare()).is_some()
    }

    /// Passes the next frame to `read`, if there is one.
    #[inline(always)]
    pub fn take(&mut self, read: impl FnOnce(&[u8]) -> bool) -> Option<Taken> {
        let (cell, len) = match self.in_ring() {
            Some(found) => {
                self.width = 1;
                found
            }
            None => {
                let Some(found) = self.in_spare() else {
                    self.expect();
                    return None;
                };
                // Nothing is sent before this call returns.
                self.spares.give(found.0);
                found
            }
        };
        let (position, mut frame) = (self.next, std::ptr::slice_from_raw_parts(Cell::body(cell), len));
        self.next = position.after(1);
        if len > ONE_CELL {
            if len <= INLINE {
                self.spares.hear_wide_frame();
                (self.next, self.width) = (position.after(cells_for(len)), cells_for(len));
                (self.settle_at, self.is_wide) = (position, true);
            } else {
                frame = self.long_frame(cell, position);
                // The next frame's cell can come while this one is copied.
                if frame.len() >= LOOKS_AHEAD {
                    self.after_long = self.next;
                    prefetch(self.ring().cell(self.next).cast());
                }
            }
        }
        // SAFETY: the sender wrote the frame before the stamp, and leaves it until the position passes it.
        let wants_more = read(unsafe { slice::from_raw_parts(frame.cast(), frame.len()) });
        Some(Taken { wants_more, is_settled: self.next < self.settle_at })
    }

    /// Finishes with the frame that has been read, and says whether the sender has new room.
    #[inline(always)]
    pub fn settle(&mut self) -> bool {
        if std::mem::take(&mut self.is_wide) {
            self.wipe();
        }
        let is_due = self.next >= self.report_at;
        if is_due {
            self.ring().consumed.store(self.next.0, Release);
            self.report_at = self.next.after(REPORT_EVERY);
        }
        self.settle_at = self.report_at;
        is_due
    }

    /// In a stream, leaves the later cells of the next frame to their sender until its first has come.
    #[inline(always)]
    pub fn hold_back(&mut self) {
        self.width = 1;
    }

    /// In a stream, fetches the next few cells at once now and then.
    #[inline(always)]
    pub fn read_ahead(&self, since: Position) {
        let cells = if self.width > 2 { 2 * BATCH } else { BATCH / 2 };
        if self.next.has_crossed(since, cells) {
            for ahead in 1..=cells {
                // SAFETY: it is a cell of the ring.
                black_box(unsafe { &(*self.ring().cell(self.next.after(ahead))).stamp }.load(Relaxed));
            }
        }
    }

    /// If the next two frames lie in main memory, asks for the start of the second, which then comes while the first is copied.
    /// Between distant cores of a Zen 5, that takes up to a fifth off a stream of 1 to 6 KB.
    pub fn fetch_from_memory(&self) {
        let Some((_, Stamp::UNCACHED)) = self.in_ring() else { return };
        let second = self.next.after(1);
        let cell = self.ring().cell(second);
        // SAFETY: it is a cell of the ring, in which the sender wrote the place before the stamp.
        let Place { offset, len } = unsafe {
            let Some(Stamp::UNCACHED) = Stamp::read(cell, second) else { return };
            Cell::body(cell).cast::<Place>().read()
        };
        let start = self.ring().data(offset as usize, len as usize);
        (0..LOOKS_AHEAD.min(len as usize)).step_by(LINE).for_each(|at| prefetch(start.wrapping_add(at)));
    }

    #[inline(always)]
    fn in_ring(&self) -> Option<(*const Cell, usize)> {
        self.look(self.ring().cell(self.next))
    }

    #[inline(always)]
    fn in_spare(&self) -> Option<(*const Cell, usize)> {
        self.look(&*self.ring().spare).or_else(|| self.look(self.spares.outgoing()?))
    }

    #[inline(always)]
    fn look(&self, cell: *const Cell) -> Option<(*const Cell, usize)> {
        // SAFETY: both rings are valid for as long as the spares are.
        Some((cell, unsafe { Stamp::read(cell, self.next) }?))
    }

    /// Polls the later cells of the next frame, which makes them come with its first, not after it.
    #[inline(always)]
    pub fn expect(&self) {
        for index in 1..self.width {
            prefetch(self.ring().cell(self.next).wrapping_add(index as usize).cast());
        }
    }

    #[inline(always)]
    fn long_frame(&mut self, cell: *const Cell, position: Position) -> *const [u8] {
        // SAFETY: the sender wrote the place before the stamp.
        let place = unsafe { Cell::body(cell).cast::<Place>().read() };
        let len = place.len as usize;
        if !place.is_spare() {
            (self.settle_at, self.report_at) = (position, position);
            return std::ptr::slice_from_raw_parts(self.ring().data(place.offset as usize, len), len);
        }
        // Nothing is sent before the frame has been read.
        self.spares.give_blocks(self.ring(), place)
    }

    /// Removes what could pass for a stamp from the later cells of the frame that has just been read.
    #[inline(always)]
    fn wipe(&self) {
        let first = self.ring().cell(Position(self.next.0 - self.width * Position::STEP));
        for index in 1..self.width {
            // SAFETY: the frame's cells are the receiver's until it reports a position past them.
            unsafe {
                let word = first.add(index as usize).cast::<u64>().cast_mut();
                if Position::could_be(word.read()) {
                    word.write(0);
                }
            }
        }
    }

    #[inline(always)]
    fn ring(&self) -> &Ring {
        // SAFETY: the promise made to `new`.
        unsafe { &*self.ring }
    }
}
