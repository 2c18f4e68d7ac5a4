use ferry_tests::{Cluster, Program};

use super::fate;

/// `batch FLAGS -- COMMAND` runs a batch job and prints its output, and `line` sorts its input into one line.
const HELPERS: &str = r#"
    cd /run
    batch() {
        sbatch -Q -o batch.out --wrap "${*: -1}" "${@:1:$#-2}"
        await_jobs
        cat batch.out
    }
    await_jobs() { while [[ $(squeue --noheader) ]]; do sleep 0.05; done; }
    line() { sort | xargs; }
"#;

/// A few long tests, because Slurm takes seconds to start.
#[test]
fn jobs_run_under_srun_and_inside_an_allocation() {
    let Some(cluster) = Cluster::with_slurm(3) else {
        return;
    };
    let script = r#"
        show() { echo "$1:" $("${@:2}" | sort | cut -d' ' -f2,4,6); }
        for mpi in pmi2 pmix; do
            show $mpi srun -N2 --ntasks-per-node=2 --distribution=cyclic --mpi=$mpi $FATE
            echo $mpi children: $(srun -N1 -n2 --mpi=$mpi $FATE children | grep -c 'rank 0 of 1')
            srun -N2 -n2 --mpi=$mpi $FATE abort 7 >/dev/null || echo $mpi aborted
        done
        srun -N2 -n2 --mpi=none $FATE || echo none refused
        # Only srun may be used from here on.
        export FERRY_MCA_plm_ssh_agent=false
        show whole salloc -Q -N3 --ntasks-per-node=2 mpirun --mca plm_base_fanout 1 $FATE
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

#[test]
fn ranks_have_all_that_their_host_was_given() {
    let Some(cluster) = Cluster::with_slurm(2) else { return };
    let script = r#"
        echo 'echo $SLURMD_NODENAME/$SLURM_CPUS_ON_NODE/$CUDA_VISIBLE_DEVICES' >share
        try() { batch -N2 "$@" -- 'mpirun -N 1 sh share' | line; }
        try -n4 -c2 --mem=1000
        try -n4 --ntasks-per-node=2 --gpus=8
        try --ntasks-per-node=2 --gpus-per-task=2
        try --gres=gpu:2 --ntasks-per-gpu=2
        try --gpus-per-node=1 --cpus-per-gpu=3 --mem-per-gpu=500
        try -n2 --gres=gpu:1 --exclusive
        # Slurm chooses how these two are divided.
        total() { tr ' ' '\n' | cut -d/ -f3 | tr , '\n' | grep -c .; }
        try -n4 --gpus=6 | total
        try -n8 --ntasks-per-gpu=2 | total
        batch -w node2 -n4 --gpus-per-task=1 -- 'mpirun sh share' | uniq -c | xargs
        # Each of these would change the step, and the ranks must still see them.
        export SRUN_CPUS_PER_TASK=2 SLURM_EXACT=1 SLURM_LABELIO=1 SLURM_GPU_BIND=single:1 SLURM_STDOUTMODE=none
        echo 'echo $SLURM_CPUS_PER_TASK $SLURM_GPU_BIND $SRUN_CPUS_PER_TASK' >>share
        salloc -Q -w node2 -n2 -c2 --gpus-per-task=1 mpirun -n 1 sh share
    "#;
    let outcome = cluster.script(&[HELPERS, script].concat()).passes();
    let expected = "node1/4/ node2/4/
node1/2/0,1,2,3 node2/2/0,1,2,3
node1/2/0,1,2,3 node2/2/0,1,2,3
node1/4/0,1 node2/4/0,1
node1/3/0 node2/3/0
node1/4/0,1,2,3 node2/4/0,1,2,3
6
4
4 node2/4/0,1,2,3
node2/4/0,1
2 single:1 2
";
    assert_eq!(outcome.stdout, expected, "{outcome}");
}

#[test]
fn a_heterogeneous_job_uses_every_component() {
    let Some(cluster) = Cluster::with_slurm(3) else { return };
    let script = r#"
        cat >job <<'END'
echo 'echo $OMPI_COMM_WORLD_RANK/$SLURMD_NODENAME/$SLURM_CPUS_ON_NODE/$CUDA_VISIBLE_DEVICES/$SLURM_STEP_ID' >share
mpirun sh share | sort | xargs
mpirun $FATE | grep -c 'of 4'
mpirun --host node3 sh share | cut -d/ -f1-4
END
        parts='-w node1 -n2 --gpus-per-task=1 : -w node2,node3 -n2 -c3'
        batch $parts -- 'sh job'
        salloc -Q $parts sh job
    "#;
    let outcome = cluster.script(&[HELPERS, script].concat()).env("FATE", fate().path()).passes();
    let expected = "0/node1/2/0,1/0 1/node1/2/0,1/0 2/node2/3//0 3/node3/3//0\n4\n0/node3/3/\n";
    assert_eq!(outcome.stdout, expected.repeat(2), "{outcome}");
}

/// On Slingshot, only the processes of one step can reach each other.
#[test]
fn one_step_holds_every_rank_and_those_that_they_spawn() {
    let Some(cluster) = Cluster::with_slurm(3) else { return };
    let script = r#"
        batch -N3 -- "mpirun $STEP" | line
        batch -N3 -- "mpirun -n 1 $STEP node3 node1 node2 node3" | line
        batch -N3 -- "mpirun --host node1,node2 $STEP node3 node3 node2" | line
        # Neither a job that stays on this host nor another at the same time needs to wait for a step.
        batch -N3 -- "mpirun --host node1 sh -c 'echo step \${SLURM_STEP_ID-none}'"
        batch -N2 --gpus=2 -- "mpirun -n 1 sh -c 'touch 1; until [ -e 2 ]; do sleep 0.05; done' &
            mpirun -n 1 sh -c 'touch 2; until [ -e 1 ]; do sleep 0.05; done'; wait
            until [ \$(squeue -hs -o %j | wc -l) = 1 ]; do sleep 0.05; done; squeue -hs -o %j"
    "#;
    let step = Program::new("launch/step.c");
    let outcome = cluster.script(&[HELPERS, script].concat()).env("STEP", step.path()).passes();
    let expected = "node1:0 node2:0 node3:0
node1:0 node1:0 node2:0 node3:0 node3:0
node1:0 node2:0 node2:0 node3:1 node3:1
step none
batch
";
    assert_eq!(outcome.stdout, expected, "{outcome}");
}

#[test]
fn a_step_that_fails_ends_the_job_and_none_is_left() {
    let Some(cluster) = Cluster::with_slurm(3) else { return };
    let script = r#"
        cat >job <<'END'
set -u
fails() { "$@" 2>&1 | grep -v '^pid' >said; grep -c "$EXPECTED" said || cat said; }
hang() {
    : >pids
    mpirun "$@" $FATE hang >pids & mpirun=$!
    until [[ $(grep -c pid pids) == 2 ]]; do sleep 0.05; done
}
gone() { while [[ $(squeue -hs -o %j) != batch ]] || pgrep -x fate >/dev/null; do sleep 0.05; done; echo gone; }
cancel() { hang; scancel --signal=KILL $(squeue -hs -o '%i %j' | grep ferry | cut -d' ' -f1); wait $mpirun; }

EXPECTED='host node3: it is not in the Slurm allocation' fails mpirun --host node1,node3 true
EXPECTED='cannot start the Slurm step.*/no/such/bin/mpirun' fails mpirun --prefix /no/such true
EXPECTED='cannot start the Slurm step.*no-such-flag' fails mpirun --mca plm_slurm_args --no-such-flag true
# Slurm kills a step's processes one by one, so a daemon may live to report its rank's death.
EXPECTED='lost host node[12]: its daemon has ended\|rank . on node. was killed by signal 9' fails cancel
gone
hang --mca btl_tcp_port_min_v4 20000 --mca btl_tcp_port_range_v4 2
# A caller that does not know the secret is turned away, and the job goes on.
(exec 3<>/dev/tcp/node2/20000; printf '\0\4junk' >&3; grep -c 'ferry daemon' <&3)
kill -0 $mpirun $(cut -d' ' -f2 pids) && disown && kill -KILL $mpirun
gone
END
        batch -w node1,node2 -- 'bash job'
        # Ranks that are told to end have their grace, on mpirun's host too. Both Slurm and mpirun tell them,
        # and Slurm may end a shell's children before it signals the shell.
        echo 'save() { trap "" TERM; sleep 0.3; : >saved$OMPI_COMM_WORLD_RANK; exit; }
            trap save TERM; : >up$OMPI_COMM_WORLD_RANK; while :; do sleep 0.1; done' >rank
        job=$(sbatch --parsable -N2 -o batch.out --wrap 'mpirun sh rank')
        until [[ -e up0 && -e up1 ]]; do sleep 0.05; done
        scancel $job
        await_jobs
        echo saved*
    "#;
    let outcome = cluster.script(&[HELPERS, script].concat()).env("FATE", fate().path()).passes();
    assert_eq!(outcome.stdout, "1\n1\n1\n1\ngone\n1\ngone\nsaved0 saved1\n", "{outcome}");
}
