//! The `srun` command for a step that has one task on each node, with all that the job has there.

use std::ffi::OsString;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::allocation::{Component, scontrol};
use crate::message::Variable;

const FLAGS: &[&str] = &[
    "--ntasks-per-node=1",
    "--cpu-bind=none",
    "--mpi=none",
    "--export=ALL",
    "--quiet",
    "--job-name=ferry",
    // The ranks get their own directory, and a better message if it is missing.
    "--chdir=/",
];

/// The first release that has `--external-launcher`.
const EXTERNAL_LAUNCHER: (u32, u32) = (23, 11);

/// The starts of the names of the variables by which the job's settings would shape the step, or that
/// the step would set to describe itself. Each has a further form for each component of the job.
const JOB_VARIABLES: &[&str] = &[
    "SLURM_BCAST",
    "SLURM_CPUS_PER_",
    "SLURM_CPU_BIND",
    "SLURM_DISTRIBUTION",
    "SLURM_EXACT",
    "SLURM_EXCLUSIVE",
    "SLURM_GPUS_PER_",
    "SLURM_GPU_BIND",
    "SLURM_GRES",
    "SLURM_HINT",
    "SLURM_HOSTFILE",
    "SLURM_JOB_NAME",
    "SLURM_JOB_NUM_NODES",
    "SLURM_LABELIO",
    "SLURM_MEM_",
    "SLURM_NNODES",
    "SLURM_NPROCS",
    "SLURM_NTASKS",
    "SLURM_OVERCOMMIT",
    "SLURM_STD",
    "SLURM_STEP_GRES",
    "SLURM_TASKS_PER_NODE",
    "SLURM_THREADS_PER_CORE",
    "SLURM_TRES_",
    "SLURM_UNBUFFEREDIO",
    "SRUN_CPUS_PER_TASK",
    "SRUN_ERROR",
    "SRUN_INPUT",
    "SRUN_OUTPUT",
];

/// What `srun` must not see of this process's environment, and ranks must.
pub fn job_variables() -> impl Iterator<Item = Variable> {
    std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy();
        // SLURM_GPUS_ON_NODE is the node's own.
        name.split("_HET_GROUP_").next() == Some("SLURM_GPUS")
            || JOB_VARIABLES.iter().any(|start| name.starts_with(start))
    })
}

/// Runs `task`, which starts with any further flags, on the given nodes of each component. If the job `is_tolerant`
/// of failures, the step outlives a node.
pub async fn command(
    parts: &[(&Component, Vec<&str>)],
    task: &[OsString],
    is_tolerant: bool,
) -> Result<Command> {
    let version = version(&scontrol(&["--version"]).await?).context("cannot tell Slurm's version")?;
    let mut srun = Command::new("srun");
    for (name, _) in job_variables() {
        srun.env_remove(name);
    }
    for (index, (component, nodes)) in parts.iter().enumerate() {
        srun.args((index > 0).then_some(":"));
        srun.args(component.group.map(|group| format!("--het-group={group}")));
        srun.args(FLAGS).args(["--nodes", "--ntasks"].map(|flag| format!("{flag}={}", nodes.len())));
        // Without the kill, a node that cannot run the daemon shows only as a time-out.
        srun.args(if is_tolerant {
            &["--kill-on-bad-exit=0", "--no-kill"][..]
        } else {
            &["--kill-on-bad-exit=1"]
        });
        // The names of a large job would not fit in one argument.
        srun.args((nodes.len() < component.nodes.len()).then(|| format!("--nodelist={}", nodes.join(","))));
        if version >= EXTERNAL_LAUNCHER {
            srun.arg("--external-launcher");
        } else {
            let jobs = scontrol(&["--details", "--oneliner", "show", "job", &component.job_id]).await?;
            let own = jobs.lines().find(|job| field(job, "JobId") == component.job_id);
            srun.args(["--whole", "--overlap", "--mem=0"]).args(all_gpus(own.unwrap_or_default()));
        }
        srun.args(task);
    }
    Ok(srun)
}

/// Reads `slurm-wlm 22.05.8`.
fn version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split_whitespace().nth(1)?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// The flags that give an ordinary step all the GPUs of the job that `scontrol` describes so.
///
/// A step that asks for none inherits the job's request, such as one GPU for each task. Slurm does not
/// count GPUs by socket in a step, so one that asks for them that way is given all. It then inherits
/// nothing, and must name the job's other generic resources too.
fn all_gpus(job: &str) -> Vec<String> {
    let is_gpu = |item: &&str| item.split([':', '/', '=']).find(|&word| word != "gres") == Some("gpu");
    if !field(job, "JOB_GRES").split(',').any(|item| is_gpu(&item)) {
        return Vec::new();
    }
    let others = field(job, "TresPerNode").split(',').filter(|item| !is_gpu(item));
    let others: Vec<_> = others.filter_map(|item| item.strip_prefix("gres")?.get(1..)).collect();
    let others = (!others.is_empty()).then(|| format!("--gres={}", others.join(",")));
    ["--gpus-per-socket=1", "--sockets-per-node=1"].map(String::from).into_iter().chain(others).collect()
}

fn field<'a>(record: &'a str, name: &str) -> &'a str {
    record.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_whatever_the_package_is_called() {
        assert_eq!(version("slurm-wlm 22.05.8\n"), Some((22, 5)));
        assert_eq!(version("slurm 23.11.0-0rc1\n"), Some(EXTERNAL_LAUNCHER));
        assert_eq!(version("slurm"), None);
    }

    #[test]
    fn only_a_job_with_gpus_asks_for_them() {
        assert!(all_gpus("JobId=1 JOB_GRES=(null)").is_empty());
        assert!(all_gpus("JobId=1 JOB_GRES=gpumem:2 TresPerNode=gres:gpumem:1").is_empty());
        assert_eq!(
            all_gpus("JobId=1 JOB_GRES=nic:2,gpu:a100:4 TresPerNode=gres:gpu:a100:2,gres/nic:1"),
            ["--gpus-per-socket=1", "--sockets-per-node=1", "--gres=nic:1"]
        );
    }
}
