//! Reduce and Allreduce, of any length and with any operation.
//!
//! A piece of the vector goes up the board's levels in a step for each. The value of a group is cut into parts, and each
//! part is combined by one of the group's ranks, its *holder*, from the posts of the holders below. A short vector is
//! one part, so each group works through its first rank. A long one keeps every rank busy. In a last step, those who
//! want the result read it from its holders.

use std::ops::Range;

use ferry_core::coll::{ReadSpan, Span};

use super::rules::{self, SEGMENT};
use crate::board::{Group, Readers, Seat};
use crate::tree::{Tree, evaluate};

/// Reduces `input` into the `out` of `root`, or else of every rank. `out` may be the input.
pub async fn reduce<'c>(seat: &Seat<'c>, out: Span<'c>, input: ReadSpan<'c>, root: Option<usize>) {
    let (levels, me, total) = (&seat.board.levels, seat.rank(), input.len());
    let (size, is_wanted) =
        (rules::reduction_piece(*seat, total, root.is_some()), root.is_none_or(|root| root == me));
    let (mut start, mut first_step, mut own_room, mut spare) = (0, 0, None, None);
    loop {
        let len = size.min(total - start);
        let is_last = start + len == total;
        let cut = Cut { len, element: seat.call.element(), most: rules::most_parts(*seat, len) };
        let mut work = if is_wanted { out.slice(start..start + len) } else { Span::EMPTY };
        let (mut value, mut held, mut holders) =
            (input.slice(start..start + len), Some(0..len), cut.among(me..me + 1));
        let mut is_shared = false;
        for group in &levels.groups {
            let (step, is_top) = (first_step + group.level, group.level + 1 == levels.count);
            let is_whole = is_top && rules::is_combined_whole(*seat, group.terms.len(), len, root.is_some());
            // Then the first rank of every term does the same sum.
            let is_repeated = is_whole && root.is_none();
            let holder = root.unwrap_or(levels.own_term.start);
            holders = cut.among(if is_whole { holder..holder + 1 } else { group.ranks.clone() });
            let part = holders.part_of(me);
            if let Some(held) = held.filter(|_| is_repeated || holders.count > 1 || part.is_none()) {
                let kept = part.clone().filter(|_| !is_repeated).unwrap_or(0..0);
                let readers = if is_repeated { Readers::Leaders } else { holders.readers() };
                let fill =
                    move |room| fill_around(seat, room, value.slice(held.start..held.end), held.start, &kept);
                seat.post(step, held.end - held.start, total as u64, readers, fill).await;
            }
            is_shared = !is_whole || is_repeated && levels.own_term.len() > 1;
            if is_top && is_last && !(is_shared && part.is_some()) {
                seat.end_posts();
            }
            if let Some(part) = part.clone() {
                if !is_wanted {
                    work = own_room.get_or_insert_with(|| seat.call.scratch(len)).slice(0..len);
                }
                let terms = Terms { seat, group, step, cut, value, label: total as u64 };
                if !terms.combine(work, part, &mut spare).await {
                    return;
                }
                value = work.read_only();
            }
            held = part;
        }
        first_step += levels.count + 1;
        if is_shared && !share(seat, first_step - 1, holders, work, root, total as u64, is_last).await {
            return;
        }
        if is_last {
            return if is_wanted {
                seat.all_have_begun()
            };
        }
        seat.finish(first_step - 1);
        start += len;
    }
}

/// The last step of a piece, in which the holders of the result give it to those who want it. It says whether all agreed.
async fn share<'c>(
    seat: &Seat<'c>,
    step: usize,
    holders: Holders,
    result: Span<'c>,
    root: Option<usize>,
    label: u64,
    is_last: bool,
) -> bool {
    let (me, levels) = (seat.rank(), &seat.board.levels);
    if let Some(part) = holders.part_of(me).filter(|_| root != Some(me)) {
        let everyone = if holders.width == 1 { Readers::run(levels.own_term.clone()) } else { Readers::All };
        let readers = root.map_or(everyone, Readers::one);
        seat.post(step, part.len(), label, readers, |room| seat.fill(room, result, part.start)).await;
    }
    if is_last {
        seat.end_posts();
    }
    if root.is_some_and(|root| root != me) {
        return true;
    }
    // Not all start with the same one.
    let order = (0..holders.count).map(|index| (index + me) % holders.count);
    if holders.count > 1 {
        seat.fetch(order.clone().map(|index| holders.rank(index)), step, |_, _| 0..holders.part(0).len());
    }
    for index in order.filter(|&index| holders.rank(index) != me) {
        let Some(bytes) = seat.agreed(holders.rank(index), step, label).await else { return false };
        let part = result.slice(holders.part(index));
        part.copy_from(bytes.slice(0..part.len()));
    }
    true
}

/// Posts `bytes`, which start at `offset` in the piece, but for the range of the piece that only this rank reads.
#[inline(always)]
fn fill_around(seat: &Seat<'_>, room: Span<'_>, bytes: ReadSpan<'_>, offset: usize, kept: &Range<usize>) {
    let [start, end] = [kept.start, kept.end].map(|at| at.saturating_sub(offset).min(room.len()));
    seat.fill(room.slice(0..start), bytes, 0);
    seat.fill(room.slice(end..room.len()), bytes, end);
}

