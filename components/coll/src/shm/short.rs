//! Barrier, and a Reduce or an Allreduce of a short vector with a predefined operation.
//!
//! Each group works through its first rank, its *leader*, which combines the posts of the leaders below. At the top, the
//! root does that, or else the leader of every term, which then posts the result for the rest of its ranks.

use std::pin::pin;
use std::task::{Context, Poll, Waker, ready};

use ferry_core::coll::{Call, ReadSpan, Span};

use super::algorithm::Algorithm;
use super::rules;
use crate::board::{Group, Readers, Seat};
use crate::staging::Landing;
use crate::tree::{Tree, evaluate};

pub struct Short<'c> {
    out: Landing<'c>,
    /// That of the last term that this rank leads.
    value: ReadSpan<'c>,
    root: Option<usize>,
    /// How many of its groups are done. One more is the last step.
    group: usize,
    has_posted: bool,
    /// How many of the group's terms have come.
    terms: usize,
}

impl<'c> Short<'c> {
    /// Whether it serves a reduction.
    #[inline(always)]
    pub fn suits(call: &Call) -> bool {
        call.is_predefined() && call.input().get(0).len() <= rules::SHORT
    }

    /// For the `out` of `root`, or else of every rank. `out` may be the input.
    #[inline(always)]
    pub fn new(out: Landing<'c>, input: ReadSpan<'c>, root: Option<usize>) -> Self {
        Self { out, value: input, root, group: 0, has_posted: false, terms: 0 }
    }

    /// A reduction of nothing.
    #[inline(always)]
    pub fn barrier(root: Option<usize>) -> Self {
        Self::new(Landing::at(Span::EMPTY), Span::EMPTY.read_only(), root)
    }

    /// This rank's part in one group. It says whether all had its length.
    #[inline(always)]
    fn climb(&mut self, seat: Seat<'c>, group: &'c Group, is_top: bool) -> Poll<bool> {
        let (me, value, len, step) = (seat.rank(), self.value, self.value.len(), group.level);
        let is_repeated = is_top && self.root.is_none();
        let reader = if is_top { self.root.unwrap_or(group.own_leader) } else { group.ranks.start };
        if !self.has_posted && me == group.own_leader && (is_repeated || me != reader) {
            let readers = if is_repeated { Readers::Leaders } else { Readers::one(reader) };
            ready!(seat.poll_post(step, len, len as u64, readers, |room| room.copy_from(value)));
            self.has_posted = true;
        }
        if is_top && !(is_repeated && me == reader && seat.board.levels.own_term.len() > 1) {
            seat.end_posts();
        }
        if me != reader {
            return Poll::Ready(true);
        }
        if let [left, right] = &group.terms[..] {
            // A root that leads no term reads both.
            let mut operands = [value; 2];
            for (index, leader) in [left.ranks.start, right.ranks.start].into_iter().enumerate() {
                if leader != me && index >= self.terms {
                    let Some(bytes) = ready!(seat.poll_agreed(leader, step, len as u64)) else {
                        return Poll::Ready(false);
                    };
                    (operands[index], self.terms) = (bytes.slice(0..len), index + 1);
                } else if leader != me {
                    operands[index] = seat.bytes(leader, step).slice(0..len);
                }
            }
            if len != 0 {
                at_once(seat.call.combine(self.room(seat), operands[0], operands[1]));
            }
            return Poll::Ready(true);
        }
        let (terms, agreed) = await_terms(seat, group, self.terms, len);
        self.terms = terms;
        if ready!(agreed) && len != 0 {
            combine(seat, group, self.room(seat), value);
        }
        agreed
    }

    /// Where the value of this rank's group goes.
    #[inline(always)]
    fn room(&mut self, seat: Seat<'c>) -> Span<'c> {
        let is_wanted = self.root.is_none_or(|root| root == seat.rank());
        let room = if is_wanted { self.out.span } else { seat.call.scratch(self.value.len()) };
        self.value = room.read_only();
        room
    }
}

impl<'c> Algorithm<'c> for Short<'c> {
    #[inline(always)]
    fn open(&mut self, seat: Seat<'c>) -> Poll<()> {
        let (levels, len) = (&seat.board.levels, self.value.len());
        while let Some(group) = levels.groups.get(self.group) {
            if !ready!(self.climb(seat, group, self.group + 1 == levels.groups.len())) {
                self.group = usize::MAX;
                return Poll::Ready(());
            }
            (self.group, self.has_posted, self.terms) = (self.group + 1, false, 0);
        }
        if self.group == levels.groups.len() && self.root.is_none_or(|root| root == seat.rank()) {
            let has_result = self.root.is_some() || levels.own_term.len() == 1;
            if has_result || ready!(descend(seat, self.out.span.slice(0..len))) {
                seat.all_have_begun();
                self.out.deliver();
            }
        }
        self.group = usize::MAX;
        Poll::Ready(())
    }
}

/// Waits for a group's terms from `first` on, and says how many have come, and whether all are `len` bytes long.
#[inline(never)]
fn await_terms(seat: Seat<'_>, group: &Group, first: usize, len: usize) -> (usize, Poll<bool>) {
    let leaders = group.terms[first..].iter().map(|term| term.ranks.start);
    seat.fetch(leaders.clone(), group.level, |_, _| 0..len);
    for (index, leader) in (first..).zip(leaders).filter(|&(_, leader)| leader != seat.rank()) {
        match seat.poll_agreed(leader, group.level, len as u64) {
            Poll::Ready(Some(_)) => {}
            state => return (index, state.map(|_| false)),
        }
    }
    (group.terms.len(), Poll::Ready(true))
}

#[inline(never)]
fn combine<'c>(seat: Seat<'c>, group: &Group, out: Span<'c>, own: ReadSpan<'c>) {
    let term = |index: usize| {
        let (leader, joins) = (group.terms[index].ranks.start, group.terms[index].joins);
        (if leader == seat.rank() { own } else { seat.bytes(leader, group.level).slice(0..out.len()) }, joins)
    };
    let spare = Tree::new(seat.size()).spare(seat.call, group.terms.len(), out.len());
    at_once(evaluate(seat.call, out, spare, group.terms.len(), term));
}

/// The last step, in which the leader of a term at the top gives the result to the rest of its ranks. It says whether
/// there is one.
#[inline(never)]
fn descend<'c>(seat: Seat<'c>, out: Span<'c>) -> Poll<bool> {
    let (ranks, step, label) =
        (seat.board.levels.own_term.clone(), seat.board.levels.count, out.len() as u64);
    if seat.rank() == ranks.start {
        return seat
            .poll_post(step, out.len(), label, Readers::run(ranks), |room| room.copy_from(out))
            .map(|()| true);
    }
    let result = ready!(seat.poll_agreed(ranks.start, step, label));
    Poll::Ready(result.inspect(|bytes| out.copy_from(bytes.slice(0..out.len()))).is_some())
}

#[inline(always)]
fn at_once(reduction: impl Future<Output = ()>) {
    let state = pin!(reduction).poll(&mut Context::from_waker(Waker::noop()));
    assert!(state.is_ready(), "a predefined operation never waits");
}
