//! The time in the calls from each site, for `--profile`.
//!
//! Finding a call's site takes about as long as ten short calls. So once a rank has made many, the short ones
//! are sampled, and the program runs much as it would unwatched.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ferry_control::note::{Calls, Site};

use super::reporter::Reporter;

/// The first calls are all counted, and so is any that takes this long.
const COUNTED: u32 = 10_000;
const LONG: Duration = Duration::from_micros(50);

/// Each of the rest has one chance in this many.
const SAMPLE: u32 = 128;

thread_local! {
    /// How many calls this thread is in, since a callback may make more, and when the outermost began.
    static PRESENT: Cell<(u32, Option<Instant>)> = const { Cell::new((0, None)) };
}

pub(super) struct CallSites {
    reporter: &'static Reporter,
    calls: RefCell<BTreeMap<Site, Calls>>,
    counted: Cell<u32>,
    /// A fixed stride could keep step with the program's loop.
    dice: RefCell<fastrand::Rng>,
}

impl CallSites {
    pub fn new(reporter: &'static Reporter) -> Self {
        Self {
            reporter,
            calls: RefCell::default(),
            counted: Cell::new(0),
            dice: fastrand::Rng::with_seed(1).into(),
        }
    }

    pub fn entered(&self, now: Instant) {
        let (depth, began) = PRESENT.get();
        PRESENT.set((depth + 1, began.or(Some(now))));
    }

    pub fn left(&self, now: Instant) {
        match PRESENT.get() {
            (depth @ 2.., began) => PRESENT.set((depth - 1, began)),
            _ => PRESENT.take().1.into_iter().for_each(|began| self.count(now - began)),
        }
    }

    /// Counts the call that this thread is in, as far as it has got.
    pub fn count_present_call(&self) {
        PRESENT.take().1.into_iter().for_each(|began| self.count(began.elapsed()));
    }

    pub fn all(&self) -> Vec<(Site, Calls)> {
        self.calls.borrow().iter().map(|(&site, &calls)| (site, calls)).collect()
    }

    fn count(&self, time: Duration) {
        let is_estimate = time < LONG && self.counted.get() >= COUNTED;
        if is_estimate && self.dice.borrow_mut().u32(..SAMPLE) != 0 {
            return;
        }
        self.counted.update(|counted| counted.saturating_add(1));
        let (site, weight) = (self.reporter.site(), if is_estimate { SAMPLE } else { 1 });
        *self.calls.borrow_mut().entry(site).or_default() +=
            Calls { count: weight.into(), time: time * weight, is_estimate };
    }
}
