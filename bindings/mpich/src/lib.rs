//! `libmpi.so.12`: MPICH's ABI, as a layer over `libmpi_abi.so.1`.
//!
//! The layer links nothing of Ferry's. It opens the library beside it on first use, and holds no rule of
//! MPI: it changes the numbers and layouts in the arguments, calls the same procedure there, and changes
//! the results back. "Inward" is from MPICH's form to the standard's.
//!
//! The Fortran procedures are those of `ferry-fortran`, which here calls this layer's C functions.
//!
//! Every argument of every procedure is an integer or a pointer, which 64-bit Linux passes in one `Word`.
//! So an entry point is only a `plan::Plan`, with a `rule::Rule` for each word, and that keeps
//! the library small and quick to build.
//!
//! Every `unsafe fn` here has one contract, which its body passes on: the program's arguments are as the
//! standard requires, and the words are those that the plan describes.
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

mod events;
mod extras;
mod fortran;
mod group;
mod length;
mod plan;
mod removed;
mod rule;
mod special;
mod stateful;
mod stateless;
mod status;

/// An argument or a result. Of an `int` that arrives, only the low half means anything.
type Word = usize;

const _: () = assert!(size_of::<Word>() == 8, "the layer for MPICH's ABI needs a 64-bit host");

#[allow(non_snake_case, non_upper_case_globals, clippy::all)]
mod entries {
    use crate::group::Group;
    use crate::length::Length::*;
    use crate::plan::{Plan, forward_inline};
    use crate::rule::Access::*;
    use crate::rule::Rule::*;
    use crate::{Word, events, special, stateful, stateless};

    include!(concat!(env!("OUT_DIR"), "/entries.rs"));
}
