//! Tests that run real programs on an installation, a module for each area.

mod abi;
mod build_tools;
mod check;
mod collectives;
mod communicators;
mod datatype;
mod dynamic;
mod fortran;
mod functions;
mod growth;
mod io;
mod launch;
mod mpich;
mod ofi;
mod p2p;
mod parameters;
mod plugins;
mod profile;
mod quic;
mod rma;
mod rust;
mod shm;
mod startup;
mod tcp;
mod tool;
mod wrappers;
