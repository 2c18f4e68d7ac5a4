//! Sleeping on a board: a rank names the rank that it waits for, and that one rings its doorbell.
//!
//! A post has no fence, which would make its writer wait for the cache line. So the writer may miss a request that comes
//! at that very moment, and the sleep that follows a new request is short.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use ferry_core::Sleep;

use super::{Board, Want};

const FIRST_SLEEP: Duration = Duration::from_millis(1);
/// Ends a sleep whose ring was lost because the ringer had no descriptor left.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

impl Board {
    /// Asks to be woken by the ranks that are awaited, or returns false if there is no need to wait.
    pub(super) fn arm(&self, sleep: &mut Sleep) -> bool {
        [Want::Post, Want::Room].into_iter().all(|want| {
            let Some(event) = self.awaited[want as usize].get() else { return true };
            let ringer = event.rank as u32 + 1;
            let was_named =
                self.memory.status(self.rank).asleep_on[want as usize].swap(ringer, SeqCst) == ringer;
            let was_warned = self.memory.status(event.rank).has_sleepers.swap(1, SeqCst) != 0;
            std::sync::atomic::fence(SeqCst);
            sleep.at_most(if was_named && was_warned { LONGEST_SLEEP } else { FIRST_SLEEP });
            sleep.until_readable(&self.permit.doorbell);
            let may_go_on = match want {
                Want::Post => self.has_posted(event) || self.mark_of(event.rank) >= event.stamp,
                Want::Room => self.mark_of(event.rank) > event.stamp,
            };
            // The next poll looks at the mark too.
            self.idle_polls.set(u8::MAX);
            // A ring that has come may have been for a board that was armed a moment ago.
            !may_go_on && self.permit.doorbell.answer().is_none()
        })
    }

    #[inline(always)]
    pub(super) fn wake_sleepers(&self) {
        if self.memory.status(self.rank).has_sleepers.load(Relaxed) != 0 {
            self.ring_sleepers();
        }
    }

    #[cold]
    fn ring_sleepers(&self) {
        self.memory.status(self.rank).has_sleepers.swap(0, SeqCst);
        std::sync::atomic::fence(SeqCst);
        for status in (0..self.geometry.ranks).map(|rank| self.memory.status(rank)) {
            for name in status.asleep_on.iter().filter(|name| name.load(Relaxed) == self.rank as u32 + 1) {
                if name.compare_exchange(self.rank as u32 + 1, 0, Relaxed, Relaxed).is_ok() {
                    // If this fails, the sleep ends by its limit.
                    self.permit.doorbell.ring(status.bell.load(Relaxed));
                }
            }
        }
    }
}
