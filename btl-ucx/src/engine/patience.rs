//! How long one `progress` waits for the answer to a frame.
//!
//! In shared memory a poll of UCX takes a third of the time of the way down to it, and an answer that comes within the
//! receive's first `progress` has the shortest way back. But a program that tests between its sums must not pay for that.

/// About 400 ns, which covers a short round trip between near cores.
const MOST_TRIES: u32 = 64;
/// After a wait in vain, so many frames are not waited for.
const FRAMES_SKIPPED: u32 = 64;

pub struct Patience {
    is_wanted: bool,
    /// How many more frames must leave before a poll waits.
    frames_left: u32,
}

impl Patience {
    /// It is wanted only where UCX's shared memory is all that there is to poll.
    pub fn new(is_wanted: bool) -> Self {
        Self { is_wanted, frames_left: 1 }
    }

    #[inline(always)]
    pub fn note_frame(&mut self) {
        self.frames_left = self.frames_left.saturating_sub(1);
    }

    /// Gives `poll` its number of tries. It says whether anything happened.
    #[inline(always)]
    pub fn poll(&mut self, poll: impl FnOnce(u32) -> bool) -> bool {
        let waits = self.frames_left == 0 && self.is_wanted;
        let is_active = poll(if waits { MOST_TRIES } else { 1 });
        if waits {
            self.frames_left = if is_active { 1 } else { FRAMES_SKIPPED };
        }
        is_active
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_that_are_not_answered_cost_about_one_more_try_each() {
        let (mut patience, mut total) = (Patience::new(true), 0);
        for _ in 0..6400 {
            patience.note_frame();
            patience.poll(|tries| {
                total += tries;
                false
            });
        }
        assert!((6400..=2 * 6400).contains(&total), "{total}");
    }
}
