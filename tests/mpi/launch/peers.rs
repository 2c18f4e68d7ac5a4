//! Ferry's placements beside Open MPI's and MPICH's, on three hosts of 2 packages, 4 NUMA nodes, 8 caches and 16 cores.

use std::path::Path;
use std::time::Duration;

use ferry_tests::{Cluster, Program, peer};

const FILES: &str = r#"
    cd /run
    printf 'node1\nnode2\n' >two
    printf 'node1 slots=4\nnode2 slots=4\nnode3 slots=2\n' >three
    printf 'node1 slots=0\nnode2 slots=2\n' >idle
    printf 'node2\nnode1\nnode2\nnode3\n' >sequence
    printf 'rank 0=node2 slot=1:0-2\nrank 2=node1 slot=0:0,1\nrank 1=+n0 slot=3-4\nrank 3=node1 slot=1:*\n' >ranks
    printf 'rank 0=node2 slot=0:1;1:2\nrank 1=node3 slot=3\n' >parts
"#;

/// `NEXT` stands for the end of one program and the start of another.
const OPEN_MPI: &str = "
    -n 3 --map-by core
    -n 3 --map-by hwthread
    -n 3 --map-by l1cache
    -n 3 --map-by l2cache
    -n 5 --map-by l3cache
    -n 5 --map-by numa
    -n 5 --map-by socket
    --map-by package
    -n 5 --map-by socket --bind-to core
    -n 5 --map-by socket --bind-to core --rank-by slot
    -n 5 --map-by socket --bind-to core --rank-by span
    -n 5 --map-by socket --bind-to l3cache
    -n 5 --map-by slot --bind-to numa
    -n 3 --map-by node --bind-to socket
    -n 4 --bind-to core
    -n 5 --bind-to socket
    -n 2 --bind-to none
    -n 3 --use-hwthread-cpus --bind-to core
    -n 3 --use-hwthread-cpus --map-by socket --bind-to hwthread
    -n 3 --map-by core:HWTCPUS --bind-to hwthread
    -n 18 --use-hwthread-cpus --map-by core --bind-to hwthread
    -n 3 --map-by slot:PE=3
    -n 3 --map-by socket:PE=2
    -n 3 --map-by numa:PE=3
    -n 3 --map-by slot:PE=3:HWTCPUS
    -n 3 --cpus-per-proc 2
    --map-by slot:PE=4
    --map-by ppr:2:socket --bind-to core
    --map-by ppr:2:socket:PE=3
    --map-by ppr:1:numa -n 3
    --npersocket 2
    --cpu-set 2,3,5
    -n 2 --cpu-set 2,3,5 --use-hwthread-cpus
    --map-by pe-list=8,2,3:ordered
    -n 18 --bind-to core:overload-allowed --oversubscribe
    -n 18 --map-by socket --bind-to core:overload-allowed --oversubscribe
    --hostfile three --map-by node --bind-to core
    --hostfile three --map-by node --bind-to core -n 7 --rank-by slot
    --hostfile three --map-by slot --bind-to core -n 7 --rank-by node
    --hostfile three --map-by socket --bind-to core -n 7
    --hostfile three --map-by socket --bind-to core -n 7 --rank-by span
    --hostfile three --map-by socket --bind-to core -n 7 --rank-by node
    --hostfile three --map-by socket:span --bind-to core -n 7
    --hostfile three --map-by numa:span -n 9
    --hostfile three --map-by slot:PE=2 -n 6
    --hostfile three --pernode --bind-to core
    --hostfile three -n 14 --oversubscribe --bind-to none
    --hostfile three -n 15 --oversubscribe --bind-to none --map-by node
    --hostfile three -n 5 --nolocal --bind-to core
    --hostfile three --host node2:2,node1:1 --bind-to core
    --hostfile three --rankfile ranks
    --hostfile three --map-by rankfile:file=ranks -n 2
    --hostfile three --rankfile parts
    --hostfile two --map-by ppr:2:socket --bind-to core --rank-by span
    --hostfile two --map-by ppr:2:socket --bind-to core --rank-by node
    --hostfile two --map-by ppr:2:node:PE=3
    --hostfile two --map-by node:PE=3 -n 4
    --hostfile two --map-by slot:PE=8 -n 4
    --hostfile two -N 2 --bind-to socket
    --hostfile idle --bind-to core
    --hostfile sequence --map-by seq --bind-to core
    --host node2,node1,node2 --bind-to core
    --host node1:0,node2:1 --bind-to core
    --host node2:*,node3:auto --map-by node --bind-to core -n 4
    --hostfile three --bind-to core -n 3 NEXT -n 3
    --hostfile three --map-by node --bind-to core -n 2 NEXT -n 3
    --map-by socket --bind-to core -n 3 NEXT -n 3
";

const MPICH: &str = "
    -n 3 -bind-to core:2
    -n 2 -bind-to numa:2
    -n 3 -bind-to rr
    -n 5 -bind-to user:0+2,1+4,3
    -n 5 -bind-to core -map-by core:3
    -n 3 -bind-to socket -map-by core
    -n 5 -hosts node1,node2,node1 -bind-to none
    -n 4 -hosts node1,node2 -rankmap 1,0,0,1 -bind-to core
    -n 4 -hosts node1,node2 -rankmap (vector,(0,2,2)) -bind-to core
    -n 4 -hosts node1,node2 -skip-launch-node -bind-to core
    -n 4 -f two -bind-to core
    -n 4 -f two -ppn 2 -bind-to socket
";

#[test]
fn placements_are_those_of_open_mpi() {
    let Some(folder) = peer("ompi", "openmpi=5") else { return };
    compare(&folder, "--allow-run-as-root --stdin none --prtemca plm_ssh_agent $AGENT", OPEN_MPI);
}

#[test]
fn placements_are_those_of_mpich() {
    let Some(folder) = peer("mpich", "mpich") else { return };
    compare(&folder, "-launcher rsh -launcher-exec $AGENT", MPICH);
}

fn compare(peer: &Path, peer_flags: &str, table: &str) {
    let Some(cluster) = Cluster::new(3).and_then(|cluster| cluster.with_cpus("2 2 2 2 2")) else { return };
    let script = format!(
        r#"{FILES}
        set -f
        show() {{ "$@" $WHERE </dev/null >shown && sort -n shown | xargs; }}
        # Open MPI's launcher now and then hangs on a busy machine.
        theirs() {{ for _ in 1 2 3; do show timeout -s KILL 10 "$@" && return; done; }}
        while read -r flags; do
            flags=${{flags/NEXT/$WHERE :}}
            theirs $PEER/bin/mpiexec {peer_flags} $flags
            show mpirun --launcher-exec $AGENT $flags
        done <<<"$TABLE""#
    );
    let run = cluster.script(&script).env("PEER", peer).env("TABLE", table.trim());
    let outcome =
        run.env("WHERE", Program::new("launch/where.c").path()).timeout(Duration::from_secs(150)).passes();
    let results = Vec::from_iter(outcome.stdout.lines());
    assert_eq!(results.len(), 2 * table.trim().lines().count(), "{outcome}");
    for (flags, [theirs, ours]) in table.trim().lines().zip(results.as_chunks().0) {
        assert!(theirs.starts_with("0 node"), "{flags}: {theirs}");
        assert_eq!(ours, theirs, "{flags}");
    }
}
