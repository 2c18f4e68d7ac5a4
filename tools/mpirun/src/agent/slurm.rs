//! Takes the hosts from a Slurm allocation, and starts each daemon as a job step.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use ferry_control::params::SLURM_ARGS;
use ferry_mca::Params;
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};

use super::{Agent, Daemon};
use crate::hosts::Entry;
use crate::message::Variable;
use crate::tree::Secret;

/// One unbound task that may use all of the job's share of a node, whatever else runs there.
const STEP: &[&str] = &[
    "--nodes=1",
    "--ntasks=1",
    "--ntasks-per-node=1",
    "--whole",
    "--overlap",
    "--cpu-bind=none",
    "--mpi=none",
    "--export=ALL",
    "--unbuffered",
    "--quiet",
    "--job-name=ferry",
    // The ranks get their own directory, and a better message if it is missing.
    "--chdir=/",
];

/// The daemon's step would set these to describe itself, but scripts expect them to describe the job.
const JOB_VARIABLES: &[&str] = &[
    "SLURM_CPUS_PER_TASK",
    "SLURM_JOB_NAME",
    "SLURM_JOB_NUM_NODES",
    "SLURM_NNODES",
    "SLURM_NPROCS",
    "SLURM_NTASKS",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_TASKS_PER_NODE",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slurm {
    arguments: Vec<String>,
}

impl Slurm {
    pub fn new(params: &Params) -> Result<Option<Self>> {
        let allocated =
            ["SLURM_JOB_ID", "SLURM_JOB_NODELIST"].iter().all(|name| std::env::var_os(name).is_some());
        allocated.then(|| Ok(Self { arguments: super::words(params, &SLURM_ARGS)? })).transpose()
    }
}

#[async_trait(?Send)]
impl Agent for Slurm {
    async fn allocation(&self) -> Result<Option<Vec<Entry>>> {
        let names = node_names(&std::env::var("SLURM_JOB_NODELIST")?).await?;
        // Inside a job step the counts are the step's, and may cover fewer nodes than the job has.
        let counts = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"]
            .iter()
            .find_map(|name| counts(&std::env::var(name).ok()?, names.len()));
        let slots = |index: usize| counts.as_ref().map(|counts| counts[index]);
        let entry = |(index, name)| Entry { name, slots: slots(index), max_slots: None };
        Ok(Some(names.into_iter().enumerate().map(entry).collect()))
    }

    fn environment(&self) -> Vec<Variable> {
        JOB_VARIABLES.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))).collect()
    }

    async fn start(&self, host: &str, daemon: &Daemon, secret: &Secret) -> Result<Child> {
        let mut command = Command::new("srun");
        command
            .args(STEP)
            .arg(format!("--nodelist={host}"))
            .args(&self.arguments)
            .arg(&daemon.0)
            .arg(Daemon::FLAG);
        // Labels would be mixed into the daemon's messages.
        super::spawn(command.env_remove("SLURM_LABELIO").env(Secret::VARIABLE, secret.to_hex()))
    }
}

/// Expands a list such as `node[01-03,7]`.
async fn node_names(list: &str) -> Result<Vec<String>> {
    // A job on one node may be in a container that has none of Slurm's commands.
    if !list.contains('[') {
        return Ok(list.split(',').map(String::from).collect());
    }
    let output = Command::new("scontrol").args(["show", "hostnames", list]).output().await;
    let output = output.context("cannot run scontrol to list the hosts of the Slurm allocation")?;
    let names: Vec<_> = String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect();
    ensure!(
        output.status.success() && !names.is_empty(),
        "scontrol cannot expand SLURM_JOB_NODELIST, which is {list}: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(names)
}

/// Expands counts such as `4(x2),1`, if they are for that many nodes.
fn counts(text: &str, nodes: usize) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for item in text.split(',') {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        let times = times.parse().ok().filter(|&times| times <= nodes)?;
        counts.extend(std::iter::repeat_n(count.parse().ok().filter(|&count: &u32| count > 0)?, times));
    }
    (counts.len() == nodes).then_some(counts)
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_expand_to_one_for_each_node() {
        assert_eq!(super::counts("4(x2),1,72(x1)", 4), Some(vec![4, 4, 1, 72]));
        for wrong in ["4(x2)", "", "4(x99999999999)", "a,b,c"] {
            assert_eq!(super::counts(wrong, 3), None);
        }
    }
}
