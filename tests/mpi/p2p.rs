//! Point-to-point communication, over every transport.

use ferry_tests::{Program, Transport, scratch};

fn passes(program: &str, ranks: usize, arguments: &[&str]) {
    let program = Program::new(format!("p2p/{program}.c"));
    for transport in Transport::all() {
        program.job(ranks).over(transport).args(arguments).passes();
    }
}

/// A million messages over shared memory. The slower transports get enough to use up their credit.
fn passes_with_many_messages(case: &str) {
    for transport in Transport::all() {
        let messages = if transport == Transport::SHM { "1000000" } else { "100000" };
        Program::new("p2p/load.c").job(2).over(transport).args([case, messages]).passes();
    }
}

#[test]
fn every_send_mode_and_form() {
    passes("modes", 2, &[]);
}

#[test]
fn sizes_across_protocol_boundaries() {
    passes("sizes", 2, &[]);
    Program::new("p2p/sizes.c").job(2).over(Transport::SHM).mca("btl_shm_max_send_size", "768k").passes();
}

#[test]
fn a_loop_of_blocking_sends_needs_no_further_call() {
    let folder = scratch();
    passes("lingering", 2, &[folder.path().join("flag").to_str().unwrap()]);
}

#[test]
fn wildcards_and_probes() {
    passes("matching", 2, &[]);
    passes("matching", 5, &[]);
}

#[test]
fn every_wait_and_test() {
    passes("completion", 2, &[]);
}

#[test]
fn cancel() {
    passes("cancel", 2, &[]);
}

#[test]
fn freed_requests_complete_before_mpi_or_their_session_ends() {
    for model in ["world", "session"] {
        passes("freed", 4, &[model]);
    }
    let program = Program::new("p2p/freed.c");
    program.job(2).arg("spawn").passes();
    program.job(2).flags(["--check"]).arg("session").passes();
}

#[test]
fn every_call_that_may_be_polled_makes_progress() {
    let folder = ferry_tests::scratch();
    for transport in [Transport::SHM, Transport::TCP] {
        Program::new("p2p/polling.c").job(2).over(transport).arg(folder.path()).passes();
    }
}

#[test]
fn bad_arguments_and_truncation() {
    passes("errors", 2, &[]);
}

#[test]
fn threads() {
    passes("threads", 2, &[]);
}

#[test]
fn threads_mix_every_kind_of_call() {
    let program = Program::new("soak/mix.c");
    for transport in Transport::all() {
        program.job(3).over(transport).args(["0.5", "7"]).passes().stdout_has("were intact");
    }
}

#[test]
fn an_idle_rank_sleeps() {
    passes("load", 2, &["idle"]);
}

#[test]
fn a_flood_takes_bounded_memory() {
    passes("load", 2, &["flood"]);
}

#[test]
fn a_backlog_holds_back_no_other_message() {
    passes_with_many_messages("backlog");
}

#[test]
fn a_million_live_requests() {
    passes_with_many_messages("live");
}

#[test]
fn small_and_large_messages_stay_in_order() {
    passes("load", 2, &["ordering"]);
}

#[test]
fn messages_outlive_their_senders_finalize() {
    passes("load", 2, &["parting"]);
}
