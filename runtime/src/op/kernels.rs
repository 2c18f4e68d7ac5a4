//! The arithmetic of the predefined operations, and the loops that apply it to packed streams.
//!
//! Each loop treats its operands alike wherever the result goes, so that ranks which do the same sum
//! in different buffers get the same bits.

use std::ops::{BitAnd as AndBits, BitOr as OrBits, BitXor as XorBits};

/// Numbers that add and multiply. Any bytes are a valid one.
pub trait Ring: Copy {
    /// Whether processors have vector instructions for them.
    const VECTORS: bool;
    fn add(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
}

/// Numbers that also subtract and compare.
pub trait Real: Ring {
    fn subtract(self, other: Self) -> Self;
    fn is_less(self, other: Self) -> bool;
}

/// Integers, as bits or as truth values.
pub trait Bits:
    Ring + PartialEq + AndBits<Output = Self> + OrBits<Output = Self> + XorBits<Output = Self>
{
    fn from_truth(truth: bool) -> Self;

    #[inline(always)]
    fn truth(self) -> bool {
        self != Self::from_truth(false)
    }
}

macro_rules! numbers {
    ($add:path, $subtract:path, $multiply:path; $($type:ty),*) => {$(
        impl Ring for $type {
            const VECTORS: bool = size_of::<Self>() <= 8;

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                $add(self, other)
            }

            #[inline(always)]
            fn multiply(self, other: Self) -> Self {
                $multiply(self, other)
            }
        }

        impl Real for $type {
            #[inline(always)]
            fn subtract(self, other: Self) -> Self {
                $subtract(self, other)
            }

            #[inline(always)]
            fn is_less(self, other: Self) -> bool {
                self < other
            }
        }
    )*};
}

macro_rules! integers {
    ($($type:ty),*) => {
        numbers!(Self::wrapping_add, Self::wrapping_sub, Self::wrapping_mul; $($type),*);
        $(impl Bits for $type {
            #[inline(always)]
            fn from_truth(truth: bool) -> Self {
                truth.into()
            }
        })*
    };
}

integers!(i8, u8, i16, u16, i32, u32, i64, u64, i128, isize);
numbers!(std::ops::Add::add, std::ops::Sub::sub, std::ops::Mul::mul; f32, f64);

/// The real part, then the imaginary.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<T>(T, T);

impl<T: Real> Ring for Complex<T> {
    const VECTORS: bool = T::VECTORS;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.add(other.0), self.1.add(other.1))
    }

    #[inline(always)]
    fn multiply(self, Self(c, d): Self) -> Self {
        let Self(a, b) = self;
        Self(a.multiply(c).subtract(b.multiply(d)), a.multiply(d).add(b.multiply(c)))
    }
}

/// A value and its index, as they are packed: without padding.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Located<V: Copy, I: Copy>(V, I);

/// What an operation does to two elements.
pub trait Binary<T> {
    fn apply(left: T, right: T) -> T;
}

macro_rules! operations {
    ($($name:ident<$($T:ident: $Bound:ident),*>($a:ident, $b:ident: $type:ty) $body:block)*) => {$(
        pub struct $name;

        impl<$($T: $Bound),*> Binary<$type> for $name {
            #[inline(always)]
            fn apply($a: $type, $b: $type) -> $type $body
        }
    )*};
}

operations! {
    Sum<T: Ring>(a, b: T) { a.add(b) }
    Prod<T: Ring>(a, b: T) { a.multiply(b) }
    Min<T: Real>(a, b: T) { if b.is_less(a) { b } else { a } }
    Max<T: Real>(a, b: T) { if a.is_less(b) { b } else { a } }
    BitAnd<T: Bits>(a, b: T) { a & b }
    BitOr<T: Bits>(a, b: T) { a | b }
    BitXor<T: Bits>(a, b: T) { a ^ b }
    And<T: Bits>(a, b: T) { T::from_truth(a.truth() & b.truth()) }
    Or<T: Bits>(a, b: T) { T::from_truth(a.truth() | b.truth()) }
    Xor<T: Bits>(a, b: T) { T::from_truth(a.truth() ^ b.truth()) }
    MinLoc<V: Real, I: Real>(a, b: Located<V, I>) {
        if b.0.is_less(a.0) || (!a.0.is_less(b.0) && b.1.is_less(a.1)) { b } else { a }
    }
    MaxLoc<V: Real, I: Real>(a, b: Located<V, I>) {
        if a.0.is_less(b.0) || (!b.0.is_less(a.0) && b.1.is_less(a.1)) { b } else { a }
    }
}

