//! The predefined operations, and the datatypes that each is defined for.

use std::ffi::{c_char, c_int, c_long, c_ulong};
use std::fmt;

use ferry_core::coll::Kernel;
use rustc_apfloat::ieee::{Half, Quad};

use super::Op;
use super::extended::{LongDouble, Soft};
use super::kernels::{self, Binary, Bits, Complex, Located, Real, Ring};
use crate::constants;
use crate::datatype::Datatype;
use crate::error::{Result, bail};
use crate::handle::Handle;

macro_rules! operators {
    ($($operator:ident = $constant:ident;)*) => {
        /// A predefined operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Operator { $($operator),* }

        impl Operator {
            /// The one that `handle` names.
            #[inline]
            pub fn of(handle: Handle<Op>) -> Option<Self> {
                match handle.word() {
                    $(constants::$constant => Some(Self::$operator),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for Operator {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$operator => concat!("MPI_", stringify!($constant))),* })
            }
        }
    };
}

operators! {
    Sum = SUM;
    Min = MIN;
    Max = MAX;
    Prod = PROD;
    BitAnd = BAND;
    BitOr = BOR;
    BitXor = BXOR;
    And = LAND;
    Or = LOR;
    Xor = LXOR;
    MinLoc = MINLOC;
    MaxLoc = MAXLOC;
    Replace = REPLACE;
    NoOp = NO_OP;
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
        use crate::constants::*;
        match datatype.word() {
            // MPI_CHAR is for text, but programs count on its being a number.
            CHAR => self.c_integer::<c_char>(),
            INT8_T | SIGNED_CHAR => self.c_integer::<i8>(),
            UINT8_T | UNSIGNED_CHAR => self.c_integer::<u8>(),
            INT16_T | SHORT => self.c_integer::<i16>(),
            UINT16_T | UNSIGNED_SHORT => self.c_integer::<u16>(),
            INT32_T | INT => self.c_integer::<i32>(),
            UINT32_T | UNSIGNED => self.c_integer::<u32>(),
            INT64_T | LONG_LONG_INT => self.c_integer::<i64>(),
            UINT64_T | UNSIGNED_LONG_LONG => self.c_integer::<u64>(),
            LONG => self.c_integer::<c_long>(),
            UNSIGNED_LONG => self.c_integer::<c_ulong>(),
            AINT => self.c_integer::<isize>(),
            COUNT | OFFSET => self.c_integer::<i64>(),
            INTEGER1 => self.integer::<i8>(),
            INTEGER2 => self.integer::<i16>(),
            INTEGER4 | INTEGER => self.integer::<i32>(),
            INTEGER8 => self.integer::<i64>(),
            INTEGER16 => self.integer::<i128>(),
            BYTE => self.bitwise::<u8>(),
            LOGICAL1 | C_BOOL | CXX_BOOL => self.logical::<u8>(),
            LOGICAL2 => self.logical::<i16>(),
            LOGICAL4 | LOGICAL => self.logical::<i32>(),
            LOGICAL8 => self.logical::<i64>(),
            LOGICAL16 => self.logical::<i128>(),
            REAL2 | FLOAT16_T => self.real::<Soft<Half, u16>>(),
            REAL4 | FLOAT | REAL => self.real::<f32>(),
            REAL8 | DOUBLE | DOUBLE_PRECISION => self.real::<f64>(),
            REAL16 => self.real::<Soft<Quad, u128>>(),
            LONG_DOUBLE => self.real::<LongDouble>(),
            COMPLEX4 => self.ring::<Complex<Soft<Half, u16>>>(),
            COMPLEX8 | C_COMPLEX | CXX_FLOAT_COMPLEX | COMPLEX => self.ring::<Complex<f32>>(),
            COMPLEX16 | C_DOUBLE_COMPLEX | CXX_DOUBLE_COMPLEX | DOUBLE_COMPLEX => self.ring::<Complex<f64>>(),
            COMPLEX32 => self.ring::<Complex<Soft<Quad, u128>>>(),
            C_LONG_DOUBLE_COMPLEX | CXX_LONG_DOUBLE_COMPLEX => self.ring::<Complex<LongDouble>>(),
            FLOAT_INT => self.located::<f32, c_int>(),
            DOUBLE_INT => self.located::<f64, c_int>(),
            LONG_INT => self.located::<c_long, c_int>(),
            _2INT | _2INTEGER => self.located::<i32, i32>(),
            SHORT_INT => self.located::<i16, c_int>(),
            LONG_DOUBLE_INT => self.located::<LongDouble, c_int>(),
            _2REAL => self.located::<f32, f32>(),
            _2DOUBLE_PRECISION => self.located::<f64, f64>(),
            _2INTEGER8 => self.located::<i64, i64>(),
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
fn best<T: Ring, O: Binary<T>>() -> Option<Kernel> {
    if !T::VECTORS {
        return Some(kernels::scalar::<T, O>);
    }
    #[cfg(target_arch = "x86_64")]
    if kernels::has_avx512() {
        return Some(kernels::avx512::<T, O>);
    } else if is_x86_feature_detected!("avx2") {
        return Some(kernels::avx2::<T, O>);
    }
    Some(kernels::vector::<T, O>)
}
