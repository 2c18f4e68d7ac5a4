//! Communicators whose members choose each other by colour.

use ferry_core::{PeerId, ProcessName};
use ferry_sys::topology::Level;

use super::hardware;
use super::registry::handle_or_null;
use super::{Comm, Context};
use crate::constants::UNDEFINED;
use crate::error::{Result, abi_enum, bail};
use crate::group::Group;
use crate::handle::Handle;
use crate::info::Info;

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

impl Comm {
    /// `MPI_Comm_split`. A process with a bad colour still takes part, so that the others go on.
    pub fn split(&self, color: i32, key: i32) -> Result<Handle<Comm>> {
        let made = self.split_off((color >= 0).then_some(color.into()), key)?;
        if color < 0 && color != UNDEFINED {
            bail!(Arg, "the colour {color} is negative, and is not MPI_UNDEFINED");
        }
        handle_or_null(made)
    }

    /// `MPI_Comm_split_type`. An unguided split writes the kind of resource that it chose into `hints`.
    pub fn split_type(&self, kind: SplitType, key: i32, hints: Handle<Info>) -> Result<Handle<Comm>> {
        let (mca, info) = (self.engine.mca()?, &Info::hints(hints)?);
        let is_local = |peer: &PeerId| mca.directory.info(*peer).is_local;
        let everyone = self.everyone();
        // A colour is the place of a process among all the members' names, on which they agree.
        let name = |peer| {
            let ProcessName { job, rank } = mca.directory.info(peer).name;
            (job, rank)
        };
        let place = |first| everyone.clone().filter(|&peer| name(peer) < first).count() as i64;
        let host = everyone.clone().filter(is_local).map(name).min().map(place);
        let is_one_host = everyone.clone().all(|peer| is_local(&peer));
        let mut level = info.text(hardware::RESOURCE_TYPE).and_then(hardware::level_named);
        let color = match (kind, info.text("mpi_pset_name")) {
            (SplitType::Shared, _) => host,
            (SplitType::HardwareUnguided, _) => {
                level = Some(Level::Host);
                host
            }
            (SplitType::ResourceGuided, Some(set)) => Group::process_set(self.engine, set.as_bytes())
                .ok()
                .and_then(|set| Some(place(name(set.peer(0)?)))),
            (SplitType::HardwareGuided | SplitType::ResourceGuided, _) => {
                let object = level.and_then(hardware::own_object);
                host.zip(object).map(|(host, object)| host + object * everyone.clone().count() as i64)
            }
            (SplitType::Undefined, _) => None,
        };
        let mut made = self.split_off(color, key)?;
        // Each part must be smaller than the whole. Processes that gave `MPI_UNDEFINED` take no part in this.
        if matches!(kind, SplitType::HardwareUnguided) && is_one_host {
            let parts = made.filter(|whole| !whole.is_inter()).map(|whole| whole.split_host()).transpose()?;
            (made, level) = parts.flatten().unzip();
        }
        let level =
            level.filter(|_| !matches!(kind, SplitType::Shared) && info.text("mpi_pset_name").is_none());
        if let (SplitType::HardwareUnguided, Some(level), Some(_)) = (kind, level, &made)
            && !hints.is_null()
            && hints != Info::ENV
        {
            Info::with(hints, |hints| hints.set(hardware::RESOURCE_TYPE, hardware::name(level)))?;
        }
        handle_or_null(made.map(|made| made.with_info(info).with_resource(level)))
    }

    /// Splits the processes of one host by the largest objects that tell them apart.
    fn split_host(&self) -> Result<Option<(Comm, Level)>> {
        let own = hardware::PARTS.map(|level| hardware::own_object(level).unwrap_or(-1));
        let all = self.engine.block_on(self.team()?.gather(own))?;
        let Some(part) = (0..own.len()).find(|&part| all.iter().any(|theirs| theirs[part] != own[part]))
        else {
            return Ok(None);
        };
        let made = self.split_off((own[part] >= 0).then_some(own[part]), 0)?;
        Ok(made.map(|made| (made, hardware::PARTS[part])))
    }

    /// The communicator of this process's colour, if it has one and, with two groups, both have.
    pub(super) fn split_off(&self, color: Option<i64>, key: i32) -> Result<Option<Comm>> {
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
        color: Option<i64>,
        key: i32,
    ) -> Result<Option<(Context, Vec<PeerId>)>> {
        let team = self.team()?;
        let entry =
            color.map(|color| [color % i64::from(team.size()), color, key.into(), team.rank().into()]);
        let mut entries = team.route(Vec::from_iter(entry)).await?;
        entries.sort_unstable();
        let mut announcements = Vec::new();
        for members in entries.chunk_by(|a, b| a[1] == b[1]) {
            announcements
                .push(team.announce(Context::fresh(self.engine)?, members.iter().map(|entry| entry[3])));
        }
        let heard = if color.is_some() { team.hear().await.map(Some) } else { Ok(None) };
        let heard = team.health.finish_all(announcements).await.and(heard)?;
        Ok(heard.map(|(context, ranks)| (context, ranks.into_iter().map(|rank| team.peer(rank)).collect())))
    }
}
