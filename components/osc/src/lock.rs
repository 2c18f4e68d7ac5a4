//! `MPI_Win_lock` on words of shared memory.
//!
//! A rank's lock is a word that names its writer, two for fairness, and a bit for each reader. So the lock
//! itself says who holds it, at whatever moment a holder dies. A reader sets its bit and then looks for a
//! writer, and a writer names itself and then looks for readers. Whoever finds the other backs out.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::fairness;

/// The rank that holds the lock alone, plus one, or 0.
const WRITER: usize = 0;
/// Since when the oldest request has waited, or 0.
const OLDEST: usize = 1;
/// About when that was last made. One whose rank has gone on to compute, or has died, holds nobody up.
const RENEWED: usize = 2;
const READERS: usize = 3;

/// A waiting rank renews its request this often, in nanoseconds, or after each of its short sleeps.
const RENEWAL: u64 = 1 << 20;
/// Several times the longest of those sleeps.
const EXPIRY: u64 = 1 << 26;

/// The words of one rank's lock, which start as zeros.
pub type Words = [AtomicU64];

/// One rank's wish for a lock.
#[derive(Clone, Copy)]
pub struct Claim {
    pub is_exclusive: bool,
    /// Since when it has been refused, on the clock of [`fairness::now`].
    pub since: Option<u64>,
}

/// One rank of a window, as a holder of locks.
#[derive(Clone, Copy)]
pub struct Holder {
    pub rank: usize,
}

/// How many words each lock of a window has.
pub fn word_count(ranks: usize) -> usize {
    READERS + ranks.div_ceil(64)
}

impl Holder {
    /// Tries for several locks. It takes all or none, since whoever holds a later one may be waiting for
    /// an earlier one.
    #[inline(always)]
    pub fn take_all<'a>(self, locks: impl Iterator<Item = &'a Words> + Clone, claim: &mut Claim) -> bool {
        for (taken, lock) in locks.clone().enumerate() {
            if !self.take(lock, *claim) {
                self.release_all(locks.take(taken), claim.is_exclusive);
                keep_waiting(lock, claim);
                return false;
            }
        }
        if let Some(since) = claim.since {
            locks.for_each(|lock| _ = exchange(&lock[OLDEST], since, 0));
        }
        true
    }

    #[inline(always)]
    pub fn release_all<'a>(self, locks: impl Iterator<Item = &'a Words>, is_exclusive: bool) {
        for lock in locks {
            self.release(lock, is_exclusive);
        }
    }

    #[inline(always)]
    fn take(self, lock: &Words, Claim { is_exclusive, since }: Claim) -> bool {
        let oldest = lock[OLDEST].load(SeqCst);
        if oldest != 0 && since.is_none_or(|since| since > oldest) && must_give_way(lock, oldest) {
            return false;
        }
        let has_writer = || lock[WRITER].load(SeqCst) != 0;
        // One that has been refused looks first, so that its attempts disturb nobody.
        if since.is_some() && (has_writer() || is_exclusive && has_readers(lock)) {
            return false;
        }
        let (word, mark) = self.mark(is_exclusive);
        let is_in_the_way = match is_exclusive {
            true if !exchange(&lock[word], 0, mark) => return false,
            true => has_readers(lock),
            false => {
                lock[word].fetch_add(mark, SeqCst);
                has_writer()
            }
        };
        if is_in_the_way {
            self.release(lock, is_exclusive);
        }
        !is_in_the_way
    }

    #[inline(always)]
    fn release(self, lock: &Words, is_exclusive: bool) {
        let (word, mark) = self.mark(is_exclusive);
        lock[word].fetch_sub(mark, SeqCst);
    }

    /// The word that shows this rank's hold, and what that adds to it.
    #[inline(always)]
    fn mark(self, is_exclusive: bool) -> (usize, u64) {
        if is_exclusive {
            (WRITER, self.rank as u64 + 1)
        } else {
            (READERS + self.rank / 64, 1 << (self.rank % 64))
        }
    }
}

#[inline(always)]
fn has_readers(lock: &Words) -> bool {
    lock[READERS..].iter().any(|readers| readers.load(SeqCst) != 0)
}

#[inline(always)]
fn exchange(word: &AtomicU64, old: u64, new: u64) -> bool {
    word.compare_exchange(old, new, SeqCst, SeqCst).is_ok()
}

#[cold]
fn must_give_way(lock: &Words, oldest: u64) -> bool {
    fairness::gives_way(oldest) && fairness::now() < lock[RENEWED].load(SeqCst) + EXPIRY
}

#[cold]
fn keep_waiting(lock: &Words, claim: &mut Claim) {
    let (oldest, renewed, now) = (lock[OLDEST].load(SeqCst), lock[RENEWED].load(SeqCst), fairness::now());
    let since = *claim.since.get_or_insert(now);
    let is_vacant = oldest == 0 || since < oldest || now >= renewed + EXPIRY;
    if is_vacant && exchange(&lock[OLDEST], oldest, since) || since == oldest && now >= renewed + RENEWAL {
        exchange(&lock[RENEWED], renewed, now);
    }
}
