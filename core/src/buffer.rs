//! A user's buffer, seen as the stream of bytes that it packs into.

use std::ffi::c_void;
use std::mem::MaybeUninit;

/// The piece in which one scattered buffer is copied to another. It stays in the first-level cache.
const RELAY: usize = 8192;
/// The most that [`copy_bytes`] moves with no call, so that nothing needs to be saved over one.
#[doc(hidden)]
pub const FEW_WORDS: usize = 64;

/// The memory of one send or receive.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Buffer {
    /// The first byte or, with a layout, the address that its displacements count from.
    pub base: *mut u8,
    /// The length of the packed stream.
    pub len: usize,
    /// How the stream lies in memory. Null if it is contiguous.
    pub layout: *const Layout,
}

impl Buffer {
    /// No bytes.
    pub const EMPTY: Self = Self::contiguous(std::ptr::null_mut(), 0);

    /// The `len` bytes at `base`.
    #[inline]
    pub const fn contiguous(base: *mut u8, len: usize) -> Self {
        Self { base, len, layout: std::ptr::null() }
    }

    /// Copies the stream from `offset` on into `out`.
    ///
    /// # Safety
    /// The buffer and its layout are valid, and the buffer is readable.
    #[inline]
    pub unsafe fn pack(&self, offset: usize, out: &mut [u8]) {
        assert!(offset <= self.len && out.len() <= self.len - offset, "packing past the end of a buffer");
        // SAFETY: the range is inside the stream, and the caller vouches for the rest.
        unsafe {
            match self.layout.as_ref() {
                // Another core may hold the lines of `out`, which the C library's copy takes sooner.
                None if out.len() > FEW_WORDS => {
                    out.as_mut_ptr().copy_from_nonoverlapping(self.base.wrapping_add(offset), out.len())
                }
                None => copy_bytes(self.base.wrapping_add(offset), out.as_mut_ptr(), out.len()),
                Some(layout) => (layout.pack)(layout.plan, self.base, offset, out.as_mut_ptr(), out.len()),
            }
        }
    }

    /// Copies `bytes` into the stream from `offset` on.
    ///
    /// # Safety
    /// The buffer and its layout are valid, and the buffer is writable.
    #[inline(always)]
    pub unsafe fn unpack(&self, offset: usize, bytes: &[u8]) {
        assert!(offset <= self.len && bytes.len() <= self.len - offset, "unpacking past the end of a buffer");
        // SAFETY: as in `pack`.
        unsafe {
            match self.layout.as_ref() {
                None => copy_bytes(bytes.as_ptr(), self.base.wrapping_add(offset), bytes.len()),
                Some(layout) => (layout.unpack)(layout.plan, self.base, offset, bytes.as_ptr(), bytes.len()),
            }
        }
    }

    /// Copies the first `len` bytes of the stream into that of `to`, in bounded memory.
    ///
    /// # Safety
    /// As for [`pack`](Self::pack) here and [`unpack`](Self::unpack) there, and the two are apart.
    pub unsafe fn copy_to(&self, to: &Self, len: usize) {
        assert!(len <= self.len && len <= to.len, "copying past the end of a buffer");
        if len == 0 {
            return;
        }
        // SAFETY: the range is inside both streams, and the caller vouches for the rest.
        unsafe {
            if to.layout.is_null() {
                self.pack(0, std::slice::from_raw_parts_mut(to.base, len));
            } else if self.layout.is_null() {
                to.unpack(0, std::slice::from_raw_parts(self.base, len));
            } else {
                // A short copy clears only what it uses.
                let mut room = [MaybeUninit::uninit(); RELAY];
                let room = &mut room[..len.min(RELAY)];
                room.fill(MaybeUninit::new(0));
                let relay = room.assume_init_mut();
                for offset in (0..len).step_by(relay.len()) {
                    let piece = &mut relay[..(len - offset).min(RELAY)];
                    self.pack(offset, piece);
                    to.unpack(offset, piece);
                }
            }
        }
    }
}

/// A committed datatype's packing functions. The stream is that type repeated at its extent, and
/// a call may start and end at any byte of it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Layout {
    /// The convertor's compiled form of the type.
    pub plan: *const c_void,
    /// Copies `len` bytes of the stream, from `offset` on, to `out`.
    pub pack:
        unsafe extern "C" fn(plan: *const c_void, base: *const u8, offset: usize, out: *mut u8, len: usize),
    /// Copies `len` bytes at `bytes` into the stream, from `offset` on.
    pub unpack:
        unsafe extern "C" fn(plan: *const c_void, base: *mut u8, offset: usize, bytes: *const u8, len: usize),
}

/// `memcpy`, without the call for the few words that most short messages are.
///
/// No load is wider than a word. A wider one, of words that were just stored, would have to wait for
/// every earlier store, among which may be the last message's cache miss.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], but that with no bytes the pointers may be anything.
#[doc(hidden)]
#[inline(always)]
pub unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    #[repr(C, packed)]
    struct Unaligned<T>(T);
    macro_rules! copy {
        ($type:ty, $($offset:expr),*) => {{
            // The load is volatile so that it is not joined with the next.
            $(to.add($offset).cast::<Unaligned<$type>>().write(from.add($offset).cast::<Unaligned<$type>>().read_volatile());)*
        }};
    }
    // SAFETY: every access is within `len` bytes of `from` or `to`, which the caller vouches for.
    unsafe {
        // Plain comparisons let a caller that knows a bound on the length drop the rest.
        if len <= 16 {
            if len >= 8 {
                copy!(u64, 0, len - 8);
            } else if len >= 4 {
                copy!(u32, 0, len - 4);
            } else if len != 0 {
                copy!(u8, 0, len / 2, len - 1);
            }
        } else if len <= 32 {
            copy!(u64, 0, 8, len - 16, len - 8);
        } else if len <= FEW_WORDS {
            std::ptr::copy_nonoverlapping(from, to, 32);
            std::ptr::copy_nonoverlapping(from.add(len - 32), to.add(len - 32), 32);
        } else {
            ferry_sys::cache::copy_to_cache(from, to, len);
        }
    }
}

/// [`copy_bytes`] between slices of one length.
#[doc(hidden)]
#[inline(always)]
pub fn copy_slice(from: &[u8], to: &mut [u8]) {
    assert!(from.len() == to.len());
    // SAFETY: both have that many bytes.
    unsafe { copy_bytes(from.as_ptr(), to.as_mut_ptr(), from.len()) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_every_short_length_exactly() {
        let from: Vec<u8> = (1..=70).collect();
        for len in 0..=from.len() {
            let mut to = [0; 70];
            super::copy_slice(&from[..len], &mut to[..len]);
            assert_eq!(to[..len], from[..len]);
            assert!(to[len..].iter().all(|&byte| byte == 0));
        }
    }
}
