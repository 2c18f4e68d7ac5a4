//! `MPI_Win_lock` by puts and gets alone, since not every adapter has atomics that need no help from its target.
//!
//! A rank's lock has a byte for each rank. A claimant shows its wish in its own byte, and then reads them all. If two
//! collide, at least one sees the other and backs out. One that waits shows how long it has, in the phases of
//! [`fairness`], and those that came later then give way.

use ferry_core::btl::Posted;
use hashbrown::HashMap;

use super::link::{Link, Place, Row, Transfer};
use crate::fairness;
use crate::lock::Claim;

const NOTHING: u8 = 0;
const SHARED: u8 = 1;
const EXCLUSIVE: u8 = 2;
/// Plus the logarithm of the time waited.
const WAITING: u8 = 3;

/// A refused claimant looks again after an eighth of its wait so far, but at most after this many nanoseconds.
const LONGEST_PAUSE: u64 = 1 << 20;

/// This rank's dealings with each rank's lock.
#[derive(Default)]
pub struct Locks {
    attempts: HashMap<usize, Attempt>,
    /// Whether each that is held is exclusive.
    held: HashMap<usize, bool>,
    releasing: HashMap<usize, Transfer>,
}

struct Attempt {
    /// What this rank's byte has, or is about to have.
    shown: u8,
    step: Step,
}

enum Step {
    Showing(Transfer),
    /// It reads the bytes from this time on.
    Pausing(u64),
    Reading(Vec<Transfer>),
}

impl Locks {
    pub fn is_exclusive(&self, rank: usize) -> bool {
        self.held.get(&rank) == Some(&true)
    }

    /// Goes on with a claim, and says whether the lock is now held.
    pub fn take(&mut self, link: &Link, rank: usize, claim: &mut Claim) -> bool {
        if !self.have_released(link, Some(rank)) {
            return false;
        }
        let wish = if claim.is_exclusive { EXCLUSIVE } else { SHARED };
        let show =
            |mark| Attempt { shown: mark, step: Step::Showing(Transfer::write(rank, own_byte(link), mark)) };
        let (attempt, mut is_refused) = (self.attempts.entry(rank).or_insert_with(|| show(wish)), false);
        loop {
            attempt.step = match &attempt.step {
                Step::Showing(write) if write.is_done(link) => Step::Pausing(0),
                Step::Pausing(until) if !is_refused && fairness::now() >= *until => {
                    let read = |first| {
                        Transfer::read(
                            rank,
                            Place::Control(Row::Lock, first),
                            Posted::ALWAYS.min(link.ranks() - first),
                        )
                    };
                    Step::Reading((0..link.ranks()).step_by(Posted::ALWAYS).map(read).collect())
                }
                Step::Reading(reads) if reads.iter().filter(|read| !read.is_done(link)).count() == 0 => {
                    let marks = reads.iter().flat_map(Transfer::bytes).copied().enumerate();
                    let (now, others) = (fairness::now(), marks.filter(|&(other, _)| other != link.me()));
                    let waited = claim.since.map_or(0, |since| now - since);
                    let mark = match judge(others, link.me(), wish, WAITING + waited.max(1).ilog2() as u8) {
                        Verdict::Free if attempt.shown == wish => break,
                        Verdict::Free => {
                            *attempt = show(wish);
                            continue;
                        }
                        Verdict::Next if attempt.shown == wish => wish,
                        _ if fairness::gives_way(now - waited) => WAITING + waited.max(1).ilog2() as u8,
                        _ => NOTHING,
                    };
                    (claim.since, is_refused) = (Some(now - waited), true);
                    if mark != attempt.shown {
                        *attempt = show(mark);
                        continue;
                    }
                    Step::Pausing(now + LONGEST_PAUSE.min(waited / 8))
                }
                _ => return false,
            };
        }
        self.attempts.remove(&rank);
        self.held.insert(rank, claim.is_exclusive);
        true
    }

    /// Starts giving a lock up, if it is held.
    pub fn release(&mut self, link: &Link, rank: usize) {
        if self.held.remove(&rank).is_some() {
            self.releasing.insert(rank, Transfer::write(rank, own_byte(link), NOTHING));
            self.have_released(link, Some(rank));
        }
    }

    /// Whether that is over, for one rank or for all.
    pub fn have_released(&mut self, link: &Link, rank: Option<usize>) -> bool {
        match rank {
            Some(rank) if self.releasing.get(&rank).is_some_and(|write| !write.is_done(link)) => {
                return false;
            }
            Some(rank) => drop(self.releasing.remove(&rank)),
            None => self.releasing.retain(|_, write| !write.is_done(link)),
        }
        rank.is_some() || self.releasing.is_empty()
    }
}

fn own_byte(link: &Link) -> Place {
    Place::Control(Row::Lock, link.me())
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Free,
    /// Only writers of higher rank are in the way. They keep readers out anyway, and those that do not hold the lock
    /// back out. So this writer need not, which is what ends a collision.
    Next,
    BackOut,
}

/// `age` is the mark with which this rank would wait.
fn judge(others: impl Iterator<Item = (usize, u8)>, me: usize, wish: u8, age: u8) -> Verdict {
    let verdict = |(other, mark)| match (mark, wish) {
        (EXCLUSIVE, EXCLUSIVE) if other > me => Verdict::Next,
        (EXCLUSIVE, _) | (SHARED, EXCLUSIVE) => Verdict::BackOut,
        _ if mark > age => Verdict::BackOut,
        _ => Verdict::Free,
    };
    others.map(verdict).max().unwrap_or(Verdict::Free)
}
