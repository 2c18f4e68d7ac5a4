//! Starting, completing, cancelling and freeing requests.
//!
//! A call that finds a failed request still reports which one it was, so results are stored before
//! the error is returned.

use super::prelude::*;

type Slot = InOut<Handle<Request>>;
type Slots<'a> = &'a mut [RawHandle];
type Statuses<'a> = Option<&'a mut [Status]>;

pub fn start(rt: &Runtime, request: Slot) -> Result<()> {
    rt.start(&[request.get()])
}

pub fn startall(rt: &Runtime, _: i32, requests: Slots) -> Result<()> {
    rt.start(requests)
}

pub fn cancel(rt: &Runtime, request: Slot) -> Result<()> {
    rt.cancel(request.get())
}

pub fn request_free(rt: &Runtime, request: Slot) -> Result<()> {
    request.update(|request| rt.free_request(request))
}

#[inline(always)]
pub fn wait(rt: &Runtime, request: Slot, status: OutStatus) -> Result<()> {
    request.update(|request| rt.wait(request, status))
}

pub fn test(rt: &Runtime, request: Slot, flag: Out<bool>, status: OutStatus) -> Result<()> {
    flag.fill(|flag| request.update(|request| rt.test(request, flag, status)))
}

pub fn request_get_status(
    rt: &Runtime,
    request: Handle<Request>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<()> {
    flag.fill(|flag| rt.get_status(&request, flag, status))
}

pub fn waitall(rt: &Runtime, _: i32, requests: Slots, statuses: Statuses) -> Result<()> {
    rt.wait_all(requests, statuses)
}

pub fn testall(rt: &Runtime, _: i32, requests: Slots, flag: Out<bool>, statuses: Statuses) -> Result<()> {
    flag.fill(|flag| rt.test_all(requests, flag, statuses))
}

pub fn request_get_status_all(
    rt: &Runtime,
    _: i32,
    requests: &[RawHandle],
    flag: Out<bool>,
    statuses: Statuses,
) -> Result<()> {
    flag.fill(|flag| rt.get_status_all(requests, flag, statuses))
}

pub fn waitany(rt: &Runtime, _: i32, requests: Slots, index: Out<i32>, status: OutStatus) -> Result<()> {
    any(index, |index| rt.wait_any(requests, index, status))
}

pub fn testany(
    rt: &Runtime,
    _: i32,
    requests: Slots,
    index: Out<i32>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<()> {
    any(index, |index| flag.fill(|flag| rt.test_any(requests, index, flag, status)))
}

pub fn request_get_status_any(
    rt: &Runtime,
    _: i32,
    requests: &[RawHandle],
    index: Out<i32>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<()> {
    any(index, |index| flag.fill(|flag| rt.get_status_any(requests, index, flag, status)))
}

pub fn waitsome(
    rt: &Runtime,
    _: i32,
    requests: Slots,
    count: Out<i32>,
    indices: OutArray<i32>,
    statuses: Statuses,
) -> Result<()> {
    some(count, indices, |indices| rt.wait_some(requests, indices, statuses))
}

pub fn testsome(
    rt: &Runtime,
    _: i32,
    requests: Slots,
    count: Out<i32>,
    indices: OutArray<i32>,
    statuses: Statuses,
) -> Result<()> {
    some(count, indices, |indices| rt.test_some(requests, indices, statuses))
}

pub fn request_get_status_some(
    rt: &Runtime,
    _: i32,
    requests: &[RawHandle],
    count: Out<i32>,
    indices: OutArray<i32>,
    statuses: Statuses,
) -> Result<()> {
    some(count, indices, |indices| rt.get_status_some(requests, indices, statuses))
}

fn any(index: Out<i32>, call: impl FnOnce(&mut Option<usize>) -> Result<()>) -> Result<()> {
    let mut found = None;
    let result = call(&mut found);
    result.and(index.set(found.map_or(UNDEFINED, |index| index as i32)))
}

fn some(
    count: Out<i32>,
    indices: OutArray<i32>,
    call: impl FnOnce(&mut Option<Vec<usize>>) -> Result<()>,
) -> Result<()> {
    let mut found = None;
    let result = call(&mut found);
    indices.set(found.iter().flatten().map(|&index| index as i32))?;
    result.and(count.set(found.map_or(UNDEFINED, |found| found.len() as i32)))
}
