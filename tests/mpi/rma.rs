//! One-sided communication.

use ferry_tests::{Job, Program, Run, Transport, prefix, tool};

#[test]
fn every_operation_epoch_and_flavour() {
    let program = Program::with_flags("rma/access.c", &["-O2"]);
    program.job(1).passes();
    program.job(3).passes();
    for transport in Transport::all() {
        program.job(2).over(transport).passes();
    }
}

#[test]
fn rules_and_bad_input() {
    Program::new("rma/rules.c").job(2).passes();
}

#[test]
fn alignment_above_a_page() {
    Program::new("rma/aligned.c").job(3).passes();
}

#[test]
fn predefined_attributes() {
    Program::new("rma/attributes.c").job(2).passes();
}

#[test]
fn a_progress_thread_serves_a_computing_target() {
    for transport in Transport::all() {
        Program::new("rma/passive.c").job(2).over(transport).mca("mpi_progress_thread", true).passes();
    }
}

#[test]
fn operations_that_overlap_in_time() {
    let program = Program::new("rma/concurrent.c");
    program.job(3).passes();
    program.job(3).mca("osc", "p2p").mca("mpi_progress_thread", true).passes();
    for transport in Transport::all() {
        program.job(2).over(transport).mca("osc", "p2p").passes();
    }
}

#[test]
fn locks_are_fair_and_long_epochs_take_bounded_memory() {
    for component in ["shm", "p2p"] {
        Program::new("rma/fairness.c").job(6).mca("osc", component).passes();
    }
}

#[test]
fn more_windows_than_descriptors() {
    let program = Program::new("rma/concurrent.c");
    for component in ["shm", "p2p"] {
        let limited = Job::new("prlimit", 2).arg("--nofile=256").arg(program.path());
        limited.arg("many").mca("osc", component).passes();
    }
}

#[test]
fn each_window_gets_the_best_component() {
    let program = Program::new("rma/attributes.c");
    let served = |job: Job| {
        let outcome = job.mca("osc_base_verbose", 1).passes();
        let lines = || outcome.stderr.lines().filter(|line| line.contains("serves a window"));
        ["shm", "p2p"].map(|name| lines().filter(|line| line.contains(name)).count())
    };
    assert_eq!(served(program.job(1)), [1, 2]);
    assert_eq!(served(program.job(1).mca("osc_p2p_priority", 90)), [0, 3]);
    assert_eq!(served(program.job(1).mca("osc", "^sm")), [0, 3]);
    program.job(2).mca("osc", "shm").fails().stderr_has("shm: the memory is the program's own");
    program.job(1).mca("osc", "nonesuch").fails().stderr_has("the known ones are p2p, shm");
    tool("ferry-info").args(["--param", "osc", "all"]).passes().stdout_has("osc_shm_priority");
}

#[test]
fn ranks_with_different_components_are_told() {
    let program = Program::new("rma/attributes.c");
    let job = program.job(1).args([":", "-n", "1", "env", "FERRY_MCA_osc=p2p"]).arg(program.path());
    job.fails().stderr_has("other osc components");
}

#[test]
fn a_large_shared_window_needs_no_room_in_dev_shm() {
    if crate::shm::have_namespaces() {
        let shrink = r#"mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@""#;
        let mpirun = prefix().join("bin/mpirun");
        let job = Run::new("unshare").args(["-Urm", "sh", "-c", shrink, "sh"]).arg(mpirun);
        job.args(["-n", "2"]).arg(Program::new("rma/rules.c").path()).passes();
    }
}
