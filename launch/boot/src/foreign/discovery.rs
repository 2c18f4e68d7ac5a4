//! Finds out the node map, since launchers say which ranks share a host in different ways or not at all.

use std::collections::{BTreeSet, HashMap};

use ferry_control::{NodeMap, VERSION, frame};
use ferry_core::Error;
use ferry_sys::topology::Cpus;
use serde::{Deserialize, Serialize};

use super::{Identity, Launcher, gather};
use crate::process;

#[derive(Serialize, Deserialize)]
pub struct Discovery {
    pub job: u64,
    pub node_map: NodeMap,
    /// For each host.
    pub crowded: Vec<bool>,
}

/// What one rank says of itself. In every version it starts with the host's name.
#[derive(Serialize, Deserialize)]
struct Entry {
    host: HostKey,
    cpus: Vec<u32>,
    /// The processors' worth of time that its cgroup allows, if that is less than `cpus`.
    quota: Option<usize>,
}

/// Ranks are neighbours only if they share a kernel and can reach each other's Unix sockets.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct HostKey {
    name: String,
    machine: Vec<u8>,
}

#[derive(Default)]
struct HostLoad {
    ranks: usize,
    cpus: BTreeSet<u32>,
    quota: Option<usize>,
}

impl Discovery {
    pub fn take(launcher: &dyn Launcher, identity: &Identity) -> Result<Self, Error> {
        let entry = frame::encode(&(VERSION, Entry::own()?))?;
        // These keys are the same in every version, so that a rank of another is told so.
        gather(launcher, identity, ["entry", "census"], &entry, |entries| {
            Self::summarise(entries.iter().zip(0..).map(|(entry, rank)| Entry::read(entry, rank)))
        })
    }

    fn summarise(entries: impl Iterator<Item = Result<Entry, Error>>) -> Result<Self, Error> {
        let (mut numbers, mut names, mut hosts) = (HashMap::new(), Vec::new(), Vec::new());
        let mut loads = Vec::<HostLoad>::new();
        for entry in entries {
            let Entry { host, cpus, quota } = entry?;
            let number = *numbers.entry(host).or_insert_with_key(|host| {
                names.push(host.name.clone());
                loads.push(HostLoad::default());
                names.len() - 1
            });
            let load = &mut loads[number];
            load.ranks += 1;
            load.cpus.extend(cpus);
            load.quota = load.quota.max(quota);
            hosts.push(number as u32);
        }
        let crowded = |load: &HostLoad| load.ranks > load.quota.unwrap_or(load.cpus.len());
        Ok(Self {
            job: process::random_job()?,
            node_map: NodeMap::new(names, &hosts),
            crowded: loads.iter().map(crowded).collect(),
        })
    }
}

impl Entry {
    fn own() -> Result<Self, Error> {
        let cpus = Vec::from_iter(Cpus::binding()?.iter());
        let host = HostKey { name: process::host_name(), machine: ferry_sys::machine::identity() };
        let quota = Some(std::thread::available_parallelism()?.get()).filter(|&usable| usable < cpus.len());
        Ok(Self { host, cpus, quota })
    }

    fn read(bytes: &[u8], rank: u32) -> Result<Self, Error> {
        let version: String = frame::read(bytes)?;
        if version != VERSION {
            let host = frame::read::<(String, String)>(bytes)?.1;
            return Err(
                format!("rank {rank} on {host} uses Ferry {version}, but rank 0 uses {VERSION}").into()
            );
        }
        Ok(frame::read::<(String, Self)>(bytes)?.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, cpus: &[u32], quota: Option<usize>) -> Entry {
        Entry { host: HostKey { name: name.into(), machine: Vec::new() }, cpus: cpus.into(), quota }
    }

    #[test]
    fn a_host_is_crowded_when_its_ranks_outnumber_what_they_have_between_them() {
        let kinds = |own| {
            [
                entry("bound apart", &[own], None),
                entry("bound together", &[0], None),
                entry("unbound", &[0, 1], None),
                entry("rationed", &[0, 1], Some(1)),
            ]
        };
        let discovery = Discovery::summarise([0, 1].into_iter().flat_map(kinds).map(Ok)).unwrap();
        assert_eq!(discovery.crowded, [false, true, false, true]);
        assert!(discovery.node_map.hosts().eq([0, 1, 2, 3, 0, 1, 2, 3]));
    }

    #[test]
    fn another_version_is_named_with_its_host() {
        let bytes = frame::encode(&("9.9+1", entry("far", &[0], None))).unwrap();
        let error = Entry::read(&bytes, 3).err().unwrap().to_string();
        assert!(error.starts_with("rank 3 on far uses Ferry 9.9+1"), "{error}");
    }
}
