//! How long a standard send is kept from completing before its receive has begun.
//!
//! It is long enough for mpirun to see ranks that are stalled on such sends. Then the send completes from
//! its copy, as it would have done at once without `--check`, and the program goes on.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Instant;

use ferry_control::note::{BEAT, Site};

/// No transport buffers a longer message, so that needs no holding back.
const LONGEST: usize = 256 << 10;

/// How many beats a send is held for. Finding a stall takes about half as many.
const HELD_BEATS: u32 = 12;

#[derive(Default)]
pub(super) struct Holding {
    /// Counts the beats in which the rank ran, so that being suspended or computing is not waiting.
    clock: Cell<(u32, Option<Instant>)>,
    /// Sends from these are not held again, so that a loop is slowed only once.
    spent: RefCell<HashSet<Site>>,
    /// Nor is any before this beat, so that a true deadlock after a chain of them is found in time.
    paused_until: Cell<u32>,
}

impl Holding {
    pub fn holds(&self, site: Site, len: usize) -> bool {
        len <= LONGEST && self.now() >= self.paused_until.get() && !self.spent.borrow().contains(&site)
    }

    /// Whether a held send may now complete. The first call for one sets `since`.
    pub fn lets_go(&self, site: Site, since: &mut Option<u32>) -> bool {
        let now = self.now();
        let is_due = now - *since.get_or_insert(now) >= HELD_BEATS || now < self.paused_until.get();
        if is_due && self.spent.borrow_mut().insert(site) && now >= self.paused_until.get() {
            self.paused_until.set(now + HELD_BEATS);
        }
        is_due || self.spent.borrow().contains(&site)
    }

    fn now(&self) -> u32 {
        let (beats, since) = self.clock.get();
        if since.is_none_or(|since| since.elapsed() >= BEAT) {
            self.clock.set((beats + 1, Some(Instant::now())));
        }
        self.clock.get().0
    }
}
