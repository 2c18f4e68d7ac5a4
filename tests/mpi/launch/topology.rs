//! Binding and splitting on made-up processors, whose numbers alternate between two packages.

use ferry_tests::{Cluster, Outcome, Program};

fn run(cpus: &'static str, script: &str) -> Option<Outcome> {
    let script = format!(
        "cd /run; unset OMP_NUM_THREADS; show() {{ \"$@\" $WHERE | sort -n | cut -d: -f2 | xargs; }}\n{script}"
    );
    let run = Cluster::new(2)?.with_cpus(cpus)?.script(&script);
    let programs =
        [("WHERE", "launch/where.c"), ("SPLIT", "comm/hardware.c"), ("SPAWN", "launch/spawn_keys.c")];
    Some(programs.iter().fold(run, |run, (name, source)| run.env(name, Program::new(source).path())).passes())
}

#[test]
fn ranks_share_out_the_cores_unless_asked_otherwise() {
    let script = r#"
        for ranks in 1 2 3 8 9; do show mpirun -n $ranks | cut -c-30; done
        show mpirun -n 1 -x OMP_NUM_THREADS=3 $WHERE : -n 1 -x OMP_NUM_THREADS=1
        show taskset -c 1-4 mpirun -n 2
        show taskset -c 1-4 mpirun -n 2 --cpu-set 1,2 --bind-to core
        show mpirun -n 2 --cpu-list 5,1 --bind-to cpu-list:ordered
        show mpirun -n 4 --map-by ppr:2:socket --bind-to core --rank-by socket
        show mpirun -n 1 --map-by socket $WHERE : -n 2 --map-by slot:PE=2
        OMPI_MCA_hwloc_base_binding_policy=core PRTE_MCA_rmaps_default_mapping_policy=package show mpirun -n 2
        echo 'localhost:2 binding=user:7,2+3' >hosts; show mpirun -f hosts
        echo 'rank 0=localhost slot=3' >ranks; show mpirun -rf ranks --mca rmaps_rank_file_physical 1
        echo 'localhost 1:0-1' >sequence; show mpirun --map-by seq --hostfile sequence
        mpirun -n 1 --bind-to core $SPAWN 2 bind_to core map_by slot display_map true | awk '{ print $3 }' | xargs
        mpirun --display topo -n 1 true | grep package | xargs
    "#;
    let Some(outcome) = run("2 1 1 4 1", script) else { return };
    let expected = "0,1,2,3,4,5,6,7
0,2,4,6 1,3,5,7
0,2 1,4,6 3,5,7
0 2 4 6 1 3 5 7
0,1,2,3,4,5,6,7 0,1,2,3,4,5,6,
0,1,2,3,4,6 5,7
1,3 2,4
3 2
3 2
0 1 2 3
0,2,4,6 2,4 1,3
0 1
7 2,3
3
1,3
CPUs 2 4
package 0,2,4,6 1,3,5,7
";
    assert_eq!(outcome.stdout, expected, "{outcome}");
}

#[test]
fn a_host_may_have_more_than_1024_cpus() {
    let script = r#"
        show mpirun -n 2 --cpu-set 320,639 --bind-to core
        show mpirun -n 2 | tr ' ' '\n' | awk -F, '{ print NF, $NF }'
        mpirun -n 3 --cpu-set 0,638,639 --bind-to core $SPLIT package
    "#;
    let Some(outcome) = run("2 1 1 320 2", script) else { return };
    assert_eq!(outcome.stdout, "1,641 639,1279\n640 1278\n640 1279\nabb ferry://package\n", "{outcome}");
}

#[test]
fn communicators_split_by_each_part_of_the_hardware() {
    let script = r#"
        set -f
        mpirun -n 6 --use-hwthread-cpus --cpu-set 0,1,2,4,8,16 --bind-to hwthread $SPLIT \
            hwloc://Package hwloc://NUMANode L3cache ferry://core hwloc://PU moon ? ? ? ? ? ?
        mpirun -n 2 --map-by numa $SPLIT core numa socket
        mpirun --launcher-exec $AGENT --host node1:2,node2:2 --map-by node --bind-to core $SPLIT package ?
    "#;
    let Some(outcome) = run("2 2 2 2 2", script) else { return };
    let expected = "aaaaaf ferry://package
aaaaef ferry://numa
aaadef ferry://l3cache
aacdef ferry://core
abcdef ferry://hwthread
------
aaaaaf ferry://package
aaaae- ferry://numa
aaad-- ferry://l3cache
aac--- ferry://l2cache
ab---- ferry://hwthread
------
--
ab ferry://numa
aa ferry://package
abab ferry://package
abab ferry://host
";
    assert_eq!(outcome.stdout, expected, "{outcome}");
}
