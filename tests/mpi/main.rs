//! Tests that run real programs on an installation, a module for each area.

mod abi;
mod datatype;
mod p2p;
mod startup;
mod launch;
mod wrappers;
