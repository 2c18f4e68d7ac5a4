//! Communicators whose members choose each other by colour.

use ferry_core::{PeerId, ProcessName};

use super::registry::handle_or_null;
use super::{Comm, Context};
use crate::constants::UNDEFINED;
use crate::error::{Result, abi_enum, bail};
use crate::group::Group;
use crate::handle::Handle;
use crate::info::Info;

/// The values of `mpi_hw_resource_type` that mean one host.
const HOST_RESOURCES: [&str; 3] = ["mpi_shared_memory", HOST_RESOURCE, "hwloc://Machine"];
const HOST_RESOURCE: &str = "ferry://host";

abi_enum! {
    /// What `MPI_Comm_split_type` splits by.
    SplitType {
        Undefined = UNDEFINED,
        Shared = COMM_TYPE_SHARED,
        HardwareUnguided = COMM_TYPE_HW_UNGUIDED,
        HardwareGuided = COMM_TYPE_HW_GUIDED,
        ResourceGuided = COMM_TYPE_RESOURCE_GUIDED,
    } else Arg, "{} is not a split type"
}

impl Info {
    /// `MPI_Get_hw_resource_info`: what can be split by, and whether this process is within one of each.
    pub fn hardware() -> Self {
        Self::from_iter([(HOST_RESOURCE, "true")])
    }
}

impl Comm {
    /// `MPI_Comm_split`. A process with a bad colour still takes part, so that the others go on.
    pub fn split(&self, color: i32, key: i32) -> Result<Handle<Comm>> {
        let made = self.split_off((color >= 0).then_some(color), key)?;
        if color < 0 && color != UNDEFINED {
            bail!(Arg, "the colour {color} is negative, and is not MPI_UNDEFINED");
        }
        handle_or_null(made)
    }

    /// `MPI_Comm_split_type`. The only part of the hardware that it knows is the host.
    pub fn split_type(&self, kind: SplitType, key: i32, info: &Info) -> Result<Handle<Comm>> {
        let mca = self.engine.mca()?;
        let is_local = |peer: &PeerId| mca.directory.info(*peer).is_local;
        let everyone = self.everyone();
        // A colour is the place of a process among all the members' names, on which they agree.
        let name = |peer| {
            let ProcessName { job, rank } = mca.directory.info(peer).name;
            (job, rank)
        };
        let place = |first| everyone.clone().filter(|&peer| name(peer) < first).count() as i32;
        let host = everyone.clone().filter(is_local).map(name).min().map(place);
        let hardware = info.text("mpi_hw_resource_type");
        let color = match (kind, info.text("mpi_pset_name")) {
            (SplitType::Shared, _) => host,
            // Each part must be smaller than the whole.
            (SplitType::HardwareUnguided, _) => {
                host.filter(|_| !everyone.clone().all(|peer| is_local(&peer)))
            }
            (SplitType::ResourceGuided, Some(set)) => Group::process_set(self.engine, set.as_bytes())
                .ok()
                .and_then(|set| Some(place(name(set.peer(0)?)))),
            (SplitType::HardwareGuided | SplitType::ResourceGuided, _) => {
                host.filter(|_| hardware.is_some_and(|name| HOST_RESOURCES.contains(&name)))
            }
            (SplitType::Undefined, _) => None,
        };
        handle_or_null(self.split_off(color, key)?.map(|made| made.with_info(info)))
    }

    /// The communicator of this process's colour, if it has one and, with two groups, both have.
    pub(super) fn split_off(&self, color: Option<i32>, key: i32) -> Result<Option<Comm>> {
        let Some((context, members)) = self.engine.block_on(self.sort_by_color(color, key))? else {
            return Ok(None);
        };
        let (local, remote): (Vec<_>, Vec<_>) = members.into_iter().partition(|&peer| self.group.has(peer));
        if self.is_inter() && remote.is_empty() {
            return Ok(None);
        }
        let (local, remote) = (self.group.derive(local), self.is_inter().then(|| self.group.derive(remote)));
        Ok(local.rank(self.engine).map(|rank| self.child(context, local, remote, rank)))
    }

    /// A new context and the processes, of both sides, that have `color`, in key order.
    ///
    /// Each colour is sorted by one process, so none learns more than the members of a few colours.
    pub(super) async fn sort_by_color(
        &self,

        color: Option<i32>,
        key: i32,
    ) -> Result<Option<(Context, Vec<PeerId>)>> {
        let team = self.team()?;
        let entry = color.map(|color| [color % team.size(), color, key, team.rank()].map(i64::from));
        let mut entries = team.route(Vec::from_iter(entry)).await;
        entries.sort_unstable();
        let mut announcements = Vec::new();
        for members in entries.chunk_by(|a, b| a[1] == b[1]) {
            announcements
                .push(team.announce(Context::fresh(self.engine)?, members.iter().map(|entry| entry[3])));
        }
        let heard = if color.is_some() { Some(team.hear().await) } else { None };
        for announcement in announcements {
            announcement.done().await;
        }
        Ok(heard.map(|(context, ranks)| (context, ranks.into_iter().map(|rank| team.peer(rank)).collect())))
    }
}
