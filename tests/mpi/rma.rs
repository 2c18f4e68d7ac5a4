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
fn a_passive_epoch_ends_while_its_target_computes() {
    for transport in Transport::all() {
        let needs = if transport.name == Transport::SHM.name { "nothing" } else { "thread" };
        Program::new("rma/passive.c").job(2).over(transport).arg(needs).passes();
    }
}

#[test]
fn a_passive_epoch_ends_while_its_target_sleeps() {
    for transport in Transport::all().into_iter().chain(Transport::ofi()) {
        Program::new("rma/busy_target.c").job(2).over(transport).passes();
    }
}

#[test]
fn a_progress_thread_is_enough_to_serve_a_target() {
    let job = Program::new("rma/passive.c").job(2).mca("osc", "p2p");
    job.mca("mpi_progress_thread", true).arg("asked").passes();
}

#[test]
fn messages_take_the_place_of_copies_that_are_refused() {
    let passive = || Program::new("rma/passive.c").job(2).arg("thread");
    passive().mca("osc_shm_single_copy", false).passes();
    for call in ["read", "write"] {
        passive().arg(call).passes();
        for ranks in [2, 3] {
            Program::with_flags("rma/contended.c", &["-O2"]).job(ranks).arg(call).passes();
        }
    }
}

#[test]
fn updates_are_atomic_whichever_way_they_go() {
    let program = Program::with_flags("rma/contended.c", &["-O2"]);
    program.job(2).passes();
    program.job(6).passes();
    program.job(3).over(Transport::TCP).passes();
}

#[test]
fn late_ranks_wake_those_in_active_epochs() {
    let program = Program::new("rma/active.c");
    program.job(2).passes();
    program.job(6).passes();
    program.job(3).mca("mpi_sleep_after_us", 0).passes();
    program.job(3).over(Transport::TCP).passes();
}

#[test]
fn no_epoch_overtakes_the_one_before_its_fence() {
    let program = Program::new("rma/fences.c");
    program.job(3).passes();
    for ranks in 2..=5 {
        program.job(ranks).over(Transport::TCP).passes();
    }
}

#[test]
fn long_copies_are_whole_although_either_rank_is_held_up() {
    Program::with_flags("rma/interrupted.c", &["-O2"]).job(2).passes();
}

#[test]
fn shared_reused_and_attached_memory() {
    Program::new("rma/memory.c").job(2).passes();
}

#[test]
fn operations_that_overlap_in_time() {
    let program = Program::new("rma/concurrent.c");
    program.job(2).passes();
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
    assert_eq!(served(program.job(1)), [3, 0]);
    assert_eq!(served(program.job(1).mca("osc_p2p_priority", 90)), [0, 3]);
    assert_eq!(served(program.job(1).mca("osc", "^sm")), [0, 3]);
    program
        .job(2)
        .over(Transport::TCP)
        .mca("osc", "shm")
        .fails()
        .stderr_has("shm: no selected transport shares memory");
    program.job(1).mca("osc", "nonesuch").fails().stderr_has("the known ones are adapter, p2p, shm");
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
