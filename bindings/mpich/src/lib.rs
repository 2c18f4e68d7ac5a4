//! `libmpi.so.12`: MPICH's ABI, as a layer over `libmpi_abi.so.1`.
//!
//! Here is only what the table's `abis/mpich` does not say. Each `unsafe fn` has the standard's contract.
#![allow(unsafe_op_in_unsafe_fn, non_upper_case_globals, clippy::missing_safety_doc)]

mod sentinels;

use ferry_fortran::constants as standard;
use ferry_layer::{Abi, Group, Layout, Word, export};

struct Own;

ferry_layer::library!();

impl Abi for Own {
    #[inline(always)]
    fn handle_size(&self) -> usize {
        size_of::<i32>()
    }

    #[inline(always)]
    fn status(&self) -> Layout {
        Layout::LengthFirst
    }

    #[inline(always)]
    fn hash(&self, handle: isize) -> usize {
        handle as usize
    }

    /// `MPI_FLOAT_INT` and the other pairs of unlike types are negative too.
    #[inline(always)]
    fn is_made(&self, group: Group, handle: isize) -> bool {
        if group == Group::Datatype { handle as u32 >= 0x8d00_0000 } else { handle < 0 }
    }
}

// Programs read these pointers from the library, so they can have the standard ABI's values.
#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: Word = standard::UNWEIGHTED;
#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: Word = standard::WEIGHTS_EMPTY;
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: Word = standard::T_PVAR_ALL_HANDLES;

/// `MPIX_GPU_SUPPORT_CUDA`.
const CUDA: i32 = 0;

export! {
    // `MPI_COMM_DUP_FN` and its like.
    fn [MPIR_Dup_fn](_object: i32, _key: i32, _state: Word, value: Word, copy: *mut Word, kept: *mut i32) -> i32 {
        (*copy, *kept) = (value, 1);
        0
    }

    fn [
        mpix_query_cuda_support_ pmpix_query_cuda_support_
        mpix_query_cuda_support_f08_ pmpixr_query_cuda_support_f08_
    ]() -> i32 {
        ferry_layer::shared::PMPIX_Query_cuda_support()
    }

    fn [
        MPIX_Query_hip_support PMPIX_Query_hip_support mpix_query_hip_support_ pmpix_query_hip_support_
        mpix_query_hip_support_f08_ pmpixr_query_hip_support_f08_
        MPIX_Query_ze_support PMPIX_Query_ze_support mpix_query_ze_support_ pmpix_query_ze_support_
        mpix_query_ze_support_f08_ pmpixr_query_ze_support_f08_
    ]() -> i32 {
        0
    }

    fn [MPIX_GPU_query_support PMPIX_GPU_query_support](kind: i32, supported: Option<&mut i32>) -> i32 {
        let answer = if kind == CUDA { ferry_layer::shared::PMPIX_Query_cuda_support() } else { 0 };
        supported.into_iter().for_each(|supported| *supported = answer);
        0
    }

    fn [
        mpix_gpu_query_support_ pmpix_gpu_query_support_ mpix_gpu_query_support_f08_ pmpixr_gpu_query_support_f08_
    ](kind: &i32, supported: &mut i32, ierror: Option<&mut i32>) -> () {
        let code = PMPIX_GPU_query_support(*kind, Some(supported));
        ierror.into_iter().for_each(|ierror| *ierror = code);
    }
}
