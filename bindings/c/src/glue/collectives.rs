//! Collectives that move data, each in its blocking, nonblocking and persistent form.

use ferry_runtime::Spread::{Even, Mixed, Varying};

use super::prelude::*;

pub(super) type Numbers = ArrayStart<i64>;
pub(super) type Datatypes = ArrayStart<Handle<Datatype>>;

impl<V: Value> Column<V> for ArrayStart<V> {
    unsafe fn read(&self, len: usize) -> Result<Vec<V>> {
        ArrayStart::read(*self, len)
    }
}

#[inline(always)]
pub unsafe fn barrier(rt: &Runtime, comm: Handle<Comm>) -> Result<()> {
    rt.collective(comm, Collective::Barrier)
}

pub unsafe fn ibarrier(rt: &Runtime, comm: Handle<Comm>, request: NewRequest) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::Barrier)?)
}

pub unsafe fn barrier_init(
    rt: &Runtime,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::Barrier, info)?)
}

pub unsafe fn bcast(rt: &Runtime, data: Data, root: i32, comm: Handle<Comm>) -> Result<()> {
    rt.collective(comm, Collective::Bcast(data, root))
}

pub unsafe fn ibcast(
    rt: &Runtime,
    data: Data,
    root: i32,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::Bcast(data, root))?)
}

pub unsafe fn bcast_init(
    rt: &Runtime,
    data: Data,
    root: i32,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::Bcast(data, root), info)?)
}

pub unsafe fn gather(rt: &Runtime, send: Data, recv: Data, root: i32, comm: Handle<Comm>) -> Result<()> {
    rt.collective(comm, Collective::Gather(send, Even(recv), root))
}

pub unsafe fn igather(
    rt: &Runtime,
    send: Data,
    recv: Data,
    root: i32,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::Gather(send, Even(recv), root))?)
}

pub unsafe fn gather_init(
    rt: &Runtime,
    send: Data,
    recv: Data,
    root: i32,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::Gather(send, Even(recv), root), info)?)
}

pub unsafe fn gatherv(
    rt: &Runtime,
    send: Data,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    root: i32,
    comm: Handle<Comm>,
) -> Result<()> {
    let call = Collective::Gather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type), root);
    rt.collective(comm, call)
}

pub unsafe fn igatherv(
    rt: &Runtime,
    send: Data,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    root: i32,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Gather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type), root);
    request.set(rt.start_collective(comm, call)?)
}

pub unsafe fn gatherv_init(
    rt: &Runtime,
    send: Data,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    root: i32,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Gather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type), root);
    request.set(rt.init_collective(comm, call, info)?)
}

pub unsafe fn scatter(rt: &Runtime, send: Data, recv: Data, root: i32, comm: Handle<Comm>) -> Result<()> {
    rt.collective(comm, Collective::Scatter(Even(send), recv, root))
}

pub unsafe fn iscatter(
    rt: &Runtime,
    send: Data,
    recv: Data,
    root: i32,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::Scatter(Even(send), recv, root))?)
}

pub unsafe fn scatter_init(
    rt: &Runtime,
    send: Data,
    recv: Data,
    root: i32,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::Scatter(Even(send), recv, root), info)?)
}

pub unsafe fn scatterv(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_type: Handle<Datatype>,
    recv: Data,
    root: i32,
    comm: Handle<Comm>,
) -> Result<()> {
    let call = Collective::Scatter(Varying(send.cast(), &send_counts, &send_displs, send_type), recv, root);
    rt.collective(comm, call)
}

pub unsafe fn iscatterv(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_type: Handle<Datatype>,
    recv: Data,
    root: i32,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Scatter(Varying(send.cast(), &send_counts, &send_displs, send_type), recv, root);
    request.set(rt.start_collective(comm, call)?)
}

pub unsafe fn scatterv_init(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_type: Handle<Datatype>,
    recv: Data,
    root: i32,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Scatter(Varying(send.cast(), &send_counts, &send_displs, send_type), recv, root);
    request.set(rt.init_collective(comm, call, info)?)
}

