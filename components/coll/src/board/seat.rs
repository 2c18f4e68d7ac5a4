//! What one call can do on a board. What would wait for more than a moment is pending instead, so the library
//! decides how the process waits.

use std::future::poll_fn;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::{Poll, ready};

use ferry_core::coll::{Call, Data, Form, ReadData, ReadSpan, Span};
use ferry_sys::cache::{LINE, prefetch};

use super::memory::{INLINE, write_for};
use super::turns::Turn;
use super::waits::{LEAST_BYPASS, soon};
use super::{Board, CALL_SHIFT, Event, Readers, SPARE_BIT, Use, Want};

/// How much of each post is fetched ahead. The processor's own prefetcher takes over from there.
const FETCHED_AHEAD: usize = 4 * LINE;

/// One call's place at a board. It must [leave](Self::poll_leave).
///
/// A call goes through its steps in order, and makes its post of a step before it reads that step. It may post up to
/// [`MOST_AHEAD`](Self::MOST_AHEAD) steps beyond the next that it is to [finish](Self::finish).
#[derive(Clone, Copy)]
pub struct Seat<'c> {
    pub board: &'c Board,
    pub call: &'c Call,
    turn: Turn<'c>,
    first_stamp: u64,
}

/// What a rank posted. It may be read until the step is finished.
#[derive(Clone, Copy)]
pub struct Post<'c> {
    pub label: u64,
    /// It starts with the post, and may be longer.
    pub bytes: ReadSpan<'c>,
}

impl<'c> Seat<'c> {
    /// With this many of the longest posts out, the ring still has room for the next.
    pub const MOST_AHEAD: usize = 4;

    /// The call has the turn to post.
    #[inline(always)]
    pub(super) fn new(board: &'c Board, call: &'c Call, turn: Turn<'c>) -> Self {
        board.calls.update(|calls| calls + 1);
        Self { board, call, turn, first_stamp: board.calls.get() << CALL_SHIFT }
    }

    /// This process's rank on the board.
    #[inline(always)]
    pub fn rank(self) -> usize {
        self.board.rank
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.board.geometry.ranks
    }

    /// The readers of a neighbourhood call's posts.
    #[inline]
    pub fn neighbors(self, destinations: &[u32]) -> Readers {
        self.board.neighbors.get_or_init(|| destinations.into());
        Readers::Neighbors
    }

    /// Has `fill` write `len` bytes, and posts them, once there is room.
    #[inline(always)]
    pub fn poll_post(
        self,
        step: usize,
        len: usize,
        label: u64,
        readers: Readers,
        fill: impl FnOnce(Span<'c>),
    ) -> Poll<()> {
        if step != 0 {
            ready!(self.poll_turn());
        }
        let (board, new) = (self.board, Use { stamp: self.stamp(step), readers });
        let index = Board::cell_index(new.stamp);
        let (cell, used) = (board.memory.cell(board.rank, index), &board.space.cells[index]);
        if !board.is_over(used.get(), self.call) {
            return Poll::Pending;
        }
        let place = if len <= INLINE { None } else { Some(ready!(board.poll_place(len, new, self.call))) };
        fill(place.map_or(cell.bytes(), |place| board.room_at(board.rank, place)).slice(0..len));
        if let Some(place) = place {
            cell.bytes().slice(0..size_of::<u64>()).write(&(place as u64 | (len as u64) << 32).to_ne_bytes());
        }
        cell.label.store(label, Relaxed);
        cell.stamp.store(new.stamp | place.map_or(0, |_| SPARE_BIT), Release);
        used.set(new);
        board.wake_sleepers();
        Poll::Ready(())
    }

    /// The same as a future.
    #[inline(always)]
    pub fn post(
        &self,
        step: usize,
        len: usize,
        label: u64,
        readers: Readers,
        mut fill: impl FnMut(Span<'c>),
    ) -> impl Future<Output = ()> {
        poll_fn(move |_| self.poll_post(step, len, label, readers, &mut fill))
    }

    /// Fills a part of a post from `data`, starting at `offset`.
    #[inline(always)]
    pub fn fill<'d>(self, room: Span<'_>, data: impl Into<ReadData<'d>>, offset: usize) {
        let data = data.into();
        match data.span() {
            Some(span) if room.len() >= LEAST_BYPASS && !self.board.memory.is_spare(room) => {
                write_for(self.board.distance.get(), room, span.slice(offset..offset + room.len()));
            }
            _ => data.pack(offset, room),
        }
    }

    /// Says that this call has made its last post, so that the next may begin.
    #[inline(always)]
    pub fn end_posts(self) {
        self.turn.end_posts();
    }

    /// A post of `rank`, once it is there. If that rank went past the step without one, the call fails.
    #[inline(always)]
    pub fn poll_posted(self, rank: usize, step: usize) -> Poll<Option<Post<'c>>> {
        ready!(self.poll_turn());
        let (board, event) = (self.board, Event { rank, stamp: self.stamp(step) });
        match board.post_of(event) {
            Some(post) if !self.is_waiting() => Poll::Ready(Some(post)),
            _ if board.await_post(event, self.call) => Poll::Ready(board.post_of(event)),
            _ => Poll::Pending,
        }
    }

