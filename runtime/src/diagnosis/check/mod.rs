//! `--check`: a layer between the program's calls and the messaging layer.
//!
//! Each message gets a [`header`] with its type [`signature`], each operation [`claims`] its memory, and
//! each [`collective`] call is compared with the other ranks'. A [`transfer`] of a standard send waits for
//! its receive, so that a program that needs buffering stalls, and mpirun sees that.

mod audit;
mod blocks;
mod claims;
mod collective;
mod header;
mod holding;
mod markers;
mod signature;
mod strays;
mod summary;
mod transfer;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub(crate) use collective::CollectiveWatch;

use crate::{Comm, Runtime};

pub(crate) struct Checker {
    job_size: u32,
    claims: Rc<claims::Claims>,
    holding: holding::Holding,
    markers: markers::Markers,
    /// How many collective calls each communicator has had, by its context.
    collectives: RefCell<HashMap<u64, u32>>,
    strays: strays::Strays,
}

impl Checker {
    pub(super) fn new(job_size: u32) -> Self {
        let (claims, holding, markers, collectives, strays) = Default::default();
        Self { job_size, claims, holding, markers, collectives, strays }
    }

    pub(super) fn covers(&self, rt: &Runtime, comm: &Comm) -> bool {
        rt.engine.mca().is_ok_and(|mca| mca.directory.count() == self.job_size)
            || (0..comm.size() + comm.remote_count()).all(|member| comm.member(member).0 < self.job_size)
    }

    pub(super) fn retire(&self, rt: &Runtime, comm: &Comm) {
        self.collectives.borrow_mut().remove(&comm.context().0);
        self.retire_strays(rt, comm);
    }
}

fn checker(rt: &Runtime) -> &Checker {
    rt.diagnosis.checker.get().expect("only a checker starts checked work")
}
