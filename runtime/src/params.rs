//! The parameters that belong to no component.

use ferry_core::Param;

use crate::datatype::{CHECK_COUNTS, CHECK_TYPES, DEVICE_PARAMS};
use crate::engine::{PROGRESS_THREAD, SPIN_TIME, YIELD_TIME};
use crate::errhandler::COMPAT_MPI3;
use crate::file::SIEVE_WRITES;
use crate::memory::SHARED_LIMIT;

/// The runtime's own parameters, and the launcher's.
pub fn general_params() -> Vec<Param> {
    let own = [SPIN_TIME, YIELD_TIME, PROGRESS_THREAD, COMPAT_MPI3, CHECK_COUNTS, CHECK_TYPES, SIEVE_WRITES];
    [&own[..], &[SHARED_LIMIT], DEVICE_PARAMS, crate::dynamic::PARAMS, ferry_boot::PARAMS].concat()
}
