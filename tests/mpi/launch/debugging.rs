use ferry_tests::{Cluster, Job, Program, Run, Transport, have, have_library};

fn crash() -> Program {
    Program::new("launch/crash.c")
}

fn fault() -> String {
    let line =
        include_str!("../../programs/launch/crash.c").lines().position(|line| line.contains("of the fault"));
    format!("launch/crash.c:{}\n  main at ", line.unwrap() + 1)
}

#[test]
fn a_crash_has_one_backtrace_with_source_lines() {
    let crash = crash();
    for (how, status, expected) in [
        ("one", 139, &*fault()),
        ("all", 139, &fault()),
        ("overflow", 139, " times)"),
        ("assert", 134, "\n  main at "),
    ] {
        let outcome = crash.job(4).arg(how).run().exited_with(status).stderr_has(expected);
        assert_eq!(outcome.stderr.matches("mpirun: ").count(), 1, "{outcome}");
        assert!(outcome.stderr.matches("\n  main at").count() <= 1, "{outcome}");
    }
    crash.job(2).flags(["--launcher", "local", "--host", "a,b"]).arg("one").fails().stderr_has(&fault());
    super::sh("-n 2", "$0 one; exit 3").arg(crash.path()).run().exited_with(3).stderr_has(&fault());
    Run::new(crash.path()).arg("one").fails().stderr_has("rank 0 on").stderr_has(&fault());
}

#[test]
fn the_program_keeps_its_own_handler() {
    for how in ["handler-before", "handler-after"] {
        let outcome = crash().job(2).arg(how).run().exited_with(42).stdout_has("handled");
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    }
}

#[test]
fn under_srun_a_rank_that_dies_ends_the_job() {
    let Some(cluster) = Cluster::with_slurm(2) else { return };
    let script = r#"
        export FERRY_MCA_plm_base_kill_grace=0
        try() { srun --mpi=$mpi "${@:2}" >/run/said 2>&1 && echo -n 'passed: '; grep -om1 "$1" /run/said || cat /run/said; }
        for mpi in pmi2 pmix; do
            try 'store at' -N1 -n3 $CRASH all
            FERRY_MCA_boot_timeout=1 try 'raise boot_timeout' -N2 -n3 $CRASH early
            try results -N2 -n3 $CRASH late
        done
        try 'store at' -N2 -n5 -m cyclic $CRASH one
        # Slurm's PMIx server ends the step itself a second after a death, and may be the first to.
        mpi=pmi2
        try 'rank 4 on node1 has died' -N2 -n5 -m cyclic $CRASH one
        try 'rank 1 on node2 has died' -N2 -n2 $CRASH kill
    "#;
    let outcome = cluster.script(script).env("CRASH", crash().path()).passes();
    let expected = "store at\nraise boot_timeout\npassed: results\n".repeat(2)
        + "store at\nrank 4 on node1 has died\nrank 1 on node2 has died\n";
    assert_eq!(outcome.stdout, expected, "{outcome}");
}

#[test]
fn valgrind_reports_only_what_the_program_gets_wrong() {
    if !have("valgrind", "valgrind") {
        return;
    }
    let program = Program::new("check/defined.c");
    let job = |transport| {
        Job::new("valgrind", 2).over(transport).args(["-q", "--error-exitcode=9"]).arg(program.path())
    };
    for transport in [Transport::TCP, Transport::QUIC] {
        assert_eq!(job(transport).passes().stderr, "");
    }
    let outcome = job(Transport::SHM).arg("too far").run().exited_with(9);
    assert_eq!(outcome.stderr.matches("uninitialised").count(), 1, "{outcome}");
    assert!(!outcome.stderr.contains("expect"), "{outcome}");
}

#[test]
fn sanitizers_need_no_settings() {
    if have_library("libasan.so", "libasan8") {
        let program = Program::with_flags("check/defined.c", &["-fsanitize=address,undefined"]);
        assert_eq!(program.job(2).passes().stderr, "");
    }
}
