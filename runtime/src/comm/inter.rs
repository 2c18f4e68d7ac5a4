//! Joining two groups in an intercommunicator, and merging them.

use std::rc::Rc;

use ferry_core::{PeerId, ProcessName};

use super::create::{named_purpose, tagged_purpose};
use super::handshake::{from_words, to_words};
use super::registry::handle_or_null;
use super::team::{Team, Words, name_of};
use super::{Comm, Comms, Context};
use crate::errhandler::Errhandler;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::group::Group;
use crate::handle::Handle;
use crate::info::Info;

/// The other leader, the purpose of the leaders' team, and any communicator through which they meet.
type Counterpart = (PeerId, Vec<u8>, Option<Rc<Comm>>);

/// One group's view of the joining.
struct Side<'a> {
    team: Team,
    group: &'a Group,
    leader: i32,
}

impl Comm {
    /// `MPI_Intercomm_create`. `peer`, `remote_leader` and `tag` matter only at the leader.
    pub fn create_inter(
        &self,
        leader: i32,
        peer: Handle<Self>,
        remote_leader: i32,
        tag: i32,
    ) -> Result<Handle<Self>> {
        self.check_intra()?;
        let (context, remote) = Side { team: self.team()?, group: &self.group, leader }.join(|| {
            let peer = self.registry.get(peer)?;
            Ok((peer.peers.member(remote_leader)?, tagged_purpose(b'i', &peer, tag)?, Some(peer)))
        })?;
        self.child(context, self.group.clone(), Some(remote), self.rank).into_handle()
    }

    /// `MPI_Intercomm_merge`.
    pub fn merge(&self, high: bool) -> Result<Handle<Self>> {
        self.remote_group()?;
        let Some((context, members)) = self.engine.block_on(self.sort_by_color(Some(0), high.into()))? else {
            return Ok(Handle::NULL);
        };
        let group = self.group.derive(members);
        handle_or_null(group.rank(self.engine).map(|rank| self.child(context, group, None, rank)))
    }
}

impl Comms {
    /// `MPI_Intercomm_create_from_groups`. Each group comes with the rank of its leader. That the
    /// remote one is not valid matters only at the local leader.
    pub fn create_from_groups(
        &'static self,
        (group, leader): (&Rc<Group>, i32),
        (remote, remote_leader): (Result<Rc<Group>>, i32),
        tag: &[u8],
        info: &Info,
        errhandler: Rc<Errhandler>,
    ) -> Result<Handle<Comm>> {
        let team = Team::of_group(self.engine, group.clone(), &named_purpose(b'L', tag)?)?;
        let is_empty = remote.as_ref().is_ok_and(|remote| remote.size() == 0);
        let Some(team) = team.filter(|_| !is_empty) else { return Ok(Handle::NULL) };
        let side = Side { team, group, leader };
        let (context, remote) =
            side.join(|| Ok((remote?.member(remote_leader)?, named_purpose(b'I', tag)?, None)))?;
        self.make(context, group.clone(), Some(remote), side.team.rank(), errhandler)
            .with_info(info)
            .into_handle()
    }
}

impl Side<'_> {
    /// The new context and the other group. `counterpart` is asked only at the leader. If it fails, so does
    /// the whole side.
    fn join(&self, counterpart: impl FnOnce() -> Result<Counterpart>) -> Result<(Context, Rc<Group>)> {
        self.group.member(self.leader)?;
        let engine = self.team.engine;
        let met = (self.team.rank() == self.leader).then(|| engine.block_on(self.meet(counterpart())));
        let report = match &met {
            Some(Ok((_, report))) => report.clone(),
            Some(Err(error)) => vec![error.code().into()],
            None => Words::new(),
        };
        let report = self.team.tell(self.leader, report)?;
        let leaders = met.transpose()?.map(|(leaders, _)| leaders);
        if let [code] = report[..] {
            return Err(Error::from_code(
                code as i32,
                "the local leader was given a bad argument, or could not meet the other",
            ));
        }
        let directory = engine.directory()?;
        let names = report[1..]
            .as_chunks()
            .0
            .iter()
            .map(|&[job, rank]| ProcessName { job: job as u64, rank: rank as u32 });
        let own_job = directory.job().name().job;
        if engine.any_remote(self.group.members()) || names.clone().any(|name| name.job != own_job) {
            let (context, members) = self.team.handshake(self.leader, ErrorClass::Other, |offer, _| {
                let leaders = leaders.as_ref().expect("only the leader swaps");
                Ok(from_words(&engine.block_on(leaders.swap(&to_words(&offer)))?).concat())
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
    async fn meet(&self, counterpart: Result<Counterpart>) -> Result<(Team, Words)> {
        let (other, purpose, through) = counterpart?;
        if self.group.has(other) {
            bail!(Rank, "the remote leader is in the local group");
        }
        let (engine, me) = (self.team.engine, self.group.member(self.leader)?);
        let leaders = if name_of(engine, me)? < name_of(engine, other)? { [me, other] } else { [other, me] };
        let pair = Team::within(through.as_deref(), engine, self.group.derive(leaders), &purpose)?
            .expect("a leader is one of the two");
        let mut mine = vec![Context::fresh(engine)?.0 as i64];
        for peer in self.group.members() {
            mine.extend(name_of(engine, peer)?);
        }
        let mut theirs = pair.swap(&mine).await?;
        theirs[0] = theirs[0].min(mine[0]);
        Ok((pair, theirs))
    }
}
