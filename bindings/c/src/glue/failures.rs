//! Fault tolerance.

use std::ptr::NonNull;

use super::prelude::*;

pub fn comm_revoke(comm: &Comm) -> Result<()> {
    comm.revoke()
}

pub fn comm_is_revoked(comm: &Comm, flag: Out<bool>) -> Result<()> {
    flag.set(comm.is_revoked())
}

pub fn comm_get_failed(rt: &Runtime, comm: &Comm, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.groups.add(comm.failed())?)
}

pub fn comm_ack_failed(comm: &Comm, wanted: i32, acknowledged: Out<i32>) -> Result<()> {
    acknowledged.set(comm.acknowledge(wanted)?)
}

pub fn comm_failure_ack(comm: &Comm) -> Result<()> {
    comm.acknowledge(i32::MAX).map(drop)
}

pub fn comm_failure_get_acked(rt: &Runtime, comm: &Comm, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.groups.add(comm.acknowledged())?)
}

pub fn comm_agree(comm: &Comm, flag: InOut<i32>) -> Result<()> {
    flag.update(|flag| comm.agree(flag))
}

pub unsafe fn comm_iagree(comm: &Rc<Comm>, flag: NonNull<i32>, request: NewRequest) -> Result<()> {
    request.set(comm.iagree(flag.read(), move |agreed| flag.write(agreed))?)
}

pub fn comm_shrink(comm: &Comm, new: NewComm) -> Result<()> {
    new.set(comm.shrink()?)
}

pub fn comm_ishrink(comm: &Rc<Comm>, new: NewComm, request: NewRequest) -> Result<()> {
    let (smaller, pending) = comm.ishrink()?;
    request.set(pending).and(new.set(smaller))
}

pub fn win_revoke(win: &Win) -> Result<()> {
    win.revoke()
}

pub fn win_get_failed(rt: &Runtime, win: &Win, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.groups.add(win.failed())?)
}

pub fn file_revoke(file: &File) -> Result<()> {
    file.revoke()
}
