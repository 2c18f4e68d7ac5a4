//! When to clear a table of what has gone.

use std::cell::Cell;

/// A table this small is not worth a sweep.
const FEW: usize = 64;

/// How much the last sweep had to look at and keep. The next is due at twice that, so each entry pays a fixed share.
#[derive(Default)]
pub(super) struct Sweep(Cell<usize>);

impl Sweep {
    /// Runs `sweep`, which says how much it kept, if a table of `len` entries is due for it.
    pub fn when_due(&self, len: usize, sweep: impl FnOnce() -> usize) {
        if len >= FEW + 2 * self.0.get() {
            self.0.set(sweep());
        }
    }
}
