//! MPI's objects and rules. Every binding translates its arguments and calls this crate.
//!
//! A call goes through [`enter`], which takes the one lock and lends the [`Runtime`]. That owns the
//! subsystems, which look up handles; the objects that they give have the methods. Objects are `Rc`s with
//! `Cell`s inside, and never leave the lock. It is let go only while waiting and around users' callbacks,
//! so no `RefCell` may stay borrowed across either.
//!
//! # Layers
//!
//! A module uses only those that come before it in this list, and a test checks that. Where a lower one
//! must call a higher one, it declares a trait for the hook.
//!
//! 1. Values: `constants`, `error`, `state`, `foreign`, `handle`, `status`, `environment`, `info`, `abi`,
//!    `errhandler`
//! 2. The messaging layer, requests, tasks and waiting: `engine`
//! 3. Local objects: `memory`, `attr`, `datatype`, `op`, `attachment`, `session`, `group`
//! 4. Communicators: `comm`
//! 5. Communication: `p2p`, `partitioned`, `coll`, `window`, `file`, `dynamic`
//! 6. What looks on: `params`, `tool`, `diagnosis`
//! 7. The root: `runtime`

pub mod abi;
mod attachment;
mod attr;
mod coll;
mod comm;
pub mod constants;
mod datatype;
mod diagnosis;
mod dynamic;
mod engine;
pub mod environment;
mod errhandler;
mod error;
mod file;
mod foreign;
mod group;
mod handle;
mod info;
mod memory;
mod op;
mod p2p;
mod params;
mod partitioned;
mod runtime;
mod session;
mod state;
mod status;
pub mod tool;
mod window;

pub use attachment::Attachment;
pub use attr::{Attribute, AttributeValue, Attributed, Attributes, CopyCallback, DeleteCallback};
pub use coll::{Collective, Collectives, Column, IN_PLACE, Reduce, Spread};
pub use comm::{Axis, Cart, Comm, Comms, DistGraph, Edge, Graph, SplitType, Topology, dims_create};
pub use constants::{ANY_SOURCE, ANY_TAG, PROC_NULL, ROOT, UNDEFINED};
pub use datatype::{
    Combiner, Constructor, Contents, Counts, Darray, Data, Datatype, Datatypes, Devices, Distribution,
    FortranKind, Numbers, Order, Packed, Section, Subarray, TypeClass,
};
pub use dynamic::{Dynamic, Program, Spawned};
pub use engine::request::{Request, RequestCallbacks, Requests};
pub use engine::{Engine, hand_over};
pub use errhandler::{Errhandler, Errhandlers, ErrorCallback, HandlerKind};
pub use error::{Error, ErrorClass, Result, user as user_errors};
pub use file::{
    Amode, Conversion, ConversionCallback, Datarep, Direction, ExtentCallback, File, FileAccess,
    FilePosition, FileView, Files, Whence,
};
pub use group::{Comparison, Group, Groups};
pub use handle::{Handle, Object, Table};
pub use info::Info;
pub use memory::Allocations;
pub use op::{Op, Ops, UserFunction};
pub use p2p::{Address, Message, Messages, Mode};
pub use params::general_params;
pub use runtime::{PANIC_STATUS, Runtime, Scope, enter, send_at_once};
pub use session::{Session, Sessions};
pub use state::{ThreadLevel, is_finalized, is_initialized, is_thread_main, query_thread};
pub use status::Status;
pub use window::{LockType, Rma, Target, Win, Windows};
