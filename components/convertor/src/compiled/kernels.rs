//! The copying loops, each specialised on the length of its runs.
//!
//! With `PACK` they copy from memory to the stream, and without it back. They touch the bytes of
//! their runs and no others, not even to read: a hole may be unmapped, or another thread's. The
//! safety condition of each is that those bytes may be so copied.

use std::mem::MaybeUninit;
use std::ptr::copy_nonoverlapping;
use std::sync::atomic::{Ordering, compiler_fence};

use ferry_core::convertor::Axis;

use super::{Entry, processor};

/// Records are copied in tiles of about this much memory, which stay in the first-level cache from
/// one column to the next.
const TILE_BYTES: usize = 4096;
const FEWEST_TILE_ROWS: usize = 8;

/// A grid is scattered if its runs are at least this far apart and its rows at most this long, so
/// that the next row can be fetched without evicting this one.
const SCATTERED_STRIDE: usize = 256;
const SCATTERED_ROW: usize = 128;

/// Runs that are a multiple of this apart compete for a few sets of the first-level cache.
const CLASHING_STRIDE: isize = 1024;

/// Evaluates `$body` with the type `$Mover` set to the best way of copying `$len` bytes.
macro_rules! with_mover {
    ($len:expr, $Mover:ident => $body:expr) => {
        with_mover!($len, $Mover => $body;
            1 => Exact<1>, 2 => Exact<2>, 3 => Ends<2, 1>, 4 => Exact<4>, 5..8 => Ends<4, 4>, 8 => Exact<8>,
            9..16 => Ends<8, 8>, 16 => Exact<16>, 17..=24 => Ends<16, 8>, 25..=32 => Ends<16, 16>,
            33..=40 => Ends<32, 8>, 41..=48 => Ends<32, 16>, 49..=64 => Ends<48, 16>, 65..=96 => Ends<64, 32>,
            97..=128 => Ends<96, 32>, _ => Long)
    };
    ($len:expr, $Mover:ident => $body:expr; $($lengths:pat => $chosen:ty),*) => {
        match $len {
            $($lengths => {
                type $Mover = $chosen;
                $body
            })*
        }
    };
}

/// One run. It tells few lengths apart, since the next is seldom the same.
#[inline(always)]
pub unsafe fn single<const PACK: bool>(memory: *mut u8, stream: *mut u8, len: usize) {
    // SAFETY: the caller's promise, and the mover suits the length; so in every kernel.
    unsafe {
        with_mover!(len, M => M::one::<PACK>(memory, stream, len);
            8..=16 => Ends<8, 8>, 17..=32 => Ends<16, 16>, 4..8 => Ends<4, 4>, 33..=64 => Ends<32, 32>,
            1 => Exact<1>, 2..4 => Ends<2, 2>, _ => Long)
    }
}

/// `count` runs, `stride` apart.
pub unsafe fn strided<const PACK: bool>(
    memory: *mut u8,
    stride: isize,
    stream: *mut u8,
    len: usize,
    count: usize,
) {
    if !PACK && clashes(stride, len) {
        // SAFETY: the caller's promise.
        return unsafe { unpack_twice(memory, stride, stream, len, count) };
    }
    #[cfg(target_arch = "x86_64")]
    let (memory, stream, count) = {
        // SAFETY: the caller's promise.
        let done = unsafe { super::dense::strided::<PACK>(memory, stride, stream, len, count) };
        (memory.wrapping_offset(stride * done as isize), stream.wrapping_add(done * len), count - done)
    };
    let place = |index: usize| memory.wrapping_offset(stride.wrapping_mul(index as isize));
    // SAFETY: see `single`.
    unsafe { with_mover!(len, M => many::<M, PACK>(place, stream, len, count)) }
}

