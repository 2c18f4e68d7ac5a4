//! Start-up and shutdown.

use super::prelude::*;

type Arguments = *mut *mut *mut c_char;

pub fn init(rt: &Runtime, _argc: *mut i32, _argv: Arguments) -> Result<()> {
    rt.init(ThreadLevel::Single).map(drop)
}

pub fn init_thread(rt: &Runtime, _: *mut i32, _: Arguments, required: i32, provided: Out<i32>) -> Result<()> {
    provided.set(rt.init(ThreadLevel::from_raw(required)?)? as i32)
}

pub fn finalize(rt: &Runtime) -> Result<()> {
    rt.finalize()
}

pub fn abort(rt: &Runtime, comm: Handle<Comm>, code: i32) -> Result<()> {
    rt.abort_members(comm, code)
}

pub fn initialized(flag: Out<bool>) -> Result<()> {
    flag.set(is_initialized())
}

pub fn finalized(flag: Out<bool>) -> Result<()> {
    flag.set(is_finalized())
}

pub fn query_thread(provided: Out<i32>) -> Result<()> {
    provided.set(ferry_runtime::query_thread()? as i32)
}

pub fn is_thread_main(flag: Out<bool>) -> Result<()> {
    flag.set(ferry_runtime::is_thread_main()?)
}

pub fn comm_rank(comm: &Comm, rank: Out<i32>) -> Result<()> {
    rank.set(comm.rank())
}

pub fn comm_size(comm: &Comm, size: Out<i32>) -> Result<()> {
    size.set(comm.size())
}
