//! PBS Professional, OpenPBS and Torque.

use std::env;

use anyhow::{Context, Result};
use ferry_control::params::PBS_AGENT;
use ferry_mca::Params;

use super::tasks::{Manner, Tasks};
use crate::hosts::Entry;
use crate::tree::Secret;

const HOSTS: &str = "PBS_NODEFILE";

pub fn exists() -> bool {
    super::are_set(&[HOSTS, "PBS_JOBID"])
}

/// The file has a line for each slot.
pub fn hosts() -> Result<Option<Vec<Entry>>> {
    super::read_allocation(HOSTS, |line| Entry::new(line, Some(1)))
}

pub fn agent(params: &Params) -> Result<Tasks> {
    let mut command = super::words(params, &PBS_AGENT)?;
    if command.is_empty() {
        let is_torque = env::var("PBS_VERSION").is_ok_and(|version| version.starts_with("TORQUE"));
        command = if is_torque { vec!["pbsdsh".into(), "-h".into()] } else { vec!["pbs_tmrsh".into()] };
    }
    let own =
        ["PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM", "PBS_MOMPORT", "PBS_JOBDIR", "PBS_GPUFILE", "NCPUS"];
    Tasks::new(params, command, None, &own, Manner::Bare)
}

/// A task gets nothing from its caller but a command line, which any user can read. So its secret is made from
/// the cookie by which PBS knows the job's processes, and from a `salt` on that command line.
pub fn secret(salt: &str) -> Result<Secret> {
    let cookie = env::var("PBS_JOBCOOKIE").ok().filter(|cookie| !cookie.is_empty());
    let cookie = cookie.context("PBS_JOBCOOKIE is not set; to reach the host by ssh, use --launcher ssh")?;
    Ok(Secret::from_hex(salt.as_bytes())?.mixed(cookie.as_bytes()))
}
