//! The predefined operations, and the datatypes that each is defined for.

use std::ffi::{c_char, c_int, c_long, c_ulong};
use std::fmt;

use ferry_core::coll::Kernel;
use rustc_apfloat::ieee::{Half, Quad};

use super::Op;
use super::extended::{LongDouble, Soft};
use super::kernels::{self, Bits, Complex, Located, Operation, Real, Ring};
use crate::error::bail;
use crate::{Datatype, Handle, Result};

macro_rules! operators {
    ($($operator:ident = $handle:literal, $name:literal;)*) => {
        /// A predefined operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Operator { $($operator),* }

        impl Operator {
            /// The one that `handle` names.
            #[inline]
            pub fn of(handle: Handle<Op>) -> Option<Self> {
                match handle.raw() {
                    $($handle => Some(Self::$operator),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for Operator {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$operator => $name),* })
            }
        }
    };
}

operators! {
    Sum = 33, "MPI_SUM";
    Min = 34, "MPI_MIN";
    Max = 35, "MPI_MAX";
    Prod = 36, "MPI_PROD";
    BitAnd = 40, "MPI_BAND";
    BitOr = 41, "MPI_BOR";
    BitXor = 42, "MPI_BXOR";
    And = 48, "MPI_LAND";
    Or = 49, "MPI_LOR";
    Xor = 50, "MPI_LXOR";
    MinLoc = 56, "MPI_MINLOC";
    MaxLoc = 57, "MPI_MAXLOC";
    Replace = 60, "MPI_REPLACE";
    NoOp = 61, "MPI_NO_OP";
}

impl Operator {
    /// Whether it is for collectives too, and not only for one-sided calls.
    #[inline]
    pub fn is_reduction(self) -> bool {
        !matches!(self, Self::Replace | Self::NoOp)
    }

    /// The kernel for `datatype`, which must be predefined or a duplicate of such a type.
    #[inline]
    pub fn kernel_for(self, datatype: &Datatype) -> Result<Kernel> {
        let Some(named) = datatype.named() else {
            bail!(
                Op,
                "{self} is not defined for derived datatypes; MPI_Op_create makes an operation that is"
            );
        };
        match self.kernel(named) {
            Some(kernel) => Ok(kernel),
            None => bail!(Op, "{self} is not defined for this datatype"),
        }
    }

