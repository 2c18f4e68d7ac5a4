//! Grid Engine is Debian's. PBS and LSF are stand-ins for their commands, written from their manuals.

use ferry_tests::{Cluster, Run, have, prefix, root, scratch};

use super::{fate, mpirun, one_message, write_script};

/// Prints where a job's ranks ran, how a crash ended another, and how many ranks are left. ssh may not be used.
const JOB: &str = r#"
    export FERRY_MCA_plm_ssh_agent=false
    mpirun $FATE | sort -V | cut -d' ' -f6 | xargs
    MINE=mine mpirun -N 1 sh -c 'echo $MINE' | xargs
    mpirun $FATE crash >/dev/null || echo crashed $?
    pgrep -cx fate || true
"#;

const AFTER_THE_HOSTS: &str = "mine mine mine\ncrashed 139\n0\n";

#[test]
fn grid_engine_starts_the_daemons() {
    if Cluster::new(3).is_none() || !have("apt-get", "apt") {
        return;
    }
    let script = r#"
        cd /run
        # A task's slot is freed some time after it ends, so each host has one for every mpirun of the job.
        echo "PATH=$BIN:/usr/bin:/bin; awk '{ while (\$2--) print \$1 }' \$PE_HOSTFILE | xargs; $JOB" >job
        qsub -sync y -pe mpi 11 -cwd -o out -e err -v FATE job >&2
        cat out; cat err >&2
    "#;
    let run = Run::new(root().join("tests/testbed/with-grid-engine")).args(["bash", "-ec", script]);
    let outcome = run.env("JOB", JOB).env("FATE", fate().path()).env("BIN", prefix().join("bin")).passes();
    let (granted, rest) = outcome.stdout.split_once('\n').unwrap();
    assert_eq!(granted.split(' ').count(), 11, "{outcome}");
    assert_eq!(rest, format!("{granted}\n{AFTER_THE_HOSTS}"), "{outcome}");
}

/// A task of PBS gets the job's own variables, no input, no shell, and an output that its caller cannot read.
#[test]
fn stand_ins_for_pbs_and_torque_start_the_daemons() {
    let Some(cluster) = Cluster::new(3) else { return };
    let folder = scratch();
    let task = r#"host=$1; shift; grep -qx $host $PBS_NODEFILE || { echo "$host is not a node in job" >&2; exit 255; }
        exec env -i PBS_JOBCOOKIE=${OTHER_COOKIE:-$PBS_JOBCOOKIE} PBS_NODENUM=$host nsenter --net=/run/netns/$host \
            unshare --uts sh -c 'hostname $0; exec "$@"' $host "$@" </dev/null >>/run/job.out 2>&1"#;
    write_script(&folder.path().join("pbs_tmrsh"), &format!("[ -z \"$PBS_VERSION\" ] || exit 127; {task}"));
    write_script(&folder.path().join("pbsdsh"), &format!("[ $1 = -h ] && shift || exit 2; {task}"));
    let script = format!(
        r#"export PATH=$STAND_INS:$PATH PBS_JOBID=7.node1 PBS_NODEFILE=/run/nodes PBS_JOBCOOKIE=5A17 PBS_NODENUM=0
        printf '%s\n' node1 node1 node2 node3 node3 >$PBS_NODEFILE
        ({JOB})
        (export PBS_VERSION=TORQUE-6.1; {JOB})
        mpirun --host +n2 -n 1 printenv PBS_NODENUM
        mpirun --launcher ssh --nolocal hostname | sort | xargs
        mpirun --host node9 true || true
        OTHER_COOKIE=0 mpirun true || true"#
    );
    let outcome = cluster.script(&script).env("FATE", fate().path()).env("STAND_INS", folder.path()).passes();
    let job = format!("node1 node1 node2 node3 node3\n{AFTER_THE_HOSTS}");
    assert_eq!(outcome.stdout, format!("{job}{job}node3\nnode2 node3 node3\n"), "{outcome}");
    outcome
        .stderr_has("cannot start on host node9: node9 is not a node in job")
        .stderr_has("the daemon ended at once");
}

/// `blaunch` runs its command in a shell. This one passes on only input, and handles output by the line.
#[test]
fn a_stand_in_for_lsf_starts_the_daemons() {
    let Some(cluster) = Cluster::new(3) else { return };
    let folder = scratch();
    write_script(&folder.path().join("blaunch"), r#"env -i $AGENT "$@" 2>&1 | grep -a ''"#);
    let script = format!(
        r#"export LSB_JOBID=7 LSF_BINDIR=$STAND_INS FERRY_MCA_btl_tcp_port_min_v4=20000 FERRY_MCA_btl_tcp_port_range_v4=3
        (export LSB_MCPU_HOSTS='node1 2 node2 1 node3 2 '; {JOB})
        printf '%s\n' node3 node2 node2 >/run/slots
        LSB_DJOB_HOSTFILE=/run/slots mpirun $FATE | sort | cut -d' ' -f6 | xargs"#
    );
    let outcome = cluster.script(&script).env("FATE", fate().path()).env("STAND_INS", folder.path()).passes();
    assert_eq!(
        outcome.stdout,
        format!("node1 node1 node2 node3 node3\n{AFTER_THE_HOSTS}node3 node2 node2\n"),
        "{outcome}"
    );
}

#[test]
fn an_allocation_that_cannot_be_read_is_not_passed_over() {
    let folder = scratch();
    std::fs::write(folder.path().join("hosts"), "a 2 all.q UNDEFINED\nb\n").unwrap();
    let job = |flags: &str, variables: [(&str, &str); 2]| {
        variables
            .iter()
            .fold(mpirun(&format!("{flags} -n 1 true")).current_dir(&folder), |run, (name, value)| {
                run.env(name, value)
            })
            .run()
    };
    let grid = [("JOB_ID", "1"), ("PE_HOSTFILE", "hosts")];
    one_message(job("", grid), 1, &["PE_HOSTFILE: hosts, line 2: it has no number of slots"]);
    job("-rmk user", grid).exited_with(0);
    one_message(
        job("", [("LSB_JOBID", "1"), ("LSB_MCPU_HOSTS", "a 2 b")]),
        1,
        &["LSB_MCPU_HOSTS ends with b"],
    );
    one_message(
        job("", [("PBS_JOBID", "1"), ("PBS_NODEFILE", "gone")]),
        0,
        &["warning", "PBS_NODEFILE names gone"],
    );
}
