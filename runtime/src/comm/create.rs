//! Communicators whose members each know the whole group beforehand, and need only a context.

use std::rc::Rc;

use super::registry::handle_or_null;
use super::{Channel, Comm, Comms, Context, Team};
use crate::constants;
use crate::engine::faults::Dependence;
use crate::engine::request::{Owner, Request};
use crate::errhandler::Errhandler;
use crate::error::{Result, bail};
use crate::group::Group;
use crate::handle::Handle;
use crate::info::Info;
use crate::status::Status;

/// The longest string tag, which with its terminator fills `MPI_MAX_STRINGTAG_LEN`.
const MAX_STRING_TAG: usize = constants::MAX_STRINGTAG_LEN as usize - 1;

impl Comm {
    /// `MPI_Comm_dup` and `MPI_Comm_dup_with_info`.
    pub fn dup(&self, info: &Info) -> Result<Handle<Self>> {
        self.add_duplicate(self.engine.block_on(self.team()?.agree())?, info)
    }

    /// `MPI_Comm_idup` and `MPI_Comm_idup_with_info`.
    pub fn idup(self: &Rc<Self>, info: &Info) -> Result<(Handle<Self>, Handle<Request>)> {
        let (comm, team, requests) = (self.clone(), self.team()?, self.engine.requests());
        // Until the agreed context is known, the copy has one that reaches nobody.
        let made = Context::fresh(self.engine).and_then(|context| self.add_duplicate(context, info));
        let copy = made.as_ref().ok().and_then(|&handle| self.registry.table.find(handle));
        // The others depend on this process even if a copy callback has failed here.
        let mut request = requests.spawn(async move {
            let context = team.agree().await.map_err(|error| comm.blame(error))?;
            copy.inspect(|copy| copy.context.set(context));
            Ok(Status::EMPTY)
        })?;
        match made {
            Ok(handle) => Ok((handle, request)),
            Err(error) => requests.free(&mut request).and(Err(error)),
        }
    }

    /// `MPI_Comm_create`.
    pub fn create(&self, group: &Rc<Group>) -> Result<Handle<Self>> {
        self.check_subgroup(group)?;
        handle_or_null(match group.rank(self.engine) {
            rank if self.is_inter() => self.split_off(rank.map(|_| 0), rank.unwrap_or(0))?,
            _ => self.restrict(group.clone())?,
        })
    }

    /// `MPI_Comm_create_group`.
    pub fn create_group(&self, group: &Rc<Group>, tag: i32) -> Result<Handle<Self>> {
        self.check_intra().and(self.check_subgroup(group))?;
        let Some(team) =
            Team::within(Some(self), self.engine, group.clone(), &tagged_purpose(b'g', self, tag)?)?
        else {
            return Ok(Handle::NULL);
        };
        self.child(self.engine.block_on(team.agree())?, group.clone(), None, team.rank()).into_handle()
    }

    /// A copy of an intracommunicator, for a window or a file. Every process calls it. Until the object is made, a
    /// revocation of this communicator must end the waits in the copy too, which the second result sees to.
    pub(crate) fn private_copy(&self) -> Result<(Self, Dependence<'static>)> {
        self.check_intra()?;
        let context = self.engine.block_on(self.team()?.agree())?;
        let contexts = Channel::ALL.map(|channel| context.on(channel)).into();
        let group = self.group.clone();
        let members = Rc::new(move || group.members().collect());
        let making = self.engine.depend(self.context().on(Channel::PointToPoint), contexts, members);
        Ok((Self { is_private: true, ..self.child(context, self.group.clone(), None, self.rank) }, making))
    }

    /// The communicator of `group`, if this process is in it. Every process of this intracommunicator
    /// calls it, each with the same group or a disjoint one.
    pub(super) fn restrict(&self, group: Rc<Group>) -> Result<Option<Self>> {
        let team = self.team()?;
        let Some(rank) = group.rank(self.engine) else { return Ok(None) };
        let context = self.engine.block_on(team.part(group.clone(), rank).agree())?;
        Ok(Some(self.child(context, group, None, rank)))
    }

    fn add_duplicate(&self, context: Context, info: &Info) -> Result<Handle<Self>> {
        let remote = self.is_inter().then(|| self.peers.clone());
        let copy = self.child(context, self.group.clone(), remote, self.rank).with_info(info);
        let handle = Self { topology: self.topology.clone(), ..copy }.into_handle()?;
        self.registry.attributes.copy_all(&self.registry.table, self.handle.get(), handle)
    }

    fn check_subgroup(&self, group: &Group) -> Result<()> {
        if let Some(rank) = group.members().position(|peer| !self.group.has(peer)) {
            bail!(Group, "rank {rank} of the group is not in the communicator");
        }
        Ok(())
    }
}

impl Comms {
    /// `MPI_Comm_create_from_group`.
    pub fn create_from_group(
        &'static self,
        group: &Rc<Group>,
        tag: &[u8],
        info: &Info,
        errhandler: Rc<Errhandler>,
    ) -> Result<Handle<Comm>> {
        let Some(team) = Team::of_group(self.engine, group.clone(), &named_purpose(b'G', tag)?)? else {
            return Ok(Handle::NULL);
        };
        let context = self.engine.block_on(team.agree())?;
        self.make(context, group.clone(), None, team.rank(), errhandler).with_info(info).into_handle()
    }
}

/// What tells a team from all others of its members: a letter for the call, `comm` and `tag`.
pub(super) fn tagged_purpose(call: u8, comm: &Comm, tag: i32) -> Result<Vec<u8>> {
    if tag < 0 {
        bail!(Tag, "the tag {tag} is negative");
    }
    Ok([&[call][..], &comm.context().0.to_le_bytes(), &tag.to_le_bytes()].concat())
}

/// The same for a call that has a string tag and no communicator.
pub(super) fn named_purpose(call: u8, tag: &[u8]) -> Result<Vec<u8>> {
    if tag.len() > MAX_STRING_TAG {
        bail!(Arg, "the string tag has {} bytes, and the limit is {MAX_STRING_TAG}", tag.len());
    }
    Ok([&[call], tag].concat())
}
