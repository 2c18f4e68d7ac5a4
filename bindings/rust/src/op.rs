//! The operations of reductions.

use std::marker::PhantomData;

use ferry_runtime::{Handle, Op, constants};

use crate::library::{call, without_unwinding};
use crate::{Element, Result};

/// A way to combine two `T`s.
///
/// # Safety
/// Only this crate implements it.
pub unsafe trait Operation<T> {
    #[doc(hidden)]
    fn code(&self) -> Code;
}

/// An operation as the runtime takes it.
pub struct Code(pub(crate) Handle<Op>);

macro_rules! predefined {
    ($types:tt: $($name:ident = $handle:ident, $about:literal;)*) => {$(
        #[doc = $about]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;
        predefined!(@for $name $handle $types);
    )*};
    (@for $name:ident $handle:ident [$($number:ty)*]) => {$(
        // SAFETY: the runtime checks a predefined operation against its datatype.
        unsafe impl Operation<$number> for $name {
            #[inline]
            fn code(&self) -> Code {
                Code(Handle::from_raw(constants::$handle))
            }
        }
    )*};
}

predefined! {
    [i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64]:
    Sum = SUM, "The sum. Integers wrap around.";
    Min = MIN, "The least.";
    Max = MAX, "The greatest.";
    Product = PROD, "The product. Integers wrap around.";
}

predefined! {
    [i8 i16 i32 i64 isize u8 u16 u32 u64 usize]:
    BitAnd = BAND, "The bits that are set in all.";
    BitOr = BOR, "The bits that are set in any.";
    BitXor = BXOR, "The bits that are set in an odd number.";
}

/// An associative operation of the program's own, passed by reference. If it panics, the job ends.
pub struct Custom<T>(Handle<Op>, PhantomData<fn(T) -> T>);

impl<T: Element<Scalar = T>> Custom<T> {
    /// An operation whose left operand always comes from the lower ranks.
    pub fn ordered(combine: impl Fn(T, T) -> T + Copy + Send + Sync + 'static) -> Result<Self> {
        Self::new(combine, false)
    }

    /// An operation whose operands may be swapped, which allows faster algorithms.
    pub fn commutative(combine: impl Fn(T, T) -> T + Copy + Send + Sync + 'static) -> Result<Self> {
        Self::new(combine, true)
    }

    /// `combine` is `Copy` so that it has no destructor, which would run inside the runtime.
    fn new(combine: impl Fn(T, T) -> T + Copy + Send + Sync + 'static, commutative: bool) -> Result<Self> {
        let apply = move |left: *const u8, right: *mut u8, count: i32, _| {
            without_unwinding(|| {
                for index in 0..count as usize {
                    // SAFETY: the runtime passes `count` values of `T`'s datatype, at any alignment.
                    unsafe {
                        let (left, right) = (left.cast::<T>().add(index), right.cast::<T>().add(index));
                        right.write_unaligned(combine(left.read_unaligned(), right.read_unaligned()));
                    }
                }
            })
        };
        Ok(Self(call(|rt| rt.ops.create(Box::new(apply), commutative))?, PhantomData))
    }
}

// SAFETY: its function takes `T`s.
unsafe impl<T> Operation<T> for &Custom<T> {
    fn code(&self) -> Code {
        Code(self.0)
    }
}

impl<T> Drop for Custom<T> {
    fn drop(&mut self) {
        // On a thread that may not call, the operation is leaked.
        let _ = call(|rt| rt.ops.free(self.0));
    }
}
