//! Starting, completing, cancelling and freeing requests.
//!
//! A call that finds a failed request still reports which one it was, so results are stored before
//! the error is returned.

use super::prelude::*;

type Slot = InOut<Handle<Request>>;
type Slots<'a> = &'a mut [Handle<Request>];
type Statuses<'a> = Option<&'a mut [Status]>;

#[inline(always)]
pub fn start(rt: &Runtime, request: Slot) -> Result<()> {
    rt.requests.start(&[request.get()])
}

pub fn startall(rt: &Runtime, requests: Slots) -> Result<()> {
    rt.requests.start(requests)
}

pub fn cancel(rt: &Runtime, request: Slot) -> Result<()> {
    rt.requests.cancel(request.get())
}

pub fn request_free(rt: &Runtime, request: Slot) -> Result<()> {
    request.update(|request| rt.requests.free(request))
}

#[inline(always)]
pub fn wait(rt: &Runtime, request: Slot, status: OutStatus) -> Result<()> {
    request.update(|request| rt.requests.wait(request, status))
}

#[inline(always)]
pub fn test(rt: &Runtime, request: Slot, flag: Out<bool>, status: OutStatus) -> Result<()> {
    flag.fill(|flag| request.update(|request| rt.requests.test(request, flag, status)))
}

pub fn request_get_status(
    rt: &Runtime,
    request: Handle<Request>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<()> {
    flag.fill(|flag| rt.requests.get_status(request, flag, status))
}

pub fn waitall(rt: &Runtime, requests: Slots, statuses: Statuses) -> Result<()> {
    rt.requests.wait_all(requests, statuses)
}

pub fn testall(rt: &Runtime, requests: Slots, flag: Out<bool>, statuses: Statuses) -> Result<()> {
    flag.fill(|flag| rt.requests.test_all(requests, flag, statuses))
}

pub fn request_get_status_all(
    rt: &Runtime,
    requests: &[Handle<Request>],
    flag: Out<bool>,
    statuses: Statuses,
) -> Result<()> {
    flag.fill(|flag| rt.requests.get_status_all(requests, flag, statuses))
}

pub fn waitany(rt: &Runtime, requests: Slots, index: Out<i32>, status: OutStatus) -> Result<()> {
    any(index, |index| rt.requests.wait_any(requests, index, status))
}

pub fn testany(
    rt: &Runtime,
    requests: Slots,
    index: Out<i32>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<()> {
    any(index, |index| flag.fill(|flag| rt.requests.test_any(requests, index, flag, status)))
}

pub fn request_get_status_any(
    rt: &Runtime,
    requests: &[Handle<Request>],
    index: Out<i32>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<()> {
    any(index, |index| flag.fill(|flag| rt.requests.get_status_any(requests, index, flag, status)))
}

pub fn waitsome(
    rt: &Runtime,
    requests: Slots,
    count: Out<i32>,
    indices: OutArray<i32>,
    statuses: Statuses,
) -> Result<()> {
    some(count, indices, |indices| rt.requests.wait_some(requests, indices, statuses))
}

pub fn testsome(
    rt: &Runtime,
    requests: Slots,
    count: Out<i32>,
    indices: OutArray<i32>,
    statuses: Statuses,
) -> Result<()> {
    some(count, indices, |indices| rt.requests.test_some(requests, indices, statuses))
}

pub fn request_get_status_some(
    rt: &Runtime,
    requests: &[Handle<Request>],
    count: Out<i32>,
    indices: OutArray<i32>,
    statuses: Statuses,
) -> Result<()> {
    some(count, indices, |indices| rt.requests.get_status_some(requests, indices, statuses))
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
