//! The sending end of a ring.

use std::ops::Range;
use std::rc::Rc;
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use ferry_core::copy_bytes;
use ferry_sys::cache::{Distance, prefetch_for_writing, write_lines_past_caches};

use super::blocks::BLOCK;
use super::{
    BATCH, BLOCKS_START, CELLS, Cell, INLINE, ONE_CELL, Place, Position, Ring, Spares, Stamp, cells_for,
};
use crate::arena::Arena;
use crate::cpu::LINE;

/// The shortest frame that is written past the caches. Below it, the fence that must follow takes
/// longer than fetching the lines. In a stream the two were level at 600 bytes, and at 1,080 this took a third less.
const LEAST_BYPASS: usize = 768;
/// The shortest payload that starts as far into a cache line as its source does. Both copies then move whole lines,
/// which saves up to a tenth. A shorter one loses more by the line that its header may then need.
const LEAST_SKEWED: usize = 1 << 10;
/// The longest frame for which claiming room from a distant cache is quicker than passing that by.
const LONGEST_DISTANT_CLAIM: usize = 2048;
/// How far ahead a stream asks for its cells. Between distant cores of a Zen 5, that takes a quarter to a half off. Frames of
/// several cells do so only once this many have gone unanswered, since it slows a round trip by a fifth.
const FRAMES_AHEAD: usize = 4;
/// Measuring the distance waits for every earlier store, which cost a stream of 1 KB frames a tenth of its time. So frames count
/// towards the next measurement by their lengths, up to this.
const TURN: usize = 8 << 10;
/// How much room an idle sender takes back between two polls.
const CLAIM_AT_ONCE: usize = 32 * LINE;

/// How much of the data area a sender uses.
#[derive(Clone, Copy)]
pub struct Room {
    pub circle: usize,
    pub blocks: usize,
}

impl Room {
    /// `buffer` bytes, rounded up to whole blocks, for frames of up to a quarter of that.
    pub fn new(buffer: usize) -> Self {
        let circle = BLOCKS_START.min(buffer - buffer / 4);
        Self { circle, blocks: (buffer - circle).div_ceil(BLOCK) }
    }
}

/// The sending end.
pub struct Producer {
    ring: *const Ring,
    spares: Rc<Spares>,
    next: Position,
    /// The first cell that is not known to be free.
    end: Position,
    /// What `end` was when a frame was last refused.
    refused_at: Position,
    /// The frame that is reserved: its length, its first cell, and its place if it is long.
    len: usize,
    cell: *const Cell,
    place: Place,
    /// Whether it goes past the caches, and is put together in `stage`.
    bypasses: bool,
    stage: Vec<u8>,
    arena: Arena,
    distance: Distance,
    /// Adds up the frames that are long enough for the distance to matter.
    long_bytes: u64,
    /// What `end` was when the distance was last measured.
    #[cfg_attr(feature = "model", expect(dead_code))]
    measured_at: Position,
    /// The room that has been [claimed](Self::claim), and what is left of that, once it is known.
    claimed: Option<(usize, Range<usize>)>,
}

impl Producer {
    /// # Safety
    /// The ring is new, has no other producer, and is valid for as long as `spares` is.
    pub unsafe fn new(
        ring: &Ring,
        first: Position,
        spares: Rc<Spares>,
        room: Room,
        distance: Distance,
    ) -> Self {
        spares.add_outgoing(ring, room.blocks);
        Self {
            ring,
            spares,
            next: first,
            end: first.after(CELLS),
            refused_at: first,
            len: 0,
            cell: ring.cell(first),
            place: Place::default(),
            bypasses: false,
            stage: Vec::new(),
            arena: Arena::new(room.circle),
            distance,
            long_bytes: 0,
            measured_at: first.after(CELLS),
            claimed: None,
        }
    }

    /// Sends two words and `payload`, if they fit in cells that are known to be free. If it then gives
    /// false, it is time to [claim cells](Self::claim_cells).
    #[inline(always)]
    pub fn try_send(&mut self, header: [u64; 2], payload: &[u8]) -> Option<bool> {
        let len = size_of_val(&header) + payload.len();
        let (cell, cells) = self.free_cells(len)?;
        // SAFETY: the receiver is done with the cells, and reads no more than the stamp before that is set.
        unsafe {
            let body = Cell::body(cell);
            body.cast::<[u64; 2]>().write(header.map(u64::to_le));
            copy_in_line(payload, body.add(size_of_val(&header)));
        }
        Some(self.publish(cell, cells, len))
    }

    /// Sends any frame, if there is room.
    #[inline(always)]
    pub fn send(&mut self, header: &[u8], payload: &[u8]) -> bool {
        let len = header.len() + payload.len();
        let skew = if payload.len() < LEAST_SKEWED {
            0
        } else {
            payload.as_ptr().addr().wrapping_sub(header.len()) % LINE
        };
        let Some(start) = self.make_room(len, skew) else { return false };
        // SAFETY: the room holds the frame, and a long one's is whole lines with its skew.
        unsafe {
            if self.bypasses {
                write_lines_past_caches(&[&[0; LINE][..skew], header, payload], start.sub(skew));
            } else {
                copy_bytes(header.as_ptr(), start, header.len());
                if len > INLINE && !self.place.is_spare() {
                    self.distance.copy(payload.as_ptr(), start.add(header.len()), payload.len());
                } else {
                    copy_bytes(payload.as_ptr(), start.add(header.len()), payload.len());
                }
            }
        }
        self.publish_reserved();
        true
    }

