//! When a rank that shares its core keeps it.
//!
//! Giving up the core takes about 3 µs, and the rank then waits for its next turn. That serves nobody if the others on the
//! core have come as far as this one, since all then wait for ranks on other cores.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ferry_sys::topology::current_cpu;

use super::waits::soon;
use super::{Board, Event};

/// A few turns on another core: with three ranks to a core, 8 µs was too short, and 100 no better. Processes that are not of this board wait no longer than this for the core.
const LONGEST_HOLD: Duration = Duration::from_micros(20);
const SPINS_PER_CLOCK: u32 = 8;

impl Board {
    /// Spins for a post if no rank of the board could use this core meanwhile, and says whether it has come.
    #[inline(never)]
    pub(super) fn keep_core(&self, event: Event) -> bool {
        let (cpu, own) = (current_cpu(), &self.memory.status(self.rank).cpu.0);
        if own.load(Relaxed) != cpu {
            own.store(cpu, Relaxed);
        }
        let is_here = |rank| self.memory.status(rank).cpu.0.load(Relaxed) == cpu;
        let could_run = |rank| is_here(rank) && self.mark_of(rank) < event.stamp;
        if is_here(event.rank) || (0..self.geometry.ranks).any(could_run) {
            return false;
        }
        let start = Instant::now();
        while !soon(SPINS_PER_CLOCK, || self.has_posted(event)) {
            if start.elapsed() > LONGEST_HOLD {
                return false;
            }
        }
        true
    }
}
