//! The constants of `mpi.h`, without their `MPI_`, generated from `bindings/table/constants.txt`.

use ferry_core::pml::Envelope;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

/// `MPIX_C_FLOAT16`, by the name under which mpi4py knows it for NumPy's float16.
pub const FLOAT16_T: usize = C_FLOAT16;
/// Not in the ABI: it is `MPI_2INTEGER` where Fortran's default integers have 8 bytes.
pub const _2INTEGER8: usize = 563;

// A program's wildcards go to the messaging layer as they are.
const _: () = assert!(ANY_SOURCE == Envelope::ANY_SOURCE && ANY_TAG == Envelope::ANY_TAG);
