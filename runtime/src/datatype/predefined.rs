//! The named datatypes, with their handles in the standard ABI.

use std::ffi::{c_int, c_long, c_longlong, c_short};
use std::rc::Rc;

use ferry_core::convertor::{Class, Element};
use ferry_mca::Mca;

use super::constructor::Assembler;
use super::flatten::pair;
use super::measure::{Makeup, Measure, Ruler};
use super::{Datatype, Origin};
use crate::{Handle, Result, Runtime};

/// How one number lies in memory.
#[derive(Clone, Copy)]
struct Native {
    class: Class,
    width: usize,
    alignment: usize,
}

const fn signed<T>() -> Native {
    Native { class: Class::Signed, width: size_of::<T>(), alignment: align_of::<T>() }
}

const fn unsigned<T>() -> Native {
    Native { class: Class::Unsigned, ..signed::<T>() }
}

const fn float<T>() -> Native {
    Native { class: Class::Float, ..signed::<T>() }
}

/// C's `long double`.
const EXTENDED: Native = if cfg!(target_arch = "x86_64") {
    Native { class: Class::X87, width: 16, alignment: 16 }
} else if cfg!(target_arch = "x86") {
    Native { class: Class::X87, width: 12, alignment: 4 }
} else if cfg!(any(target_arch = "arm", target_vendor = "apple")) {
    float::<f64>()
} else {
    float::<u128>()
};

macro_rules! named {
    (
        basic { $($name:ident = $handle:literal: $parts:literal x $native:expr, $external:literal;)* }
        pairs { $($pair:ident = $pair_handle:literal, $pair_name:literal: $value:ident, $index:ident;)* }
    ) => {
        #[allow(missing_docs)]
        impl Datatype {
            $(pub const $name: Handle<Self> = Handle::from_raw($handle);)*
            $(pub const $pair: Handle<Self> = Handle::from_raw($pair_handle);)*
        }

        /// Each type's handle, name, number of parts, form in memory and width in external32.
        const BASIC: &[(Handle<Datatype>, &str, u8, Native, u8)] =
            &[$((Datatype::$name, concat!("MPI_", stringify!($name)), $parts, $native, $external)),*];

        /// Each pair's handle and name, and the types of its value and its index.
        pub(super) const PAIRS: &[(Handle<Datatype>, &str, [Handle<Datatype>; 2])] =
            &[$((Datatype::$pair, $pair_name, [Datatype::$value, Datatype::$index])),*];
    };
}

