//! The variables of MPICH's Fortran, of which only the addresses mean anything. A program's own copy takes the
//! place of each.

use ferry_fortran::Sentinels;
use ferry_fortran::constants::{UNWEIGHTED, WEIGHTS_EMPTY};
use ferry_layer::{Word, sentinels, variables};

use crate::generated;

const IN_PLACE: Word = -1_isize as Word;
const AUTOMATIC: Word = -2_isize as Word;
const STATUS_IGNORE: Word = 1;

variables! {
    // The common blocks of `mpif.h`.
    mpipriv1_: [i32; 7], mpipriv2_: [i32; 6], mpiprivc_: [u8; 2],
    mpifcmb5_: [i32; 1], mpifcmb9_: [i32; 1], mpifcmba_: [i32; 1],

    MPIR_F08_MPI_BOTTOM: [i32; 1], MPIR_F08_MPI_IN_PLACE: [i32; 1],
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: [i32; 5], MPIR_F08_MPI_STATUSES_IGNORE_OBJ: [i32; 5],
    __mpi_f08_link_constants_MOD_mpi_buffer_automatic: [i32; 1],
    __mpi_f08_link_constants_MOD_mpi_unweighted: [i32; 1],
    __mpi_f08_link_constants_MOD_mpi_weights_empty: [i32; 1],
    __mpi_f08_link_constants_MOD_mpi_errcodes_ignore: [i32; 1],
    __mpi_f08_link_constants_MOD_mpi_argv_null: [u8; 1],
    __mpi_f08_link_constants_MOD_mpi_argvs_null: [u8; 1],
}

const MPIF: Sentinels = Sentinels {
    buffers: sentinels!(mpipriv1_ => 0, mpipriv1_ + 4 => IN_PLACE, mpifcmba_ => AUTOMATIC),
    statuses: sentinels!(mpipriv1_ + 8 => STATUS_IGNORE, mpipriv2_ => STATUS_IGNORE),
    weights: sentinels!(mpifcmb5_ => UNWEIGHTED, mpifcmb9_ => WEIGHTS_EMPTY),
    error_codes: sentinels!(mpipriv2_ + 20 => 0),
    arguments: sentinels!(mpiprivc_ + 1 => 0, mpiprivc_ => 0),
};

const F08: Sentinels = Sentinels {
    buffers: sentinels!(
        MPIR_F08_MPI_BOTTOM => 0,
        MPIR_F08_MPI_IN_PLACE => IN_PLACE,
        __mpi_f08_link_constants_MOD_mpi_buffer_automatic => AUTOMATIC
    ),
    statuses: sentinels!(
        MPIR_F08_MPI_STATUS_IGNORE_OBJ => STATUS_IGNORE,
        MPIR_F08_MPI_STATUSES_IGNORE_OBJ => STATUS_IGNORE
    ),
    weights: sentinels!(
        __mpi_f08_link_constants_MOD_mpi_unweighted => UNWEIGHTED,
        __mpi_f08_link_constants_MOD_mpi_weights_empty => WEIGHTS_EMPTY
    ),
    error_codes: sentinels!(__mpi_f08_link_constants_MOD_mpi_errcodes_ignore => 0),
    arguments: sentinels!(
        __mpi_f08_link_constants_MOD_mpi_argv_null => 0,
        __mpi_f08_link_constants_MOD_mpi_argvs_null => 0
    ),
};

ferry_layer::fortran_abi!(handle: i32, [MPIF, F08]);
