//! Grid Engine, in a parallel environment.

use anyhow::{Context, Result};
use ferry_control::params::SGE_AGENT;
use ferry_mca::Params;

use super::tasks::{self, Manner, Tasks};
use crate::hosts::{self, Entry};

const HOSTS: &str = "PE_HOSTFILE";

pub fn exists() -> bool {
    super::are_set(&[HOSTS, "JOB_ID"])
}

/// Each line has a host, its slots, their queue and their binding.
pub fn hosts() -> Result<Option<Vec<Entry>>> {
    super::read_allocation(HOSTS, |line| {
        let mut words = line.split_whitespace();
        let (name, slots) = words.next().zip(words.next()).context("it has no number of slots")?;
        Entry::new(name, Some(hosts::count(slots)?))
    })
}

/// A task's environment is written to a file that other users can read, so the secret stays out of it.
pub fn agent(params: &Params) -> Result<Tasks> {
    let own = [
        "SGE_BINDING",
        "SGE_HGR_*",
        "SGE_JOB_SPOOL_DIR",
        "SGE_STD*",
        "SGE_RSH_COMMAND",
        "QRSH_*",
        "QUEUE",
        "TMP",
    ];
    Tasks::new(params, tasks::command(params, &SGE_AGENT)?, Some("SGE_BINARY_PATH"), &own, Manner::Shell)
}
