//! Whether a named datatype is for numbers of the size that a buffer holds.
//!
//! Programs rightly send any buffer as bytes, packed data or a derived type, and a complex one as pairs of reals.
//! Many also keep integers in a work array of reals, or move a long integer as two. So only these are refused: reals
//! of one size as reals of another, and integers of one size in arithmetic on another.

use crate::call::Call;
use crate::constants::*;
use crate::procedure::Usage;
use crate::protocol::Descriptor;

/// gfortran's `CFI_type_Integer`, `CFI_type_Real` and `CFI_type_Complex`.
const INTEGERS: u8 = 1;
const REALS: u8 = 3;
const COMPLEXES: u8 = 4;

/// By handle, the two bytes of the type that a descriptor of the datatype's numbers has: the size of a number or of
/// its real part, and its class. They are zeros for a datatype that suits any buffer.
static KINDS: [[u8; 2]; 1024] = {
    let groups: [(u8, u8, &[usize]); 12] = [
        (INTEGERS, 1, &[INTEGER1]),
        (INTEGERS, 2, &[INTEGER2, SHORT]),
        (INTEGERS, 4, &[INTEGER, INTEGER4, _2INTEGER, INT]),
        (INTEGERS, 8, &[INTEGER8, AINT, COUNT, OFFSET, LONG, LONG_LONG]),
        (INTEGERS, 16, &[INTEGER16]),
        (REALS, 2, &[REAL2, COMPLEX4]),
        (REALS, 4, &[REAL, REAL4, _2REAL, FLOAT]),
        (REALS, 8, &[DOUBLE_PRECISION, REAL8, _2DOUBLE_PRECISION, DOUBLE]),
        (REALS, 16, &[REAL16, LONG_DOUBLE]),
        (COMPLEXES, 4, &[COMPLEX, COMPLEX8, C_COMPLEX]),
        (COMPLEXES, 8, &[DOUBLE_COMPLEX, COMPLEX16, C_DOUBLE_COMPLEX]),
        (COMPLEXES, 16, &[COMPLEX32, C_LONG_DOUBLE_COMPLEX]),
    ];
    let (mut kinds, mut rest) = ([[0; 2]; _], groups.as_slice());
    while let [(class, bytes, handles), later @ ..] = rest {
        let mut handles = *handles;
        while let [handle, others @ ..] = handles {
            (kinds[*handle], handles) = ([*bytes, *class], others);
        }
        rest = later;
    }
    kinds
};

/// By handle, the [form](Descriptor::form) of a vector that has one element for each instance of the datatype.
static VECTORS: [u32; 1024] = {
    let (mut forms, mut handle) = ([u32::MAX; _], 0);
    while handle < forms.len() {
        if KINDS[handle][0] != 0 && !matches!(handle, _2INTEGER | _2REAL | _2DOUBLE_PRECISION | COMPLEX4) {
            forms[handle] = Descriptor::form_of_vector(i16::from_be_bytes(KINDS[handle]));
        }
        handle += 1;
    }
    forms
};

/// Whether `array` has one dimension, and each of its elements is one instance of `datatype`.
#[inline(always)]
pub unsafe fn is_vector_of(array: *const Descriptor, datatype: usize) -> bool {
    VECTORS.get(datatype) == Some(&(*array).form())
}

/// A quick test. Where it fails, [`Call::misfit`] makes an exact one.
#[inline(always)]
pub unsafe fn surely_suits(array: *const Descriptor, datatype: usize) -> bool {
    KINDS.get(datatype).is_none_or(|&kind| i16::from_be_bytes(kind) == (*array).kind || kind == [0; 2])
}

impl Call<'_> {
    /// Whether some datatype that goes with `array` is a [`misfit`](Self::misfit).
    #[inline]
    pub unsafe fn has_misfit(&self, array: *const Descriptor, usage: Usage) -> bool {
        let (Usage::Typed { datatype, .. } | Usage::Single { datatype, .. } | Usage::Blocks { datatype, .. }) =
            usage
        else {
            return false;
        };
        self.numbers(datatype).any(|it| !surely_suits(array, it as usize) && self.misfit(array, it).is_some())
    }

    /// The bytes in one of the array's numbers and in one of the datatype's, if the two must not be used together.
    #[inline(never)]
    pub unsafe fn misfit(&self, array: *const Descriptor, datatype: i64) -> Option<[usize; 2]> {
        let (&[named, class], element) = (KINDS.get(datatype as usize)?, (*array).element);
        let held = match ((*array).kind as u8, class) {
            (REALS, REALS | COMPLEXES) => element,
            (COMPLEXES, REALS | COMPLEXES) => element / 2,
            (INTEGERS, INTEGERS) if self.does_arithmetic() => element,
            _ => return None,
        };
        (held != named.into()).then_some([held, named.into()])
    }

    unsafe fn does_arithmetic(&self) -> bool {
        let op = self.procedure.names.split(' ').position(|name| name == "op");
        op.is_some_and(|at| [SUM, PROD, MIN, MAX, MINLOC, MAXLOC].contains(&(self.number(at, 0) as usize)))
    }
}
