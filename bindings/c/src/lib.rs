//! `libmpi_abi.so.1`: the MPI-5.0 standard ABI.
//!
//! A generated entry point converts its arguments ([`args`]), calls the procedure's hand-written
//! `glue`, and hands any error to an error handler (`entry`). `docs/development.md` shows how to
//! add a procedure.

pub mod args;
mod entry;
mod fortran;
mod glue;
mod layer;

use ferry_runtime::constants;

/// The types of users' functions.
pub mod callbacks {
    use std::ffi::c_void;

    use ferry_runtime::Status;

    use crate::args::RawHandle;

    include!(concat!(env!("OUT_DIR"), "/callbacks.rs"));
}

// The contract of each of these functions is the standard's.
#[allow(non_snake_case, unsafe_op_in_unsafe_fn, unused_imports, unused_variables, clippy::all)]
mod entries {
    use std::ffi::{c_char, c_void};

    use ferry_runtime::*;

    use crate::args::*;
    use crate::entry::*;
    use crate::glue;

    include!(concat!(env!("OUT_DIR"), "/entries.rs"));
}
