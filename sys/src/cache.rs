//! Writing to shared memory for a reader whose cache is further away than main memory.
//!
//! Between two core complexes of an AMD processor, lines that go from one cache to the other move at
//! under 2 GB/s, and lines written past the caches at 8. Within a complex the caches win. A virtual
//! machine hides which is the case, and may change it, so the writer times a cache miss now and then.
//!
//! From Zen 5 on, the string copy replaces whole lines without fetching them, and is the quickest at either distance.

use std::ops::RangeInclusive;
use std::sync::LazyLock;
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
    /// Or later.
    is_zen_5: bool,
}

impl Distance {
    /// Readers that always count as near.
    pub const NEAR: Self = Self { score: 0, due: u64::MAX, is_zen_5: false };
    /// Readers that always count as far.
    pub const FAR: Self = Self { score: Self::TOP_SCORE, ..Self::NEAR };

    /// On Zen 4 and 5, a miss takes about 30 ns within a complex, and 90 to 125 ns between two.
    const SLOW_MISS: Duration = Duration::from_nanos(60);
    /// On Zen 5 the string copy passes vector stores at this length, and between complexes it passes stores to
    /// memory between 9 and 24 KB.
    const LEAST_OVERWRITE: usize = 3 << 10;
    const LEAST_FAR_OVERWRITE: usize = 12 << 10;
    const TOP_SCORE: u8 = 3;
    const TURNS_PER_FIGURE: u64 = 32;

    /// Readers that are to be measured, on a processor where [`copy_past_caches`] is known to pay.
    pub fn unknown() -> Self {
        // In a virtual machine, asking the processor takes microseconds.
        static UNKNOWN: LazyLock<Distance> = LazyLock::new(Distance::of_this_processor);
        *UNKNOWN
    }

    fn of_this_processor() -> Self {
        #[cfg(target_arch = "x86_64")]
        if std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Auth" {
            const ZEN_5: u32 = 0x1a;
            let version = std::arch::x86_64::__cpuid(1).eax;
            let family = (version >> 8 & 0xf) + (version >> 20 & 0xff);
            return Self { score: 0, due: 0, is_zen_5: family >= ZEN_5 };
        }
        Self::NEAR
    }

    /// Whether to write `len` bytes past the caches.
    #[inline(always)]
    pub fn bypasses(self, len: usize) -> bool {
        self.is_far() && (!self.is_zen_5 || len < Self::LEAST_FAR_OVERWRITE)
    }

    /// Copies many lines in the way that suits these readers.
    ///
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`].
    #[inline]
    pub unsafe fn copy(self, from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_zen_5 && len >= Self::LEAST_OVERWRITE {
                overwrite(from, to, len);
            } else if self.is_close() {
                copy_in_pieces(from, to, len);
            } else {
                to.copy_from_nonoverlapping(from, len);
            }
        }
    }

    /// Whether a stream's lines are best fetched ahead by its writer's hints alone. On Zen 5, real loads and stores for
    /// that cost up to a quarter between near cores, and double the time between far ones.
    #[inline(always)]
    pub fn prefers_hints(self) -> bool {
        self.is_zen_5
    }

    /// The same for the room of a [copy](Self::copy) of `len` bytes. The string copy is slower for it.
    #[inline(always)]
    pub fn prefers_hints_for(self, len: usize) -> bool {
        self.prefers_hints() && len < Self::LEAST_OVERWRITE
    }

    /// Whether the readers were found in another core complex.
    #[inline(always)]
    pub fn is_far(self) -> bool {
        self.score > Self::TOP_SCORE / 2
    }

    /// Whether the readers were measured, and share a cache with the writer.
    #[inline(always)]
    pub fn is_close(self) -> bool {
        (1..u64::MAX).contains(&self.due) && !self.is_far()
    }

    /// Whether two [copies](Self::copy) at once, through memory that is shared with a reader, are known to move `len` bytes
    /// sooner than the kernel's one, which pins each page. Within a core complex of a Zen 3 they carry 27 GB/s against 16 to
    /// 20, while the bytes are in the cache. On Zen 5 they take a tenth to a half less time at any length and distance.
    #[inline(always)]
    pub fn favours_relay(self, len: usize) -> bool {
        self.is_zen_5 || self.is_close() && len <= 4 << 20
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

/// Asks for the line that holds `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// The same for a line that is about to be written, `AHEAD` bytes further on.
#[inline(always)]
pub fn prefetch_for_writing<const AHEAD: usize>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and a processor that lacks this one ignores it.
    unsafe {
        std::arch::asm!("prefetchw [{} + {}]", in(reg) address, const AHEAD, options(nostack, preserves_flags, readonly));
    }
    let _ = address;
}

