//! Decides which frames wait for the next progress, so that a transport can send several with one system call.
//!
//! The first frames of a run normally leave at once, so that they overlap any computing that follows. But many
//! programs post their sends and then wait straight away. So a balance is kept of what gathering those frames
//! too would have saved, against how long they would have been delayed, and they are gathered while it is positive.

use std::time::{Duration, Instant};

use super::Pace;

/// How many frames of a run leave at once, where a thread sends the others if the program computes.
const PROMPT_FRAMES: u32 = 2;
/// A longer pause than this ends a run. It is a few times the cost of a write.
const MAX_PAUSE: Duration = Duration::from_micros(20);
/// Somewhat less than a short write to a socket takes.
const WRITE_NANOS: i64 = 3000;

/// For a transport that sends what it has gathered in `progress`, or after a while if the program computes.
pub struct Gatherer {
    /// The longest that a gathered frame waits, in nanoseconds.
    hold: i64,
    /// How many frames of a run leave at once, unless the balance is positive.
    prompt: u32,
    /// Within `hold` of zero, so that a change of habit is soon followed.
    balance: i64,
    /// Counts the runs.
    number: u64,
    /// When the last frame of the open run was dealt with.
    last: Option<Instant>,
}

/// The frames to one peer that have followed each other closely at [`Pace::Burst`], with no progress between.
#[derive(Default)]
pub struct Run {
    number: u64,
    length: u32,
}

impl Gatherer {
    /// The transport sends a gathered frame by itself after `hold`.
    pub fn new(hold: Duration) -> Self {
        Self { hold: hold.as_nanos() as i64, prompt: PROMPT_FRAMES, balance: 0, number: 0, last: None }
    }

    /// For a transport that sends what it has gathered only in `progress`. The first frame of a run never waits.
    pub fn without_thread() -> Self {
        Self { prompt: 1, ..Self::new(Duration::ZERO) }
    }

    /// Counts a frame, and says whether it may wait.
    #[inline]
    pub fn may_wait(&mut self, run: &mut Run, pace: Pace) -> bool {
        (pace == Pace::Burst || self.last.is_some()) && self.count(run, pace, Instant::now())
    }

    /// Hears that a write has ended, since the time that it took is no pause.
    #[inline]
    pub fn wrote(&mut self) {
        self.last = self.last.map(|_| Instant::now());
    }

    /// Hears that progress is about to send what was gathered.
    #[inline]
    pub fn progress(&mut self) {
        if let Some(last) = self.last {
            self.end_run(last.elapsed());
        }
    }

    fn count(&mut self, run: &mut Run, pace: Pace, now: Instant) -> bool {
        if let Some(pause) = self.last.map(|last| now - last).filter(|&pause| pause > MAX_PAUSE) {
            self.end_run(pause);
        }
        let before = if run.number == self.number { run.length } else { 0 };
        if (1..=self.prompt).contains(&before) {
            self.balance = self.hold.min(self.balance + WRITE_NANOS);
        }
        let is_burst = pace == Pace::Burst;
        *run = Run { number: self.number, length: if is_burst { before.saturating_add(1) } else { 0 } };
        self.last = (is_burst || self.last.is_some()).then_some(now);
        is_burst && (self.balance > 0 || before >= self.prompt)
    }

    fn end_run(&mut self, pause: Duration) {
        if pause > MAX_PAUSE {
            let delay = pause.as_nanos().min(self.hold as u128) as i64;
            self.balance = (-self.hold).max(self.balance - delay);
        }
        (self.number, self.last) = (self.number + 1, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOLD: Duration = Duration::from_millis(4);

    /// Which of `N` frames may wait, when the program pauses after the last and then makes progress.
    fn burst<const N: usize>(gatherer: &mut Gatherer, pause: Duration) -> [bool; N] {
        let (mut run, now) = (Run::default(), Instant::now());
        let waits = [(); N].map(|()| gatherer.count(&mut run, Pace::Burst, now));
        gatherer.end_run(pause);
        waits
    }

    #[test]
    fn the_first_frames_wait_only_while_the_program_does_not_compute_after_them() {
        let mut gatherer = Gatherer::new(HOLD);
        for _ in 0..100 {
            assert_eq!(burst(&mut gatherer, Duration::ZERO), [false], "a lone frame saves nothing");
        }
        assert_eq!(burst(&mut gatherer, Duration::ZERO), [false, true, true]);
        for _ in 0..10_000 {
            assert_eq!(burst(&mut gatherer, Duration::ZERO), [true, true]);
        }
        assert_eq!(burst(&mut gatherer, 100 * HOLD), [true]);
        assert_eq!(burst(&mut gatherer, HOLD), [false]);
        for _ in 0..100 {
            assert_eq!(burst(&mut gatherer, 2 * MAX_PAUSE), [false, false, true, true]);
        }
    }

    #[test]
    fn without_a_thread_the_first_frame_always_leaves() {
        let mut gatherer = Gatherer::without_thread();
        for _ in 0..100 {
            assert_eq!(burst(&mut gatherer, Duration::ZERO), [false, true, true]);
        }
    }

    #[test]
    fn a_frame_that_is_awaited_never_waits() {
        let (mut gatherer, mut run) = (Gatherer::new(HOLD), Run::default());
        burst::<3>(&mut gatherer, Duration::ZERO);
        assert!(gatherer.count(&mut run, Pace::Burst, Instant::now()));
        assert!(!gatherer.may_wait(&mut run, Pace::Now));
    }
}
