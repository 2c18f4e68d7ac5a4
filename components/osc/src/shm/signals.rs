//! The counters behind fences, `MPI_Win_post` and `MPI_Win_complete`.
//!
//! A rank that has waited long marks the counter. Whoever then raises it sees the mark and has the library send
//! a message, so the waiter sleeps, wakes and fails as it would for any other.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use ferry_core::osc::{Notice, Signal};

use super::control::Control;

const KINDS: usize = Signal::Fence as usize + 1;
const WANTS_MESSAGE: u32 = 1;
const ONE: u32 = 2;

/// Both directions between two ranks. Between distant cores, an exchange on one line took 390 ns, and on
/// two lines 540.
#[repr(C, align(64))]
pub struct Pair([[AtomicU32; KINDS]; 2]);

/// One rank's end of them all.
pub struct Signals {
    rank: usize,
    /// Each counter's value after the last signal that was taken, by its sender.
    taken: Box<[[u32; KINDS]]>,
}

impl Signals {
    pub fn new(rank: usize, ranks: usize) -> Self {
        Self { rank, taken: vec![[0; KINDS]; ranks].into() }
    }

    /// Returns false if a message must follow.
    #[inline]
    pub fn send(&self, control: &Control, signal: Signal, to: usize) -> bool {
        let counter = counter(control, signal, self.rank, to);
        let is_enough = counter.fetch_add(ONE, SeqCst) & WANTS_MESSAGE == 0;
        if !is_enough {
            // The receiver does not look again before it has the message.
            counter.fetch_and(!WANTS_MESSAGE, SeqCst);
        }
        is_enough
    }

    #[inline]
    pub fn take(&mut self, control: &Control, signal: Signal, from: usize, sleeps: bool) -> Notice {
        let (counter, taken) =
            (counter(control, signal, from, self.rank), &mut self.taken[from][signal as usize]);
        let notice = match counter.load(Acquire) {
            count if count != *taken => Notice::Came,
            _ if !sleeps => return Notice::Pending,
            count if counter.compare_exchange(count, count | WANTS_MESSAGE, Relaxed, Relaxed).is_ok() => {
                Notice::ByMessage
            }
            _ => return self.take(control, signal, from, sleeps),
        };
        *taken = taken.wrapping_add(ONE);
        notice
    }
}

#[inline]
fn counter(control: &Control, signal: Signal, from: usize, to: usize) -> &AtomicU32 {
    &control.pair(from, to).0[usize::from(from < to)][signal as usize]
}