/// A `row` of runs at each of `rows`: the face of an array, for one.
pub unsafe fn grid<const PACK: bool>(
    len: usize,
    row: Axis,
    mut memory: *mut u8,
    rows: Axis,
    mut stream: *mut u8,
) {
    let (count, pitch) = (row.count, rows.stride);
    let place = |first: *mut u8, index: usize| first.wrapping_offset(row.stride.wrapping_mul(index as isize));
    let scattered = row.stride.unsigned_abs() >= SCATTERED_STRIDE && count <= SCATTERED_ROW;
    let overshoots = scattered && processor::overshoots();
    with_mover!(len, M => for _ in 0..rows.count {
        if overshoots {
            // The processor's own prefetcher would follow the stride past the end of each row, and
            // waste page walks there. Exchanging neighbours hides the stride from it. For a face of
            // a 128^3 array, the two measures halve the time on Zen 1, and add half to it on Zen 4.
            for index in (0..count).map(|index| (index ^ 1).min(count - 1)) {
                let place = place(memory, index);
                processor::prefetch(place.wrapping_offset(pitch));
                // SAFETY: see `single`.
                unsafe { M::one::<PACK>(place, stream.add(index * M::LEN.unwrap_or(len)), len) };
            }
        } else if !PACK && clashes(row.stride, len) {
            // SAFETY: see `single`.
            unsafe { unpack_twice(memory, row.stride, stream, len, count) };
        } else if scattered {
            // Unrolled, each load would have a longer stride, and the prefetcher would stray further.
            let (mut place, mut to) = (memory, stream);
            let end = stream.wrapping_add(count * len);
            while to != end {
                // SAFETY: see `single`.
                unsafe { M::one::<PACK>(place, to, len) };
                (place, to) = (place.wrapping_offset(row.stride), to.wrapping_add(len));
            }
        } else {
            // SAFETY: see `single`.
            unsafe { many::<M, PACK>(|index| place(memory, index), stream, len, count) };
        }
        (memory, stream) = (memory.wrapping_offset(pitch), stream.wrapping_add(count * len));
    });
}

/// A run at each offset.
pub unsafe fn indexed<const PACK: bool>(offsets: &[u32], memory: *mut u8, stream: *mut u8, len: usize) {
    // SAFETY: see `single`. `many` asks only for indices below its count.
    unsafe {
        let place = |index: usize| memory.wrapping_add(*offsets.get_unchecked(index) as usize);
        with_mover!(len, M => many::<M, PACK>(place, stream, len, offsets.len()))
    }
}

/// The runs of a table, one after another.
pub unsafe fn listed<const PACK: bool>(entries: &[Entry], memory: *mut u8, mut stream: *mut u8) {
    for entry in entries {
        // SAFETY: see `single`.
        unsafe { single::<PACK>(memory.wrapping_offset(entry.displacement), stream, entry.len) };
        stream = stream.wrapping_add(entry.len);
    }
}

/// `count` copies of a table of `size` bytes, `stride` apart. Taking one run of many records at a
/// time chooses a mover once for them all.
pub unsafe fn records<const PACK: bool>(
    entries: &[Entry],
    memory: *mut u8,
    stride: isize,
    stream: *mut u8,
    size: usize,
    count: usize,
) {
    let tile = (TILE_BYTES / stride.unsigned_abs().max(size)).max(FEWEST_TILE_ROWS);
    for first in (0..count).step_by(tile) {
        let rows = tile.min(count - first);
        for entry in entries {
            let mut memory = memory
                .wrapping_offset(stride.wrapping_mul(first as isize))
                .wrapping_offset(entry.displacement);
            let mut stream = stream.wrapping_add(first * size + entry.start);
            with_mover!(entry.len, M => for _ in 0..rows {
                // SAFETY: see `single`.
                unsafe { M::one::<PACK>(memory, stream, entry.len) };
                (memory, stream) = (memory.wrapping_offset(stride), stream.wrapping_add(size));
            });
        }
    }
}

/// Whether runs take one store each, and each store misses the first-level cache.
#[inline(always)]
fn clashes(stride: isize, len: usize) -> bool {
    stride % CLASHING_STRIDE == 0 && len <= 16 && len.is_power_of_two()
}

