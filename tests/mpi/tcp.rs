//! The TCP transport: on loopback, and between private hosts whose network misbehaves.

use std::net::TcpListener;

use ferry_tests::{Cluster, Job, Outcome, Program, Run, Transport, have, root, scratch};

fn stream(ranks: usize) -> Job {
    Program::new("tcp/stream.c").job(ranks).arg("2")
}

fn busy(who: &str) -> Outcome {
    let folder = scratch();
    let job = Program::new("tcp/busy.c").job(2).over(Transport::TCP).arg(who).arg(folder.path());
    job.mca("btl_tcp_timeout", 2).mca("btl_base_verbose", 1).passes()
}

/// A run of one of the functions in `tcp/scenario`, if private hosts can be made here.
fn scenario(name: &str) -> Option<Run> {
    let cluster = Cluster::new(if name == "impostor" { 3 } else { 2 }).filter(|_| have("nft", "nftables"))?;
    let script = cluster.script(&format!("\"$SCENARIO\" {name} \"$STREAM\""));
    let script = script.env("SCENARIO", root().join("tests/programs/tcp/scenario"));
    Some(script.env("STREAM", Program::new("tcp/stream.c").path()))
}

/// The scenario's stream must be intact, and the log must have each of `lines`.
fn survives(name: &str, lines: &[&str]) {
    let Some(run) = scenario(name) else { return };
    lines.iter().fold(run.passes().stdout_has("were intact"), |outcome, line| outcome.stderr_has(line));
}

/// The scenario's job must end, naming the other rank, its address and `cause`.
fn ends(name: &str, cause: &str) {
    let Some(run) = scenario(name) else { return };
    let outcome = run.fails().stderr_has(cause).stderr_has(" port ");
    let peers = ["rank 1 on node2 at 10.77.0.2", "rank 0 on node1 at 10.77.0.1"];
    assert!(peers.iter().any(|peer| outcome.stderr.contains(peer)), "{outcome}");
}

#[test]
fn all_ranks_call_each_other_at_once() {
    stream(8).over(Transport::TCP).mca("btl_tcp_links", 3).passes();
}

#[test]
fn small_socket_buffers_and_a_large_eager_limit() {
    let job = stream(3).over(Transport::TCP).mca("btl_tcp_eager_limit", "8m");
    job.mca("btl_tcp_sndbuf", "64k").mca("btl_tcp_rcvbuf", "128k").passes();
    stream(5).over(Transport::TCP).mca("btl_tcp_sndbuf", "64k").passes();
}

#[test]
fn without_zero_copy() {
    stream(2).over(Transport::TCP).mca("btl_tcp_zero_copy", false).passes();
}

#[test]
fn strangers_are_dropped() {
    Program::new("tcp/strangers.c").job(2).over(Transport::TCP).passes();
}

#[test]
fn messages_arrive_while_their_sender_computes() {
    busy("sender").stderr_has("is down");
}

#[test]
fn a_computing_receiver_is_not_taken_for_dead() {
    let outcome = busy("receiver");
    assert!(!outcome.stderr.contains("is down"), "{outcome}");
}

#[test]
fn a_stopped_rank_is_waited_for() {
    busy("stopped").stderr_has("still waiting for rank 1");
}

#[test]
fn bad_interface_lists_are_named() {
    let with = |list| stream(2).mca("btl", "tcp").mca("btl_tcp_if_include", list).fails();
    with("lo,10.0.0.0/40").stderr_has("btl_tcp_if_include").stderr_has("\"10.0.0.0/40\" is not");
    with("absent0").stderr_has("\"absent0\" leaves no interface").stderr_has("lo 127.0.0.1/8");
}

#[test]
fn a_full_port_range_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let job = stream(2).over(Transport::TCP).mca("btl_tcp_port_min_v4", port).mca("btl_tcp_port_range_v4", 1);
    job.fails().stderr_has(&format!("ports {port} to {port} are all in use"));
}

#[test]
fn one_host_uses_loopback_unasked() {
    survives("one_host", &["is up at 127.0.0.1:"]);
}

#[test]
fn a_stream_survives_100_resets() {
    survives("resets", &["is down"]);
}

#[test]
fn a_striped_stream_survives_100_resets() {
    survives("striped_resets", &["link 3 with rank 1 is down"]);
}

#[test]
fn bridges_that_lead_nowhere_are_passed_over() {
    survives("same_bridge", &["is up at 10.77.0."]);
}

#[test]
fn another_job_at_a_peers_address_is_passed_over() {
    survives("impostor", &["it is not calling this process", "is up at 10.77.0."]);
}

#[test]
fn ipv6_by_subnet() {
    survives("ipv6", &["is up at [fd77::"]);
}

#[test]
fn an_excluded_interface_carries_nothing() {
    survives("exclude", &["is up at 10.78.0."]);
}

#[test]
fn bulk_data_is_striped_and_outlives_one_network() {
    survives("striping", &["link 1 with rank 1 is up at 10.78.0.2", "link 0 with rank 1 is up at 10.78.0.2"]);
}

#[test]
fn a_firewall_ends_the_job() {
    ends("firewall", "port 6000 (no answer)");
}

#[test]
fn a_firewall_raised_midway_ends_the_job() {
    ends("firewall_midway", "port 6000 (no answer)");
}

#[test]
fn a_path_that_loses_large_packets_ends_the_job() {
    ends("large_packets_lost", "check the MTU");
}

#[test]
fn a_buffer_with_a_hole_ends_the_job() {
    crate::shm::holes_are_named(Transport::TCP);
}
