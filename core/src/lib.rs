//! The frameworks of the Ferry MPI library, and the boundary that components are written against.
//!
//! A component implements [`Component`] and one framework's trait, such as [`btl::Btl`], and calls
//! [`component!`]. Built as a `cdylib` named `mca_<framework>_<name>.so`, it is a plugin; linked
//! into the library, it is built in. Either way the library calls it through the C tables of
//! `ferry/plugin.h`, so the two sides need not share a compiler.
//!
//! Hidden items are the structs of that header as `ferry-mca`, the library's side, needs them.

pub mod accelerator;
pub mod attr;
pub mod btl;
mod buffer;
pub mod coll;
mod component;
pub mod convertor;
mod growth;
mod host;
pub mod io;
#[cfg(test)]
mod layout;
pub mod net;
pub mod osc;
mod param;
pub mod pml;
mod process;
mod sleep;

pub use buffer::{Buffer, FEW_WORDS, Layout, copy_bytes, copy_slice};
pub use component::Component;
pub use ferry_sys::{spawn_thread, with_signals_blocked};
pub use host::{Host, PeerInfo};
pub use param::Param;
pub use process::{PeerId, Placement, ProcessName};
pub use sleep::Sleep;
#[doc(hidden)]
pub use {
    component::{ABI_VERSION, Descriptor, Framework, MAGIC, Registration},
    growth::size_of_struct,
    host::{HostTable, ParamValue, c_text},
    inventory,
    param::static_text,
};

/// Why a component or a launcher could not do what was asked, in words for the user.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
