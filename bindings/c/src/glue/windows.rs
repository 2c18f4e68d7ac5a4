//! Windows: making them, what they hold, and their epochs.

use super::attributes::{create, found, free};
use super::errors::error_callback;
use super::prelude::*;

type Window = Handle<Win>;

pub unsafe fn win_create(
    rt: &Runtime,
    base: *mut c_void,
    size: isize,
    unit: i64,
    info: Handle<Info>,
    comm: Handle<Comm>,
    win: Out<Window>,
) -> Result<()> {
    win.set(rt.win_create(base.cast(), size, unit, &Info::hints(info)?, comm)?)
}

pub fn win_allocate(
    rt: &Runtime,
    size: isize,
    unit: i64,
    info: Handle<Info>,
    comm: Handle<Comm>,
    base: Out<Pointer>,
    win: Out<Window>,
) -> Result<()> {
    let (handle, memory) = rt.win_allocate(false, size, unit, &Info::hints(info)?, comm)?;
    base.set(Pointer(memory.cast())).and(win.set(handle))
}

pub fn win_allocate_shared(
    rt: &Runtime,
    size: isize,
    unit: i64,
    info: Handle<Info>,
    comm: Handle<Comm>,
    base: Out<Pointer>,
    win: Out<Window>,
) -> Result<()> {
    let (handle, memory) = rt.win_allocate(true, size, unit, &Info::hints(info)?, comm)?;
    base.set(Pointer(memory.cast())).and(win.set(handle))
}

pub fn win_create_dynamic(
    rt: &Runtime,
    info: Handle<Info>,
    comm: Handle<Comm>,
    win: Out<Window>,
) -> Result<()> {
    win.set(rt.win_create_dynamic(&Info::hints(info)?, comm)?)
}

pub fn win_free(rt: &Runtime, win: InOut<Window>) -> Result<()> {
    rt.free_win(win.get())?;
    win.set(Handle::NULL)
}

pub fn win_attach(rt: &Runtime, win: Window, base: *mut c_void, size: isize) -> Result<()> {
    rt.win(win)?.attach(base.cast(), size)
}

pub fn win_detach(rt: &Runtime, win: Window, base: *const c_void) -> Result<()> {
    rt.win(win)?.detach(base.cast())
}

pub fn win_shared_query(
    rt: &Runtime,
    win: Window,
    rank: i32,
    size: Out<i64>,
    unit: Out<i64>,
    base: Out<Pointer>,
) -> Result<()> {
    let (bytes, step, memory) = rt.win(win)?.shared_query(rank)?;
    size.set(bytes as i64).and(unit.set(step as i64)).and(base.set(Pointer(memory.cast())))
}

pub fn win_get_group(rt: &Runtime, win: Window, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.add_group(rt.win(win)?.group().clone())?)
}

pub fn win_set_info(rt: &Runtime, win: Window, info: Handle<Info>) -> Result<()> {
    rt.win(win)?.set_info(&Info::hints(info)?)
}

pub fn win_get_info(rt: &Runtime, win: Window, info: Out<Handle<Info>>) -> Result<()> {
    info.set(rt.win(win)?.info().into_handle()?)
}

pub fn win_set_name(rt: &Runtime, win: Window, name: &CStr) -> Result<()> {
    rt.win(win).map(|win| win.set_name(name.to_bytes()))
}

pub fn win_get_name(rt: &Runtime, win: Window, name: OutString, len: Out<i32>) -> Result<()> {
    len.set(name.set(rt.win_name(win)?))
}

pub unsafe fn win_create_keyval(
    rt: &Runtime,
    copy: Function,
    delete: Function,
    key: Out<i32>,
    state: *mut c_void,
) -> Result<()> {
    key.set(create::<Win>(rt, copy, delete, state)?)
}

pub fn win_free_keyval(rt: &Runtime, key: InOut<i32>) -> Result<()> {
    free::<Win>(rt, key)
}

pub fn win_set_attr(rt: &Runtime, win: Window, key: i32, value: *mut c_void) -> Result<()> {
    rt.set_attribute(win, key, value.into())
}

pub fn win_get_attr(rt: &Runtime, win: Window, key: i32, value: Out<Pointer>, flag: Out<bool>) -> Result<()> {
    found(rt.attribute(win, key)?, value, flag)
}

pub fn win_delete_attr(rt: &Runtime, win: Window, key: i32) -> Result<()> {
    rt.delete_attribute(win, key)
}

pub unsafe fn win_create_errhandler(
    rt: &Runtime,
    function: Function,
    out: Out<Handle<Errhandler>>,
) -> Result<()> {
    out.set(rt.create_errhandler(HandlerKind::Win, error_callback(function)?)?)
}

pub fn win_set_errhandler(rt: &Runtime, win: Window, handler: Handle<Errhandler>) -> Result<()> {
    rt.win_set_errhandler(win, handler)
}

pub fn win_get_errhandler(rt: &Runtime, win: Window, out: Out<Handle<Errhandler>>) -> Result<()> {
    out.set(rt.win_get_errhandler(win)?)
}

pub fn win_call_errhandler(rt: &Runtime, win: Window, code: i32) -> Result<()> {
    rt.win_call_errhandler(win, code)
}

pub fn win_fence(rt: &Runtime, assertions: i32, win: Window) -> Result<()> {
    rt.win(win)?.fence(rt, assertions)
}

pub fn win_post(rt: &Runtime, group: Handle<Group>, assertions: i32, win: Window) -> Result<()> {
    rt.win(win)?.post(rt, &*rt.group(group)?, assertions)
}

pub fn win_start(rt: &Runtime, group: Handle<Group>, assertions: i32, win: Window) -> Result<()> {
    rt.win(win)?.start(rt, &*rt.group(group)?, assertions)
}

pub fn win_complete(rt: &Runtime, win: Window) -> Result<()> {
    rt.win(win)?.complete(rt)
}

pub fn win_wait(rt: &Runtime, win: Window) -> Result<()> {
    rt.win(win)?.wait(rt, true).map(drop)
}

pub fn win_test(rt: &Runtime, win: Window, flag: Out<bool>) -> Result<()> {
    flag.set(rt.win(win)?.wait(rt, false)?)
}

pub fn win_lock(rt: &Runtime, lock_type: i32, rank: i32, assertions: i32, win: Window) -> Result<()> {
    rt.win(win)?.lock(rt, lock_type, rank, assertions)
}

pub fn win_unlock(rt: &Runtime, rank: i32, win: Window) -> Result<()> {
    rt.win(win)?.unlock(rt, rank)
}

pub fn win_lock_all(rt: &Runtime, assertions: i32, win: Window) -> Result<()> {
    rt.win(win)?.lock_all(rt, assertions)
}

pub fn win_unlock_all(rt: &Runtime, win: Window) -> Result<()> {
    rt.win(win)?.unlock_all(rt)
}

#[inline(always)]
pub fn win_flush(rt: &Runtime, rank: i32, win: Window) -> Result<()> {
    rt.flush_win(win, rank, true)
}

pub fn win_flush_all(rt: &Runtime, win: Window) -> Result<()> {
    rt.win(win)?.flush(rt, None, true)
}

#[inline(always)]
pub fn win_flush_local(rt: &Runtime, rank: i32, win: Window) -> Result<()> {
    rt.flush_win(win, rank, false)
}

pub fn win_flush_local_all(rt: &Runtime, win: Window) -> Result<()> {
    rt.win(win)?.flush(rt, None, false)
}

pub fn win_sync(rt: &Runtime, win: Window) -> Result<()> {
    rt.win(win).map(|win| win.sync(rt))
}
