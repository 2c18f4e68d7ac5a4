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
mod handles;
mod hot;
mod library;
mod native;
mod numbers;
pub mod predefined;
mod procedure;
mod profilers;
#[path = "../../c/src/fortran/protocol.rs"]
pub mod protocol;
mod sections;
mod strings;

pub use abi::{Abi, Sentinel, Sentinels};
pub use handles::{Address, Class, Handles, MADE};

const _: () = assert!(size_of::<usize>() == 8, "every argument of a C function is passed as one word");

/// The constants of the standard ABI, without their `MPI_`.
pub mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// The entry points, and what those of another library's modules are made from.
#[allow(non_snake_case, non_upper_case_globals, clashing_extern_declarations, clippy::all)]
pub mod entries {
    pub use crate::call::{Entry, Word, enter};
    use crate::handles::Class;
    use crate::hot::{enter_at_once, enter_hot};
    pub use crate::native::{contiguous, enter_native};
    use crate::procedure::{Access::*, Guard::*, Number::*, Parameter::*, Rule::*, *};
    use crate::profilers::{Profiler, intercept};
    use crate::protocol::{Extent, Object};

    include!(concat!(env!("OUT_DIR"), "/entries.rs"));
}
