//! Collectives that move data. Each function serves the blocking, nonblocking and persistent forms.

use ferry_runtime::Collective::{
    Allgather, Alltoall, Barrier, Bcast, Gather, NeighborAllgather, NeighborAlltoall, Scatter,
};
use ferry_runtime::Spread::Even;

use super::prelude::*;

#[doc(alias("MPI_Ibarrier", "MPI_Barrier_init"))]
#[inline(always)]
pub unsafe fn barrier(call: CollectiveCall) -> Result<()> {
    call.run(Barrier)
}

#[doc(alias("MPI_Ibcast", "MPI_Bcast_init"))]
pub unsafe fn bcast(data: Data, root: i32, call: CollectiveCall) -> Result<()> {
    call.run(Bcast(data, root))
}

#[doc(alias("MPI_Igather", "MPI_Gather_init"))]
pub unsafe fn gather(send: Data, recv: Data, root: i32, call: CollectiveCall) -> Result<()> {
    call.run(Gather(send, Even(recv), root))
}

#[doc(alias("MPI_Igatherv", "MPI_Gatherv_init"))]
pub unsafe fn gatherv(send: Data, recv: Varying, root: i32, call: CollectiveCall) -> Result<()> {
    call.run(Gather(send, recv.spread(), root))
}

#[doc(alias("MPI_Iscatter", "MPI_Scatter_init"))]
pub unsafe fn scatter(send: Data, recv: Data, root: i32, call: CollectiveCall) -> Result<()> {
    call.run(Scatter(Even(send), recv, root))
}

#[doc(alias("MPI_Iscatterv", "MPI_Scatterv_init"))]
pub unsafe fn scatterv(send: Varying, recv: Data, root: i32, call: CollectiveCall) -> Result<()> {
    call.run(Scatter(send.spread(), recv, root))
}

#[doc(alias("MPI_Iallgather", "MPI_Allgather_init"))]
pub unsafe fn allgather(send: Data, recv: Data, call: CollectiveCall) -> Result<()> {
    call.run(Allgather(send, Even(recv)))
}

#[doc(alias("MPI_Iallgatherv", "MPI_Allgatherv_init"))]
pub unsafe fn allgatherv(send: Data, recv: Varying, call: CollectiveCall) -> Result<()> {
    call.run(Allgather(send, recv.spread()))
}

#[doc(alias("MPI_Ialltoall", "MPI_Alltoall_init"))]
pub unsafe fn alltoall(send: Data, recv: Data, call: CollectiveCall) -> Result<()> {
    call.run(Alltoall(Even(send), Even(recv)))
}

#[doc(alias("MPI_Ialltoallv", "MPI_Alltoallv_init"))]
pub unsafe fn alltoallv(send: Varying, recv: Varying, call: CollectiveCall) -> Result<()> {
    call.run(Alltoall(send.spread(), recv.spread()))
}

#[doc(alias("MPI_Ialltoallw", "MPI_Alltoallw_init"))]
pub unsafe fn alltoallw(send: Mixed, recv: Mixed, call: CollectiveCall) -> Result<()> {
    call.run(Alltoall(send.spread(), recv.spread()))
}

#[doc(alias("MPI_Ineighbor_allgather", "MPI_Neighbor_allgather_init"))]
pub unsafe fn neighbor_allgather(send: Data, recv: Data, call: CollectiveCall) -> Result<()> {
    call.run(NeighborAllgather(send, Even(recv)))
}

#[doc(alias("MPI_Ineighbor_allgatherv", "MPI_Neighbor_allgatherv_init"))]
pub unsafe fn neighbor_allgatherv(send: Data, recv: Varying, call: CollectiveCall) -> Result<()> {
    call.run(NeighborAllgather(send, recv.spread()))
}

#[doc(alias("MPI_Ineighbor_alltoall", "MPI_Neighbor_alltoall_init"))]
pub unsafe fn neighbor_alltoall(send: Data, recv: Data, call: CollectiveCall) -> Result<()> {
    call.run(NeighborAlltoall(Even(send), Even(recv)))
}

#[doc(alias("MPI_Ineighbor_alltoallv", "MPI_Neighbor_alltoallv_init"))]
pub unsafe fn neighbor_alltoallv(send: Varying, recv: Varying, call: CollectiveCall) -> Result<()> {
    call.run(NeighborAlltoall(send.spread(), recv.spread()))
}

#[doc(alias("MPI_Ineighbor_alltoallw", "MPI_Neighbor_alltoallw_init"))]
pub unsafe fn neighbor_alltoallw(send: Mixed, recv: Mixed, call: CollectiveCall) -> Result<()> {
    call.run(NeighborAlltoall(send.spread(), recv.spread()))
}

impl CollectiveCall<'_> {
    #[inline(always)]
    pub(super) unsafe fn run(self, collective: Collective) -> Result<()> {
        let (collectives, comm) = (self.rt.collectives, self.rt.comms.get(self.comm)?);
        match self.end {
            Completion::None | Completion::Status(_) => collectives.run(&comm, collective),
            Completion::Request(request) => request.set(collectives.start(&comm, collective)?),
            Completion::Persistent(info, request) => {
                Info::hints(info)?;
                request.set(collectives.init(&comm, collective)?)
            }
        }
    }
}
