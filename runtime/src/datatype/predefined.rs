//! The named datatypes.

use std::ffi::{c_int, c_long, c_longlong, c_short};
use std::rc::Rc;

use ferry_core::convertor::{Class, Element};
use ferry_mca::Mca;
use ferry_mca::convertor::Compiler;

use super::constructor::Assembler;
use super::flatten::pair;
use super::measure::{Makeup, Measure, Ruler};
use super::{Datatype, Datatypes, Origin, Parts};
use crate::constants;
use crate::error::Result;
use crate::handle::Handle;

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
        basic { $($name:ident: $parts:literal x $native:expr, $external:literal;)* }
        pairs { $($pair:ident = $constant:ident: $value:ident, $index:ident;)* }
    ) => {
        #[allow(missing_docs)]
        impl Datatype {
            $(pub const $name: Handle<Self> = Handle::from_raw(constants::$name);)*
            $(pub const $pair: Handle<Self> = Handle::from_raw(constants::$constant);)*
        }

        /// Each type's handle, name, number of parts, form in memory and width in external32.
        const BASIC: &[(Handle<Datatype>, &str, u8, Native, u8)] =
            &[$((Datatype::$name, stringify!($name), $parts, $native, $external)),*];

        /// Each pair's handle and name, and the types of its value and its index.
        pub(super) const PAIRS: &[(Handle<Datatype>, &str, [Handle<Datatype>; 2])] =
            &[$((Datatype::$pair, stringify!($constant), [Datatype::$value, Datatype::$index])),*];
    };
}

named! {
    basic {
        AINT: 1 x signed::<isize>(), 8;
        COUNT: 1 x signed::<i64>(), 8;
        OFFSET: 1 x signed::<i64>(), 8;
        PACKED: 1 x unsigned::<u8>(), 1;
        SHORT: 1 x signed::<c_short>(), 2;
        INT: 1 x signed::<c_int>(), 4;
        LONG: 1 x signed::<c_long>(), 4;
        LONG_LONG_INT: 1 x signed::<c_longlong>(), 8;
        UNSIGNED_SHORT: 1 x unsigned::<c_short>(), 2;
        UNSIGNED: 1 x unsigned::<c_int>(), 4;
        UNSIGNED_LONG: 1 x unsigned::<c_long>(), 4;
        UNSIGNED_LONG_LONG: 1 x unsigned::<c_longlong>(), 8;
        FLOAT: 1 x float::<f32>(), 4;
        C_COMPLEX: 2 x float::<f32>(), 4;
        CXX_FLOAT_COMPLEX: 2 x float::<f32>(), 4;
        DOUBLE: 1 x float::<f64>(), 8;
        C_DOUBLE_COMPLEX: 2 x float::<f64>(), 8;
        CXX_DOUBLE_COMPLEX: 2 x float::<f64>(), 8;
        LOGICAL: 1 x unsigned::<u32>(), 4;
        INTEGER: 1 x signed::<i32>(), 4;
        REAL: 1 x float::<f32>(), 4;
        COMPLEX: 2 x float::<f32>(), 4;
        DOUBLE_PRECISION: 1 x float::<f64>(), 8;
        DOUBLE_COMPLEX: 2 x float::<f64>(), 8;
        CHARACTER: 1 x unsigned::<u8>(), 1;
        LONG_DOUBLE: 1 x EXTENDED, 16;
        C_LONG_DOUBLE_COMPLEX: 2 x EXTENDED, 16;
        CXX_LONG_DOUBLE_COMPLEX: 2 x EXTENDED, 16;
        C_BOOL: 1 x unsigned::<bool>(), 1;
        CXX_BOOL: 1 x unsigned::<bool>(), 1;
        WCHAR: 1 x unsigned::<libc::wchar_t>(), 2;
        INT8_T: 1 x signed::<i8>(), 1;
        UINT8_T: 1 x unsigned::<u8>(), 1;
        CHAR: 1 x unsigned::<u8>(), 1;
        SIGNED_CHAR: 1 x signed::<i8>(), 1;
        UNSIGNED_CHAR: 1 x unsigned::<u8>(), 1;
        BYTE: 1 x unsigned::<u8>(), 1;
        INT16_T: 1 x signed::<i16>(), 2;
        UINT16_T: 1 x unsigned::<u16>(), 2;
        FLOAT16_T: 1 x float::<u16>(), 2;
        INT32_T: 1 x signed::<i32>(), 4;
        UINT32_T: 1 x unsigned::<u32>(), 4;
        INT64_T: 1 x signed::<i64>(), 8;
        UINT64_T: 1 x unsigned::<u64>(), 8;
        LOGICAL1: 1 x unsigned::<u8>(), 1;
        INTEGER1: 1 x signed::<i8>(), 1;
        LOGICAL2: 1 x unsigned::<u16>(), 2;
        INTEGER2: 1 x signed::<i16>(), 2;
        REAL2: 1 x float::<u16>(), 2;
        LOGICAL4: 1 x unsigned::<u32>(), 4;
        INTEGER4: 1 x signed::<i32>(), 4;
        REAL4: 1 x float::<f32>(), 4;
        COMPLEX4: 2 x float::<u16>(), 2;
        LOGICAL8: 1 x unsigned::<u64>(), 8;
        INTEGER8: 1 x signed::<i64>(), 8;
        REAL8: 1 x float::<f64>(), 8;
        COMPLEX8: 2 x float::<f32>(), 4;
        LOGICAL16: 1 x unsigned::<u128>(), 16;
        INTEGER16: 1 x signed::<i128>(), 16;
        REAL16: 1 x float::<u128>(), 16;
        COMPLEX16: 2 x float::<f64>(), 8;
        COMPLEX32: 2 x float::<u128>(), 16;
    }
    pairs {
        FLOAT_INT = FLOAT_INT: FLOAT, INT;
        DOUBLE_INT = DOUBLE_INT: DOUBLE, INT;
        LONG_INT = LONG_INT: LONG, INT;
        TWO_INT = _2INT: INT, INT;
        SHORT_INT = SHORT_INT: SHORT, INT;
        LONG_DOUBLE_INT = LONG_DOUBLE_INT: LONG_DOUBLE, INT;
        TWO_REAL = _2REAL: REAL, REAL;
        TWO_DOUBLE_PRECISION = _2DOUBLE_PRECISION: DOUBLE_PRECISION, DOUBLE_PRECISION;
        TWO_INTEGER = _2INTEGER: INTEGER, INTEGER;
        TWO_INTEGER8 = _2INTEGER8: INTEGER8, INTEGER8;
    }
}

