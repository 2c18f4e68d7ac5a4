//! What the generated stand-ins for the object code of another library's Fortran modules are made from.

use std::ffi::CStr;

use ferry_fortran::entries::Word;
use ferry_fortran::predefined::set;

/// gfortran's table for a derived type that extends none and needs no finalizing.
#[repr(C)]
pub struct TypeTable {
    hash: i32,
    size: usize,
    parent: usize,
    default: *const u8,
    copy: unsafe extern "C" fn(Word, Word),
    finalize: usize,
    deallocate: usize,
}

impl TypeTable {
    /// `copy` takes the source and then the destination.
    pub const fn new(
        hash: i32,
        size: usize,
        default: *const u8,
        copy: unsafe extern "C" fn(Word, Word),
    ) -> Self {
        Self { hash, size, parent: 0, default, copy, finalize: 0, deallocate: 0 }
    }
}

/// A form of `MPI_Sizeof`.
pub unsafe fn give_size(bytes: i32, size: Word, ierror: Word) {
    set(size, bytes);
    set(ierror, 0);
}

/// Stands for an extension that Ferry lacks. Where its `ierror` is, is not known, so it cannot return.
pub fn end_job_for(name: &CStr) {
    eprintln!("ferry: {}", crate::lacked::cause(&name.to_string_lossy()));
    std::process::exit(1)
}
