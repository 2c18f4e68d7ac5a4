//! MPI's objects and rules. Every binding translates its arguments and calls this crate.
//!
//! A call goes through [`enter`], which takes the one lock and lends the
//! [`Runtime`]. Objects are `Rc`s with `Cell`s inside, and never leave the lock. It is let go only
//! while waiting and around users' callbacks, so no `RefCell` may stay borrowed across either.

pub mod abi;
mod attr;
mod coll;
mod comm;
mod datatype;
mod diagnosis;
mod dynamic;
mod engine;
pub mod environment;
mod errhandler;
mod error;
mod file;
mod generalized;
mod group;
mod handle;
mod info;
mod lifecycle;
mod lock;
mod memory;
mod op;
mod p2p;
mod panics;
mod partitioned;
mod progress_thread;
mod request;
mod session;
mod state;
mod status;
mod task;
pub mod tool;
mod topology;
mod turns;
pub mod user_errors;
mod waiting;
mod window;

pub use attr::{Attribute, AttributeValue, Attributed, CopyCallback, DeleteCallback};
pub use coll::{Collective, Column, IN_PLACE, ROOT, Reduce, Spread};
pub use comm::{Comm, SplitType};
pub use datatype::{
    Combiner, Constructor, Contents, Counts, Darray, Datatype, Distribution, FortranKind, Order, Packed,
    Section, Subarray,
};
pub use dynamic::{Program, Spawned};
pub use engine::{PARAMS, general_params};
pub use errhandler::{Errhandler, ErrorCallback, HandlerKind, Scope};
pub use error::{Error, ErrorClass, Result};
pub use file::{
    Amode, Conversion, ConversionCallback, Datarep, Direction, ExtentCallback, File, FileAccess,
    FilePosition, FileView, Whence,
};
pub use generalized::RequestCallbacks;
pub use group::{Comparison, Group};
pub use handle::{Handle, Object};
pub use info::Info;
pub use lifecycle::{ThreadLevel, is_finalized, is_initialized, is_thread_main, query_thread};
pub use lock::{enter, hand_over};
pub use op::{Op, UserFunction};
pub use p2p::{Address, Data, Message, Mode};
pub use panics::PANIC_STATUS;
pub use request::{Request, RequestSlot};
pub use session::Session;
pub use state::Runtime;
pub use status::Status;
pub use topology::{Axis, Cart, DistGraph, Edge, Graph, Topology, dims_create};
pub use window::{RmaOperation, Target, Win};

/// `MPI_ANY_SOURCE`.
pub const ANY_SOURCE: i32 = ferry_core::pml::Envelope::ANY_SOURCE;
/// `MPI_ANY_TAG`.
pub const ANY_TAG: i32 = ferry_core::pml::Envelope::ANY_TAG;
/// `MPI_PROC_NULL`.
pub const PROC_NULL: i32 = -3;
/// `MPI_UNDEFINED`.
pub const UNDEFINED: i32 = -32766;
/// The value of the attribute `MPI_TAG_UB`.
pub const TAG_UB: i32 = i32::MAX;
