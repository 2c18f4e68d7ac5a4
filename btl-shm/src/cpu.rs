//! Cache hints, and a copy that is quick for a few bytes.

use std::ops::Deref;

/// The length of a cache line.
pub const LINE: usize = 64;

/// Keeps a value away from its neighbours' cache lines, which processors fetch in pairs.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Padded<T>(T);

impl<T> Deref for Padded<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// Starts fetching a line that will be read.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    // SAFETY: a prefetch changes nothing and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}

/// Starts taking a line that will be written from the other caches.
#[inline(always)]
pub fn prefetch_to_write<T>(_address: *const T) {
    // SAFETY: a prefetch changes nothing and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}

/// Copies `from`, which is at most a line long, to the start of `to` without calling `memcpy`.
#[inline(always)]
pub fn copy_short(to: &mut [u8], from: &[u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..]);
    }
    debug_assert!(from.len() <= LINE);
    let to = &mut to[..from.len()];
    match from.len() {
        33.. => both_ends::<32>(to, from),
        16.. => both_ends::<16>(to, from),
        8.. => both_ends::<8>(to, from),
        4.. => both_ends::<4>(to, from),
        2.. => both_ends::<2>(to, from),
        1 => to[0] = from[0],
        0 => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_every_short_length_exactly() {
        let from: Vec<u8> = (1..=LINE as u8).collect();
        for len in 0..=LINE {
            let mut to = [0; LINE];
            copy_short(&mut to, &from[..len]);
            assert_eq!(to[..len], from[..len]);
            assert!(to[len..].iter().all(|&byte| byte == 0));
        }
    }
}
