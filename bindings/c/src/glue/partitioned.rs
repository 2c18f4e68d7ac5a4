//! Partitioned communication.

use super::prelude::*;

pub unsafe fn psend_init(
    base: *mut u8,
    partitions: i32,
    count: i64,
    datatype: Handle<Datatype>,
    to: Address,
    comm: &Rc<Comm>,
    _: &Info,
    request: NewRequest,
) -> Result<()> {
    request.set(comm.psend_init(Data { base, count, datatype }, partitions, to)?)
}

pub unsafe fn precv_init(
    base: *mut u8,
    partitions: i32,
    count: i64,
    datatype: Handle<Datatype>,
    from: Address,
    comm: &Rc<Comm>,
    _: &Info,
    request: NewRequest,
) -> Result<()> {
    request.set(comm.precv_init(Data { base, count, datatype }, partitions, from)?)
}

#[inline(always)]
pub fn pready(rt: &Runtime, partition: i32, request: Handle<Request>) -> Result<()> {
    rt.requests.pready(request, std::iter::once(partition))
}

pub fn pready_range(rt: &Runtime, low: i32, high: i32, request: Handle<Request>) -> Result<()> {
    rt.requests.pready_range(request, low, high)
}

pub fn pready_list(rt: &Runtime, partitions: &[i32], request: Handle<Request>) -> Result<()> {
    rt.requests.pready(request, partitions.iter().copied())
}

pub fn parrived(rt: &Runtime, request: Handle<Request>, partition: i32, flag: Out<bool>) -> Result<()> {
    flag.set(rt.requests.parrived(request, partition)?)
}
