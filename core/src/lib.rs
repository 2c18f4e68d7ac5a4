//! The frameworks of the Ferry MPI library, and the boundary that components are written against.
//!
//! A component implements [`Component`] and one framework's trait, such as [`btl::Btl`], and calls
//! [`component!`]. Built as a `cdylib` named `mca_<framework>_<name>.so`, it is a plugin; linked
//! into the library, it is built in. Either way the library calls it through the C tables of
//! `ferry/plugin.h`, so the two sides need not share a compiler.

pub mod attr;
pub mod btl;
mod buffer;
pub mod cache;
pub mod coll;
mod component;
pub mod convertor;
mod host;
pub mod io;
pub mod job;
#[cfg(test)]
mod layout;
#[doc(hidden)]
pub mod mca;
pub mod net;
pub mod osc;
mod param;
pub mod pml;
pub mod segment;
mod sleep;
mod thread;

pub use buffer::{Buffer, Layout};
pub use component::Component;
#[doc(hidden)]
pub use component::{ABI_VERSION, Descriptor, Framework, MAGIC, Registration};
pub use host::{Host, PeerInfo};
#[doc(hidden)]
pub use inventory;
pub use job::{PeerId, Placement, ProcessName};
pub use param::Param;
pub use sleep::Sleep;
pub use thread::{spawn_thread, with_signals_blocked};

/// Why a component or a launcher could not do what was asked, in words for the user.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
