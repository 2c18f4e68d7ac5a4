//! Sessions.

use super::errors::error_callback;
use super::p2p::detached;
use super::prelude::*;

pub fn session_init(
    rt: &Runtime,
    info: Handle<Info>,
    handler: Handle<Errhandler>,
    new: Out<Handle<Session>>,
) -> Result<()> {
    new.set(rt.session_init(info, handler)?)
}

pub fn session_finalize(rt: &Runtime, session: InOut<Handle<Session>>) -> Result<()> {
    rt.session_finalize(session.get())?;
    session.set(Handle::NULL)
}

pub fn session_get_info(rt: &Runtime, session: Handle<Session>, info: Out<Handle<Info>>) -> Result<()> {
    info.set(rt.session(session)?.info().into_handle()?)
}

pub fn session_get_num_psets(
    rt: &Runtime,
    session: Handle<Session>,
    info: Handle<Info>,
    count: Out<i32>,
) -> Result<()> {
    Info::hints(info)?;
    count.set(rt.session(session)?.set_count())
}

pub unsafe fn session_get_nth_pset(
    rt: &Runtime,
    session: Handle<Session>,
    info: Handle<Info>,
    n: i32,
    room: InOut<i32>,
    name: StringStart,
) -> Result<()> {
    Info::hints(info)?;
    name.set(rt.session(session)?.set_name(n)?, &room)
}

pub fn session_get_pset_info(
    rt: &Runtime,
    session: Handle<Session>,
    set: &CStr,
    info: Out<Handle<Info>>,
) -> Result<()> {
    info.set(rt.process_set_info(session, set.to_bytes())?.into_handle()?)
}

pub fn group_from_session_pset(
    rt: &Runtime,
    session: Handle<Session>,
    set: &CStr,
    group: Out<Handle<Group>>,
) -> Result<()> {
    group.set(rt.group_from_session(session, set.to_bytes())?)
}

pub unsafe fn session_create_errhandler(
    rt: &Runtime,
    function: Function,
    out: Out<Handle<Errhandler>>,
) -> Result<()> {
    out.set(rt.create_errhandler(HandlerKind::Session, error_callback(function)?)?)
}

pub fn session_set_errhandler(
    rt: &Runtime,
    session: Handle<Session>,
    handler: Handle<Errhandler>,
) -> Result<()> {
    rt.session_set_errhandler(session, handler)
}

pub fn session_get_errhandler(
    rt: &Runtime,
    session: Handle<Session>,
    out: Out<Handle<Errhandler>>,
) -> Result<()> {
    out.set(rt.session_get_errhandler(session)?)
}

pub fn session_call_errhandler(rt: &Runtime, session: Handle<Session>, code: i32) -> Result<()> {
    rt.session_call_errhandler(session, code)
}

pub fn session_attach_buffer(
    rt: &Runtime,
    session: Handle<Session>,
    buffer: *mut c_void,
    size: i64,
) -> Result<()> {
    rt.session(session)?.attach_buffer(buffer.cast(), size)
}

pub fn session_detach_buffer(
    rt: &Runtime,
    session: Handle<Session>,
    buffer: Out<Pointer>,
    size: Out<i64>,
) -> Result<()> {
    detached(rt.session(session)?.detach_buffer(rt), buffer, size)
}

pub fn session_flush_buffer(rt: &Runtime, session: Handle<Session>) -> Result<()> {
    rt.session(session).map(|session| session.flush_buffer(rt))
}

pub fn session_iflush_buffer(rt: &Runtime, session: Handle<Session>, request: NewRequest) -> Result<()> {
    request.set(rt.session(session)?.iflush_buffer(rt)?)
}
