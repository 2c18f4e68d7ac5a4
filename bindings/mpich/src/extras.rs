//! What MPICH's `mpi.h` declares beyond the standard's functions.
#![allow(non_snake_case)]

use crate::{Word, entries};

/// Exports a function under several names.
macro_rules! export {
    ($($(#[$doc:meta])* fn [$($name:ident)+] $parameters:tt -> $returns:ty $body:block)*) => {$($(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name $parameters -> $returns $body
    )+)*};
}
pub(crate) use export;

// Programs read these pointers from the library, so they can have the standard ABI's values.
#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: Word = 10;
#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: Word = 11;
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: Word = 1;

// There is no `mpi_f08` in this ABI, so these are only C's `MPI_STATUS_IGNORE`.
#[unsafe(no_mangle)]
static MPI_F08_STATUS_IGNORE: Word = 1;
#[unsafe(no_mangle)]
static MPI_F08_STATUSES_IGNORE: Word = 1;

export! {
    /// `MPI_COMM_DUP_FN` and its like.
    fn [MPIR_Dup_fn](_object: i32, _key: i32, _state: Word, value: Word, copy: *mut Word, kept: *mut i32) -> i32 {
        (*copy, *kept) = (value, 1);
        0
    }

    fn [
        MPIX_Query_cuda_support MPIX_Query_hip_support MPIX_Query_ze_support
        PMPIX_Query_cuda_support PMPIX_Query_hip_support PMPIX_Query_ze_support
    ]() -> i32 {
        0
    }

    fn [MPIX_GPU_query_support PMPIX_GPU_query_support](_kind: i32, supported: Option<&mut i32>) -> i32 {
        supported.into_iter().for_each(|supported| *supported = 0);
        0
    }

    // MPI-3.0 removed these, and MPICH keeps them.
    fn [MPI_Type_extent PMPI_Type_extent](datatype: i32, extent: Option<&mut isize>) -> i32 {
        bounds(datatype, extent, |_, extent| extent)
    }

    fn [MPI_Type_lb PMPI_Type_lb](datatype: i32, bound: Option<&mut isize>) -> i32 {
        bounds(datatype, bound, |lower, _| lower)
    }

    fn [MPI_Type_ub PMPI_Type_ub](datatype: i32, bound: Option<&mut isize>) -> i32 {
        bounds(datatype, bound, isize::wrapping_add)
    }
}

/// Stores something made from a datatype's lower bound and extent.
unsafe fn bounds(datatype: i32, result: Option<&mut isize>, choose: fn(isize, isize) -> isize) -> i32 {
    let (mut lower, mut extent) = (0, 0);
    // The library reports a null pointer.
    let place = if result.is_some() { &raw mut extent as Word } else { 0 };
    let code = entries::PMPI_Type_get_extent(datatype as Word, &raw mut lower as Word, place) as i32;
    if let (0, Some(result)) = (code, result) {
        *result = choose(lower, extent);
    }
    code
}
