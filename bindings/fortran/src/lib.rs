//! The Fortran library: the procedures behind `mpif.h` and the `mpi` and `mpi_f08` modules.
//!
//! It is a layer over the C library, and holds no Fortran, so it builds without a Fortran compiler. A
//! generated entry point only hands its arguments and the description of its `procedure` to a
//! `call`, which converts them. A shared library is this crate and one [`Abi`].
//!
//! Every `unsafe fn` here has one contract, which its body passes on: the program's arguments are as
//! the standard requires.
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

mod abi;
mod arrays;
mod buffers;
mod call;
mod callbacks;
mod hot;
mod library;
mod numbers;
mod predefined;
mod procedure;
mod profilers;
#[path = "../../c/src/fortran/protocol.rs"]
mod protocol;
mod strings;

pub use abi::{Abi, Sentinel};

const _: () = assert!(size_of::<usize>() == 8, "every argument of a C function is passed as one word");

/// The constants of the standard ABI, without their `MPI_`.
pub mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

#[allow(non_snake_case, non_upper_case_globals, clashing_extern_declarations, clippy::all)]
mod entries {
    use crate::call::{Entry, Word, enter};
    use crate::hot::enter_hot;
    use crate::procedure::{Access::*, Guard::*, Number::*, Parameter::*, Rule::*, *};
    use crate::profilers::{Profiler, intercept};
    use crate::protocol::{Extent, Object};

    include!(concat!(env!("OUT_DIR"), "/entries.rs"));
}
