//! What MPICH's `mpi.h` declares beyond the standard's functions.
#![allow(non_snake_case)]

use ferry_fortran::constants as standard;

use crate::Word;
use crate::rule::STATUS_IGNORE;

/// Exports a function under several names.
macro_rules! export {
    ($(fn [$($name:ident)+] $parameters:tt -> $returns:ty $body:block)*) => {$($(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name $parameters -> $returns $body
    )+)*};
}
pub(crate) use export;

// Programs read these pointers from the library, so they can have the standard ABI's values.
#[unsafe(no_mangle)]
pub static MPI_UNWEIGHTED: Word = standard::UNWEIGHTED;
#[unsafe(no_mangle)]
pub static MPI_WEIGHTS_EMPTY: Word = standard::WEIGHTS_EMPTY;
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: Word = standard::T_PVAR_ALL_HANDLES;

// There is no `mpi_f08` in this ABI, so these are only C's `MPI_STATUS_IGNORE`.
#[unsafe(no_mangle)]
static MPI_F08_STATUS_IGNORE: Word = STATUS_IGNORE;
#[unsafe(no_mangle)]
static MPI_F08_STATUSES_IGNORE: Word = STATUS_IGNORE;

export! {
    // `MPI_COMM_DUP_FN` and its like.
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
}
