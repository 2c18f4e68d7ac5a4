//! Communicators.

use super::prelude::*;

pub fn comm_compare(a: &Comm, b: &Comm, result: Out<i32>) -> Result<()> {
    result.set(a.compare(b) as i32)
}

pub fn comm_group(rt: &Runtime, comm: &Comm, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.groups.add(comm.group().clone())?)
}

pub fn comm_test_inter(comm: &Comm, flag: Out<bool>) -> Result<()> {
    flag.set(comm.is_inter())
}

pub fn comm_remote_group(rt: &Runtime, comm: &Comm, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.groups.add(comm.remote_group()?.clone())?)
}

pub fn comm_remote_size(comm: &Comm, size: Out<i32>) -> Result<()> {
    size.set(comm.remote_group()?.size())
}

pub fn comm_set_info(comm: &Comm, info: &Info) -> Result<()> {
    comm.set_info(info);
    Ok(())
}

pub fn comm_get_info(comm: &Comm, info: Out<Handle<Info>>) -> Result<()> {
    info.set(comm.info().into_handle()?)
}

pub fn comm_free(rt: &Runtime, comm: InOut<Handle<Comm>>) -> Result<()> {
    comm.free(|comm| rt.comms.free(comm))
}

pub fn comm_dup(comm: &Comm, new: NewComm) -> Result<()> {
    comm_dup_with_info(comm, &Info::default(), new)
}

pub fn comm_dup_with_info(comm: &Comm, info: &Info, new: NewComm) -> Result<()> {
    new.set(comm.dup(info)?)
}

pub fn comm_idup(comm: &Rc<Comm>, new: NewComm, request: NewRequest) -> Result<()> {
    comm_idup_with_info(comm, &Info::default(), new, request)
}

pub fn comm_idup_with_info(comm: &Rc<Comm>, info: &Info, new: NewComm, request: NewRequest) -> Result<()> {
    let (copy, pending) = comm.idup(info)?;
    request.set(pending).and(new.set(copy))
}

pub fn comm_create(comm: &Comm, group: &Rc<Group>, new: NewComm) -> Result<()> {
    new.set(comm.create(group)?)
}

pub fn comm_create_group(comm: &Comm, group: &Rc<Group>, tag: i32, new: NewComm) -> Result<()> {
    new.set(comm.create_group(group, tag)?)
}

pub fn comm_create_from_group(
    rt: &Runtime,
    group: &Rc<Group>,
    tag: &CStr,
    info: &Info,
    handler: Handle<Errhandler>,
    new: NewComm,
) -> Result<()> {
    let handler = rt.errhandlers.given(HandlerKind::Comm, handler)?;
    new.set(rt.comms.create_from_group(group, tag.to_bytes(), info, handler)?)
}

pub fn comm_split(comm: &Comm, color: i32, key: i32, new: NewComm) -> Result<()> {
    new.set(comm.split(color, key)?)
}

pub fn comm_split_type(comm: &Comm, kind: i32, key: i32, info: Handle<Info>, new: NewComm) -> Result<()> {
    new.set(comm.split_type(SplitType::from_raw(kind)?, key, info)?)
}

pub fn intercomm_create(
    local: &Comm,
    leader: i32,
    peer: Handle<Comm>,
    remote_leader: i32,
    tag: i32,
    new: NewComm,
) -> Result<()> {
    new.set(local.create_inter(leader, peer, remote_leader, tag)?)
}

pub fn intercomm_create_from_groups(
    rt: &Runtime,
    local: &Rc<Group>,
    leader: i32,
    remote: Handle<Group>,
    remote_leader: i32,
    tag: &CStr,
    info: &Info,
    handler: Handle<Errhandler>,
    new: NewComm,
) -> Result<()> {
    let (local, remote) = ((local, leader), (rt.groups.table.get(remote), remote_leader));
    let handler = rt.errhandlers.given(HandlerKind::Comm, handler)?;
    new.set(rt.comms.create_from_groups(local, remote, tag.to_bytes(), info, handler)?)
}

pub fn intercomm_merge(comm: &Comm, high: bool, new: NewComm) -> Result<()> {
    new.set(comm.merge(high)?)
}
