//! The parts of a host that communicators can be split by.

use ferry_sys::topology::{Cpus, Level};

use crate::info::Info;

pub(super) const RESOURCE_TYPE: &str = "mpi_hw_resource_type";

/// From the largest down.
pub(super) const PARTS: [Level; 7] =
    [Level::Package, Level::Numa, Level::L3Cache, Level::L2Cache, Level::L1Cache, Level::Core, Level::Thread];

/// For each level in order, Ferry's name, and the others that hwloc, Open MPI and MPICH have after any `SCHEME://`.
const NAMES: [(&str, &[&str]); Level::ALL.len()] = [
    ("ferry://hwthread", &["pu", "processing_unit"]),
    ("ferry://core", &[]),
    ("ferry://l1cache", &["l1", "l1dcache", "l1ucache"]),
    ("ferry://l2cache", &["l2", "l2dcache", "l2ucache"]),
    ("ferry://l3cache", &["l3", "l3dcache", "l3ucache"]),
    ("ferry://numa", &["numanode"]),
    ("ferry://package", &["socket"]),
    ("ferry://host", &["machine", "node", "board", "mpi_shared_memory"]),
];

impl Info {
    /// `MPI_Get_hw_resource_info`: what can be split by, and whether this process is within one of each.
    pub fn hardware() -> Self {
        let within = |level| if own_object(level).is_some() { "true" } else { "false" };
        [Level::Host].into_iter().chain(PARTS).map(|level| (name(level), within(level))).collect()
    }
}

pub(super) fn name(level: Level) -> &'static str {
    NAMES[level as usize].0
}

pub(super) fn level_named(text: &str) -> Option<Level> {
    let bare = |name: &str| name.rsplit("://").next().unwrap_or_default().to_ascii_lowercase();
    let is_named =
        |&level: &Level| bare(name(level)) == bare(text) || NAMES[level as usize].1.contains(&&*bare(text));
    Level::ALL.into_iter().find(is_named)
}

/// A number for the object of `level` that this process is bound within, if there is one. No other on the host has it.
pub(super) fn own_object(level: Level) -> Option<i64> {
    if level == Level::Host {
        return Some(0);
    }
    level.holding(&Cpus::binding().ok()?)?.first().map(i64::from)
}
