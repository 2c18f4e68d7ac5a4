//! The hand-written part of each procedure: a public function with its name in lower case.
//!
//! Glue only translates; MPI's rules are in the runtime. Its parameters are the table's, in the types that
//! [`crate::args`] lists, after any that tell of the call: `&Runtime`, `Form`, `Mode` and `HandlerKind`.
//!
//! Every `unsafe fn` here has one contract, which its body passes on: the program's arguments are as
//! the standard requires.
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, clippy::too_many_arguments)]

pub mod abi;
pub mod attributes;
pub mod collectives;
pub mod communicators;
pub mod constructors;
pub mod datatypes;
pub mod environment;
pub mod errors;
pub mod failures;
pub mod file_access;
pub mod files;
pub mod generalized;
pub mod groups;
pub mod info;
pub mod lifecycle;

pub mod one_sided;
pub mod p2p;
pub mod packing;
pub mod partitioned;
pub mod processes;
pub mod reductions;
pub mod requests;
pub mod sessions;
pub mod statuses;
pub mod tool_events;
pub mod tool_listing;
pub mod tool_variables;
pub mod topologies;
pub mod windows;

/// What every module of glue uses.
mod prelude {
    pub use std::ffi::{CStr, c_char, c_void};
    pub use std::rc::Rc;

    pub use ferry_runtime::*;

    pub use crate::args::*;
    pub use crate::callbacks;

    pub type NewComm = New<Comm>;
    pub type NewRequest = Out<Handle<Request>>;
    pub type OutStatus<'a> = Option<&'a mut Status>;
}