/// The lengths for which `rep movsb` is too slow to start, where the lines that it writes are in the cache. On Zen 5, a
/// round trip of 2.6 to 12 KB took a tenth longer with it.
const BETTER_IN_PIECES: RangeInclusive<usize> = PIECE + 1..=12 << 10;
const PIECE: usize = 2 << 10;

/// Copies into lines that are likely to be in this core's cache.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_to_cache(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if BETTER_IN_PIECES.contains(&len) {
            copy_in_pieces(from, to, len);
        } else {
            to.copy_from_nonoverlapping(from, len);
        }
    }
}

/// The C library copies more than 2 KiB at once with `rep movsb`, which before Zen 5 is slow to take lines that a
/// [close](Distance::is_close) reader holds: on Zen 3, a round trip of 25 KB to 1 MB took a sixth longer.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(never)]
unsafe extern "C" fn copy_in_pieces(from: *const u8, to: *mut u8, len: usize) {
    let piece = std::hint::black_box(PIECE);
    for start in (0..len).step_by(piece) {
        // SAFETY: the piece is a part of the caller's bytes.
        unsafe { to.add(start).copy_from_nonoverlapping(from.add(start), piece.min(len - start)) };
    }
}

/// `rep movsb`, which some releases of the C library avoid on these processors.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline]
unsafe fn overwrite(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise. The direction flag is clear, and later stores follow the whole string.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rep movsb",
            inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _,
            options(nostack, preserves_flags),
        );
        #[cfg(not(target_arch = "x86_64"))]
        to.copy_from_nonoverlapping(from, len);
    }
}

/// [`write_lines_past_caches`] for the whole lines of `to`, and a plain copy for its ends.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn copy_past_caches(from: *const u8, to: *mut u8, len: usize) {
    let head = to.align_offset(LINE).min(len);
    let tail = len - (len - head) % LINE;
    // SAFETY: the three parts are the caller's bytes, and the middle one is whole lines.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        to.add(tail).copy_from_nonoverlapping(from.add(tail), len - tail);
        write_lines_past_caches(&[std::slice::from_raw_parts(from.add(head), tail - head)], to.add(head));
    }
}

/// Copies `parts`, end to end, to main memory ahead of any later store, without fetching or keeping the
/// lines of `to`. The rest of the last line is overwritten too.
///
/// # Safety
/// `to` starts a line, and has room for the parts in whole lines.
pub unsafe fn write_lines_past_caches(parts: &[&[u8]], mut to: *mut u8) {
    let (mut partial, mut filled) = ([0; LINE], 0);
    let mut put = |line: &[u8; LINE]| {
        // SAFETY: the caller's promise.
        unsafe {
            stream(line, to);
            to = to.add(LINE);
        }
    };
    for &(mut part) in parts {
        if filled != 0 {
            let head = part.split_off(..part.len().min(LINE - filled)).unwrap_or_default();
            partial[filled..][..head.len()].copy_from_slice(head);
            filled = (filled + head.len()) % LINE;
            if filled != 0 {
                continue;
            }
            put(&partial);
        }
        let (lines, tail) = part.as_chunks();
        lines.iter().for_each(&mut put);
        partial[..tail.len()].copy_from_slice(tail);
        filled = tail.len();
    }
    if filled != 0 {
        put(&partial);
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// # Safety
/// `to` is a line.
#[inline(always)]
unsafe fn stream(line: &[u8; LINE], to: *mut u8) {
    // SAFETY: the caller's promise, and x86-64 has SSE2.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        for part in 0..4 {
            use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_stream_si128};
            _mm_stream_si128(
                to.cast::<__m128i>().add(part),
                _mm_loadu_si128(line.as_ptr().cast::<__m128i>().add(part)),
            );
        }
        #[cfg(not(target_arch = "x86_64"))]
        to.copy_from_nonoverlapping(line.as_ptr(), LINE);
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

    #[test]
    fn copies_parts_that_end_anywhere() {
        #[repr(align(64))]
        struct Lines([u8; 5 * LINE]);
        let from: Vec<u8> = (1..=u8::MAX).collect();
        for (cut, len) in (0..from.len()).flat_map(|len| (0..=len).map(move |cut| (cut, len))) {
            let mut to = Lines([0; 5 * LINE]);
            // SAFETY: it has room.
            unsafe { write_lines_past_caches(&[&from[..cut], &from[cut..len]], to.0.as_mut_ptr()) };
            assert_eq!(to.0[..len], from[..len]);
            assert!(to.0[len.next_multiple_of(LINE)..].iter().all(|&byte| byte == 0));
        }
    }
}
