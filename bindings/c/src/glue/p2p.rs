//! Sends, receives, probes and attached buffers.

use super::prelude::*;

#[inline(always)]
pub unsafe fn send(rt: &Runtime, data: Data, to: Address) -> Result<()> {
    rt.send(Mode::Standard, data, to)
}

pub unsafe fn bsend(rt: &Runtime, data: Data, to: Address) -> Result<()> {
    rt.send(Mode::Buffered, data, to)
}

pub unsafe fn ssend(rt: &Runtime, data: Data, to: Address) -> Result<()> {
    rt.send(Mode::Synchronous, data, to)
}

pub unsafe fn rsend(rt: &Runtime, data: Data, to: Address) -> Result<()> {
    rt.send(Mode::Ready, data, to)
}

#[inline(always)]
pub unsafe fn isend(rt: &Runtime, data: Data, to: Address, request: NewRequest) -> Result<()> {
    request.set(rt.isend(Mode::Standard, data, to)?)
}

pub unsafe fn ibsend(rt: &Runtime, data: Data, to: Address, request: NewRequest) -> Result<()> {
    request.set(rt.isend(Mode::Buffered, data, to)?)
}

pub unsafe fn issend(rt: &Runtime, data: Data, to: Address, request: NewRequest) -> Result<()> {
    request.set(rt.isend(Mode::Synchronous, data, to)?)
}

pub unsafe fn irsend(rt: &Runtime, data: Data, to: Address, request: NewRequest) -> Result<()> {
    request.set(rt.isend(Mode::Ready, data, to)?)
}

pub unsafe fn send_init(rt: &Runtime, data: Data, to: Address, request: NewRequest) -> Result<()> {
    request.set(rt.send_init(Mode::Standard, data, to)?)
}

pub unsafe fn bsend_init(rt: &Runtime, data: Data, to: Address, request: NewRequest) -> Result<()> {
    request.set(rt.send_init(Mode::Buffered, data, to)?)
}

pub unsafe fn ssend_init(rt: &Runtime, data: Data, to: Address, request: NewRequest) -> Result<()> {
    request.set(rt.send_init(Mode::Synchronous, data, to)?)
}

pub unsafe fn rsend_init(rt: &Runtime, data: Data, to: Address, request: NewRequest) -> Result<()> {
    request.set(rt.send_init(Mode::Ready, data, to)?)
}

#[inline(always)]
pub unsafe fn recv(rt: &Runtime, data: Data, from: Address, status: OutStatus) -> Result<()> {
    rt.recv(data, from, status)
}

#[inline(always)]
pub unsafe fn irecv(rt: &Runtime, data: Data, from: Address, request: NewRequest) -> Result<()> {
    request.set(rt.irecv(data, from)?)
}

pub unsafe fn recv_init(rt: &Runtime, data: Data, from: Address, request: NewRequest) -> Result<()> {
    request.set(rt.recv_init(data, from)?)
}

pub unsafe fn sendrecv(
    rt: &Runtime,
    data: Data,
    rank: i32,
    tag: i32,
    into: Data,
    from: Address,
    status: OutStatus,
) -> Result<()> {
    rt.sendrecv((data, Address { rank, tag, ..from }), (Some(into), from), status)
}

pub unsafe fn sendrecv_replace(
    rt: &Runtime,
    data: Data,
    rank: i32,
    tag: i32,
    from: Address,
    status: OutStatus,
) -> Result<()> {
    rt.sendrecv((data, Address { rank, tag, ..from }), (None, from), status)
}

pub unsafe fn isendrecv(
    rt: &Runtime,
    data: Data,
    rank: i32,
    tag: i32,
    into: Data,
    from: Address,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.isendrecv((data, Address { rank, tag, ..from }), (Some(into), from))?)
}

pub unsafe fn isendrecv_replace(
    rt: &Runtime,
    data: Data,
    rank: i32,
    tag: i32,
    from: Address,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.isendrecv((data, Address { rank, tag, ..from }), (None, from))?)
}

pub fn probe(rt: &Runtime, from: Address, status: OutStatus) -> Result<()> {
    rt.probe(from, true, status).map(drop)
}

pub fn iprobe(rt: &Runtime, from: Address, flag: Out<bool>, status: OutStatus) -> Result<()> {
    flag.set(rt.probe(from, false, status)?)
}

pub fn mprobe(rt: &Runtime, from: Address, message: Out<Handle<Message>>, status: OutStatus) -> Result<()> {
    message.set(rt.mprobe(from, true, status)?.unwrap_or_default())
}

pub fn improbe(
    rt: &Runtime,
    from: Address,
    flag: Out<bool>,
    message: Out<Handle<Message>>,
    status: OutStatus,
) -> Result<()> {
    let found = rt.mprobe(from, false, status)?;
    flag.set(found.is_some()).and(message.set(found.unwrap_or_default()))
}

pub unsafe fn mrecv(
    rt: &Runtime,
    data: Data,
    message: InOut<Handle<Message>>,
    status: OutStatus,
) -> Result<()> {
    message.update(|message| rt.mrecv(data, message, status))
}

pub unsafe fn imrecv(
    rt: &Runtime,
    data: Data,
    message: InOut<Handle<Message>>,
    request: NewRequest,
) -> Result<()> {
    request.set(message.update(|message| rt.imrecv(data, message))?)
}

pub fn buffer_attach(rt: &Runtime, buffer: *mut c_void, size: i64) -> Result<()> {
    rt.attach_buffer(None, buffer.cast(), size)
}

pub fn buffer_detach(rt: &Runtime, buffer: Out<Pointer>, size: Out<i64>) -> Result<()> {
    detached(rt.detach_buffer(None)?, buffer, size)
}

pub fn buffer_flush(rt: &Runtime) -> Result<()> {
    rt.flush_buffer(None)
}

pub fn buffer_iflush(rt: &Runtime, request: NewRequest) -> Result<()> {
    request.set(rt.iflush_buffer(None)?)
}

pub fn comm_attach_buffer(rt: &Runtime, comm: Handle<Comm>, buffer: *mut c_void, size: i64) -> Result<()> {
    rt.attach_buffer(Some(comm), buffer.cast(), size)
}

pub fn comm_detach_buffer(
    rt: &Runtime,
    comm: Handle<Comm>,
    buffer: Out<Pointer>,
    size: Out<i64>,
) -> Result<()> {
    detached(rt.detach_buffer(Some(comm))?, buffer, size)
}

pub fn comm_flush_buffer(rt: &Runtime, comm: Handle<Comm>) -> Result<()> {
    rt.flush_buffer(Some(comm))
}

pub fn comm_iflush_buffer(rt: &Runtime, comm: Handle<Comm>, request: NewRequest) -> Result<()> {
    request.set(rt.iflush_buffer(Some(comm))?)
}

/// Reports the buffer that a call has detached.
pub(super) fn detached((start, len): (*mut u8, usize), buffer: Out<Pointer>, size: Out<i64>) -> Result<()> {
    buffer.set(Pointer(start.cast())).and(size.set_or_undefined(len.try_into().ok()))
}
