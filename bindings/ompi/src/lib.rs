//! `libmpi.so.40`: the ABI of Open MPI 4.1 and 5.0, as a layer over `libmpi_abi.so.1`.
//!
//! Here is only what the table's `abis/ompi` does not say. Each `unsafe fn` has the standard's contract.
#![allow(unsafe_op_in_unsafe_fn, non_upper_case_globals, clippy::missing_safety_doc)]

use ferry_fortran::Sentinels;
use ferry_layer::{Abi, Layout, Word, export, sentinels, variables};

struct Own;

ferry_layer::library!();

impl Abi for Own {
    #[inline(always)]
    fn handle_size(&self) -> usize {
        size_of::<Word>()
    }

    #[inline(always)]
    fn status(&self) -> Layout {
        Layout::LengthLast
    }

    /// The objects have 512 bytes or more.
    #[inline(always)]
    fn hash(&self, handle: isize) -> usize {
        handle as usize / 512
    }
}

variables! {
    // The common blocks, of which only the addresses mean anything. A program's own copy takes the place of each.
    mpi_fortran_bottom_: [i32; 1], mpi_fortran_in_place_: [i32; 1],
    mpi_fortran_status_ignore_: [i32; 6], mpi_fortran_statuses_ignore_: [i32; 6],
    mpi_fortran_unweighted_: [i32; 1], mpi_fortran_weights_empty_: [i32; 1],
    mpi_fortran_errcodes_ignore_: [i32; 1], mpi_fortran_argv_null_: [u8; 1], mpi_fortran_argvs_null_: [u8; 1],

    // The header declares this datatype, but gives it no name.
    ompi_mpi_ldblcplex: [u64; 64],

    // The C++ library of 4.1 links these, and reaches them only after a call that is refused.
    ompi_mpi_errors_throw_exceptions: [u64; 128], ompi_errcode_intern_lastused: [i32; 1],
    ompi_errcodes_intern: [u64; 32], ompi_registered_datareps: [u64; 32],
}

/// Open MPI has no `MPI_BUFFER_AUTOMATIC`, so `MPI_IN_PLACE` comes twice.
const SENTINELS: Sentinels = Sentinels {
    buffers: sentinels!(mpi_fortran_bottom_ => 0, mpi_fortran_in_place_ => 1, mpi_fortran_in_place_ => 1),
    statuses: sentinels!(mpi_fortran_status_ignore_ => 0, mpi_fortran_statuses_ignore_ => 0),
    weights: sentinels!(mpi_fortran_unweighted_ => 2, mpi_fortran_weights_empty_ => 3),
    error_codes: sentinels!(mpi_fortran_errcodes_ignore_ => 0),
    arguments: sentinels!(mpi_fortran_argv_null_ => 0, mpi_fortran_argvs_null_ => 0),
};

ferry_layer::fortran_abi!(handle: Word, [SENTINELS, SENTINELS]);

export! {
    fn [
        OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN OMPI_C_MPI_DUP_FN
    ](_object: Word, _key: i32, _state: Word, value: Word, copy: *mut Word, kept: *mut i32) -> i32 {
        (*copy, *kept) = (value, 1);
        0
    }

    fn [
        OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN OMPI_C_MPI_NULL_COPY_FN
    ](_object: Word, _key: i32, _state: Word, _value: Word, _copy: Word, kept: *mut i32) -> i32 {
        *kept = 0;
        0
    }

    fn [
        OMPI_C_MPI_COMM_NULL_DELETE_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN OMPI_C_MPI_WIN_NULL_DELETE_FN
        OMPI_C_MPI_NULL_DELETE_FN
    ]() -> i32 {
        0
    }

    fn [MPIX_Query_rocm_support]() -> i32 {
        0
    }
}
