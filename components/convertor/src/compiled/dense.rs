//! Short runs that lie close together, a vector register of them at a time.
//!
//! Masked loads and stores neither read, write nor fault on the bytes that their masks leave out.

use std::arch::x86_64::{
    _mm512_loadu_epi8, _mm512_mask_storeu_epi8, _mm512_maskz_loadu_epi8, _mm512_permutexvar_epi8,
};

const REGISTER: usize = 64;
/// With fewer runs in a register, plain moves are as quick.
const FEWEST_IN_REGISTER: usize = 3;
/// Fewer runs do not repay making the masks.
const FEWEST_RUNS: usize = 128;

/// Copies the first of `count` runs that are `stride` apart, if they suit, and says how many.
///
/// # Safety
/// As for the other kernels.
#[inline]
pub unsafe fn strided<const PACK: bool>(
    memory: *mut u8,
    stride: isize,
    stream: *mut u8,
    len: usize,
    count: usize,
) -> usize {
    let stride = stride as usize;
    if count >= FEWEST_RUNS
        && (len.max(1)..=REGISTER / FEWEST_IN_REGISTER).contains(&stride)
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512bw")
    {
        // SAFETY: the caller's promise, and the processor has the instructions.
        return unsafe { shuffle::<PACK>(memory, stride, stream, len, count) };
    }
    0
}

#[target_feature(enable = "avx512vbmi,avx512bw")]
unsafe fn shuffle<const PACK: bool>(
    memory: *mut u8,
    stride: usize,
    stream: *mut u8,
    len: usize,
    count: usize,
) -> usize {
    let runs = REGISTER / stride;
    let (mut order, mut in_memory, mut in_stream) = ([0; REGISTER], 0, 0);
    for run in 0..runs {
        for (spread, packed) in (run * stride..).zip(run * len..).take(len) {
            let (to, from) = if PACK { (packed, spread) } else { (spread, packed) };
            order[to] = from as i8;
            in_memory |= 1 << spread;
            in_stream |= 1 << packed;
        }
    }
    // SAFETY: `order` is a register long, and the masks cover the bytes of the caller's runs alone.
    unsafe {
        let order = _mm512_loadu_epi8(order.as_ptr());
        let (mut memory, mut stream) = (memory, stream);
        for _ in 0..count / runs {
            let (spread, packed) = ((memory, in_memory), (stream, in_stream));
            (memory, stream) = (memory.wrapping_add(runs * stride), stream.add(runs * len));
            let ((from, read), (to, write)) = if PACK { (spread, packed) } else { (packed, spread) };
            let bytes = _mm512_permutexvar_epi8(order, _mm512_maskz_loadu_epi8(read, from.cast()));
            _mm512_mask_storeu_epi8(to.cast(), write, bytes);
        }
    }
    count / runs * runs
}
