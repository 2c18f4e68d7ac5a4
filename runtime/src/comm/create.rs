//! Communicators whose members each know the whole group beforehand, and need only a context.

use std::rc::Rc;

use super::{Comm, Context};
use crate::error::bail;
use crate::{Errhandler, Group, Handle, HandlerKind, Info, Request, Result, Runtime, Status};

/// The longest string tag, which with its terminator fills `MPI_MAX_STRINGTAG_LEN`.
const MAX_STRING_TAG: usize = 1023;

impl Runtime {
    /// `MPI_Comm_dup` and `MPI_Comm_dup_with_info`.
    pub fn comm_dup(&self, handle: Handle<Comm>, info: &Info) -> Result<Handle<Comm>> {
        let comm = self.comm(handle)?;
        let context = self.block_on(self.team(&comm)?.agree(self))?;
        self.add_duplicate(&comm, context, info)
    }

    /// `MPI_Comm_idup` and `MPI_Comm_idup_with_info`.
    pub fn comm_idup(&self, handle: Handle<Comm>, info: &Info) -> Result<(Handle<Comm>, Handle<Request>)> {
        let comm = self.comm(handle)?;
        let team = self.team(&comm)?;
        // Until the agreed context is known, the copy has one that reaches nobody.
        let made = self.new_context().and_then(|context| self.add_duplicate(&comm, context, info));
        let copy = made.as_ref().ok().and_then(|&handle| self.comms.find(handle));
        // The others depend on this process even if a copy callback has failed here.
        let mut request = self.spawn_request(Some(comm), async move |runtime| {
            let context = team.agree(runtime).await?;
            copy.inspect(|copy| copy.context.set(context));
            Ok(Status::EMPTY)
        })?;
        match made {
            Ok(handle) => Ok((handle, request)),
            Err(error) => self.free_request(&mut request).and(Err(error)),
        }
    }

    /// `MPI_Comm_create`.
    pub fn comm_create(&self, handle: Handle<Comm>, group: Handle<Group>) -> Result<Handle<Comm>> {
        let comm = self.comm(handle)?;
        let group = self.subgroup(&comm, group)?;
        let made = match self.rank_in(&group)? {
            rank if comm.is_inter() => self.split(&comm, rank.map(|_| 0), rank.unwrap_or(0))?,
            _ => self.restrict(&comm, group)?,
        };
        self.add_comm_or_null(made)
    }

    /// `MPI_Comm_create_group`.
    pub fn comm_create_group(
        &self,
        handle: Handle<Comm>,
        group: Handle<Group>,
        tag: i32,
    ) -> Result<Handle<Comm>> {
        let comm = self.intracomm(handle)?;
        let group = self.subgroup(&comm, group)?;
        let Some(team) = self.meeting(group.clone(), &tagged_purpose(b'g', &comm, tag)?)? else {
            return Ok(Handle::NULL);
        };
        self.add_comm(comm.child(self.block_on(team.agree(self))?, group, None, team.rank()))
    }

    /// `MPI_Comm_create_from_group`.
    pub fn comm_create_from_group(
        &self,
        group: Handle<Group>,
        tag: &[u8],
        info: Handle<Info>,
        errhandler: Handle<Errhandler>,
    ) -> Result<Handle<Comm>> {
        let errhandler = self.given_errhandler(HandlerKind::Comm, errhandler)?;
        let (group, info) = (self.group(group)?, Info::hints(info)?);
        let Some(team) = self.meeting(group.clone(), &named_purpose(b'G', tag)?)? else {
            return Ok(Handle::NULL);
        };
        let context = self.block_on(team.agree(self))?;
        self.add_comm(Comm::new(context, group, None, team.rank(), errhandler).with_info(&info))
    }

    /// The communicator of `group`, if this process is in it. Every process of the intracommunicator
    /// `comm` calls it, each with the same group or a disjoint one.
    pub(crate) fn restrict(&self, comm: &Comm, group: Rc<Group>) -> Result<Option<Comm>> {
        let team = self.team(comm)?;
        let Some(rank) = self.rank_in(&group)? else { return Ok(None) };
        let context = self.block_on(team.part(group.clone(), rank).agree(self))?;
        Ok(Some(comm.child(context, group, None, rank)))
    }

    pub(crate) fn add_comm_or_null(&self, comm: Option<Comm>) -> Result<Handle<Comm>> {
        comm.map_or(Ok(Handle::NULL), |comm| self.add_comm(comm))
    }

    fn add_duplicate(&self, comm: &Comm, context: Context, info: &Info) -> Result<Handle<Comm>> {
        let remote = comm.is_inter().then(|| comm.peers.clone());
        let copy = comm.child(context, comm.group.clone(), remote, comm.rank).with_info(info);
        let handle = self.add_comm(Comm { topology: comm.topology.clone(), ..copy })?;
        match self.copy_attributes(comm.handle.get(), handle) {
            Ok(()) => Ok(handle),
            Err(error) => self.comms.remove(handle).and(Err(error)),
        }
    }

    fn subgroup(&self, comm: &Comm, group: Handle<Group>) -> Result<Rc<Group>> {
        let group = self.group(group)?;
        if let Some(rank) = group.members().position(|peer| !comm.group.has(peer)) {
            bail!(Group, "rank {rank} of the group is not in the communicator");
        }
        Ok(group)
    }
}

/// What tells a meeting from all others of its members: a letter for the call, `comm` and `tag`.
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
