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
use ferry_btl_tcp::{PORT_MIN_V4, PORT_RANGE_V4};
use ferry_control::params::SLURM_ARGS;
use ferry_mca::Params;
use serde::{Deserialize, Serialize};
use tokio::process::Child;

pub use self::steps::{Steps, Wanted};
use super::{Agent, Daemon};
use crate::hosts::Entry;
use crate::message::Variable;
use crate::tree::Secret;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slurm {
    arguments: Vec<String>,
    /// The first port that a daemon may listen on, and how many. A firewall lets the ranks' through.
    ports: [i64; 2],
}

impl Slurm {
    pub fn new(params: &Params) -> Result<Option<Self>> {
        if !allocation::exists() {
            return Ok(None);
        }
        let ports = [params.get(&PORT_MIN_V4)?.number, params.get(&PORT_RANGE_V4)?.number];
        Ok(Some(Self { arguments: super::words(params, &SLURM_ARGS)?, ports }))
    }
}

#[async_trait(?Send)]
impl Agent for Slurm {
    async fn allocation(&self) -> Result<Option<Vec<Entry>>> {
        let components = allocation::components().await?;
        Ok(Some(components.iter().flat_map(|component| component.nodes.clone()).collect()))
    }

    fn environment(&self) -> Vec<Variable> {
        srun::job_variables().collect()
    }

    /// [`Steps`] has already started the daemons of the allocation's hosts.
    async fn start(&self, _host: &str, _daemon: &Daemon, _secret: &Secret) -> Result<Child> {
        bail!("it is not in the Slurm allocation; to reach it by ssh, use --mca plm ssh")
    }
}
