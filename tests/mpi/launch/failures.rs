//! Jobs that outlive their ranks and hosts, under `--with-ft ulfm`.

use ferry_tests::{Cluster, Job, Program, Transport, have, root, scratch};

fn tolerant(source: &str, ranks: usize) -> Job {
    Program::new(format!("failures/{source}")).job(ranks).flags(["--with-ft", "ulfm"])
}

#[test]
fn survivors_shrink_and_go_on() {
    let own = Transport::all().into_iter().flat_map(|transport| [(transport, 4), (transport, 16)]);
    // The shared memory of libfabric and of UCX cannot survive a failure, and they are slow to start.
    let others = [Transport::ofi_tcp().pop(), Transport::ucx().pop()].into_iter().flatten();
    for (transport, ranks) in own.chain(others.map(|transport| (transport, 4))) {
        let outcome = tolerant("survivors.c", ranks).over(transport).passes();
        let outcome = outcome.stdout_has(&format!("{} ranks\n", ranks - 2));
        assert_eq!(outcome.stderr.matches("; the job goes on\n").count(), 2, "{}", outcome.stderr);
    }
}

#[test]
fn every_call_has_its_answer_to_a_death_and_a_revocation() {
    for transport in Transport::all() {
        let folder = scratch();
        tolerant("interface.c", 4)
            .over(transport)
            .arg(folder.path().join("file"))
            .passes()
            .stdout_has("done");
    }
}

#[test]
fn ranks_die_at_any_moment_and_are_replaced() {
    let expected = std::fs::read_to_string(root().join("tests/programs/failures/expected.txt")).unwrap();
    for transport in Transport::all() {
        let folder = scratch();
        let job =
            tolerant("mayhem.c", 5).over(transport).flags(["--oversubscribe"]).args(["12", "1000", "1"]);
        let errors = job.arg(folder.path().join("file")).passes().stdout_has("12 epochs").stderr;
        assert!(errors.lines().all(|line| expected.lines().any(|text| line.contains(text))), "{errors}");
    }
}

#[test]
fn only_the_loss_of_all_an_abort_or_a_fatal_error_fails_the_job() {
    for (ending, notice) in [("kill", "signal 9"), ("exit", "status 3"), ("self", "status 4")] {
        let outcome = tolerant("endings.c", 3).arg(ending).passes();
        outcome.stdout_has("a process has failed").stderr_has(notice).stderr_has("the job goes on");
    }
    tolerant("endings.c", 3).arg("all").run().exited_with(137).stderr_has("no rank has lived");
    tolerant("endings.c", 3).arg("late").run().exited_with(137).stderr_has("signal 9");
    tolerant("endings.c", 3).arg("world").run().exited_with(5);
    tolerant("endings.c", 3).arg("fatal").fails().stderr_has("rank 2 has failed");
    tolerant("endings.c", 3).flags(["--check"]).fails().stderr_has("--check needs every rank");
}

#[test]
fn without_the_flag_a_death_ends_the_job() {
    let endings = Program::new("failures/endings.c");
    assert_eq!(endings.job(3).arg("kill").run().exited_with(137).stdout, "");
    endings.job(3).arg("revoke").passes();
}

#[test]
fn a_killed_host_and_a_silent_one_are_failed_ranks_that_spawn_replaces() {
    let script = r#"
        said() { until grep -qx "$1 ranks" /run/out; do kill -0 $job; sleep 0.05; done; }
        : >/run/out
        mpirun --host $HOSTS -n 8 --map-by node --oversubscribe --bind-to none --with-ft ulfm \
            --mca plm_base_fanout 1 --mca plm_base_timeout 8 $SURVIVORS hosts >>/run/out & job=$!
        said 8; kill -9 $(ip netns pids node2)
        said 6; ip -n node3 link set eth0 down
        wait $job
        cat /run/out
        for pid in $(ip netns pids node3); do cat /proc/$pid/comm || true; done
    "#;
    let Some(cluster) = Cluster::new(4) else { return };
    let outcome =
        cluster.script(script).env("SURVIVORS", Program::new("failures/survivors.c").path()).passes();
    assert!(!outcome.stdout.contains("survivors"), "{}", outcome.stdout);
    let outcome = outcome.stdout_has("8 ranks\n6 ranks\n4 ranks\n8 ranks\n");
    outcome.stderr_has("lost host node2").stderr_has("lost host node3: it has been silent for 8 s");
}

#[test]
fn heat_loses_ranks_and_gives_the_same_result() {
    let expected = Program::new("../../examples/heat.c").job(2).args(["61", "400"]).passes().stdout;
    let job = Program::new("../../examples/heat_survivor.c").job(5).flags(["--with-ft", "ulfm"]);
    assert_eq!(job.args(["61", "400", "2", "0"]).passes().stderr_has("rank 0 on").stdout, expected);
}

#[test]
fn fortran_has_the_interface() {
    if have("gfortran", "gfortran") {
        for flags in [&["-UF08"][..], &["-DF08", "-fdefault-integer-8"]] {
            let job = Program::with_flags("failures/shrink.F90", flags).job(3).flags(["--with-ft", "ulfm"]);
            assert_eq!(job.passes().stdout, "2 ranks\n2 ranks\n");
        }
    }
}