    /// The fastest kernel that this processor runs for a predefined datatype, if the standard defines one.
    #[inline]
    pub fn kernel(self, datatype: Handle<Datatype>) -> Option<Kernel> {
        match datatype.raw() {
            // MPI_CHAR is for text, but programs count on its being a number.
            579 => self.c_integer::<c_char>(),
            576 | 580 => self.c_integer::<i8>(),     // INT8_T, SIGNED_CHAR
            577 | 581 => self.c_integer::<u8>(),     // UINT8_T, UNSIGNED_CHAR
            584 | 520 => self.c_integer::<i16>(),    // INT16_T, SHORT
            585 | 524 => self.c_integer::<u16>(),    // UINT16_T, UNSIGNED_SHORT
            592 | 521 => self.c_integer::<i32>(),    // INT32_T, INT
            593 | 525 => self.c_integer::<u32>(),    // UINT32_T, UNSIGNED
            600 | 523 => self.c_integer::<i64>(),    // INT64_T, LONG_LONG
            601 | 527 => self.c_integer::<u64>(),    // UINT64_T, UNSIGNED_LONG_LONG
            522 => self.c_integer::<c_long>(),       // LONG
            526 => self.c_integer::<c_ulong>(),      // UNSIGNED_LONG
            513 => self.c_integer::<isize>(),        // AINT
            514 | 515 => self.c_integer::<i64>(),    // COUNT, OFFSET
            705 => self.integer::<i8>(),             // INTEGER1
            713 => self.integer::<i16>(),            // INTEGER2
            721 | 537 => self.integer::<i32>(),      // INTEGER4, INTEGER
            729 => self.integer::<i64>(),            // INTEGER8
            737 => self.integer::<i128>(),           // INTEGER16
            583 => self.bitwise::<u8>(),             // BYTE
            704 | 568 | 569 => self.logical::<u8>(), // LOGICAL1, C_BOOL, CXX_BOOL
            712 => self.logical::<i16>(),            // LOGICAL2
            720 | 536 => self.logical::<i32>(),      // LOGICAL4, LOGICAL
            728 => self.logical::<i64>(),            // LOGICAL8
            736 => self.logical::<i128>(),           // LOGICAL16
            714 | 586 => self.real::<Soft<Half, u16>>(), // REAL2, FLOAT16_T
            722 | 528 | 538 => self.real::<f32>(),   // REAL4, FLOAT, REAL
            730 | 532 | 540 => self.real::<f64>(),   // REAL8, DOUBLE, DOUBLE_PRECISION
            738 => self.real::<Soft<Quad, u128>>(),  // REAL16
            544 => self.real::<LongDouble>(),        // LONG_DOUBLE
            723 => self.ring::<Complex<Soft<Half, u16>>>(), // COMPLEX4
            731 | 530 | 531 | 539 => self.ring::<Complex<f32>>(), // COMPLEX8, C and CXX, COMPLEX
            739 | 534 | 535 | 541 => self.ring::<Complex<f64>>(), // COMPLEX16, C and CXX, DOUBLE_COMPLEX
            747 => self.ring::<Complex<Soft<Quad, u128>>>(), // COMPLEX32
            548 | 549 => self.ring::<Complex<LongDouble>>(), // C and CXX_LONG_DOUBLE_COMPLEX
            552 => self.located::<f32, c_int>(),     // FLOAT_INT
            553 => self.located::<f64, c_int>(),     // DOUBLE_INT
            554 => self.located::<c_long, c_int>(),  // LONG_INT
            555 | 562 => self.located::<i32, i32>(), // 2INT, 2INTEGER
            556 => self.located::<i16, c_int>(),     // SHORT_INT
            557 => self.located::<LongDouble, c_int>(), // LONG_DOUBLE_INT
            560 => self.located::<f32, f32>(),       // 2REAL
            561 => self.located::<f64, f64>(),       // 2DOUBLE_PRECISION
            563 => self.located::<i64, i64>(),       // 2INTEGER8
            _ => None,
        }
    }

    #[inline]
    fn c_integer<T: Real + Bits>(self) -> Option<Kernel> {
        self.integer::<T>().or_else(|| self.logical::<T>())
    }

    fn integer<T: Real + Bits>(self) -> Option<Kernel> {
        self.real::<T>().or_else(|| self.bitwise::<T>())
    }

    fn real<T: Real>(self) -> Option<Kernel> {
        match self {
            Self::Min => best::<T, kernels::Min>(),
            Self::Max => best::<T, kernels::Max>(),
            _ => self.ring::<T>(),
        }
    }

    fn ring<T: Ring>(self) -> Option<Kernel> {
        match self {
            Self::Sum => best::<T, kernels::Sum>(),
            Self::Prod => best::<T, kernels::Prod>(),
            _ => None,
        }
    }

    fn bitwise<T: Bits>(self) -> Option<Kernel> {
        match self {
            Self::BitAnd => best::<T, kernels::BitAnd>(),
            Self::BitOr => best::<T, kernels::BitOr>(),
            Self::BitXor => best::<T, kernels::BitXor>(),
            _ => None,
        }
    }

    fn logical<T: Bits>(self) -> Option<Kernel> {
        match self {
            Self::And => best::<T, kernels::And>(),
            Self::Or => best::<T, kernels::Or>(),
            Self::Xor => best::<T, kernels::Xor>(),
            _ => None,
        }
    }

    fn located<V: Real, I: Real>(self) -> Option<Kernel> {
        match self {
            Self::MinLoc => Some(kernels::scalar::<Located<V, I>, kernels::MinLoc>),
            Self::MaxLoc => Some(kernels::scalar::<Located<V, I>, kernels::MaxLoc>),
            _ => None,
        }
    }
}

#[inline]
fn best<T: Ring, O: Operation<T>>() -> Option<Kernel> {
    if !T::VECTORS {
        return Some(kernels::scalar::<T, O>);
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        return Some(kernels::avx2::<T, O>);
    }
    Some(kernels::vector::<T, O>)
}
