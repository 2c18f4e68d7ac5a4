"""Exchanges and reduces CuPy and PyTorch arrays through mpi4py, on two ranks. MPI starts before either is imported."""

import importlib

from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank
assert "Ferry" in MPI.Get_library_version()
world.Sendrecv_replace(bytearray(8), other, source=other)
cupy, torch = importlib.import_module("cupy"), importlib.import_module("torch")

for count in (1, 5000, 1 << 22):
    mine = cupy.arange(count, dtype="f8") + world.rank
    theirs = torch.zeros(count, dtype=torch.float64, device="cuda")
    torch.cuda.synchronize()
    world.Sendrecv(mine, other, recvbuf=theirs, source=other)
    assert torch.equal(theirs.cpu(), torch.arange(count, dtype=torch.float64) + other)
    world.Sendrecv(theirs, other, recvbuf=mine, source=other)
    world.Allreduce(MPI.IN_PLACE, mine)
    assert bool((mine == 2 * cupy.arange(count) + 1).all())
    world.Bcast(theirs)
    assert torch.equal(theirs.cpu(), torch.arange(count, dtype=torch.float64) + 1)
print("CuPy and PyTorch arrays were exchanged intact")
