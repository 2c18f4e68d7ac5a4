//! What MPICH's `mpif.h` declares beyond the standard's procedures.
#![allow(non_upper_case_globals)]

use crate::Word;
use crate::extras::export;

// The common blocks, in which only addresses mean anything. A program's own copy takes the place of each.
/// `MPI_BOTTOM`, `MPI_IN_PLACE` and `MPI_STATUS_IGNORE`.
#[unsafe(no_mangle)]
static mut mpipriv1_: [i32; 7] = [0; 7];
/// `MPI_STATUSES_IGNORE` and `MPI_ERRCODES_IGNORE`.
#[unsafe(no_mangle)]
static mut mpipriv2_: [i32; 6] = [0; 6];
/// `MPI_ARGVS_NULL` and `MPI_ARGV_NULL`.
#[unsafe(no_mangle)]
static mut mpiprivc_: [u8; 2] = [0; 2];
/// `MPI_UNWEIGHTED`.
#[unsafe(no_mangle)]
static mut mpifcmb5_: i32 = 0;
/// `MPI_WEIGHTS_EMPTY`.
#[unsafe(no_mangle)]
static mut mpifcmb9_: i32 = 0;
/// `MPI_BUFFER_AUTOMATIC`.
#[unsafe(no_mangle)]
static mut mpifcmba_: i32 = 0;

#[unsafe(no_mangle)]
static mut MPI_F_STATUS_IGNORE: *mut i32 = (&raw mut mpipriv1_).cast::<i32>().wrapping_add(2);
#[unsafe(no_mangle)]
static mut MPI_F_STATUSES_IGNORE: *mut i32 = (&raw mut mpipriv2_).cast();

/// The standard ABI's constant for a variable in the common blocks. Any other pointer stays as it is.
#[inline]
pub fn sentinel(pointer: Word) -> Word {
    let (first, second) = (&raw const mpipriv1_ as Word, &raw const mpipriv2_ as Word);
    let arguments = &raw const mpiprivc_ as Word;
    let constants = [
        (first, 0),
        (first + 4, 1),
        (first + 8, 0),
        (second, 0),
        (second + 20, 0),
        (arguments, 0),
        (arguments + 1, 0),
        (&raw const mpifcmb5_ as Word, 10),
        (&raw const mpifcmb9_ as Word, 11),
        (&raw const mpifcmba_ as Word, 2),
    ];
    constants.into_iter().find(|&(variable, _)| variable == pointer).map_or(pointer, |(_, constant)| constant)
}

/// Whether this is `MPI_CONVERSION_FN_NULL`.
pub fn is_no_conversion(function: Word) -> bool {
    function == mpi_conversion_fn_null_ as *const () as Word
}

export! {
    fn [mpi_conversion_fn_null_](_: Word, _: Word, _: Word, _: Word, _: Word, _: Word, ierror: *mut i32) -> () {
        *ierror = 0;
    }
}
