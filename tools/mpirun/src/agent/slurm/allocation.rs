//! The nodes that Slurm has given the job, as its variables list them.

use std::env;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::hosts::Entry;

/// A job, or one component of a heterogeneous job. Slurm gives no two components the same node.
pub struct Component {
    /// Its number, if the job is heterogeneous.
    pub group: Option<u32>,
    pub job_id: String,
    pub nodes: Vec<Entry>,
}

/// Whether this process runs inside an allocation.
pub fn exists() -> bool {
    let group = groups()[0];
    ["SLURM_JOB_ID", "SLURM_JOB_NODELIST"].iter().all(|name| variable(name, group).is_some())
}

pub async fn components() -> Result<&'static [Component]> {
    static COMPONENTS: OnceCell<Vec<Component>> = OnceCell::const_new();
    let read = async || {
        let mut components = Vec::new();
        for group in groups() {
            components.push(Component::read(group).await?);
        }
        anyhow::Ok(components)
    };
    Ok(COMPONENTS.get_or_try_init(read).await?)
}

/// What `scontrol` prints when given these arguments.
pub async fn scontrol(arguments: &[&str]) -> Result<String> {
    let output = Command::new("scontrol").args(arguments).kill_on_drop(true).output().await;
    let output = output.context("cannot run scontrol to learn about the Slurm allocation")?;
    ensure!(
        output.status.success() && !output.stdout.is_empty(),
        "scontrol {} failed: {}",
        arguments.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl Component {
    async fn read(group: Option<u32>) -> Result<Self> {
        let needed =
            |name| variable(name, group).with_context(|| format!("{} is not set", full_name(name, group)));
        let names = node_names(&needed("SLURM_JOB_NODELIST")?).await?;
        // Inside a job step the counts are the step's, and may cover fewer nodes than the job has.
        let counts = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"]
            .iter()
            .find_map(|name| counts(&variable(name, group)?, names.len()));
        let slots = |index: usize| counts.as_ref().map(|counts| counts[index]);
        let entry = |(index, name)| Entry { name, slots: slots(index), ..Entry::default() };
        let nodes = names.into_iter().enumerate().map(entry).collect();
        Ok(Self { group, job_id: needed("SLURM_JOB_ID")?, nodes })
    }
}

/// Never empty.
fn groups() -> Vec<Option<u32>> {
    let job_id = |group| variable("SLURM_JOB_ID", group);
    // A heterogeneous step has groups too, but within one job.
    if job_id(Some(0)) == job_id(Some(1)) || job_id(Some(0)).is_none() {
        return vec![None];
    }
    (0..).map(Some).take_while(|&group| job_id(group).is_some()).collect()
}

fn variable(name: &str, group: Option<u32>) -> Option<String> {
    env::var(full_name(name, group)).ok()
}

fn full_name(name: &str, group: Option<u32>) -> String {
    group.map_or(name.to_owned(), |group| format!("{name}_HET_GROUP_{group}"))
}

/// Expands a list such as `node[01-03,7]`.
async fn node_names(list: &str) -> Result<Vec<String>> {
    // A job on one node may be in a container that has none of Slurm's commands.
    if !list.contains('[') {
        return Ok(list.split(',').map(String::from).collect());
    }
    Ok(scontrol(&["show", "hostnames", list]).await?.lines().map(String::from).collect())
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
