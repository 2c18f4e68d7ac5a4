//! The built-in coll components: `p2p` for every call, `shm` for one host and `hier` for several.

#![deny(unsafe_code)]

mod algorithms;
mod board;
mod hier;
mod p2p;
mod parts;
mod rules;
mod shm;
mod staging;
mod team;
mod tree;

#[cfg(feature = "simulated")]
pub use board::TOUCHED_LINES;
pub use hier::Hier;
pub use p2p::P2p;
pub use shm::Shm;

ferry_core::component!(coll, P2p);
ferry_core::component!(coll, Hier);
ferry_core::component!(coll, Shm);
