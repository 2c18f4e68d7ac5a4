//! A receiver that keeps up with a stream polls the very lines that its sender is about to write, and each frame then costs the
//! sender a trip between the caches. So one that has caught up with a distant sender leaves the lane alone for a moment.
//!
//! Between distant cores of a Zen 5, a stream of 170 to 300 bytes takes a third of the time. Near ones gain nothing.

use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use ferry_sys::cache::Distance;

/// A little more than a round trip between such cores. With a third of this, the two still fell into step.
const LENGTH: Duration = Duration::from_nanos(600);
/// With fewer frames than this after it, a rest has only delayed them.
const LEAST_FRAMES: usize = 4;
/// How often the receiver then catches up before it tries another.
const RETRY_AFTER: u8 = 8;

/// One lane's rests.
pub struct Rests {
    until: Option<Instant>,
    /// How many more times the receiver catches up without one.
    to_skip: u8,
    /// Whether it took one the last time.
    has_rested: bool,
    /// Counts the times that it might have.
    turn: u64,
    distance: Distance,
}

impl Rests {
    pub fn new(distance: Distance) -> Self {
        Self { until: None, to_skip: RETRY_AFTER, has_rested: false, turn: 0, distance }
    }

    /// Hears that the lane is empty after so many `frames`, while more are awaited. The sender has lately read `word`.
    pub fn catch_up(&mut self, frames: usize, word: &AtomicU64) {
        if !self.is_due(frames) {
            return;
        }
        self.turn += 1;
        if self.distance.is_due(self.turn) {
            self.distance.measure(self.turn, word);
        }
        if self.distance.is_far() {
            (self.until, self.has_rested) = (Some(Instant::now() + LENGTH), true);
        } else {
            self.to_skip = RETRY_AFTER;
        }
    }

    /// Whether one has begun, and has not been [seen to end](Self::goes_on).
    #[inline(always)]
    pub fn has_begun(&self) -> bool {
        self.until.is_some()
    }

    #[inline(always)]
    pub fn goes_on(&mut self) -> bool {
        self.until = self.until.filter(|&until| Instant::now() < until);
        self.has_begun()
    }

    fn is_due(&mut self, frames: usize) -> bool {
        if std::mem::take(&mut self.has_rested) && frames < LEAST_FRAMES {
            self.to_skip = RETRY_AFTER;
        }
        self.to_skip.checked_sub(1).map(|left| self.to_skip = left).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many rests follow, when the receiver catches up again and again after so many frames.
    fn count(distance: Distance, frames: usize) -> usize {
        let mut rests = Rests::new(distance);
        let mut rests_now = || {
            rests.catch_up(frames, &AtomicU64::new(0));
            rests.until.take().is_some()
        };
        (0..90).filter(|_| rests_now()).count()
    }

    #[test]
    fn only_a_distant_stream_is_left_alone_for_long() {
        assert_eq!(count(Distance::FAR, LEAST_FRAMES), 82);
        assert_eq!(count(Distance::FAR, LEAST_FRAMES - 1), 10);
        assert_eq!(count(Distance::NEAR, LEAST_FRAMES), 0);
    }
}
