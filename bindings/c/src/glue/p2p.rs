//! Sends, receives, probes and attached buffers.

use super::prelude::*;

#[inline(always)]
pub unsafe fn send_at_once(data: Data, to: Address, comm: Handle<Comm>) -> Result<bool> {
    Ok(ferry_runtime::send_at_once(data, to, comm))
}

#[doc(alias("MPI_Bsend", "MPI_Ssend", "MPI_Rsend"))]
#[inline(always)]
pub unsafe fn send(mode: Mode, data: Data, to: Address, comm: &Rc<Comm>) -> Result<()> {
    comm.send(mode, data, to)
}

#[inline(always)]
pub unsafe fn isend_at_once(
    data: Data,
    to: Address,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<bool> {
    Ok(ferry_runtime::send_at_once(data, to, comm) && request.set(Request::FINISHED).is_ok())
}

#[doc(alias("MPI_Ibsend", "MPI_Issend", "MPI_Irsend"))]
#[inline(always)]
pub unsafe fn isend(mode: Mode, data: Data, to: Address, comm: &Rc<Comm>, request: NewRequest) -> Result<()> {
    request.set(comm.isend(mode, data, to)?)
}

#[doc(alias("MPI_Bsend_init", "MPI_Ssend_init", "MPI_Rsend_init"))]
pub unsafe fn send_init(
    mode: Mode,
    data: Data,
    to: Address,
    comm: &Rc<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(comm.send_init(mode, data, to)?)
}

#[inline(always)]
pub unsafe fn recv(
    rt: &Runtime,
    data: Data,
    from: Address,
    comm: Handle<Comm>,
    status: OutStatus,
) -> Result<()> {
    rt.comms.recv(data, from, comm, status)
}

#[inline(always)]
pub unsafe fn irecv(
    rt: &Runtime,
    data: Data,
    from: Address,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.comms.irecv(data, from, comm)?)
}

pub unsafe fn recv_init(data: Data, from: Address, comm: &Rc<Comm>, request: NewRequest) -> Result<()> {
    request.set(comm.recv_init(data, from)?)
}

#[inline(always)]
pub unsafe fn sendrecv(
    rt: &Runtime,
    data: Data,
    to: Address,
    into: Data,
    from: Address,
    comm: Handle<Comm>,
    status: OutStatus,
) -> Result<()> {
    rt.comms.sendrecv((data, to), (into, from), comm, status)
}

pub unsafe fn sendrecv_replace(
    data: Data,
    to: Address,
    from: Address,
    comm: &Rc<Comm>,
    status: OutStatus,
) -> Result<()> {
    comm.sendrecv((data, to), (None, from), status)
}

pub unsafe fn isendrecv(
    data: Data,
    to: Address,
    into: Data,
    from: Address,
    comm: &Rc<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(comm.isendrecv((data, to), (Some(into), from))?)
}

pub unsafe fn isendrecv_replace(
    data: Data,
    to: Address,
    from: Address,
    comm: &Rc<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(comm.isendrecv((data, to), (None, from))?)
}

#[inline(always)]
pub fn probe(from: Address, comm: &Rc<Comm>, status: OutStatus) -> Result<()> {
    comm.probe(from, true, status).map(drop)
}

#[inline(always)]
pub fn iprobe(from: Address, comm: &Rc<Comm>, flag: Out<bool>, status: OutStatus) -> Result<()> {
    flag.set(comm.probe(from, false, status)?)
}

pub fn mprobe(
    rt: &Runtime,
    from: Address,
    comm: &Rc<Comm>,
    message: Out<Handle<Message>>,
    status: OutStatus,
) -> Result<()> {
    message.set(rt.messages.probe(comm, from, true, status)?.unwrap_or_default())
}

pub fn improbe(
    rt: &Runtime,
    from: Address,
    comm: &Rc<Comm>,
    flag: Out<bool>,
    message: Out<Handle<Message>>,
    status: OutStatus,
) -> Result<()> {
    let found = rt.messages.probe(comm, from, false, status)?;
    flag.set(found.is_some()).and(message.set(found.unwrap_or_default()))
}

pub unsafe fn mrecv(
    rt: &Runtime,
    data: Data,
    message: InOut<Handle<Message>>,
    status: OutStatus,
) -> Result<()> {
    message.update(|message| rt.messages.recv(data, message, status))
}

pub unsafe fn imrecv(
    rt: &Runtime,
    data: Data,
    message: InOut<Handle<Message>>,
    request: NewRequest,
) -> Result<()> {
    request.set(message.update(|message| rt.messages.irecv(data, message))?)
}

pub fn buffer_attach(rt: &Runtime, buffer: *mut u8, size: i64) -> Result<()> {
    rt.comms.attachment.attach(buffer, size)
}

pub fn buffer_detach(rt: &Runtime, buffer: Out<Pointer>, size: Out<i64>) -> Result<()> {
    detach(&rt.comms.attachment, buffer, size)
}

pub fn buffer_flush(rt: &Runtime) -> Result<()> {
    rt.comms.attachment.flush();
    Ok(())
}

pub fn buffer_iflush(rt: &Runtime, request: NewRequest) -> Result<()> {
    request.set(rt.comms.attachment.iflush()?)
}

pub fn comm_attach_buffer(comm: &Comm, buffer: *mut u8, size: i64) -> Result<()> {
    comm.attachment.attach(buffer, size)
}

pub fn comm_detach_buffer(comm: &Comm, buffer: Out<Pointer>, size: Out<i64>) -> Result<()> {
    detach(&comm.attachment, buffer, size)
}

pub fn comm_flush_buffer(comm: &Comm) -> Result<()> {
    comm.attachment.flush();
    Ok(())
}

pub fn comm_iflush_buffer(comm: &Comm, request: NewRequest) -> Result<()> {
    request.set(comm.attachment.iflush()?)
}

pub fn session_attach_buffer(session: &Session, buffer: *mut u8, size: i64) -> Result<()> {
    session.attachment.attach(buffer, size)
}

pub fn session_detach_buffer(session: &Session, buffer: Out<Pointer>, size: Out<i64>) -> Result<()> {
    detach(&session.attachment, buffer, size)
}

pub fn session_flush_buffer(session: &Session) -> Result<()> {
    session.attachment.flush();
    Ok(())
}

pub fn session_iflush_buffer(session: &Session, request: NewRequest) -> Result<()> {
    request.set(session.attachment.iflush()?)
}

fn detach(attachment: &Attachment, buffer: Out<Pointer>, size: Out<i64>) -> Result<()> {
    let (start, len) = attachment.detach();
    buffer.set(Pointer(start.cast())).and(size.set_or_undefined(len.try_into().ok()))
}
