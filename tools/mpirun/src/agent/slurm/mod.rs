//! Takes the hosts from a Slurm allocation, and starts their daemons in one job step.
//!
//! Slurm gives each step a network of its own on Slingshot, so ranks can talk only if they are in
//! the same step. The ranks on mpirun's own host join it too, and so do those that are spawned.

mod allocation;
mod srun;
mod steps;
pub mod task;

use anyhow::{Result, bail};
use async_trait::async_trait;
use ferry_control::params::SLURM_ARGS;
use ferry_mca::Params;
use serde::{Deserialize, Serialize};

pub use self::allocation::exists;
pub use self::steps::{Steps, Wanted};
use super::{Agent, Daemon, Started};
use crate::hosts::Entry;
use crate::message::Variable;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slurm {
    arguments: Vec<String>,
    /// The first port that a daemon may listen on, and how many.
    ports: [u16; 2],
}

impl Slurm {
    pub fn new(params: &Params) -> Result<Option<Self>> {
        if !allocation::exists() {
            return Ok(None);
        }
        Ok(Some(Self { arguments: super::words(params, &SLURM_ARGS)?, ports: super::ports(params)? }))
    }
}

pub async fn hosts() -> Result<Vec<Entry>> {
    Ok(allocation::components().await?.iter().flat_map(|component| component.nodes.clone()).collect())
}

#[async_trait(?Send)]
impl Agent for Slurm {
    fn environment(&self) -> Vec<Variable> {
        srun::job_variables().collect()
    }

    /// [`Steps`] has already started the daemons of the allocation's hosts.
    async fn start(&self, _host: &str, _daemon: &Daemon) -> Result<Started> {
        bail!("it is not in the Slurm allocation; to reach it by ssh, use --mca plm ssh")
    }
}
