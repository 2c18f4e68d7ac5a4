//! When a request for a window's lock gives way to one that has waited longer.
//!
//! If it never did, readers could keep a writer out for ever. If it always did, a reader that the holder
//! is waiting for would wait behind the writer, and all three for ever. So it gives way in phases that
//! double in length: the writer gets the lock once a phase outlasts the holders, and between the phases
//! everybody else goes on.

use rustix::time::{ClockId, clock_gettime};

/// A wait that is shorter than this holds nobody up, so a busy lock is not left idle for a sleeper.
const PATIENCE_NS: u64 = 1 << 20;

/// Nanoseconds on a clock that the processes of a host share.
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Whether to give way now to the request that has waited `since`.
pub fn gives_way(since: u64) -> bool {
    is_closed(now().saturating_sub(since))
}

/// True in the first half of the time between two powers of two.
fn is_closed(waited: u64) -> bool {
    waited >= PATIENCE_NS && waited >> (waited.ilog2() - 1) == 0b10
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phases_alternate_and_double() {
        let closed = |halves: u64| is_closed(halves * PATIENCE_NS / 2);
        assert_eq!(
            Vec::from_iter((0..20).filter(|&halves| closed(halves))),
            [2, 4, 5, 8, 9, 10, 11, 16, 17, 18, 19]
        );
    }
}
