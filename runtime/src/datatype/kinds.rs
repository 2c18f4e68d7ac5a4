//! Finding a predefined type by its properties.

use std::rc::Rc;

use smallvec::smallvec;

use super::predefined::{HAS_X87, PAIRS};
use super::{Datatype, Datatypes, Origin};
use crate::constants::UNDEFINED;
use crate::error::{Result, abi_enum, bail};
use crate::handle::Handle;

/// A Fortran type, as `selected_int_kind` or `selected_real_kind` picks it. Either the precision or
/// the range of a real or a complex may be `MPI_UNDEFINED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum FortranKind {
    Integer { range: i32 },
    Real { precision: i32, range: i32 },
    Complex { precision: i32, range: i32 },
}

/// Each integer's decimal range and type.
const INTEGERS: [(i32, Handle<Datatype>); 5] = [
    (2, Datatype::INTEGER1),
    (4, Datatype::INTEGER2),
    (9, Datatype::INTEGER4),
    (18, Datatype::INTEGER8),
    (38, Datatype::INTEGER16),
];

/// Each real's decimal precision and range, its type, and that of its complex.
const REALS: [(i32, i32, Handle<Datatype>, Handle<Datatype>); 4] = [
    (6, 37, Datatype::REAL4, Datatype::COMPLEX8),
    (15, 307, Datatype::REAL8, Datatype::COMPLEX16),
    (18, 4931, Datatype::LONG_DOUBLE, Datatype::C_LONG_DOUBLE_COMPLEX),
    (33, 4931, Datatype::REAL16, Datatype::COMPLEX32),
];

abi_enum! {
    /// A family of Fortran's types.
    TypeClass { Integer = TYPECLASS_INTEGER, Real = TYPECLASS_REAL, Complex = TYPECLASS_COMPLEX }
    else Arg, "{} is not MPI_TYPECLASS_INTEGER, _REAL or _COMPLEX"
}

impl FortranKind {
    /// The named type with the same layout.
    fn layout(self) -> Option<Handle<Datatype>> {
        let real = |precision, range| {
            let mut reals = REALS.into_iter().filter(|real| HAS_X87 || real.2 != Datatype::LONG_DOUBLE);
            reals
                .find(|real| precision <= real.0 && range <= real.1)
                .filter(|_| [precision, range] != [UNDEFINED; 2])
        };
        match self {
            Self::Integer { range: UNDEFINED } => None,
            Self::Integer { range } => {
                INTEGERS.into_iter().find(|integer| range <= integer.0).map(|found| found.1)
            }
            Self::Real { precision, range } => real(precision, range).map(|found| found.2),
            Self::Complex { precision, range } => real(precision, range).map(|found| found.3),
        }
    }
}

impl Datatypes {
    /// `MPI_Type_create_f90_integer`, `_real` and `_complex`. The same kind always has the same handle.
    pub fn create_f90(&self, kind: FortranKind) -> Result<Handle<Datatype>> {
        if let Some(&handle) = self.fortran_kinds.borrow().get(&kind) {
            return Ok(handle);
        }
        let Some(layout) = kind.layout() else { bail!(Arg, "no Fortran kind satisfies {kind:?}") };
        let part = self.get(layout)?;
        let datatype = Datatype::new(Origin::Kind(kind), smallvec![part.clone()], part.measure);
        self.commit(&datatype)?;
        let handle = self.handle(&Rc::new(datatype))?;
        self.fortran_kinds.borrow_mut().insert(kind, handle);
        Ok(handle)
    }

    /// `MPI_Type_match_size`.
    pub fn match_size(&self, typeclass: TypeClass, size: i32) -> Result<Handle<Datatype>> {
        let candidates: &[_] = match typeclass {
            TypeClass::Integer => &INTEGERS.map(|integer| integer.1),
            TypeClass::Real => &[Datatype::REAL2, Datatype::REAL4, Datatype::REAL8, Datatype::REAL16],
            TypeClass::Complex => {
                &[Datatype::COMPLEX4, Datatype::COMPLEX8, Datatype::COMPLEX16, Datatype::COMPLEX32]
            }
        };
        for &candidate in candidates {
            if self.get(candidate)?.size() as i32 == size {
                return Ok(candidate);
            }
        }
        bail!(Arg, "no type of that class has {size} bytes")
    }

    /// `MPI_Type_get_value_index`: the named pair of these two types, or the null handle if there is none.
    pub fn value_index(&self, value: Handle<Datatype>, index: Handle<Datatype>) -> Result<Handle<Datatype>> {
        self.get(value).and(self.get(index))?;
        Ok(PAIRS.iter().find(|pair| pair.2 == [value, index]).map_or(Handle::NULL, |pair| pair.0))
    }
}
