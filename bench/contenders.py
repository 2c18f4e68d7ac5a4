"""The libraries that the sweep compares, how each is started, and the scenarios."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

PEERS = Path(os.environ.get("MPI_PEERS", Path.home() / ".cache/mpi-peers"))
PACKAGES = {
    "ompi": "openmpi=5.0.11",
    "mpich": "mpich=5.0.2",
    "mvapich": "mvapich=4.1",
    "intel": "impi_rt=2021.17.0",
}
# Everything stays on loopback.
ENV = os.environ | {
    "MPICH_CC": "gcc",
    "OMPI_CC": "gcc",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "UCX_NET_DEVICES": "lo",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "I_MPI_ROOT": str(PEERS / "intel"),
    "I_MPI_HYDRA_IFACE": "lo",
}


class Contender(NamedTuple):
    label: str
    library: str
    flags: str


class Scenario(NamedTuple):
    groups: str
    contenders: list[Contender]
    ranks: int = 2
    threads: str = "single"
    batch_seconds: float = 0.002


HYDRA = "-hosts 127.0.0.1 -localhost 127.0.0.1"
PINNED = f"{HYDRA} -bind-to core"
REMOTE = f"{PINNED} -genv MPIR_CVAR_NOLOCAL 1"
INTEL = f"-bootstrap fork {HYDRA} -genv I_MPI_FABRICS"
OB1 = "--mca pml ob1 --mca btl self,"
UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self,sm"
RXM = "tcp;ofi_rxm"
LOOPBACK = "--mca btl_tcp_if_include lo"


def ours(flags: str) -> Contender:
    return Contender("ours", "ours", flags)


ON_NODE = [
    ours("--mca btl shm"),
    Contender("ob1", "ompi", f"{OB1}sm"),
    Contender("ucx", "ompi", UCX),
    Contender("intel", "intel", f"{INTEL} shm"),
    Contender("mvapich", "mvapich", PINNED),
    Contender("mpich", "mpich", PINNED),
]
PEER_TCP = [
    Contender("ob1", "ompi", f"{OB1}tcp {LOOPBACK}"),
    Contender("ucx", "ompi", f"{UCX} -x UCX_TLS=tcp,self"),
    Contender("mpich", "mpich", f"{REMOTE} -genv UCX_TLS tcp,self"),
]
PEER_OFI = [
    Contender(
        "cm", "ompi", f"--mca pml cm --mca btl self --mca mtl_ofi_provider_include {RXM} -x FI_PROVIDER={RXM}"
    ),
    Contender("mpich", "mpich", f"{REMOTE} -genv MPIR_CVAR_CH4_NETMOD ofi"),
    Contender("intel", "intel", f"{INTEL} ofi -genv FI_PROVIDER_PATH {PEERS}/intel/lib"),
]
OUR_TCP = ours(f"--mca btl tcp {LOOPBACK}")
OUR_OFI = ours(f"--mca btl ofi --mca btl_ofi_library {PEERS}/ompi/lib/libfabric.so.1")


def over_ucx(transports: str) -> Scenario:
    limit = f"-x UCX_TLS={transports},self"
    library = f"--mca btl ucx --mca btl_ucx_library {PEERS}/ompi/lib/libucp.so.0"
    return Scenario("p2p", [ours(f"{library} {limit}"), Contender("ucx", "ompi", f"{UCX} {limit}")])


TOLERANT = [ours("--mca btl shm --with-ft ulfm"), Contender("plain", "ours", "--mca btl shm")]

SCENARIOS = {
    "shm": Scenario("p2p", ON_NODE),
    "multiple": Scenario("p2p", ON_NODE, threads="multiple"),
    "coll": Scenario("coll", ON_NODE),
    "nonblocking": Scenario("nonblocking", ON_NODE),
    "rma": Scenario("rma", ON_NODE),
    "datatype": Scenario("datatype", ON_NODE),
    "objects": Scenario("objects", ON_NODE),
    "io": Scenario("io", [*ON_NODE[:2], ON_NODE[-1]], batch_seconds=0.01),
    "crowded": Scenario(
        "coll nonblocking",
        [ON_NODE[0], Contender("ob1", "ompi", f"--oversubscribe {OB1}sm")],
        6,
        batch_seconds=0.01,
    ),
    "tcp": Scenario("p2p", [OUR_TCP, *PEER_TCP]),
    "tcp-coll": Scenario("coll nonblocking", [OUR_TCP, *PEER_TCP]),
    # No peer encrypts, so QUIC stands beside their plain TCP.
    "quic": Scenario("p2p", [ours("--mca btl quic --mca btl_quic_if_include lo"), *PEER_TCP]),
    "ofi": Scenario("p2p", [OUR_OFI, *PEER_OFI]),
    # Open MPI reaches a window on one host through shared memory, whatever its transports are.
    "ofi-rma": Scenario("rma", [OUR_OFI, *PEER_OFI[1:]]),
    "ucx": over_ucx("sm"),
    "ucx-tcp": over_ucx("tcp"),
    # What fault tolerance costs while nothing fails. The installation is its own peer.
    "ulfm": Scenario("p2p", TOLERANT),
    "ulfm-coll": Scenario("coll", TOLERANT),
    "start": Scenario("", ON_NODE),
}


def install(name: str) -> Path:
    prefix = PEERS / name
    if not (prefix / "bin/mpiexec").exists():
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", PACKAGES[name]], check=True
        )
    return prefix


def build(name: str, prefix: Path, source: Path, program: Path) -> None:
    compiler: list[str | Path] = [prefix / "bin/mpicc", source]
    if name == "intel":  # Its package has no header, and its ABI is MPICH's.
        compiler = ["gcc", f"-I{install('mpich')}/include", source, prefix / "lib/libmpi.so.12"]
    subprocess.run([*compiler, "-O2", f"-Wl,-rpath,{prefix}/lib", "-o", program], env=ENV, check=True)