    /// Lends room for the next frame.
    pub fn reserve(&mut self, len: usize) -> Option<&mut [u8]> {
        let start = self.make_room(len, 0)?;
        if self.bypasses {
            self.stage.resize(self.stage.len().max(len), 0);
            return Some(&mut self.stage[..len]);
        }
        // SAFETY: the receiver is done with these bytes, and does not read them before the stamp.
        Some(unsafe { slice::from_raw_parts_mut(start, len) })
    }

    /// Sends the frame that is reserved.
    pub fn commit(&mut self) {
        if self.bypasses {
            let start = self.ring().data(self.place.offset as usize, self.len);
            // SAFETY: the arena gave whole lines to this frame.
            unsafe { write_lines_past_caches(&[&self.stage[..self.len]], start) };
        }
        self.publish_reserved();
    }

    /// Whether it is worth [claiming](Self::claim) room after the frame that was last reserved.
    pub fn wants_claim(&self) -> bool {
        self.len > INLINE
            && !self.place.is_spare()
            && (self.len <= LONGEST_DISTANT_CLAIM || !self.distance.is_far())
    }

    /// Takes some of the room for another frame like the last long one out of the receiver's cache, and
    /// says whether more is left. An idle sender does this, which halves the time of its next such frame.
    pub fn claim(&mut self) -> bool {
        let len = (self.place.offset as usize % LINE + self.place.len as usize).next_multiple_of(LINE);
        if self.claimed.is_none() && len != 0 && !self.place.is_spare() {
            let start = self.arena.find(len).or_else(|| self.refresh().then(|| self.arena.find(len))?);
            self.claimed = start.map(|start| (len, start..start + len));
        }
        let ring = self.ring();
        let Some((_, room)) = &mut self.claimed else { return false };
        let len = room.len().min(CLAIM_AT_ONCE);
        let start = ring.data(room.start, len);
        // SAFETY: this room is free, since taking any from the arena forgets it.
        (0..len).step_by(LINE).for_each(|offset| unsafe { start.add(offset).write_volatile(0) });
        room.start += len;
        room.start < room.end
    }

    /// How far away the receiver's cache is, for a sender that is about to move `frames` long frames' worth.
    pub fn distance(&mut self, frames: u64) -> Distance {
        self.distance_after(frames * TURN as u64)
    }

    #[inline(always)]
    fn distance_after(&mut self, bytes: u64) -> Distance {
        self.long_bytes += bytes;
        #[cfg(not(feature = "model"))]
        if let turn = self.long_bytes / TURN as u64
            && self.distance.is_due(turn)
        {
            self.refresh();
            // The last measurement took its cell back, so there must be a new one.
            if std::mem::replace(&mut self.measured_at, self.end) == self.end {
                return self.distance;
            }
            // The receiver has read the cell before the one that it has reported.
            let last_read = self.ring().cell(Position(self.end.0 - Position::STEP));
            // SAFETY: it is a cell of the ring.
            self.distance.measure(turn, unsafe { &(*last_read).stamp });
        }
        self.distance
    }

    /// Whether the receiver has made no room since a frame was last refused.
    pub fn is_still_full(&self) -> bool {
        self.known_end() == self.refused_at
    }

    /// The first of the cells for a frame of `len` bytes, and how far it moves the position.
    #[inline(always)]
    fn free_cells(&mut self, len: usize) -> Option<(*const Cell, u64)> {
        if len <= ONE_CELL {
            if let Some(spare) = self.spares.take() {
                return Some((spare, 1));
            } else if self.next >= self.end {
                return None;
            }
            let cell = self.ring().cell(self.next);
            prefetch_for_writing::<{ FRAMES_AHEAD * LINE }>(cell.cast());
            return Some((cell, 1));
        }
        let cells = cells_for(len);
        (len <= INLINE && self.next.after(cells) <= self.end).then(|| (self.ring().cell(self.next), cells))
    }

    /// Reserves a frame, and returns where it goes. A long one starts `skew` bytes into a cache line.
    #[inline(always)]
    fn make_room(&mut self, len: usize, skew: usize) -> Option<*mut u8> {
        let in_cells = if len <= INLINE { len } else { size_of::<Place>() };
        if self.next.after(cells_for(in_cells)) > self.end {
            self.refresh();
            if self.next.after(cells_for(in_cells)) > self.end {
                return self.refuse();
            }
        }
        (self.len, self.bypasses) = (len, false);
        let start = if len <= INLINE { None } else { Some(self.take_block(len, skew)?) };
        self.cell = self.free_cells(in_cells)?.0;
        Some(start.unwrap_or(Cell::body(self.cell)))
    }