pub unsafe fn allgather(rt: &Runtime, send: Data, recv: Data, comm: Handle<Comm>) -> Result<()> {
    rt.collective(comm, Collective::Allgather(send, Even(recv)))
}

pub unsafe fn iallgather(
    rt: &Runtime,
    send: Data,
    recv: Data,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::Allgather(send, Even(recv)))?)
}

pub unsafe fn allgather_init(
    rt: &Runtime,
    send: Data,
    recv: Data,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::Allgather(send, Even(recv)), info)?)
}

pub unsafe fn allgatherv(
    rt: &Runtime,
    send: Data,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    comm: Handle<Comm>,
) -> Result<()> {
    let call = Collective::Allgather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type));
    rt.collective(comm, call)
}

pub unsafe fn iallgatherv(
    rt: &Runtime,
    send: Data,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Allgather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type));
    request.set(rt.start_collective(comm, call)?)
}

pub unsafe fn allgatherv_init(
    rt: &Runtime,
    send: Data,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let call = Collective::Allgather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type));
    request.set(rt.init_collective(comm, call, info)?)
}

pub unsafe fn alltoall(rt: &Runtime, send: Data, recv: Data, comm: Handle<Comm>) -> Result<()> {
    rt.collective(comm, Collective::Alltoall(Even(send), Even(recv)))
}

pub unsafe fn ialltoall(
    rt: &Runtime,
    send: Data,
    recv: Data,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::Alltoall(Even(send), Even(recv)))?)
}

pub unsafe fn alltoall_init(
    rt: &Runtime,
    send: Data,
    recv: Data,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::Alltoall(Even(send), Even(recv)), info)?)
}

pub unsafe fn alltoallv(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_type: Handle<Datatype>,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    comm: Handle<Comm>,
) -> Result<()> {
    let send = Varying(send.cast(), &send_counts, &send_displs, send_type);
    let recv = Varying(recv.cast(), &recv_counts, &recv_displs, recv_type);
    rt.collective(comm, Collective::Alltoall(send, recv))
}

pub unsafe fn ialltoallv(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_type: Handle<Datatype>,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let send = Varying(send.cast(), &send_counts, &send_displs, send_type);
    let recv = Varying(recv.cast(), &recv_counts, &recv_displs, recv_type);
    request.set(rt.start_collective(comm, Collective::Alltoall(send, recv))?)
}

pub unsafe fn alltoallv_init(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_type: Handle<Datatype>,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let send = Varying(send.cast(), &send_counts, &send_displs, send_type);
    let recv = Varying(recv.cast(), &recv_counts, &recv_displs, recv_type);
    request.set(rt.init_collective(comm, Collective::Alltoall(send, recv), info)?)
}

pub unsafe fn alltoallw(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_types: Datatypes,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_types: Datatypes,
    comm: Handle<Comm>,
) -> Result<()> {
    let send = Mixed(send.cast(), &send_counts, &send_displs, &send_types);
    let recv = Mixed(recv.cast(), &recv_counts, &recv_displs, &recv_types);
    rt.collective(comm, Collective::Alltoall(send, recv))
}

pub unsafe fn ialltoallw(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_types: Datatypes,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_types: Datatypes,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let send = Mixed(send.cast(), &send_counts, &send_displs, &send_types);
    let recv = Mixed(recv.cast(), &recv_counts, &recv_displs, &recv_types);
    request.set(rt.start_collective(comm, Collective::Alltoall(send, recv))?)
}

pub unsafe fn alltoallw_init(
    rt: &Runtime,
    send: *const c_void,
    send_counts: Numbers,
    send_displs: Numbers,
    send_types: Datatypes,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_types: Datatypes,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    let send = Mixed(send.cast(), &send_counts, &send_displs, &send_types);
    let recv = Mixed(recv.cast(), &recv_counts, &recv_displs, &recv_types);
    request.set(rt.init_collective(comm, Collective::Alltoall(send, recv), info)?)
}
