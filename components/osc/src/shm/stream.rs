//! A put, a get or an accumulate between two blocks that passes through its target's ring, which one rank fills while the other empties it.
//!
//! Where the two share a cache, that is twice as quick as the kernel's copy, which pins each page. Neither depends
//! on the other: one that has waited too long stops, and what has left the ring by then is what has been done.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use ferry_sys::cache::Distance;

const RING: usize = 256 << 10;
/// A page fault may hold the other side up for about this long.
const PATIENCE: Duration = Duration::from_micros(200);
const SPINS_PER_CLOCK: usize = 16;

#[repr(C, align(128))]
pub struct Stream {
    filled: Count,
    drained: Count,
    ring: UnsafeCell<[u8; RING]>,
}

/// Of bytes, since the stream began.
#[repr(C, align(128))]
struct Count(AtomicUsize);

impl Stream {
    /// Begins another. No rank is using it.
    pub fn reset(&self) {
        [&self.filled, &self.drained].into_iter().for_each(|count| count.0.store(0, Relaxed));
    }

    /// How much has reached its place.
    pub fn done(&self) -> usize {
        self.drained.0.load(Acquire)
    }

    /// Passes on `len` bytes, or fewer if the reader is too slow or `is_hopeless`.
    ///
    /// # Safety
    /// This rank is the only writer since the reset, and `from` has that many bytes.
    pub unsafe fn fill(&self, from: *const u8, len: usize, reader: Distance, is_hopeless: impl Fn() -> bool) {
        let mut drained = 0;
        for Range { start, end } in pieces(len) {
            if is_hopeless() || !self.drained.reaches(end.saturating_sub(RING), &mut drained, &is_hopeless) {
                return;
            }
            // SAFETY: the caller's promise, and the reader is done with this part of the ring.
            unsafe { reader.copy(from.add(start), self.at(start), end - start) };
            self.filled.0.store(end, Release);
        }
    }

    /// The other side of [`fill`](Self::fill). `take` gets each piece with its position, which is a multiple of 8 KiB.
    ///
    /// # Safety
    /// This rank is the only reader since the reset.
    pub unsafe fn drain(&self, len: usize, take: impl Fn(&[u8], usize), is_hopeless: impl Fn() -> bool) {
        let mut filled = 0;
        for Range { start, end } in pieces(len) {
            if !self.filled.reaches(end, &mut filled, &is_hopeless) {
                return;
            }
            // SAFETY: the caller's promise, and the writer leaves this part of the ring alone until it is counted.
            take(unsafe { std::slice::from_raw_parts(self.at(start), end - start) }, start);
            self.drained.0.store(end, Release);
        }
    }

    fn at(&self, position: usize) -> *mut u8 {
        self.ring.get().cast::<u8>().wrapping_add(position % RING)
    }
}

/// None runs past the ring's end. Short ones let the reader start early, and long ones cross between distant caches in two
/// thirds of the time.
fn pieces(len: usize) -> impl Iterator<Item = Range<usize>> {
    let piece = (len / 4).next_power_of_two().clamp(8 << 10, 32 << 10);
    (0..len).step_by(piece).map(move |start| start..len.min(start + piece))
}

impl Count {
    /// Waits for it to come to `wanted`. `seen` is its last known value.
    #[inline]
    fn reaches(&self, wanted: usize, seen: &mut usize, is_hopeless: impl Fn() -> bool) -> bool {
        let mut since = None;
        loop {
            for _ in 0..SPINS_PER_CLOCK {
                if *seen >= wanted {
                    return true;
                }
                *seen = self.0.load(Acquire);
            }
            if is_hopeless() || since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return self.0.load(Acquire) >= wanted;
            }
        }
    }
}
