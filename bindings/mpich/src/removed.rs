//! The procedures that MPI-3.0 removed and MPICH keeps, where they are not just other names.
#![allow(non_snake_case)]

use crate::extras::export;
use crate::{Word, entries};

export! {
    fn [MPI_Type_extent PMPI_Type_extent](datatype: i32, extent: Option<&mut isize>) -> i32 {
        bounds(datatype, extent, |_, extent| extent)
    }

    fn [MPI_Type_lb PMPI_Type_lb](datatype: i32, bound: Option<&mut isize>) -> i32 {
        bounds(datatype, bound, |lower, _| lower)
    }

    fn [MPI_Type_ub PMPI_Type_ub](datatype: i32, bound: Option<&mut isize>) -> i32 {
        bounds(datatype, bound, isize::wrapping_add)
    }

    // In Fortran, their sizes and displacements are default integers.
    fn [mpi_type_extent_ pmpi_type_extent_](datatype: &i32, extent: &mut i32, ierror: &mut i32) -> () {
        *ierror = bounds(*datatype, Some(extent), |_, extent| extent as i32);
    }

    fn [mpi_type_lb_ pmpi_type_lb_](datatype: &i32, bound: &mut i32, ierror: &mut i32) -> () {
        *ierror = bounds(*datatype, Some(bound), |lower, _| lower as i32);
    }

    fn [mpi_type_ub_ pmpi_type_ub_](datatype: &i32, bound: &mut i32, ierror: &mut i32) -> () {
        *ierror = bounds(*datatype, Some(bound), |lower, extent| lower.wrapping_add(extent) as i32);
    }

    // Only the low half fits, which is enough for the difference of two addresses in one object.
    fn [mpi_address_ pmpi_address_](location: Word, address: *mut i32, ierror: &mut i32) -> () {
        (*address, *ierror) = (location as i32, 0);
    }

    fn [mpi_type_hvector_ pmpi_type_hvector_](
        count: *const i32, length: *const i32, stride: *const i32, old: *const i32, new: Word, ierror: *mut i32
    ) -> () {
        let [count, length, stride, old] = [*count, *length, *stride, *old].map(|number| number as Word);
        *ierror = entries::PMPI_Type_create_hvector(count, length, stride, old, new) as i32;
    }

    fn [mpi_type_hindexed_ pmpi_type_hindexed_](
        count: &i32, lengths: Word, places: *const i32, old: *const i32, new: Word, ierror: *mut i32
    ) -> () {
        let (count, places) = (*count as Word, widened(places, *count));
        *ierror = entries::PMPI_Type_create_hindexed(count, lengths, places.as_ptr() as Word, *old as Word, new) as i32;
    }

    fn [mpi_type_struct_ pmpi_type_struct_](
        count: &i32, lengths: Word, places: *const i32, old: Word, new: Word, ierror: *mut i32
    ) -> () {
        let (count, places) = (*count as Word, widened(places, *count));
        *ierror = entries::PMPI_Type_create_struct(count, lengths, places.as_ptr() as Word, old, new) as i32;
    }

    fn [mpi_errhandler_create_ pmpi_errhandler_create_](function: Word, made: Word, ierror: &mut i32) -> () {
        *ierror = entries::PMPI_Errhandler_create(function, made) as i32;
    }

    fn [mpi_errhandler_get_ pmpi_errhandler_get_](comm: &i32, handler: Word, ierror: &mut i32) -> () {
        *ierror = entries::PMPI_Errhandler_get(*comm as Word, handler) as i32;
    }

    fn [mpi_errhandler_set_ pmpi_errhandler_set_](comm: &i32, handler: &i32, ierror: &mut i32) -> () {
        *ierror = entries::PMPI_Errhandler_set(*comm as Word, *handler as Word) as i32;
    }
}

/// Stores something made from a datatype's lower bound and extent.
unsafe fn bounds<T>(datatype: i32, result: Option<&mut T>, choose: fn(isize, isize) -> T) -> i32 {
    let (mut lower, mut extent) = (0, 0);
    // The library reports a null pointer.
    let place = if result.is_some() { &raw mut extent as Word } else { 0 };
    let code = entries::PMPI_Type_get_extent(datatype as Word, &raw mut lower as Word, place) as i32;
    if let (0, Some(result)) = (code, result) {
        *result = choose(lower, extent);
    }
    code
}

unsafe fn widened(numbers: *const i32, count: i32) -> Vec<isize> {
    (0..count).map(|index| *numbers.add(index as usize) as isize).collect()
}
