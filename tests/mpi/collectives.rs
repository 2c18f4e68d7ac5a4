//! Collectives and reductions. Each algorithm is also tested on its own, in `components/coll`.

use ferry_tests::{Cluster, Job, Plugin, Program, Transport};

const SHARED: &str = "now has shared memory";

pub fn every(ranks: usize, communicator: &str) -> Job {
    Program::new("coll/every.c").job(ranks).args([communicator, "0", "1", "37"])
}

fn together(ranks: usize, case: &str) -> Job {
    Program::new("coll/together.c").job(ranks).arg(case).mca("coll_base_verbose", 1)
}

#[test]
fn every_collective_in_every_form() {
    for ranks in [1, 2, 3] {
        every(ranks, "world").arg("40000").passes();
    }
    every(6, "world").arg("1500").passes();
}

#[test]
fn every_form_in_shared_memory_in_many_steps() {
    let neighbors = Program::new("coll/neighbors.c");
    for job in
        [every(2, "world").arg("9000"), every(5, "world").arg("3000"), neighbors.job(2), neighbors.job(6)]
    {
        let job = job.mca("coll_shm_warm_up", 0).mca("coll_shm_slot_size", "4k");
        job.mca("coll_base_verbose", 1).passes().stderr_has("shared memory for Persistent calls");
    }
}

#[test]
fn every_collective_over_every_transport() {
    for transport in Transport::all() {
        let outcome = every(3, "world").arg("9000").over(transport).mca("coll_base_verbose", 1).passes();
        assert_eq!(outcome.stderr.contains(SHARED), transport == Transport::SHM);
    }
}

#[test]
fn large_count_forms() {
    let every = Program::with_flags("coll/every.c", &["-DLARGE"]);
    every.job(3).args(["world", "0", "5"]).passes();
    every.job(3).args(["inter", "0", "5"]).passes();
    Program::with_flags("coll/neighbors.c", &["-DLARGE"]).job(2).passes();
    Program::with_flags("coll/bad_input.c", &["-DLARGE"]).job(2).passes();
}

#[test]
fn intercommunicators() {
    every(2, "inter").arg("20000").passes();
    every(5, "inter").arg("6000").passes();
}

#[test]
fn neighbourhoods() {
    for ranks in [1, 2, 6] {
        Program::new("coll/neighbors.c").job(ranks).passes();
    }
}

#[test]
fn several_hosts() {
    let Some(cluster) = Cluster::new(2) else { return };
    let job = every(5, "world").arg("9000").across(&cluster).mca("coll_base_verbose", 1);
    job.passes()
        .stderr_has("coll hier: serves a communicator of 5 ranks")
        .stderr_has("shared memory for Nonblocking calls of 3 ranks");
}

#[test]
fn predefined_operations() {
    Program::with_flags("coll/operations.c", &["-O0", "-g0"]).job(3).passes();
}

#[test]
fn users_operations() {
    let program = Program::new("coll/user_ops.c");
    for ranks in [1, 2, 3] {
        program.job(ranks).mca("coll_shm_warm_up", 0).passes();
    }
    program.job(3).mca("coll", "p2p").passes();
}

#[test]
fn long_reductions_go_in_rounds() {
    let program = Program::with_flags("coll/long.c", &["-O2"]);
    program.job(2).passes();
    program.job(3).mca("coll_shm_warm_up", 0).passes();
}

#[test]
fn sums_have_the_same_bits_on_every_rank_with_every_algorithm() {
    let program = Program::new("coll/reproducible.c");
    for ranks in 3..=8 {
        let expected = program.job(ranks).passes().stdout;
        for (allreduce, reduce) in [("doubling", "binomial"), ("halving", "halving"), ("direct", "auto")] {
            let job = program.job(ranks).mca("coll_p2p_allreduce_algorithm", allreduce);
            assert_eq!(job.mca("coll_p2p_reduce_algorithm", reduce).passes().stdout, expected);
        }
    }
}

#[test]
fn bad_input() {
    let program = Program::new("coll/bad_input.c");
    program.job(2).passes();
    program.job(2).mca("coll_p2p_bcast_algorithm", "fastest").fails().stderr_has("scatter_allgather");
    every(2, "world").mca("coll", "shm").fails().stderr_has("check --mca coll");
}

#[test]
fn unequal_counts_are_an_error() {
    let program = Program::new("coll/unequal.c");
    let far = [2, 3].map(|ranks| program.job(ranks).arg("far").spawn());
    for ranks in [2, 3] {
        program.job(ranks).arg("near").passes();
    }
    program.job(5).arg("near").mca("coll", "p2p").passes();
    program.job(4).args(["near", "inter"]).passes();
    for job in far {
        job.wait().exited_with(0);
    }
    if let Some(cluster) = Cluster::new(2) {
        program.job(4).arg("near").across(&cluster).passes();
    }
}

#[test]
fn calls_overlap() {
    together(5, "overlap").passes();
}

#[test]
fn threads() {
    together(3, "threads").passes().stderr_has(SHARED);
}

#[test]
fn shared_memory_keeps_messages_moving() {
    together(2, "progress").passes().stderr_has(SHARED);
}

#[test]
fn a_long_wait_in_shared_memory_sleeps() {
    together(3, "idle").passes().stderr_has(SHARED);
}

#[test]
fn short_calls_in_shared_memory_allocate_nothing() {
    for ranks in [2, 4] {
        // Ringing a sleeper's doorbell does allocate.
        Program::new("coll/allocations.c").job(ranks).mca("mpi_sleep_after_us", 60_000_000).passes();
    }
}

#[test]
fn shared_memory_is_limited_and_given_back() {
    let outcome = together(2, "many").passes().stderr_has("coll_shm_max_communicators is reached");
    assert_eq!(outcome.stderr.matches(SHARED).count(), 2 * 2 * 64);
}

#[test]
fn calls_go_on_where_shared_memory_cannot_be_attached() {
    let outcome = together(2, "denied").passes().stderr_has("goes on without shared memory");
    assert!(!outcome.stderr.contains(SHARED));
}

#[test]
fn a_plugin_takes_the_calls_that_it_wants_by_priority() {
    let plugin = Plugin::from_c("tests/programs/coll/plugin.c", "coll_relay", &[]);
    let job = || every(3, "world").mca("mca_base_component_path", plugin.folder());
    job().passes().stdout_has("the plugin made 54 calls");
    job().mca("coll_relay_priority", 1).passes().stdout_has("the plugin made 0 calls");
    job().mca("coll_p2p_allreduce_algorithm", "direct").passes().stdout_has("the plugin made 0 calls");
}
