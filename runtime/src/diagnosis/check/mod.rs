//! `--check`: a layer between the program's calls and the messaging layer.
//!
//! Each message gets a [`header`] with its type [`signature`], each operation [`claims`] its memory, and
//! each [`collective`] call is compared with the other ranks'. A standard send, in [`p2p`], waits for
//! its receive, so that a program that needs buffering stalls, and mpirun sees that.

mod audit;
mod blocks;
mod claims;
mod collective;
mod header;
mod holding;
mod markers;
mod p2p;
mod signature;
mod strays;
mod summary;

use std::cell::RefCell;
use std::collections::HashMap;

use super::Reporter;
use crate::comm::{Comm, Comms};
use crate::engine::Engine;

pub(super) struct Checker {
    engine: &'static Engine,
    reporter: &'static Reporter,
    comms: &'static Comms,
    job_size: u32,
    claims: claims::Claims,
    holding: holding::Holding,
    markers: markers::Markers,
    /// How many collective calls each communicator has had, by its context.
    collectives: RefCell<HashMap<u64, u32>>,
    strays: strays::Strays,
}

impl Checker {
    pub fn new(reporter: &'static Reporter, comms: &'static Comms, job_size: u32) -> Self {
        let (claims, holding, markers, collectives, strays) = Default::default();
        Self {
            engine: reporter.engine,
            reporter,
            comms,
            job_size,
            claims,
            holding,
            markers,
            collectives,
            strays,
        }
    }

    pub fn retire(&'static self, comm: &Comm) {
        self.collectives.borrow_mut().remove(&comm.context().0);
        self.retire_strays(comm);
    }
}
