//! Decides which frames wait for the next progress, so that a transport can send several with one system call.
//!
//! The first frames of a run normally leave at once, so that they overlap any computing that follows. But many
//! programs post their sends and then wait straight away. So a balance is kept of what gathering those frames
//! too would have saved, against how long they would have been delayed, and they are gathered while it is positive.
//!
//! The same balance lets the frames of a tight loop of blocking sends linger, after their sends have returned.

use std::time::{Duration, Instant};

use super::Pace;

/// How many frames of a run leave at once, where a thread sends the others if the program computes.
const PROMPT_FRAMES: u32 = 2;
/// A longer pause than this ends a run. It is a few times the cost of a write.
const MAX_PAUSE: Duration = Duration::from_micros(20);
/// Somewhat less than a short write to a socket takes.
const WRITE_NANOS: i64 = 3000;

/// A frame this long may be one of a lone message, whose end should not wait while its sender computes.
const LONG_FRAME: usize = 32_000;

/// Blocking sends make a stream once this many have had no answer, and while they are this short and this close.
const LEAST_STREAM: u32 = 8;
const LONGEST_STREAMED: usize = 8 << 10;
const MAX_STREAM_PAUSE: Duration = Duration::from_micros(2);
/// At least one frame in this many of a stream leaves at once, and takes the others along.
const STREAM_BATCH: u32 = 32;

/// Whether a frame waits for others to share its write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It leaves now, with any that wait.
    No,
    /// It is [queued](super::Sent::Queued).
    UntilProgress,
    /// It counts as [done](super::Sent::Done). Later frames, progress or the transport's thread take it along.
    Lingering,
}

/// For a transport that sends what it has gathered in `progress`, or after a while if the program computes.
pub struct Gatherer {
    /// The longest that a gathered frame waits, in nanoseconds.
    hold: i64,
    /// How many frames of a run leave at once, unless the balance is positive.
    prompt: u32,
    lingers: bool,
    /// Within `hold` of zero, so that a change of habit is soon followed.
    balance: i64,
    /// Counts the runs.
    number: u64,
    /// When the last frame of the open run was dealt with.
    last: Option<Instant>,
    /// The same for a stream, which progress does not end.
    last_streamed: Option<Instant>,
}

/// The frames to one peer that have followed each other closely at [`Pace::Burst`], with no progress between.
#[derive(Default)]
pub struct Run {
    number: u64,
    length: u32,
    /// Counts the frames at [`Pace::Now`] since the peer was last heard from.
    unanswered: u32,
}

impl Run {
    /// Hears that something has come from the peer. Only [lingering](Gatherer::lingering) needs that.
    #[inline]
    pub fn heard(&mut self) {
        self.unanswered = 0;
    }
}

impl Gatherer {
    /// The transport sends a gathered frame by itself after `hold`.
    pub fn new(hold: Duration) -> Self {
        Self {
            hold: hold.as_nanos() as i64,
            prompt: PROMPT_FRAMES,
            lingers: false,
            balance: 0,
            number: 0,
            last: None,
            last_streamed: None,
        }
    }

    /// For a transport that sends what it has gathered only in `progress`. The first frame of a run never waits.
    pub fn without_thread() -> Self {
        Self { prompt: 1, ..Self::new(Duration::ZERO) }
    }

    /// Lets blocking sends linger if that `is_safe`: the transport's thread is sure to send them, and the job does not
    /// go on after this process has died.
    pub fn lingering(self, is_safe: bool) -> Self {
        Self { lingers: is_safe, ..self }
    }

    /// Counts a frame, and says whether it may wait.
    #[inline]
    pub fn may_wait(&mut self, run: &mut Run, pace: Pace) -> bool {
        (pace == Pace::Burst || self.last.is_some()) && self.count(run, pace, Instant::now())
    }

    /// The same for a frame of `len` bytes, on a transport that gathers long ones too, or that [lets some linger](Self::lingering).
    #[inline]
    pub fn hold(&mut self, run: &mut Run, pace: Pace, len: usize) -> Hold {
        let is_streamed = self.lingers && pace == Pace::Now && len <= LONGEST_STREAMED;
        run.unanswered = if is_streamed { run.unanswered.wrapping_add(1) } else { 0 };
        if run.unanswered > LEAST_STREAM {
            let lingers = self.count_streamed(Instant::now()) && !run.unanswered.is_multiple_of(STREAM_BATCH);
            return if lingers { Hold::Lingering } else { Hold::No };
        }
        self.last_streamed = None;
        let waits = self.may_wait(run, pace) && (len < LONG_FRAME || self.balance > 0);
        if waits { Hold::UntilProgress } else { Hold::No }
    }

    /// Hears that a write has ended, since the time that it took is no pause.
    #[inline]
    pub fn wrote(&mut self) {
        if self.last.or(self.last_streamed).is_some() {
            let now = Instant::now();
            (self.last, self.last_streamed) = (self.last.and(Some(now)), self.last_streamed.and(Some(now)));
        }
    }

    /// Hears that progress is about to send what was gathered.
    #[inline]
    pub fn progress(&mut self) {
        if let Some(last) = self.last {
            self.end_run(last.elapsed());
        }
    }

    fn count(&mut self, run: &mut Run, pace: Pace, now: Instant) -> bool {
        self.end_run_after_pause(now);
        let before = if run.number == self.number { run.length } else { 0 };
        if (1..=self.prompt).contains(&before) {
            self.save_write();
        }
        let is_burst = pace == Pace::Burst;
        (run.number, run.length) = (self.number, if is_burst { before.saturating_add(1) } else { 0 });
        self.last = (is_burst || self.last.is_some()).then_some(now);
        is_burst && (self.balance > 0 || before >= self.prompt)
    }

    fn count_streamed(&mut self, now: Instant) -> bool {
        self.end_run_after_pause(now);
        self.last = Some(now);
        let is_close = self.last_streamed.replace(now).is_some_and(|last| now - last < MAX_STREAM_PAUSE);
        if is_close {
            self.save_write();
        }
        is_close && self.balance > 0
    }

    fn save_write(&mut self) {
        self.balance = self.hold.min(self.balance + WRITE_NANOS);
    }

    fn end_run_after_pause(&mut self, now: Instant) {
        if let Some(pause) = self.last.map(|last| now - last).filter(|&pause| pause > MAX_PAUSE) {
            self.end_run(pause);
        }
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
    fn blocking_sends_linger_only_in_a_tight_loop_that_computing_seldom_follows() {
        let (mut gatherer, mut now) = (Gatherer::new(HOLD), Instant::now());
        let mut lingering = |pause, count| {
            (0..count)
                .filter(|_| {
                    now += pause;
                    gatherer.count_streamed(now)
                })
                .count()
        };
        assert_eq!(lingering(MAX_STREAM_PAUSE, 100), 0);
        assert_eq!(lingering(Duration::ZERO, 100), 100);
        for _ in 0..10 {
            assert_eq!(lingering(HOLD, 1) + lingering(Duration::ZERO, 100), 0);
        }
        assert!(lingering(Duration::ZERO, 10_000) > 8000);
    }

    #[test]
    fn blocking_sends_that_are_answered_or_long_never_linger() {
        let (mut gatherer, mut run) = (Gatherer::new(HOLD).lingering(true), Run::default());
        for _ in 0..100 {
            assert!((0..LEAST_STREAM).all(|_| gatherer.hold(&mut run, Pace::Now, 8) == Hold::No));
            run.heard();
        }
        assert!((0..100).all(|_| gatherer.hold(&mut run, Pace::Now, LONGEST_STREAMED + 1) == Hold::No));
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
