//! The C library's functions for Fortran alone. `bindings/c/src/fortran` defines and explains them.

use std::ffi::c_char;

use crate::protocol::{Descriptor, Extent, Placed, Site};

unsafe extern "C" {
    pub fn ferry_fortran_raise(site: &Site, class: i32, cause: *const c_char) -> i32;
    pub safe fn ferry_fortran_extent(comm: usize, extent: Extent) -> usize;
    pub safe fn ferry_fortran_is_root(comm: usize, root: i32) -> bool;
    pub safe fn ferry_fortran_size(datatype: usize) -> usize;
    pub fn ferry_fortran_place(site: &Site, array: *const Descriptor, placed: *mut Placed) -> i32;
    pub fn ferry_fortran_view(
        site: &Site,
        array: *const Descriptor,
        second: bool,
        placed: *mut Placed,
    ) -> i32;
    pub safe fn ferry_fortran_release(datatype: usize);
}
