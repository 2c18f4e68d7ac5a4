//! Sessions.

use super::prelude::*;

pub fn session_init(
    rt: &Runtime,
    info: &Info,
    handler: Handle<Errhandler>,
    new: Out<Handle<Session>>,
) -> Result<()> {
    new.set(rt.session_init(info, handler)?)
}

pub fn session_finalize(rt: &Runtime, session: InOut<Handle<Session>>) -> Result<()> {
    session.free(|session| rt.session_finalize(session))
}

pub fn session_get_info(session: &Session, info: Out<Handle<Info>>) -> Result<()> {
    info.set(session.info().into_handle()?)
}

pub fn session_get_num_psets(session: &Session, _: &Info, count: Out<i32>) -> Result<()> {
    count.set(session.set_count())
}

pub unsafe fn session_get_nth_pset(
    session: &Session,
    _: &Info,
    n: i32,
    room: InOut<i32>,
    name: StringStart,
) -> Result<()> {
    name.set(session.set_name(n)?, &room)
}

pub fn session_get_pset_info(session: &Rc<Session>, set: &CStr, info: Out<Handle<Info>>) -> Result<()> {
    info.set(Group::of_session(session, set.to_bytes())?.pset_info().into_handle()?)
}

pub fn group_from_session_pset(
    rt: &Runtime,
    session: &Rc<Session>,
    set: &CStr,
    group: Out<Handle<Group>>,
) -> Result<()> {
    group.set(rt.groups.add(Group::of_session(session, set.to_bytes())?)?)
}
