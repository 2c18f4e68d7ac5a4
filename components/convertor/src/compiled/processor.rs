//! The instructions that the compiler does not choose by itself.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as x86;

/// Whether the processor is one of the first Zens, whose prefetcher runs far past the end of a stride.
#[inline]
pub fn overshoots() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        // The base family and the extended one, which add up to 0x17.
        static IS_EARLY_ZEN: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| x86::__cpuid(1).eax & 0x0ff0_0f00 == 0x0080_0f00);
        *IS_EARLY_ZEN
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Starts to load a cache line. Any address will do.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch never faults.
    unsafe {
        x86::_mm_prefetch(address.cast(), x86::_MM_HINT_T0);
    }
    let _ = address;
}

/// Copies between two 8-byte words and 16 bytes of the stream, with one move on the stream's side.
///
/// # Safety
/// Those bytes may be copied in the direction that `PACK` gives.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn two_words<const PACK: bool>(first: *mut u8, second: *mut u8, stream: *mut u8) {
    let (first, second) = (first.cast::<f64>(), second.cast::<f64>());
    // SAFETY: the caller's promise, and every x86-64 has SSE2. These moves change no bit, even of a NaN.
    unsafe {
        if PACK {
            x86::_mm_storeu_pd(
                stream.cast(),
                x86::_mm_set_pd(second.read_unaligned(), first.read_unaligned()),
            );
        } else {
            let pair = x86::_mm_loadu_pd(stream.cast());
            first.write_unaligned(x86::_mm_cvtsd_f64(pair));
            second.write_unaligned(x86::_mm_cvtsd_f64(x86::_mm_unpackhi_pd(pair, pair)));
        }
    }
}
