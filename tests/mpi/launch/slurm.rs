use ferry_tests::Cluster;

use super::fate;

/// One test, because Slurm takes seconds to start.
#[test]
fn jobs_run_under_srun_and_inside_an_allocation() {
    let Some(cluster) = Cluster::with_slurm(3) else { return };
    let script = r#"
        show() { echo "$1:" $("${@:2}" | sort | cut -d' ' -f2,4,6); }
        for mpi in pmi2 pmix; do
            show $mpi srun -N2 -n4 --distribution=cyclic --mpi=$mpi $FATE
            echo $mpi children: $(srun -N1 -n2 --mpi=$mpi $FATE children | grep -c 'rank 0 of 1')
            srun -N2 -n2 --mpi=$mpi $FATE abort 7 >/dev/null || echo $mpi aborted
        done
        srun -N2 -n2 --mpi=none $FATE || echo none refused
        # Only srun may be used from here on.
        export FERRY_MCA_plm_ssh_agent=false
        show whole salloc -Q -N3 -n6 mpirun --mca plm_base_fanout 1 $FATE
        show elsewhere salloc -Q -w node2,node3 -n4 mpirun -N 1 $FATE
        salloc -Q -N2 -n2 -J mine mpirun sh -c 'echo $SLURM_JOB_NAME $SLURM_NTASKS $SLURM_NNODES'
        head -c 1M /dev/urandom >/run/data
        salloc -Q -w node2 mpirun -n 1 cat </run/data | cmp - /run/data
        salloc -Q -N2 mpirun $FATE crash >/dev/null || echo crashed $?
    "#;
    let outcome = cluster.script(script).env("FATE", fate().path()).passes();
    let under =
        |mpi| format!("{mpi}: 0 4 node1 1 4 node2 2 4 node1 3 4 node2\n{mpi} children: 2\n{mpi} aborted\n");
    let rest = "none refused
whole: 0 6 node1 1 6 node1 2 6 node2 3 6 node2 4 6 node3 5 6 node3
elsewhere: 0 2 node2 1 2 node3
mine 2 2
mine 2 2
crashed 139
";
    assert_eq!(outcome.stdout, under("pmi2") + &under("pmix") + rest, "{outcome}");
    outcome.stderr_has("srun --mpi=pmix").stderr_has("was killed by signal 11");
}
