//! Cache lines, and a copy that is quick for a few bytes.

use std::ops::Deref;

pub use ferry_sys::cache::LINE;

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

/// Copies `from`, which is at most a line long, to the start of `to` without calling `memcpy`.
///
/// No load is wider than a word. A wider one, of words that were just stored, would have to wait for
/// every earlier store, among which may be the last frame's cache miss.
#[inline(always)]
pub fn copy_short(to: &mut [u8], from: &[u8]) {
    let len = from.len();
    assert!(len <= to.len() && len <= LINE);
    let (to, from) = (to.as_mut_ptr(), from.as_ptr());
    // SAFETY: each arm stays within `len` bytes, which both sides have.
    unsafe {
        if len >= 8 {
            copy_one::<u64>(to, from, 0);
            copy_one::<u64>(to, from, len - 8);
            if len > 16 {
                copy_one::<u64>(to, from, 8);
                if len > 24 {
                    (2..(len - 1) / 8).for_each(|word| copy_one::<u64>(to, from, 8 * word));
                }
            }
        } else if len >= 4 {
            copy_one::<u32>(to, from, 0);
            copy_one::<u32>(to, from, len - 4);
        } else if len > 0 {
            copy_one::<u8>(to, from, 0);
            copy_one::<u8>(to, from, len / 2);
            copy_one::<u8>(to, from, len - 1);
        }
    }
}

/// # Safety
/// Both sides have an integer `T` at `offset`.
#[inline(always)]
unsafe fn copy_one<T: Copy>(to: *mut u8, from: *const u8, offset: usize) {
    #[repr(C, packed)]
    struct Unaligned<T>(T);
    // SAFETY: the caller's promise. The load is volatile so that it is not joined with the next.
    unsafe {
        to.add(offset).cast::<Unaligned<T>>().write(from.add(offset).cast::<Unaligned<T>>().read_volatile())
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
