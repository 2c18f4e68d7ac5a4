"""Half a round trip between two ranks through mpi4py, in nanoseconds, for arrays and for pickled objects."""

import statistics
from array import array
from collections.abc import Callable
from functools import partial

from mpi4py import MPI

BATCHES, TRIPS = 9, 40
WORLD = MPI.COMM_WORLD
OTHER = 1 - WORLD.rank


def latency(send: Callable[[], object], receive: Callable[[], object]) -> float:
    first, second = (send, receive) if WORLD.rank == 0 else (receive, send)
    times = []
    for _ in range(BATCHES):
        start = MPI.Wtime()
        for _ in range(TRIPS):
            first()
            second()
        times.append((MPI.Wtime() - start) / TRIPS / 2 * 1e9)
    return statistics.median(times)


def main() -> None:
    figures = {}
    for size in (8, 4096, 400_000):
        data = array("d", range(size // 8))
        figures[f"array-{size}"] = latency(partial(WORLD.Send, data, OTHER), partial(WORLD.Recv, data, OTHER))
        record = {"step": 1, "values": data}
        figures[f"pickle-{size}"] = latency(
            partial(WORLD.send, record, OTHER), partial(WORLD.recv, None, OTHER)
        )
    if WORLD.rank == 0:
        for name, nanoseconds in figures.items():
            print(name, f"{nanoseconds:.0f}")


if __name__ == "__main__":
    main()