    #[inline(always)]
    fn take_block(&mut self, len: usize, skew: usize) -> Option<*mut u8> {
        if let Some((place, start)) = self.spares.take_blocks(self.ring(), len, skew) {
            self.place = place;
            return Some(start);
        }
        let block = skew + len;
        let offset = self.arena.take(self.next.0, block).or_else(|| self.take_after_all(block))?;
        let is_claimed = self.claimed.take().is_some_and(|(room, left)| left.is_empty() && block <= room);
        self.bypasses = len >= LEAST_BYPASS && !is_claimed && self.distance.bypasses(len);
        // Asking for the next frame's room takes a tenth to a fifth off a stream.
        if !self.bypasses && self.distance.prefers_hints_for(len) {
            let size = block.next_multiple_of(LINE);
            let later = self.ring().data(offset, size).wrapping_add(size);
            (0..size).step_by(LINE).for_each(|at| prefetch_for_writing::<0>(later.wrapping_add(at)));
        }
        self.place = Place { offset: (offset + skew) as u32, len: len as u32 };
        Some(self.ring().data(offset, block.next_multiple_of(LINE)).wrapping_add(skew))
    }

    #[inline(always)]
    fn publish_reserved(&mut self) {
        let is_long = self.len > INLINE;
        if is_long {
            // SAFETY: as in `try_send`; the body is aligned like the stamp.
            unsafe { Cell::body(self.cell).cast::<Place>().write(self.place) };
        }
        let long = if self.bypasses { Stamp::UNCACHED } else { Stamp::LONG };
        let (cells, len) = if is_long { (1, long) } else { (cells_for(self.len), self.len) };
        if !self.publish(self.cell, cells, len) {
            self.claim_cells();
        }
        if is_long {
            self.distance_after(self.len.min(TURN) as u64);
        }
    }

    /// Says whether the position is still in the same batch.
    #[inline(always)]
    fn publish(&mut self, cell: *const Cell, cells: u64, len: usize) -> bool {
        let position = self.next;
        let next = position.after(cells);
        self.next = next;
        // SAFETY: the cell came from `free_cells`.
        unsafe { Stamp::publish(cell, position, len) };
        if cells > 1 && self.distance.prefers_hints() && self.spares.count_wide_frame() >= FRAMES_AHEAD {
            let first = self.ring().cell(position.after(FRAMES_AHEAD as u64 * cells));
            (0..cells as usize).for_each(|index| prefetch_for_writing::<0>(first.wrapping_add(index).cast()));
        }
        !next.has_crossed(position, BATCH)
    }

    /// Takes the next batch of cells from the receiver's cache, if all are free.
    pub fn claim_cells(&self) {
        let first = Position(self.next.after(BATCH).0 & !(BATCH * Position::STEP - 1));
        if !self.distance.prefers_hints() && first.after(BATCH) <= self.end {
            let cells = self.ring().cell(first);
            // SAFETY: a batch does not wrap, its cells are free, and 0 is no stamp.
            (0..BATCH as usize).for_each(|index| unsafe { &(*cells.add(index)).stamp }.store(0, Relaxed));
        }
    }

    /// Reads the receiver's position, and says whether it has moved on.
    #[cold]
    fn refresh(&mut self) -> bool {
        let end = self.known_end();
        self.arena.free(end.0 - CELLS * Position::STEP);
        std::mem::replace(&mut self.end, end) != end
    }

    fn known_end(&self) -> Position {
        self.end.max(Position(self.ring().consumed.load(Acquire)).after(CELLS))
    }

    #[cold]
    fn take_after_all(&mut self, len: usize) -> Option<usize> {
        self.refresh();
        self.arena.take(self.next.0, len).or_else(|| {
            self.arena.widen();
            self.arena.take(self.next.0, len).or_else(|| self.refuse())
        })
    }

    fn refuse<T>(&mut self) -> Option<T> {
        self.refused_at = self.end;
        None
    }

    #[inline(always)]
    fn ring<'a>(&self) -> &'a Ring {
        // SAFETY: the promise made to `new`. No reference outlives the call that made it.
        unsafe { &*self.ring }
    }
}

/// Copies what fits in cells without a call, which would make its caller save registers.
///
/// # Safety
/// `to` has room for `from`.
#[inline(always)]
unsafe fn copy_in_line(from: &[u8], to: *mut u8) {
    const PIECE: usize = 32;
    let (len, from) = (from.len(), from.as_ptr());
    // SAFETY: each piece is within `len` bytes.
    unsafe {
        if len <= 2 * PIECE {
            return copy_bytes(from, to, len);
        }
        let mut offset = 0;
        while offset < len - PIECE {
            std::ptr::copy_nonoverlapping(from.add(offset), to.add(offset), PIECE);
            // This keeps the compiler from making the loop a call.
            offset = std::hint::black_box(offset + PIECE);
        }
        std::ptr::copy_nonoverlapping(from.add(len - PIECE), to.add(len - PIECE), PIECE);
    }
}
