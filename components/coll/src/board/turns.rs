//! The order of the calls that use one board.
//!
//! A call may post once those before it have made their last posts, and may read once they have ended. So short calls
//! that are outstanding together all have their posts on the way at once.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::task::Poll;

use ferry_core::coll::{Call, Waker};

#[derive(Default)]
pub struct Turns {
    issued: Cell<u64>,
    posting: Cell<u64>,
    reading: Cell<u64>,
    /// From the call that reads on.
    parked: RefCell<VecDeque<Option<Waker>>>,
}

/// One call's place.
#[derive(Clone, Copy)]
pub struct Turn<'t> {
    turns: &'t Turns,
    /// How many calls came before it.
    pub number: u64,
}

impl Turns {
    /// Takes the next place, which must be [ended](Turn::end).
    #[inline(always)]
    pub fn join(&self) -> Turn<'_> {
        Turn { turns: self, number: self.issued.replace(self.issued.get() + 1) }
    }

    /// Whether no call has a place.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.issued == self.reading
    }

    #[inline(never)]
    fn wake(&self, number: u64) {
        let index = (number - self.reading.get()) as usize;
        self.parked.borrow_mut().get_mut(index).and_then(Option::take).inspect(|waker| waker.wake());
    }
}

impl Turn<'_> {
    #[inline(always)]
    pub fn may_post(self) -> bool {
        self.turns.posting.get() >= self.number
    }

    #[inline(always)]
    pub fn may_read(self) -> bool {
        self.turns.reading.get() == self.number
    }

    /// Parks `call` unless it may read.
    #[inline(always)]
    pub fn poll_read(self, call: &Call) -> Poll<()> {
        if self.may_read() {
            return Poll::Ready(());
        }
        self.park(call);
        Poll::Pending
    }

    /// Has `call` woken when it gets either right.
    #[inline(never)]
    pub fn park(self, call: &Call) {
        let (mut parked, index) =
            (self.turns.parked.borrow_mut(), (self.number - self.turns.reading.get()) as usize);
        if parked.len() <= index {
            parked.resize(index + 1, None);
        }
        parked[index] = Some(call.park());
    }

    /// Lets the next call post, if it may not yet.
    #[inline(always)]
    pub fn end_posts(self) {
        let (turns, next) = (self.turns, self.number + 1);
        if turns.posting.get() == self.number {
            turns.posting.set(next);
            if turns.issued.get() != next {
                turns.wake(next);
            }
        }
    }

    /// Gives up the place of a call that may read.
    #[inline(always)]
    pub fn end(self) {
        let turns = self.turns;
        self.end_posts();
        turns.reading.set(self.number + 1);
        // The last call leaves its entry to the next, which at worst is woken once too often.
        if !turns.is_empty() {
            turns.parked.borrow_mut().pop_front();
            turns.wake(self.number + 1);
        }
    }
}