/// The operands of one group in one step.
#[derive(Clone, Copy)]
struct Terms<'s, 'c> {
    seat: &'s Seat<'c>,
    group: &'c Group,
    step: usize,
    cut: Cut,
    /// The piece, in which this rank has its part of its own term.
    value: ReadSpan<'c>,
    label: u64,
}

impl<'c> Terms<'_, 'c> {
    /// Combines a `part` of the piece into `work`, and says whether all had this rank's length.
    async fn combine(self, work: Span<'c>, part: Range<usize>, spare: &mut Option<Span<'c>>) -> bool {
        let (seat, count) = (self.seat, self.group.terms.len());
        let longest = if count == 2 { self.cut.len } else { rules::whole_elements(*seat, SEGMENT) };
        if count > 2 {
            self.fetch(part.clone());
        }
        let mut start = part.start;
        loop {
            let mut end = part.end.min(start + longest);
            for index in 0..count {
                let (holder, held) = self.holder(index, start);
                end = end.min(held.end);
                if holder != seat.rank() && seat.agreed(holder, self.step, self.label).await.is_none() {
                    return false;
                }
            }
            let out = work.slice(start..end);
            if out.is_empty() {
                return true;
            } else if count == 2 {
                seat.call.combine(out, self.operand(0, start..end), self.operand(1, start..end)).await;
            } else {
                let len = longest.min(self.cut.len);
                let spare =
                    *spare.get_or_insert_with(|| Tree::new(seat.size()).spare(seat.call, seat.size(), len));
                let term = |index| (self.operand(index, start..end), self.group.terms[index].joins);
                evaluate(seat.call, out, spare, count, term).await;
            }
            if end == part.end {
                return true;
            }
            start = end;
        }
    }

    fn fetch(self, part: Range<usize>) {
        let holders = (0..self.group.terms.len()).map(|index| self.holder(index, part.start).0);
        // Above the lowest level, posts start at various offsets, and the processor is left to find them.
        let wanted = if self.cut.most == 1 || self.group.level == 0 { part.clone() } else { 0..0 };
        self.seat.fetch(holders, self.step, |_, _| wanted.clone());
    }

    /// The rank that holds the byte at `offset` of a term, and its part.
    #[inline(always)]
    fn holder(self, term: usize, offset: usize) -> (usize, Range<usize>) {
        let holders = self.cut.among(self.group.terms[term].ranks.clone());
        let index = holders.index_at(offset);
        (holders.rank(index), holders.part(index))
    }

    /// A range of a term, which one rank holds.
    #[inline(always)]
    fn operand(self, term: usize, range: Range<usize>) -> ReadSpan<'c> {
        match self.holder(term, range.start) {
            (rank, _) if rank == self.seat.rank() => self.value.slice(range),
            (rank, held) => {
                self.seat.bytes(rank, self.step).slice(range.start - held.start..range.end - held.start)
            }
        }
    }
}

/// How a piece of `len` bytes is cut: between elements, and into at `most` so many parts.
#[derive(Clone, Copy)]
struct Cut {
    len: usize,
    element: usize,
    most: usize,
}

/// The holders of one value, which are spread evenly over the `width` ranks from `first` on.
#[derive(Clone, Copy)]
struct Holders {
    cut: Cut,
    first: usize,
    width: usize,
    count: usize,
}

impl Cut {
    #[inline(always)]
    fn among(self, ranks: Range<usize>) -> Holders {
        let width = ranks.end - ranks.start;
        Holders { cut: self, first: ranks.start, width, count: width.min(self.most) }
    }
}

impl Holders {
    #[inline(always)]
    fn is_alone(self) -> bool {
        self.count == 1
    }

    #[inline(always)]
    fn rank(self, index: usize) -> usize {
        if self.is_alone() { self.first } else { self.first + index * self.width / self.count }
    }

    #[inline(always)]
    fn part(self, index: usize) -> Range<usize> {
        let Cut { len, element, .. } = self.cut;
        let start = |index: usize| index * (len / element) / self.count * element;
        if self.is_alone() { 0..len } else { start(index)..start(index + 1) }
    }

    #[inline(always)]
    fn index_at(self, offset: usize) -> usize {
        let Cut { len, element, .. } = self.cut;
        if self.is_alone() { 0 } else { ((offset / element + 1) * self.count - 1) / (len / element) }
    }

    /// For one of the `width` ranks, or any rank if there is one holder.
    #[inline(always)]
    fn part_of(self, rank: usize) -> Option<Range<usize>> {
        let index = if self.is_alone() { 0 } else { ((rank - self.first) * self.count).div_ceil(self.width) };
        (self.rank(index) == rank).then(|| self.part(index))
    }

    #[inline(always)]
    fn readers(self) -> Readers {
        Readers::Spread { first: self.first as u16, width: self.width as u16, count: self.count as u16 }
    }
}
