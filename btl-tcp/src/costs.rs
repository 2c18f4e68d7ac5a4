//! Chooses between lending pages to the kernel and having it copy them, by what each has lately cost the sender.
//!
//! Lending pins each page. On loopback it took a third off a long message on a Zen 3, and added a half on a Zen 5.

use std::time::Duration;

/// The way that costs more is tried on one part in this many, so that a change is noticed.
const TRIAL_SHARE: i64 = 64;
/// A shorter write says more of the system call than of the way.
pub const LEAST_TIMED: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Lend,
    Copy,
}

pub struct Costs {
    /// Lending counts this many times.
    handicap: u64,
    /// Nanoseconds for a MiB by each way, or 0 until it has been timed.
    rates: [u64; 2],
    /// A trial is due while this is positive.
    trial_credit: i64,
}

impl Costs {
    pub fn new(handicap: u64) -> Self {
        Self { handicap, rates: [0; 2], trial_credit: 0 }
    }

    pub fn choose(&self) -> Way {
        if (self.cheaper() == Way::Lend) == (self.trial_credit <= 0) { Way::Lend } else { Way::Copy }
    }

    pub fn record(&mut self, way: Way, len: usize, time: Duration) {
        self.trial_credit += len as i64 * if way == self.cheaper() { 1 } else { -TRIAL_SHARE };
        if len >= LEAST_TIMED {
            let (rate, new) = (&mut self.rates[way as usize], (time.as_nanos() << 20) / len as u128);
            // One write in which the rank lost its core changes little.
            *rate = if *rate == 0 { new as u64 } else { (3 * *rate + (new as u64).min(2 * *rate)) / 4 };
        }
    }

    fn cheaper(&self) -> Way {
        let [lending, copying] = self.rates;
        if self.handicap * lending <= copying { Way::Lend } else { Way::Copy }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearly_all_goes_the_cheaper_way_also_after_that_has_changed() {
        let mut costs = Costs::new(1);
        for cheaper in [Way::Copy, Way::Lend, Way::Copy] {
            let mut write = || {
                let way = costs.choose();
                costs.record(way, 1 << 20, Duration::from_micros(if way == cheaper { 100 } else { 150 }));
                way
            };
            (0..500).for_each(|_| _ = write());
            assert!((0..500).filter(|_| write() == cheaper).count() > 490);
        }
    }
}
