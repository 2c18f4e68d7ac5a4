//! IBM Spectrum LSF.

use anyhow::{Context, Result, bail};
use ferry_control::params::LSF_AGENT;
use ferry_mca::Params;

use super::tasks::{self, Manner, Tasks};
use crate::hosts::{self, Entry};

/// Hosts, each followed by its slots.
const LIST: &str = "LSB_MCPU_HOSTS";

/// A file that has a line for each slot.
const FILE: &str = "LSB_DJOB_HOSTFILE";

pub fn exists() -> bool {
    super::are_set(&["LSB_JOBID", LIST]) || super::are_set(&["LSB_JOBID", FILE])
}

pub fn hosts() -> Result<Option<Vec<Entry>>> {
    let list = std::env::var(LIST).unwrap_or_default();
    let words = Vec::from_iter(list.split_whitespace());
    match words.as_chunks() {
        ([], []) => super::read_allocation(FILE, |line| Entry::new(line, Some(1))),
        (pairs, []) => {
            let entries = pairs.iter().map(|[name, slots]| Entry::new(name, Some(hosts::count(slots)?)));
            entries.collect::<Result<_>>().map(Some).context(LIST)
        }
        (_, [name, ..]) => bail!("{LIST} ends with {name}, which has no number of slots"),
    }
}

pub fn agent(params: &Params) -> Result<Tasks> {
    let own = ["LSF_PM_*", "LSB_BIND_*", "LS_JOBPID", "LSB_JOBRES_*"];
    Tasks::new(
        params,
        tasks::command(params, &LSF_AGENT)?,
        Some("LSF_BINDIR"),
        &own,
        Manner::ShellWithEnvironment,
    )
}
