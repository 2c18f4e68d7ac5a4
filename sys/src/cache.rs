//! Writing to shared memory for a reader whose cache is further away than main memory.
//!
//! Between two core complexes of an AMD processor, lines that go from one cache to the other move at
//! under 2 GB/s, and lines written past the caches at 8. Within a complex the caches win. A virtual
//! machine hides which is the case, and may change it, so the writer times a cache miss now and then.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, fence};
use std::time::{Duration, Instant};

/// The length of a cache line.
pub const LINE: usize = 64;

/// The verdict on a writer's readers.
#[derive(Clone, Copy, Debug)]
pub struct Distance {
    /// Goes up with each slow miss and down with each quick one, so that one stray figure changes nothing.
    score: u8,
    /// The first turn at which another figure is wanted.
    due: u64,
}

impl Distance {
    /// Readers that always count as near.
    pub const NEAR: Self = Self { score: 0, due: u64::MAX };
    /// Readers that always count as far.
    pub const FAR: Self = Self { score: Self::TOP_SCORE, due: u64::MAX };

    /// On Zen 4, a miss takes about 30 ns within a complex and 125 ns between two.
    const SLOW_MISS: Duration = Duration::from_nanos(75);
    const TOP_SCORE: u8 = 3;
    const TURNS_PER_FIGURE: u64 = 32;

    /// Readers that are to be measured, on a processor where [`copy_past_caches`] is known to pay.
    pub fn unknown() -> Self {
        #[cfg(target_arch = "x86_64")]
        if std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Auth" {
            return Self { score: 0, due: 0 };
        }
        Self::NEAR
    }

    /// Whether to write past the caches.
    #[inline(always)]
    pub fn is_far(self) -> bool {
        self.score > Self::TOP_SCORE / 2
    }

    /// Whether to [`measure`](Self::measure) at `turn`, which counts the writer's frames or the like.
    #[inline(always)]
    pub fn is_due(self, turn: u64) -> bool {
        turn >= self.due
    }

    /// Times taking back `word`, which the readers have lately read. Its value stays.
    #[cold]
    pub fn measure(&mut self, turn: u64, word: &AtomicU64) {
        fence(SeqCst);
        let [miss, hit] = [(); 2].map(|()| {
            let start = Instant::now();
            // An exchange that fails still takes the line.
            let _ = word.compare_exchange(u64::MAX, u64::MAX, SeqCst, SeqCst);
            start.elapsed()
        });
        let is_slow = miss > hit + Self::SLOW_MISS;
        self.score = if is_slow { Self::TOP_SCORE.min(self.score + 1) } else { self.score.saturating_sub(1) };
        self.due = turn + Self::TURNS_PER_FIGURE;
    }
}

/// Copies to main memory, ahead of any later store, without fetching or keeping the whole lines of `to`.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn copy_past_caches(from: *const u8, to: *mut u8, len: usize) {
    let head = if cfg!(target_arch = "x86_64") { to.align_offset(LINE).min(len) } else { len };
    let tail = len - (len - head) % LINE;
    // SAFETY: the three parts are the caller's bytes, the middle one is aligned, and x86-64 has SSE2.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        to.add(tail).copy_from_nonoverlapping(from.add(tail), len - tail);
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            for line in (head..tail).step_by(LINE) {
                let (to, from) = (to.add(line).cast::<__m128i>(), from.add(line).cast::<__m128i>());
                (0..4).for_each(|part| _mm_stream_si128(to.add(part), _mm_loadu_si128(from.add(part))));
            }
            _mm_sfence();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_exactly_at_every_alignment() {
        let from: Vec<u8> = (1..=u8::MAX).collect();
        for (start, len) in (0..LINE).flat_map(|start| (0..from.len()).map(move |len| (start, len))) {
            let (mut to, mut expected) = ([0; 5 * LINE], [0; 5 * LINE]);
            expected[start..][..len].copy_from_slice(&from[..len]);
            // SAFETY: both have that many bytes.
            unsafe { copy_past_caches(from.as_ptr(), to[start..].as_mut_ptr(), len) };
            assert_eq!(to, expected);
        }
    }
}
