//! The instructions that the compiler does not choose by itself.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as x86;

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

/// Copies between four 8-byte words and 32 bytes of the stream, with two moves on the stream's side.
///
/// # Safety
/// Those bytes may be copied in the direction that `PACK` gives.
#[inline(always)]
pub unsafe fn four_words<const PACK: bool>(places: [*mut u8; 4], stream: *mut u8) {
    let ([a, b, c, d], stream) = (places.map(<*mut u8>::cast::<u64>), stream.cast::<[u64; 2]>());
    // SAFETY: the caller's promise.
    unsafe {
        if PACK {
            write_pair(stream, [a.read_unaligned(), b.read_unaligned()]);
            write_pair(stream.add(1), [c.read_unaligned(), d.read_unaligned()]);
        } else {
            let (low, high) = (stream.read_unaligned(), stream.add(1).read_unaligned());
            a.write_unaligned(low[0]);
            b.write_unaligned(low[1]);
            c.write_unaligned(high[0]);
            d.write_unaligned(high[1]);
        }
    }
}

/// # Safety
/// The 16 bytes are writable.
#[inline(always)]
unsafe fn write_pair(to: *mut [u64; 2], pair: [u64; 2]) {
    // SAFETY: the caller's promise, and every x86-64 has SSE2. No bit changes on the way.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        x86::_mm_storeu_pd(to.cast(), x86::_mm_set_pd(f64::from_bits(pair[1]), f64::from_bits(pair[0])));
        #[cfg(not(target_arch = "x86_64"))]
        to.write_unaligned(pair);
    }
}
