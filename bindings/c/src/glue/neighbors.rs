//! Neighbourhood collectives, each in its blocking, nonblocking and persistent form.

use ferry_runtime::Spread::{Even, Mixed, Varying};

use super::collectives::{Datatypes, Numbers};
use super::prelude::*;

pub unsafe fn neighbor_allgather(rt: &Runtime, send: Data, recv: Data, comm: Handle<Comm>) -> Result<()> {
    rt.collective(comm, Collective::NeighborAllgather(send, Even(recv)))
}

pub unsafe fn ineighbor_allgather(
    rt: &Runtime,
    send: Data,
    recv: Data,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::NeighborAllgather(send, Even(recv)))?)
}

pub unsafe fn neighbor_allgather_init(
    rt: &Runtime,
    send: Data,
    recv: Data,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::NeighborAllgather(send, Even(recv)), info)?)
}

pub unsafe fn neighbor_allgatherv(
    rt: &Runtime,
    send: Data,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    comm: Handle<Comm>,
) -> Result<()> {
    let call =
        Collective::NeighborAllgather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type));
    rt.collective(comm, call)
}

pub unsafe fn ineighbor_allgatherv(
    rt: &Runtime,
    send: Data,
    recv: *mut c_void,
    recv_counts: Numbers,
    recv_displs: Numbers,
    recv_type: Handle<Datatype>,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    let call =
        Collective::NeighborAllgather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type));
    request.set(rt.start_collective(comm, call)?)
}

pub unsafe fn neighbor_allgatherv_init(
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
    let call =
        Collective::NeighborAllgather(send, Varying(recv.cast(), &recv_counts, &recv_displs, recv_type));
    request.set(rt.init_collective(comm, call, info)?)
}

pub unsafe fn neighbor_alltoall(rt: &Runtime, send: Data, recv: Data, comm: Handle<Comm>) -> Result<()> {
    rt.collective(comm, Collective::NeighborAlltoall(Even(send), Even(recv)))
}

pub unsafe fn ineighbor_alltoall(
    rt: &Runtime,
    send: Data,
    recv: Data,
    comm: Handle<Comm>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_collective(comm, Collective::NeighborAlltoall(Even(send), Even(recv)))?)
}

pub unsafe fn neighbor_alltoall_init(
    rt: &Runtime,
    send: Data,
    recv: Data,
    comm: Handle<Comm>,
    info: Handle<Info>,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.init_collective(comm, Collective::NeighborAlltoall(Even(send), Even(recv)), info)?)
}

pub unsafe fn neighbor_alltoallv(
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
    rt.collective(comm, Collective::NeighborAlltoall(send, recv))
}

pub unsafe fn ineighbor_alltoallv(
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
    request.set(rt.start_collective(comm, Collective::NeighborAlltoall(send, recv))?)
}

pub unsafe fn neighbor_alltoallv_init(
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
    request.set(rt.init_collective(comm, Collective::NeighborAlltoall(send, recv), info)?)
}

pub unsafe fn neighbor_alltoallw(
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
    rt.collective(comm, Collective::NeighborAlltoall(send, recv))
}

pub unsafe fn ineighbor_alltoallw(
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
    request.set(rt.start_collective(comm, Collective::NeighborAlltoall(send, recv))?)
}

pub unsafe fn neighbor_alltoallw_init(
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
    request.set(rt.init_collective(comm, Collective::NeighborAlltoall(send, recv), info)?)
}
