//! Handles in an ABI whose C and Fortran number them differently.

/// A layer flips these bits in the handle of an object that the program has made. That makes it negative, and so
/// no address of a predefined object.
pub const MADE: isize = i32::MIN as isize;

/// A kind of handle.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Class {
    Comm,
    Datatype,
    Errhandler,
    File,
    Group,
    Info,
    Message,
    Op,
    Request,
    Session,
    Win,
}

/// A value that is known by the time the library is loaded.
#[derive(Clone, Copy)]
pub struct Address(pub *const u8);

// SAFETY: the address is only compared and passed on.
unsafe impl Sync for Address {}

/// For each [`Class`], C's predefined handles by their numbers in Fortran. Fortran's other handles are the
/// runtime's own, so that none is negative.
pub struct Handles(pub [&'static [Address]; 11]);

impl Address {
    /// One that is a plain number.
    pub const fn number(number: isize) -> Self {
        Self(std::ptr::without_provenance(number as usize))
    }

    /// The value.
    #[inline(always)]
    pub fn get(self) -> usize {
        self.0.addr()
    }
}

impl Handles {
    /// `MPI_Comm_f2c` and its like.
    #[inline(always)]
    pub fn to_c(&self, class: usize, number: i32) -> usize {
        self.0[class].get(number as usize).map_or((number as isize ^ MADE) as usize, |named| named.get())
    }

    /// `MPI_Comm_c2f` and its like. A handle that is not valid gives -1.
    #[inline(always)]
    pub fn to_fortran(&self, class: usize, handle: usize) -> i32 {
        if (handle as isize) < 0 {
            return (handle as isize ^ MADE) as i32;
        }
        let found = self.0[class].iter().position(|named| named.get() == handle && handle != 0);
        found.map_or(-1, |number| number as i32)
    }
}