/// Unpacks `count` runs that clash, storing each twice. Zen 5 overlaps the misses of such pairs far better than
/// those of lone stores: 4,096 runs that are 1 KiB apart take 10 microseconds rather than 24.
unsafe fn unpack_twice(mut memory: *mut u8, stride: isize, mut stream: *mut u8, len: usize, count: usize) {
    with_mover!(len, M => for _ in 0..count {
        // SAFETY: see `single`.
        unsafe {
            M::one::<false>(memory, stream, len);
            compiler_fence(Ordering::SeqCst);
            M::one::<false>(memory, stream, len);
        }
        (memory, stream) = (memory.wrapping_offset(stride), stream.wrapping_add(len));
    });
}

/// `count` runs that follow one another in the stream.
#[inline(always)]
unsafe fn many<M: Mover, const PACK: bool>(
    place: impl Fn(usize) -> *mut u8,
    stream: *mut u8,
    len: usize,
    count: usize,
) {
    let len = M::LEN.unwrap_or(len);
    let mut index = 0;
    // SAFETY: see `single`.
    unsafe {
        while count - index >= 4 {
            let places = [place(index), place(index + 1), place(index + 2), place(index + 3)];
            M::four::<PACK>(places, stream.add(index * len), len);
            index += 4;
        }
        for index in index..index + count % 4 {
            M::one::<PACK>(place(index), stream.add(index * len), len);
        }
    }
}

/// A way of copying runs of some lengths.
trait Mover {
    /// The length, if it suits only one.
    const LEN: Option<usize> = None;

    unsafe fn copy(from: *const u8, to: *mut u8, len: usize);

    #[inline(always)]
    unsafe fn one<const PACK: bool>(memory: *mut u8, stream: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { if PACK { Self::copy(memory, stream, len) } else { Self::copy(stream, memory, len) } }
    }

    #[inline(always)]
    unsafe fn four<const PACK: bool>(places: [*mut u8; 4], stream: *mut u8, len: usize) {
        for (index, memory) in places.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { Self::one::<PACK>(memory, stream.add(index * len), len) }
        }
    }
}

/// For `N` bytes.
struct Exact<const N: usize>;

/// For `HEAD` to `HEAD + TAIL` bytes, as moves from each end. The stores are what take the time: 40-byte runs
/// in the first-level cache take 1.4 ns as 32 and 8, and 2.5 as 32 and 32, on Zen 3.
struct Ends<const HEAD: usize, const TAIL: usize>;

/// For any length.
struct Long;

impl<const N: usize> Mover for Exact<N> {
    const LEN: Option<usize> = Some(N);

    #[inline(always)]
    unsafe fn copy(from: *const u8, to: *mut u8, _: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_nonoverlapping(from, to, N) }
    }

    /// Reading all four before writing any lets the compiler use wide moves on the stream's side.
    #[inline(always)]
    unsafe fn four<const PACK: bool>(places: [*mut u8; 4], stream: *mut u8, _: usize) {
        #[cfg(target_arch = "x86_64")]
        if N == 8 {
            // SAFETY: the caller's promise.
            return unsafe {
                processor::two_words::<PACK>(places[0], places[1], stream);
                processor::two_words::<PACK>(places[2], places[3], stream.add(16));
            };
        }
        if N == 16 {
            // These are wide already, and the compiler would pass them through the stack.
            // SAFETY: the caller's promise.
            return unsafe { Ends::<16, 0>::four::<PACK>(places, stream, N) };
        }
        let places = places.map(<*mut u8>::cast::<MaybeUninit<[u8; N]>>);
        let stream = stream.cast::<[MaybeUninit<[u8; N]>; 4]>();
        // SAFETY: the caller's promise. These types have no alignment and no invalid values.
        unsafe {
            if PACK {
                stream.write(places.map(|place| place.read()));
            } else {
                places.into_iter().zip(stream.read()).for_each(|(place, run)| place.write(run));
            }
        }
    }
}

impl<const HEAD: usize, const TAIL: usize> Mover for Ends<HEAD, TAIL> {
    #[inline(always)]
    unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise, and `len` is at least `HEAD`, which is at least `TAIL`.
        unsafe {
            copy_nonoverlapping(from, to, HEAD);
            copy_nonoverlapping(from.add(len - TAIL), to.add(len - TAIL), TAIL);
        }
    }
}

impl Mover for Long {
    #[inline(always)]
    unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_nonoverlapping(from, to, len) }
    }
}
