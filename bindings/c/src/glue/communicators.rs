//! Communicators.

use super::prelude::*;

pub fn comm_compare(rt: &Runtime, a: Handle<Comm>, b: Handle<Comm>, result: Out<i32>) -> Result<()> {
    result.set(rt.comm(a)?.compare(&*rt.comm(b)?) as i32)
}

pub fn comm_group(rt: &Runtime, comm: Handle<Comm>, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.add_group(rt.comm(comm)?.group().clone())?)
}

pub fn comm_test_inter(rt: &Runtime, comm: Handle<Comm>, flag: Out<bool>) -> Result<()> {
    flag.set(rt.comm(comm)?.is_inter())
}

pub fn comm_remote_group(rt: &Runtime, comm: Handle<Comm>, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.add_group(rt.comm(comm)?.remote_group()?.clone())?)
}

pub fn comm_remote_size(rt: &Runtime, comm: Handle<Comm>, size: Out<i32>) -> Result<()> {
    size.set(rt.comm(comm)?.remote_group()?.size())
}

pub fn comm_set_name(rt: &Runtime, comm: Handle<Comm>, name: &CStr) -> Result<()> {
    rt.comm(comm).map(|comm| comm.set_name(name.to_bytes()))
}

pub fn comm_get_name(rt: &Runtime, comm: Handle<Comm>, name: OutString, len: Out<i32>) -> Result<()> {
    len.set(name.set(rt.comm_name(comm)?))
}

pub fn comm_set_info(rt: &Runtime, comm: Handle<Comm>, info: Handle<Info>) -> Result<()> {
    rt.comm(comm)?.set_info(&Info::hints(info)?);
    Ok(())
}

pub fn comm_get_info(rt: &Runtime, comm: Handle<Comm>, info: Out<Handle<Info>>) -> Result<()> {
    info.set(rt.comm(comm)?.info().into_handle()?)
}

pub fn comm_free(rt: &Runtime, comm: InOut<Handle<Comm>>) -> Result<()> {
    rt.free_comm(comm.get())?;
    comm.set(Handle::NULL)
}

pub fn comm_dup(rt: &Runtime, comm: Handle<Comm>, new: NewComm) -> Result<()> {
    comm_dup_with_info(rt, comm, Handle::NULL, new)
}

pub fn comm_dup_with_info(rt: &Runtime, comm: Handle<Comm>, info: Handle<Info>, new: NewComm) -> Result<()> {
    made(Info::hints(info).and_then(|info| rt.comm_dup(comm, &info)), new)
}

pub fn comm_idup(rt: &Runtime, comm: Handle<Comm>, new: NewComm, request: NewRequest) -> Result<()> {
    comm_idup_with_info(rt, comm, Handle::NULL, new, request)
}

pub fn comm_idup_with_info(
    rt: &Runtime,
    comm: Handle<Comm>,
    info: Handle<Info>,
    new: NewComm,
    request: NewRequest,
) -> Result<()> {
    let started = Info::hints(info).and_then(|info| rt.comm_idup(comm, &info));
    made(started.and_then(|(copy, pending)| request.set(pending).map(|()| copy)), new)
}

pub fn comm_create(rt: &Runtime, comm: Handle<Comm>, group: Handle<Group>, new: NewComm) -> Result<()> {
    made(rt.comm_create(comm, group), new)
}

pub fn comm_create_group(
    rt: &Runtime,
    comm: Handle<Comm>,
    group: Handle<Group>,
    tag: i32,
    new: NewComm,
) -> Result<()> {
    made(rt.comm_create_group(comm, group, tag), new)
}

pub fn comm_create_from_group(
    rt: &Runtime,
    group: Handle<Group>,
    tag: &CStr,
    info: Handle<Info>,
    handler: Handle<Errhandler>,
    new: NewComm,
) -> Result<()> {
    made(rt.comm_create_from_group(group, tag.to_bytes(), info, handler), new)
}

pub fn comm_split(rt: &Runtime, comm: Handle<Comm>, color: i32, key: i32, new: NewComm) -> Result<()> {
    made(rt.comm_split(comm, color, key), new)
}

pub fn comm_split_type(
    rt: &Runtime,
    comm: Handle<Comm>,
    kind: i32,
    key: i32,
    info: Handle<Info>,
    new: NewComm,
) -> Result<()> {
    made(rt.comm_split_type(comm, SplitType::from_raw(kind)?, key, &Info::hints(info)?), new)
}

pub fn intercomm_create(
    rt: &Runtime,
    local: Handle<Comm>,
    leader: i32,
    peer: Handle<Comm>,
    remote_leader: i32,
    tag: i32,
    new: NewComm,
) -> Result<()> {
    made(rt.intercomm_create(local, leader, peer, remote_leader, tag), new)
}

pub fn intercomm_create_from_groups(
    rt: &Runtime,
    local: Handle<Group>,
    leader: i32,
    remote: Handle<Group>,
    remote_leader: i32,
    tag: &CStr,
    info: Handle<Info>,
    handler: Handle<Errhandler>,
    new: NewComm,
) -> Result<()> {
    let (local, remote) = ((local, leader), (remote, remote_leader));
    made(rt.intercomm_create_from_groups(local, remote, tag.to_bytes(), info, handler), new)
}

pub fn intercomm_merge(rt: &Runtime, comm: Handle<Comm>, high: bool, new: NewComm) -> Result<()> {
    made(rt.intercomm_merge(comm, high), new)
}

/// Stores a constructor's communicator, or the null handle if it failed.
pub(super) fn made(result: Result<Handle<Comm>>, new: NewComm) -> Result<()> {
    new.set(*result.as_ref().unwrap_or(&Handle::NULL)).and(result.map(drop))
}