/// A [`Kernel`](ferry_core::coll::Kernel) that takes one element at a time.
///
/// # Safety
/// As for any kernel; so below.
#[inline]
pub unsafe extern "C" fn scalar<T: Copy, O: Binary<T>>(
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    len: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { blocks::<T, O, 1>(out, left, right, 0, len) };
}

/// A kernel for the vector instructions that every processor of this architecture has.
#[inline(always)]
pub unsafe extern "C" fn vector<T: Copy, O: Binary<T>>(
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    len: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        // A cache line at a time.
        let done = match const { size_of::<T>() } {
            1 => blocks::<T, O, 64>(out, left, right, 0, len),
            2 => blocks::<T, O, 32>(out, left, right, 0, len),
            4 => blocks::<T, O, 16>(out, left, right, 0, len),
            8 => blocks::<T, O, 8>(out, left, right, 0, len),
            _ => blocks::<T, O, 4>(out, left, right, 0, len),
        };
        blocks::<T, O, 1>(out, left, right, done, len);
    }
}

/// A kernel for processors that have AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
pub unsafe extern "C" fn avx2<T: Copy, O: Binary<T>>(
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    len: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { vector::<T, O>(out, left, right, len) }
}

/// The same for AVX-512, with its instructions for every length of integer.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512dq")]
pub unsafe extern "C" fn avx512<T: Copy, O: Binary<T>>(
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    len: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { vector::<T, O>(out, left, right, len) }
}

/// Whether the processor suits [`avx512`]. Those that came before VBMI2 lower their clock for it.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
}

/// Does as many blocks of `N` elements as fit between the offsets `at` and `end`, and returns where
/// it stopped. Each is read whole before it is written, so the compiler need not fear an overlap.
#[inline(always)]
unsafe fn blocks<T: Copy, O: Binary<T>, const N: usize>(
    out: *mut u8,
    left: *const u8,
    right: *const u8,
    mut at: usize,
    end: usize,
) -> usize {
    while end - at >= size_of::<[T; N]>() {
        // SAFETY: the block is within all three streams, and any bytes are a valid `T`.
        unsafe {
            let mut a = left.add(at).cast::<[T; N]>().read_unaligned();
            let b = right.add(at).cast::<[T; N]>().read_unaligned();
            for index in 0..N {
                a[index] = O::apply(a[index], b[index]);
            }
            out.add(at).cast::<[T; N]>().write_unaligned(a);
        }
        at += size_of::<[T; N]>();
    }
    at
}

#[cfg(test)]
mod tests {
    use ferry_core::coll::Kernel;

    use super::*;

    /// Compares each vector kernel with the scalar one, unaligned, with the result in each place.
    fn agree<T: Copy, O: Binary<T>>() {
        let mut kernels: Vec<Kernel> = vec![vector::<T, O>];
        #[cfg(target_arch = "x86_64")]
        kernels.extend(is_x86_feature_detected!("avx2").then_some(avx2::<T, O> as Kernel));
        #[cfg(target_arch = "x86_64")]
        kernels.extend(has_avx512().then_some(avx512::<T, O> as Kernel));
        for (kernel, count, place) in kernels.iter().flat_map(|k| (0..390).map(move |n| (k, n / 3, n % 3))) {
            let len = count * size_of::<T>();
            // No byte has its seventh bit set, so no float is a NaN.
            let mut actual: Vec<u8> = (0..3 * len + 1).map(|i| (i * i * 31 + i / 7) as u8 & 0xbf).collect();
            let mut expected = actual.clone();
            for (kernel, bytes) in [(*kernel, &mut actual), (scalar::<T, O>, &mut expected)] {
                let start = bytes[1..].as_mut_ptr();
                // SAFETY: there are three streams from `start` on.
                unsafe { kernel(start.add(place * len), start, start.add(len), len) };
            }
            assert_eq!(actual, expected, "{count} of {}", std::any::type_name::<(T, O)>());
        }
    }

    #[test]
    fn vector_kernels_agree_with_the_scalar_loop() {
        macro_rules! each {
            ($operations:tt on $($type:ty),*) => { $(each!($type, $operations);)* };
            ($type:ty, [$($operation:ty),*]) => { $(agree::<$type, $operation>();)* };
        }
        each!([Sum, Prod, Min, Max, BitAnd, BitOr, BitXor, And, Or, Xor] on i8, u8, i16, u16, i32, u32, i64, u64);
        each!([Sum, Prod, Min, Max] on f32, f64);
        each!([Sum, Prod] on Complex<f32>, Complex<f64>);
    }
}
