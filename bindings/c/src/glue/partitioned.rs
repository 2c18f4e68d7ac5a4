//! Partitioned communication.

use super::prelude::*;

pub unsafe fn psend_init(
    rt: &Runtime,
    base: *const c_void,
    partitions: i32,
    count: i64,
    datatype: Handle<Datatype>,
    to: Address,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    Info::hints(info)?;
    request.set(rt.psend_init(Data { base: base.cast_mut().cast(), count, datatype }, partitions, to)?)
}

pub unsafe fn precv_init(
    rt: &Runtime,
    base: *mut c_void,
    partitions: i32,
    count: i64,
    datatype: Handle<Datatype>,
    from: Address,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    Info::hints(info)?;
    request.set(rt.precv_init(Data { base: base.cast(), count, datatype }, partitions, from)?)
}

pub fn pready(rt: &Runtime, partition: i32, request: Handle<Request>) -> Result<()> {
    rt.pready_range(request, partition, partition)
}

pub fn pready_range(rt: &Runtime, low: i32, high: i32, request: Handle<Request>) -> Result<()> {
    rt.pready_range(request, low, high)
}

pub fn pready_list(rt: &Runtime, _length: i32, partitions: &[i32], request: Handle<Request>) -> Result<()> {
    rt.pready(request, partitions.iter().copied())
}

pub fn parrived(rt: &Runtime, request: Handle<Request>, partition: i32, flag: Out<bool>) -> Result<()> {
    flag.set(rt.parrived(request, partition)?)
}
