# Debian's own Python and mpi4py: objects, buffers, a window and a file.
cat >use.py <<'END'
from array import array
from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.rank
total = array("d", [rank + 0.5] * 3)
world.Allreduce(MPI.IN_PLACE, total)
window = MPI.Win.Allocate(8, comm=world)
window.Fence()
window.Put(array("q", [rank + 70]), 1 - rank)
window.Fence()
file = MPI.File.Open(world, "data", MPI.MODE_CREATE | MPI.MODE_RDWR)
file.Write_at_all(8 * rank, window.tomemory())
file.Close()
heard = world.sendrecv({"from": rank}, 1 - rank)
results = world.gather((total, heard, world.scan(rank + 1), world.Split(rank).size))
if rank == 0:
    print(world.size, MPI.Get_version(), *results, array("q", open("data", "rb").read()), sep="\n")
END
PYTHONPATH=$ROOT/usr/lib/python3/dist-packages "$MPIRUN" -n 2 /usr/bin/python3 use.py