/// Whether C's `long double` is the x87's format.
pub(super) const HAS_X87: bool = matches!(EXTENDED.class, Class::X87);

impl Datatypes {
    /// Opens the convertor and makes the named datatypes. Both then last as long as the process.
    pub(crate) fn open(&self, mca: &Mca) -> Result<()> {
        if self.native.get().is_some() {
            return Ok(());
        }
        let compiler = Compiler::native(mca)?;
        self.devices.open(mca)?;
        self.native.get_or_init(|| compiler);
        for &(handle, name, parts, Native { class, width, alignment }, external_width) in BASIC {
            let element =
                Element { datatype: handle.raw(), class, parts, width: width as u8, external_width };
            let datatype =
                Datatype::new(Origin::Basic(element), Parts::new(), Measure::of(element, alignment));
            self.define(handle, name, datatype)?;
        }
        for &(handle, name, [value, index]) in PAIRS {
            let parts = Parts::from_iter([self.get(value)?, self.get(index)?]);
            let second = parts[0].size().next_multiple_of(parts[1].size()) as isize;
            let mut measure = Ruler.sequence(pair(&parts, second, |part| part.measure))?;
            measure.makeup = Makeup::Uniform(handle);
            self.define(handle, name, Datatype::new(Origin::Pair(second), parts, measure))?;
        }
        for (handle, name) in [(constants::LB, "LB"), (constants::UB, "UB")] {
            let marker =
                Datatype::new(Origin::Marker, Parts::new(), Measure::marker(handle == constants::UB));
            self.define(Handle::from_raw(handle), name, marker)?;
        }
        Ok(())
    }

    fn define(&self, handle: Handle<Datatype>, name: &str, datatype: Datatype) -> Result<()> {
        self.commit(&datatype)?;
        datatype.set_name(format!("MPI_{}", name.trim_start_matches('_')).as_bytes());
        datatype.handle.set(handle);
        self.table.define(handle, Some(Rc::new(datatype)));
        Ok(())
    }
}