    /// The same for a post that must have this `label`.
    #[inline(always)]
    pub fn poll_agreed(self, rank: usize, step: usize, label: u64) -> Poll<Option<ReadSpan<'c>>> {
        Poll::Ready(match ready!(self.poll_posted(rank, step)) {
            Some(post) if post.label == label => Some(post.bytes),
            _ => {
                self.call.report_mismatch();
                None
            }
        })
    }

    /// The same as a future.
    #[inline(always)]
    pub fn agreed(&self, rank: usize, step: usize, label: u64) -> impl Future<Output = Option<ReadSpan<'c>>> {
        poll_fn(move |_| self.poll_agreed(rank, step, label))
    }

    /// Whether the call was last left waiting for a post.
    #[inline(always)]
    fn is_waiting(self) -> bool {
        self.board.awaited[Want::Post as usize].get().is_some()
    }

    /// A post that has been waited for.
    #[inline(always)]
    pub fn bytes(self, rank: usize, step: usize) -> ReadSpan<'c> {
        self.board
            .post_of(Event { rank, stamp: self.stamp(step) })
            .expect("a post stays until it is read")
            .bytes
    }

    /// Has the posts of several ranks come into this core's cache together, and not one after another. `wanted` gives
    /// the part of each that is to be read.
    #[inline(never)]
    pub fn fetch(
        self,
        ranks: impl Iterator<Item = usize> + Clone,
        step: usize,
        wanted: impl Fn(usize, Post<'c>) -> Range<usize>,
    ) {
        let (board, stamp) = (self.board, self.stamp(step));
        // Ranks that take turns on the cores mostly find the posts in the cache already.
        if board.geometry.crowded || !self.turn.may_read() || self.is_waiting() {
            return;
        }
        let events = ranks.filter(|&rank| rank != board.rank).map(|rank| Event { rank, stamp });
        let spins = board.spins / events.size_hint().1.unwrap_or(1).div_ceil(8).max(1) as u32;
        soon(spins, || events.clone().fold(true, |all, event| all & board.has_posted(event)));
        for (rank, post) in events.filter_map(|event| Some((event.rank, board.post_of(event)?))) {
            for offset in wanted(rank, post).take(FETCHED_AHEAD).step_by(LINE) {
                prefetch(post.bytes.start().wrapping_add(offset));
            }
        }
    }

    /// Says that this rank has made its posts up to `step`, and has read all that it will of the others'.
    #[inline(always)]
    pub fn finish(self, step: usize) {
        if self.turn.may_read() {
            self.board.set_mark(self.stamp(step) | SPARE_BIT);
        }
    }

    /// Takes note that every rank has begun this call, which may show that all earlier posts have been read.
    #[inline(always)]
    pub fn all_have_begun(self) {
        if self.call.form() != Form::Nonblocking {
            self.board.least_mark.update(|mark| mark.max(self.first_stamp));
        }
    }

    /// Ends this call's use of the board, once the calls before it have.
    #[inline(always)]
    pub fn poll_leave(self) -> Poll<()> {
        self.end_posts();
        ready!(self.poll_turn());
        self.board.set_mark(self.first_stamp + (1 << CALL_SHIFT) - 1);
        self.turn.end();
        Poll::Ready(())
    }

    pub fn is_on_device<const W: bool>(self, data: Data<'_, W>) -> bool {
        data.is_on_device(self.board.permit.resources.host)
    }

    #[inline(always)]
    fn stamp(self, step: usize) -> u64 {
        self.first_stamp + 2 * u64::from(u32::try_from(step).expect("no buffer takes 2^32 steps"))
    }

    #[inline(always)]
    fn poll_turn(self) -> Poll<()> {
        self.turn.poll_read(self.call)
    }
}
