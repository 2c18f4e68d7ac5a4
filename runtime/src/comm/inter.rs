//! Joining two groups in an intercommunicator, and merging them.

use std::rc::Rc;

use ferry_core::{PeerId, ProcessName};

use super::create::{named_purpose, tagged_purpose};
use super::team::{Team, Words};
use super::{Comm, Context};
use crate::dynamic::{from_words, to_words};
use crate::error::bail;
use crate::{Errhandler, Error, ErrorClass, Group, Handle, HandlerKind, Info, Result, Runtime};

/// One group's view of the joining.
struct Side<'a> {
    team: Team,
    group: &'a Group,
    leader: i32,
}

impl Runtime {
    /// `MPI_Intercomm_create`. `peer`, `remote_leader` and `tag` matter only at the leader.
    pub fn intercomm_create(
        &self,
        local: Handle<Comm>,
        leader: i32,
        peer: Handle<Comm>,
        remote_leader: i32,
        tag: i32,
    ) -> Result<Handle<Comm>> {
        let comm = self.intracomm(local)?;
        let side = Side { team: self.team(&comm)?, group: &comm.group, leader };
        let (context, remote) = side.join(self, || {
            let peer = self.comm(peer)?;
            Ok((peer.peers.member(remote_leader)?, tagged_purpose(b'i', &peer, tag)?))
        })?;
        self.add_comm(comm.child(context, comm.group.clone(), Some(remote), comm.rank))
    }

    /// `MPI_Intercomm_create_from_groups`. Each group comes with the rank of its leader.
    pub fn intercomm_create_from_groups(
        &self,
        (local, leader): (Handle<Group>, i32),
        (remote, remote_leader): (Handle<Group>, i32),
        tag: &[u8],
        info: Handle<Info>,
        errhandler: Handle<Errhandler>,
    ) -> Result<Handle<Comm>> {
        let errhandler = self.given_errhandler(HandlerKind::Comm, errhandler)?;
        let (group, info) = (self.group(local)?, Info::hints(info)?);
        let team = self.meeting(group.clone(), &named_purpose(b'L', tag)?)?;
        let Some(team) = team.filter(|_| remote != Group::EMPTY) else { return Ok(Handle::NULL) };
        let side = Side { team, group: &group, leader };
        let counterpart = || Ok((self.group(remote)?.member(remote_leader)?, named_purpose(b'I', tag)?));
        let (context, remote) = side.join(self, counterpart)?;
        let comm = Comm::new(context, group.clone(), Some(remote), side.team.rank(), errhandler);
        self.add_comm(comm.with_info(&info))
    }

    /// `MPI_Intercomm_merge`.
    pub fn intercomm_merge(&self, handle: Handle<Comm>, high: bool) -> Result<Handle<Comm>> {
        let comm = self.comm(handle)?;
        comm.remote_group()?;
        let Some((context, members)) = self.block_on(self.sort_by_color(&comm, Some(0), high.into()))? else {
            return Ok(Handle::NULL);
        };
        let group = comm.group.derive(members);
        self.add_comm_or_null(self.rank_in(&group)?.map(|rank| comm.child(context, group, None, rank)))
    }
}

impl Side<'_> {
    /// The new context and the other group. `counterpart` is asked only at the leader, for the other
    /// leader and the purpose of their meeting; if it fails, so does the whole side.
    fn join(
        &self,
        runtime: &Runtime,
        counterpart: impl FnOnce() -> Result<(PeerId, Vec<u8>)>,
    ) -> Result<(Context, Rc<Group>)> {
        self.group.member(self.leader)?;
        let met =
            (self.team.rank() == self.leader).then(|| runtime.block_on(self.meet(runtime, counterpart())));
        let report = match &met {
            Some(Ok((_, report))) => report.clone(),
            Some(Err(error)) => vec![error.code().into()],
            None => Words::new(),
        };
        let report = runtime.block_on(self.team.broadcast(runtime, self.leader, report));
        let leaders = met.transpose()?.map(|(leaders, _)| leaders);
        if let [code] = report[..] {
            return Err(Error::from_code(code as i32, "the local leader was given a bad argument"));
        }
        let directory = runtime.engine.mca()?.directory.clone();
        let names = report[1..]
            .as_chunks()
            .0
            .iter()
            .map(|&[job, rank]| ProcessName { job: job as u64, rank: rank as u32 });
        let own_job = directory.job().name().job;
        if runtime.has_strangers(self.group.members()) || names.clone().any(|name| name.job != own_job) {
            let (context, members) =
                runtime.introduce(&self.team, self.leader, ErrorClass::Other, |letter, _| {
                    let leaders = leaders.as_ref().expect("only the leader swaps");
                    Ok(from_words(&runtime.block_on(leaders.swap(runtime, &to_words(&letter)))).concat())
                })?;
            return Ok((context, self.group.derive(members)));
        }
        let members: Vec<_> = names.map(|name| PeerId(name.rank)).collect();
        if let Some(peer) = members.iter().find(|&&peer| self.group.has(peer)) {
            bail!(Group, "{peer} of the job is in both groups");
        }
        Ok((Context(report[0] as u64), self.group.derive(members)))
    }

    /// The leader's part. Returns the team of both leaders, and the context followed by the names of
    /// the other group.
    async fn meet(&self, runtime: &Runtime, counterpart: Result<(PeerId, Vec<u8>)>) -> Result<(Team, Words)> {
        let (other, purpose) = counterpart?;
        if self.group.has(other) {
            bail!(Rank, "the remote leader is in the local group");
        }
        let me = self.group.member(self.leader)?;
        let leaders = if runtime.name_of(me)? < runtime.name_of(other)? { [me, other] } else { [other, me] };
        let pair =
            runtime.meeting(self.group.derive(leaders), &purpose)?.expect("a leader is one of the two");
        let mut mine = vec![runtime.new_context()?.0 as i64];
        for peer in self.group.members() {
            mine.extend(runtime.name_of(peer)?);
        }
        let mut theirs = pair.swap(runtime, &mine).await;
        theirs[0] = theirs[0].min(mine[0]);
        Ok((pair, theirs))
    }
}
