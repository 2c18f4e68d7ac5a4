//! What a call on a board does when a post has yet to come, or when it must find room for one.

use std::cell::Cell;
use std::task::{Poll, ready};

use ferry_core::coll::{Call, Form};

use super::{Board, Event, FIRST_BLOCK, Readers, Use, Want};

/// The shortest copy that goes past the caches to readers that are far away. Between two core complexes, that took
/// 590 ns in place of 480 for 776 bytes, and 880 in place of 1,060 for 2,760.
pub const LEAST_BYPASS: usize = 1536;

impl Board {
    /// Says whether the wait is over. Until it is, the call asks for no other post.
    #[inline(never)]
    pub(super) fn await_post(&self, event: Event, call: &Call) -> bool {
        let awaited = &self.awaited[Want::Post as usize];
        if awaited.get().is_none() {
            let cell = self.memory.cell(event.rank, Self::cell_index(event.stamp));
            let has_come = || {
                cell.fetch_second_line();
                self.has_posted(event)
            };
            if soon(self.spins, has_come) {
                return true;
            }
            awaited.set(Some(event));
            self.set_mark(event.stamp);
            return false;
        }
        if !(self.has_posted(event) || self.geometry.crowded && self.keep_core(event)) {
            self.idle_polls.update(|polls| polls.wrapping_add(1));
            // Reading a rank's mark slows that rank, and only matters if the program is at fault.
            if self.idle_polls.get() != 0 || self.mark_of(event.rank) < event.stamp {
                return false;
            }
            if self.post_of(event).is_none() {
                call.report_mismatch();
            }
        }
        awaited.set(None);
        call.report_progress();
        true
    }

    /// Whether the readers of some memory are done with it.
    #[inline(always)]
    pub(super) fn is_over(&self, used: Use, call: &Call) -> bool {
        used.stamp < self.least_mark.get() && self.awaited[Want::Room as usize].get().is_none()
            || self.await_readers(used, call)
    }

    /// Takes room for the `new` post, which is too long for its cell, and gives its place.
    #[inline(never)]
    pub(super) fn poll_place(&self, len: usize, new: Use, call: &Call) -> Poll<usize> {
        assert!(len <= self.geometry.slot, "a post is longer than a slot");
        // A call that has begun to wait for the ring goes on doing so.
        let may_choose = self.awaited[Want::Room as usize].get().is_none() && !self.reads_itself(new.readers);
        let place = match may_choose.then(|| self.spares.take(len, || self.mark_of(self.rank))).flatten() {
            Some(block) => FIRST_BLOCK + block,
            None => ready!(self.poll_ring(len, new, call)),
        };
        if len >= LEAST_BYPASS {
            self.measure_distance(Self::cell_index(new.stamp));
        }
        Poll::Ready(place)
    }

    /// Such a post cannot be handed over. No other algorithm reads the bytes of a rank's own post.
    fn reads_itself(&self, readers: Readers) -> bool {
        readers == Readers::Neighbors
            && self.neighbors.get().is_some_and(|it| it.contains(&(self.rank as u32)))
    }

    fn poll_ring(&self, len: usize, new: Use, call: &Call) -> Poll<usize> {
        // A persistent call will come to use all of it.
        if let Some(limit) = self.space.widen(len).filter(|_| call.form() == Form::Persistent) {
            self.memory.prefault_ring(self.rank, limit);
        }
        let (offset, uses) = self.space.find(len);
        if !uses.iter().all(|used| self.is_over(used.get(), call)) {
            return Poll::Pending;
        }
        self.space.take(offset, len, new);
        Poll::Ready(offset)
    }

    #[inline(never)]
    fn await_readers(&self, used: Use, call: &Call) -> bool {
        let awaited = &self.awaited[Want::Room as usize];
        if let Some(event) = awaited.get() {
            if self.mark_of(event.rank) <= event.stamp {
                return false;
            }
            awaited.set(None);
            call.report_progress();
        }
        while let Some(rank) = self.reader_of(used) {
            if !soon(self.spins, || self.mark_of(rank) > used.stamp) {
                awaited.set(Some(Event { rank, stamp: used.stamp }));
                return false;
            }
        }
        true
    }

    /// A rank that may still be reading what was `used`.
    fn reader_of(&self, used: Use) -> Option<usize> {
        let is_behind = |&rank: &usize| {
            let mark = &self.marks[rank];
            mark.get() <= used.stamp && {
                mark.set(self.mark_of(rank));
                mark.get() <= used.stamp
            }
        };
        match used.readers {
            _ if used.stamp == 0 || used.stamp < self.least_mark.get() => None,
            Readers::Spread { first, width, count } if self.geometry.ranks > 2 => {
                let [first, width, count] = [first, width, count].map(usize::from);
                (0..count).map(|index| first + index * width / count).find(is_behind)
            }
            Readers::Leaders => self.levels.top().iter().map(|term| term.ranks.start).find(is_behind),
            Readers::Neighbors => self.neighbors.get()?.iter().map(|&rank| rank as usize).find(is_behind),
            _ => (0..self.geometry.ranks).find(is_behind).or_else(|| {
                self.least_mark.set(self.marks.iter().map(Cell::get).min()?);
                None
            }),
        }
    }

    /// Now and then, times taking a cell back from those who read it last.
    #[inline]
    fn measure_distance(&self, index: usize) {
        let (mut distance, writes) =
            (self.distance.get(), self.long_writes.replace(self.long_writes.get() + 1));
        if distance.is_due(writes) && self.space.cells[index].get().stamp != 0 {
            distance.measure(writes, &self.memory.cell(self.rank, index).stamp);
            self.distance.set(distance);
        }
    }
}

/// Whether `condition` comes true within so many `spins`.
#[inline(always)]
pub fn soon(mut spins: u32, mut condition: impl FnMut() -> bool) -> bool {
    while !condition() {
        if spins == 0 {
            return false;
        }
        spins -= 1;
        std::hint::spin_loop();
    }
    true
}
