//! Windows: making them, what they hold, and their epochs.

use super::prelude::*;

type Window = Handle<Win>;

pub unsafe fn win_create(
    rt: &Runtime,
    base: *mut u8,
    size: isize,
    unit: i64,
    info: &Info,
    comm: &Comm,
    win: Out<Window>,
) -> Result<()> {
    win.set(rt.windows.create(base, size, unit, info, comm)?)
}

pub fn win_allocate(
    rt: &Runtime,
    size: isize,
    unit: i64,
    info: &Info,
    comm: &Comm,
    base: Out<Pointer>,
    win: Out<Window>,
) -> Result<()> {
    let (handle, memory) = rt.windows.allocate(false, size, unit, info, comm)?;
    base.set(Pointer(memory.cast())).and(win.set(handle))
}

pub fn win_allocate_shared(
    rt: &Runtime,
    size: isize,
    unit: i64,
    info: &Info,
    comm: &Comm,
    base: Out<Pointer>,
    win: Out<Window>,
) -> Result<()> {
    let (handle, memory) = rt.windows.allocate(true, size, unit, info, comm)?;
    base.set(Pointer(memory.cast())).and(win.set(handle))
}

pub fn win_create_dynamic(rt: &Runtime, info: &Info, comm: &Comm, win: Out<Window>) -> Result<()> {
    win.set(rt.windows.create_dynamic(info, comm)?)
}

pub fn win_free(rt: &Runtime, win: InOut<Window>) -> Result<()> {
    win.free(|win| rt.windows.free(win))
}

pub fn win_attach(win: &Win, base: *mut u8, size: isize) -> Result<()> {
    win.attach(base, size)
}

pub fn win_detach(win: &Win, base: *const u8) -> Result<()> {
    win.detach(base)
}

pub fn win_shared_query(
    win: &Win,
    rank: i32,
    size: Out<i64>,
    unit: Out<i64>,
    base: Out<Pointer>,
) -> Result<()> {
    let (bytes, step, memory) = win.shared_query(rank)?;
    size.set(bytes as i64).and(unit.set(step as i64)).and(base.set(Pointer(memory.cast())))
}

pub fn win_get_group(rt: &Runtime, win: &Win, group: Out<Handle<Group>>) -> Result<()> {
    group.set(rt.groups.add(win.group().clone())?)
}

pub fn win_set_info(win: &Win, info: &Info) -> Result<()> {
    win.set_info(info)
}

pub fn win_get_info(win: &Win, info: Out<Handle<Info>>) -> Result<()> {
    info.set(win.info().into_handle()?)
}

pub fn win_fence(assertions: i32, win: &Win) -> Result<()> {
    win.fence(assertions)
}

pub fn win_post(group: &Group, assertions: i32, win: &Win) -> Result<()> {
    win.post(group, assertions)
}

pub fn win_start(group: &Group, assertions: i32, win: &Win) -> Result<()> {
    win.start(group, assertions)
}

pub fn win_complete(win: &Win) -> Result<()> {
    win.complete()
}

pub fn win_wait(win: &Win) -> Result<()> {
    win.wait(true).map(drop)
}

pub fn win_test(win: &Win, flag: Out<bool>) -> Result<()> {
    flag.set(win.wait(false)?)
}

#[inline(always)]
pub fn win_lock(lock_type: i32, rank: i32, assertions: i32, win: &Win) -> Result<()> {
    win.lock(LockType::from_raw(lock_type)?, rank, assertions)
}

#[inline(always)]
pub fn win_unlock(rank: i32, win: &Win) -> Result<()> {
    win.unlock(rank)
}

pub fn win_lock_all(assertions: i32, win: &Win) -> Result<()> {
    win.lock_all(assertions)
}

pub fn win_unlock_all(win: &Win) -> Result<()> {
    win.unlock_all()
}

#[inline(always)]
pub fn win_flush(rt: &Runtime, rank: i32, win: Handle<Win>) -> Result<()> {
    rt.windows.flush(win, rank, true)
}

pub fn win_flush_all(win: &Win) -> Result<()> {
    win.flush(None, true)
}

#[inline(always)]
pub fn win_flush_local(rt: &Runtime, rank: i32, win: Handle<Win>) -> Result<()> {
    rt.windows.flush(win, rank, false)
}

pub fn win_flush_local_all(win: &Win) -> Result<()> {
    win.flush(None, false)
}

pub fn win_sync(win: &Win) -> Result<()> {
    win.sync()
}
