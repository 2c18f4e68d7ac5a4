//! The processes of other jobs that this one has met. They are numbered after its own job's ranks.

use std::collections::HashMap;

use ferry_core::{PeerId, Placement, ProcessName};

use crate::modex;

/// Who and where a process is, in terms that mean the same to every job.
pub(crate) struct Profile {
    pub name: ProcessName,
    pub site: Site,
    pub local_rank: u32,
    pub local_size: u32,
}

/// A host, in such terms.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    /// What its launcher calls it.
    pub name: String,
    /// The [`modex::MACHINE`] of its job's first rank there.
    pub machine: Vec<u8>,
}

pub(crate) struct RemoteProcess {
    pub name: ProcessName,
    pub placement: Placement,
    pub host_name: String,
}

#[derive(Default)]
pub(crate) struct RemoteProcesses {
    pub all: Vec<RemoteProcess>,
    pub by_name: HashMap<ProcessName, PeerId>,
    /// The [`Placement::host`] of each host that a remote process runs on.
    pub hosts: HashMap<Site, u32>,
}

impl Profile {
    pub fn encode(&self) -> Vec<u8> {
        modex::join([
            &self.name.job.to_le_bytes()[..],
            &self.name.rank.to_le_bytes(),
            &self.local_rank.to_le_bytes(),
            &self.local_size.to_le_bytes(),
            self.site.name.as_bytes(),
            &self.site.machine,
        ])
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let [job, rank, local_rank, local_size, host, machine] = modex::split(bytes)?[..] else {
            return None;
        };
        let number = |field: &[u8]| field.try_into().ok().map(u32::from_le_bytes);
        Some(Self {
            name: ProcessName { job: u64::from_le_bytes(job.try_into().ok()?), rank: number(rank)? },
            site: Site { name: str::from_utf8(host).ok()?.into(), machine: machine.into() },
            local_rank: number(local_rank)?,
            local_size: number(local_size)?,
        })
    }
}
