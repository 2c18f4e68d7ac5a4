//! A value that remembers how it was stored, and what each language reads from it.

use std::ffi::{c_int, c_void};

/// An attribute's value: `struct ferry_attr_value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, u32)]
pub enum Value {
    /// A pointer, as C stores. The library never follows it.
    Pointer(usize),
    /// A C `int`, as most predefined attributes are.
    Int(c_int),
    /// A 4-byte Fortran `INTEGER`, as `MPI_ATTR_PUT` stores.
    Integer4(i32),
    /// The same in a program whose default integers have 8 bytes.
    Integer8(i64),
    /// An `MPI_Aint`, as Fortran's `MPI_COMM_SET_ATTR` stores.
    Address(isize),
}

/// A value that stays at one address, since C reads an integer through a pointer to it.
#[derive(Debug)]
pub struct Stored(Box<Value>);

impl Value {
    /// What C reads: a pointer as it is, and otherwise a pointer into `self`, which is to an
    /// `MPI_Aint` for an [`Address`](Self::Address) and to an `int` for the other integers.
    pub fn as_pointer(&self) -> *mut c_void {
        let address: *const c_void = match self {
            Self::Pointer(pointer) => std::ptr::with_exposed_provenance(*pointer),
            Self::Int(number) | Self::Integer4(number) => std::ptr::from_ref(number).cast(),
            Self::Integer8(number) => {
                let low_half = usize::from(cfg!(target_endian = "big"));
                std::ptr::from_ref(number).cast::<i32>().wrapping_add(low_half).cast()
            }
            Self::Address(number) => std::ptr::from_ref(number).cast(),
        };
        address.cast_mut()
    }

    /// What Fortran reads into an `INTEGER(KIND=MPI_ADDRESS_KIND)`.
    pub fn as_address(self) -> isize {
        self.as_integer8() as isize
    }

    /// What Fortran reads into a 4-byte `INTEGER`: the least significant part.
    pub fn as_integer4(self) -> i32 {
        self.as_integer8() as i32
    }

    /// What Fortran reads into an 8-byte `INTEGER`: narrower values are sign-extended.
    pub fn as_integer8(self) -> i64 {
        match self {
            Self::Pointer(pointer) => pointer as isize as i64,
            Self::Int(number) | Self::Integer4(number) => number.into(),
            Self::Integer8(number) => number,
            Self::Address(number) => number as i64,
        }
    }

    /// The copy's value, given the `pointer` that a C copy callback made from this value's
    /// [`as_pointer`](Self::as_pointer). An integer that it passed through stays an integer, since a
    /// pointer to the original would dangle once that is deleted.
    pub fn copied_as(&self, pointer: *mut c_void) -> Self {
        if pointer == self.as_pointer() { *self } else { pointer.into() }
    }
}

impl From<*mut c_void> for Value {
    fn from(pointer: *mut c_void) -> Self {
        Self::Pointer(pointer.expose_provenance())
    }
}

impl From<Value> for Stored {
    fn from(value: Value) -> Self {
        Self(Box::new(value))
    }
}

impl std::ops::Deref for Stored {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
