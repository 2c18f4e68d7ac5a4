"""Writes datasets from every rank, together and apart, and reads them back with and without MPI."""

from importlib import import_module

h5py, numpy, MPI = map(import_module, ["h5py", "numpy", "mpi4py.MPI"])

world = MPI.COMM_WORLD
expected = numpy.arange(600 * 240, dtype="f8").reshape(600, 240)
columns = numpy.s_[:, world.rank :: world.size]
rows = numpy.s_[world.rank * 600 // world.size : (world.rank + 1) * 600 // world.size]
LAYOUTS = {"plain": {}, "chunked": {"chunks": (50, 7)}, "packed": {"chunks": (64, 64), "compression": "gzip"}}

with h5py.File("values.h5", "w", driver="mpio", comm=world) as file:
    for name, layout in LAYOUTS.items():
        dataset = file.create_dataset(name, expected.shape, "f8", **layout)
        with dataset.collective:
            dataset[columns] = expected[columns]
    file.create_dataset("apart", expected.shape, "f8")[rows] = expected[rows]

with h5py.File("values.h5", "r", driver="mpio", comm=world) as file:
    for dataset in file.values():
        with dataset.collective:
            assert numpy.array_equal(dataset[rows], expected[rows]), dataset.name

if world.rank == 0:
    with h5py.File("values.h5", "r") as file:
        assert len(file) == len(LAYOUTS) + 1
        assert all(numpy.array_equal(dataset, expected) for dataset in file.values())
        print(f"{MPI.Get_library_version().rstrip(chr(0))}: {len(file)} datasets are right")
