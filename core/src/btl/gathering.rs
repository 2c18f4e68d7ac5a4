//! Decides when short frames are gathered into one write.

use std::time::{Duration, Instant};

/// This many frames of a run leave at once, so that a few sends overlap the computing that follows.
const PROMPT_FRAMES: u32 = 2;

/// A longer pause than this ends a run. It is a few times the cost of a write.
const MAX_PAUSE: Duration = Duration::from_micros(20);

/// The most bytes to gather, past which a write's own cost no longer matters.
const MAX_GATHERED: usize = 16 << 10;

/// The nonblocking sends to one peer that have followed each other closely, with no progress between.
#[derive(Default)]
pub struct Run {
    length: u32,
    /// The engine's round and the time when the last of them was dealt with.
    last: Option<(u64, Instant)>,
}

impl Run {
    /// Counts a frame, which brings the queue to `backlog` bytes, and says whether it may wait.
    #[inline]
    pub fn gathers(&mut self, round: u64, now: Instant, backlog: usize) -> bool {
        let continues = self.last.is_some_and(|last| last.0 == round && now - last.1 <= MAX_PAUSE);
        self.length = if continues { self.length.saturating_add(1) } else { 1 };
        self.last = Some((round, now));
        self.length > PROMPT_FRAMES && backlog < MAX_GATHERED
    }

    /// Notes when a write ended, since the time that it took is no pause.
    pub fn wrote(&mut self, round: u64, now: Instant) {
        self.last = Some((round, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_run_of_short_frames_is_gathered() {
        let (mut run, now) = (Run::default(), Instant::now());
        let mut four = |round, now| [(); 4].map(|()| run.gathers(round, now, 100));
        assert_eq!(four(1, now), [false, false, true, true]);
        assert_eq!(four(2, now), [false, false, true, true], "after progress");
        assert_eq!(four(2, now + 2 * MAX_PAUSE), [false, false, true, true], "after a pause");
        assert!(!run.gathers(2, now + 2 * MAX_PAUSE, MAX_GATHERED));
    }
}
