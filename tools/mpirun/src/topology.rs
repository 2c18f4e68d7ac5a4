//! The processors that this process may use, and how they are grouped.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

/// A kind of group of processors, from the smallest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Thread,
    Core,
    L3Cache,
    Numa,
    Package,
    Host,
}

impl FromStr for Level {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.to_ascii_lowercase().as_str() {
            "hwthread" => Self::Thread,
            "core" => Self::Core,
            "l3cache" => Self::L3Cache,
            "numa" => Self::Numa,
            "package" | "socket" => Self::Package,
            "node" => Self::Host,
            _ => bail!("'{text}' is not one of hwthread, core, l3cache, numa, package and node"),
        })
    }
}

/// A set of processors, written as the kernel writes it: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cpus(pub BTreeSet<usize>);

impl Cpus {
    /// This process's affinity mask.
    pub fn allowed() -> Result<Self> {
        let mask = sched_getaffinity(None).context("cannot read the affinity mask")?;
        Ok(Self((0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect()))
    }

    /// Divides these processors into the groups of `level`.
    pub fn groups(&self, level: Level) -> Vec<Self> {
        let mut left = self.0.clone();
        let mut groups = Vec::new();
        while let Some(first) = left.pop_first() {
            // Where the kernel does not say, each processor is a core and there is one of all else.
            let mut group: BTreeSet<_> = match siblings(first, level) {
                Some(siblings) => siblings.0.into_iter().filter(|cpu| left.remove(cpu)).collect(),
                None if level <= Level::Core => BTreeSet::new(),
                None => std::mem::take(&mut left),
            };
            group.insert(first);
            groups.push(Self(group));
        }
        groups
    }

    pub fn mask(&self) -> CpuSet {
        let mut mask = CpuSet::new();
        self.0.iter().for_each(|&cpu| mask.set(cpu));
        mask
    }
}

impl FromStr for Cpus {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut cpus = BTreeSet::new();
        for range in text.trim().split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            cpus.extend(first.parse::<usize>()?..=last.parse()?);
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus = Vec::from_iter(&self.0);
        let ranges = cpus.chunk_by(|&a, &b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}

fn siblings(cpu: usize, level: Level) -> Option<Cpus> {
    let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
    let file = match level {
        Level::Thread | Level::Host => return None,
        Level::Core => "topology/thread_siblings_list".to_owned(),
        Level::L3Cache => "cache/index3/shared_cpu_list".to_owned(),
        Level::Package => "topology/core_siblings_list".to_owned(),
        Level::Numa => {
            let names = std::fs::read_dir(&folder).ok()?.flatten();
            let mut names = names.filter_map(|entry| entry.file_name().into_string().ok());
            format!("{}/cpulist", names.find(|name| name.starts_with("node"))?)
        }
    };
    std::fs::read_to_string(format!("{folder}/{file}")).ok()?.parse().ok()
}
