//! The engine of the layers that offer MPICH's and Open MPI's ABIs over `libmpi_abi.so.1`.
//!
//! A layer links nothing of the runtime. It opens the library beside it on first use, and holds no rule of
//! MPI: it changes the numbers and layouts in the arguments, calls the same procedure there, and changes
//! the results back. "Inward" is from the layer's form to the standard's. A shared library is this crate and
//! one [`Abi`], joined by [`library!`].
//!
//! The Fortran procedures are those of `ferry-fortran`, which here calls the layer's C functions.
//!
//! Every argument of every procedure is an integer or a pointer, which 64-bit Linux passes in one [`Word`].
//! So most entry points are only a `Plan`, with a rule for each word, and are compiled once for all
//! layers. The commonest first try a few [`step`]s that the compiler has fitted to one ABI.
//!
//! Every `unsafe fn` here has one contract, which its body passes on: the program's arguments are as the
//! standard requires, and the words are those that the plan describes.
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

mod abi;
mod events;
mod fortran;
mod lacked;
mod length;
mod macros;
pub mod modules;
mod plan;
mod recent;
mod rule;
mod special;
mod stateful;
mod stateless;
mod status;
pub mod step;

pub use abi::{Abi, Group, Named, Values};
pub use lacked::refuse;
pub use rule::Access;
pub use status::Layout;

/// An argument or a result. Of an `int` that arrives, only the low half means anything.
pub type Word = usize;

const _: () = assert!(size_of::<Word>() == 8, "the layers need a 64-bit host");

/// The plans, and the entry points that are the same in every layer.
#[allow(non_snake_case, non_upper_case_globals, clippy::all)]
pub mod shared {
    use crate::length::Length::*;
    use crate::plan::Plan;
    use crate::rule::Access::*;
    use crate::rule::Rule::*;
    use crate::{Group, Word, events, fortran, special, stateful, stateless};

    include!(concat!(env!("OUT_DIR"), "/shared.rs"));
}