named! {
    basic {
        AINT = 513: 1 x signed::<isize>(), 8;
        COUNT = 514: 1 x signed::<i64>(), 8;
        OFFSET = 515: 1 x signed::<i64>(), 8;
        PACKED = 519: 1 x unsigned::<u8>(), 1;
        SHORT = 520: 1 x signed::<c_short>(), 2;
        INT = 521: 1 x signed::<c_int>(), 4;
        LONG = 522: 1 x signed::<c_long>(), 4;
        LONG_LONG_INT = 523: 1 x signed::<c_longlong>(), 8;
        UNSIGNED_SHORT = 524: 1 x unsigned::<c_short>(), 2;
        UNSIGNED = 525: 1 x unsigned::<c_int>(), 4;
        UNSIGNED_LONG = 526: 1 x unsigned::<c_long>(), 4;
        UNSIGNED_LONG_LONG = 527: 1 x unsigned::<c_longlong>(), 8;
        FLOAT = 528: 1 x float::<f32>(), 4;
        C_COMPLEX = 530: 2 x float::<f32>(), 4;
        CXX_FLOAT_COMPLEX = 531: 2 x float::<f32>(), 4;
        DOUBLE = 532: 1 x float::<f64>(), 8;
        C_DOUBLE_COMPLEX = 534: 2 x float::<f64>(), 8;
        CXX_DOUBLE_COMPLEX = 535: 2 x float::<f64>(), 8;
        LOGICAL = 536: 1 x unsigned::<u32>(), 4;
        INTEGER = 537: 1 x signed::<i32>(), 4;
        REAL = 538: 1 x float::<f32>(), 4;
        COMPLEX = 539: 2 x float::<f32>(), 4;
        DOUBLE_PRECISION = 540: 1 x float::<f64>(), 8;
        DOUBLE_COMPLEX = 541: 2 x float::<f64>(), 8;
        CHARACTER = 542: 1 x unsigned::<u8>(), 1;
        LONG_DOUBLE = 544: 1 x EXTENDED, 16;
        C_LONG_DOUBLE_COMPLEX = 548: 2 x EXTENDED, 16;
        CXX_LONG_DOUBLE_COMPLEX = 549: 2 x EXTENDED, 16;
        C_BOOL = 568: 1 x unsigned::<bool>(), 1;
        CXX_BOOL = 569: 1 x unsigned::<bool>(), 1;
        WCHAR = 572: 1 x unsigned::<libc::wchar_t>(), 2;
        INT8_T = 576: 1 x signed::<i8>(), 1;
        UINT8_T = 577: 1 x unsigned::<u8>(), 1;
        CHAR = 579: 1 x unsigned::<u8>(), 1;
        SIGNED_CHAR = 580: 1 x signed::<i8>(), 1;
        UNSIGNED_CHAR = 581: 1 x unsigned::<u8>(), 1;
        BYTE = 583: 1 x unsigned::<u8>(), 1;
        INT16_T = 584: 1 x signed::<i16>(), 2;
        UINT16_T = 585: 1 x unsigned::<u16>(), 2;
        // Not in the ABI: it is MPICH's MPIX_C_FLOAT16, which mpi4py uses for NumPy's float16.
        FLOAT16_T = 586: 1 x float::<u16>(), 2;
        INT32_T = 592: 1 x signed::<i32>(), 4;
        UINT32_T = 593: 1 x unsigned::<u32>(), 4;
        INT64_T = 600: 1 x signed::<i64>(), 8;
        UINT64_T = 601: 1 x unsigned::<u64>(), 8;
        LOGICAL1 = 704: 1 x unsigned::<u8>(), 1;
        INTEGER1 = 705: 1 x signed::<i8>(), 1;
        LOGICAL2 = 712: 1 x unsigned::<u16>(), 2;
        INTEGER2 = 713: 1 x signed::<i16>(), 2;
        REAL2 = 714: 1 x float::<u16>(), 2;
        LOGICAL4 = 720: 1 x unsigned::<u32>(), 4;
        INTEGER4 = 721: 1 x signed::<i32>(), 4;
        REAL4 = 722: 1 x float::<f32>(), 4;
        COMPLEX4 = 723: 2 x float::<u16>(), 2;
        LOGICAL8 = 728: 1 x unsigned::<u64>(), 8;
        INTEGER8 = 729: 1 x signed::<i64>(), 8;
        REAL8 = 730: 1 x float::<f64>(), 8;
        COMPLEX8 = 731: 2 x float::<f32>(), 4;
        LOGICAL16 = 736: 1 x unsigned::<u128>(), 16;
        INTEGER16 = 737: 1 x signed::<i128>(), 16;
        REAL16 = 738: 1 x float::<u128>(), 16;
        COMPLEX16 = 739: 2 x float::<f64>(), 8;
        COMPLEX32 = 747: 2 x float::<u128>(), 16;
    }
    pairs {
        FLOAT_INT = 552, "MPI_FLOAT_INT": FLOAT, INT;
        DOUBLE_INT = 553, "MPI_DOUBLE_INT": DOUBLE, INT;
        LONG_INT = 554, "MPI_LONG_INT": LONG, INT;
        TWO_INT = 555, "MPI_2INT": INT, INT;
        SHORT_INT = 556, "MPI_SHORT_INT": SHORT, INT;
        LONG_DOUBLE_INT = 557, "MPI_LONG_DOUBLE_INT": LONG_DOUBLE, INT;
        TWO_REAL = 560, "MPI_2REAL": REAL, REAL;
        TWO_DOUBLE_PRECISION = 561, "MPI_2DOUBLE_PRECISION": DOUBLE_PRECISION, DOUBLE_PRECISION;
        TWO_INTEGER = 562, "MPI_2INTEGER": INTEGER, INTEGER;
        // Not in the ABI: it is MPI_2INTEGER where Fortran's default integers have 8 bytes.
        TWO_INTEGER8 = 563, "MPI_2INTEGER8": INTEGER8, INTEGER8;
    }
}

/// Whether C's `long double` is the x87's format.
pub(super) const HAS_X87: bool = matches!(EXTENDED.class, Class::X87);

impl Runtime {
    /// Opens the convertor and makes the named datatypes. Both then last as long as the process.
    pub(crate) fn define_datatypes(&self, mca: &Mca) -> Result<()> {
        if !self.convertors.open(mca)? {
            return Ok(());
        }
        for &(handle, name, parts, Native { class, width, alignment }, external_width) in BASIC {
            let element =
                Element { datatype: handle.raw(), class, parts, width: width as u8, external_width };
            let datatype = Datatype::new(Origin::Basic(element), Vec::new(), Measure::of(element, alignment));
            self.define_datatype(handle, name, datatype)?;
        }
        for &(handle, name, [value, index]) in PAIRS {
            let parts = vec![self.datatype(value)?, self.datatype(index)?];
            let second = parts[0].size().next_multiple_of(parts[1].size()) as isize;
            let mut measure = Ruler.sequence(pair(&parts, second, |part| part.measure))?;
            measure.makeup = Makeup::Uniform(handle);
            self.define_datatype(handle, name, Datatype::new(Origin::Pair(second), parts, measure))?;
        }
        Ok(())
    }

    fn define_datatype(&self, handle: Handle<Datatype>, name: &str, datatype: Datatype) -> Result<()> {
        self.commit(&datatype)?;
        datatype.name.replace(name.into());
        datatype.handle.set(handle);
        self.datatypes.define(handle, Some(Rc::new(datatype)));
        Ok(())
    }
}
