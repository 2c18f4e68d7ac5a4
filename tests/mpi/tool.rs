//! The tool information interface.

use std::collections::BTreeSet;

use ferry_tests::{Program, Transport, tool};

#[test]
fn every_parameter_is_a_control_variable_and_a_written_one_is_used() {
    let job = Program::new("tool/controls.c").job(2).mca("btl", "shm").mca("btl_tcp_eager_limit", "3k");
    let outcome =
        job.mca("btl_tcp_if_include", "lo").mca("btl_base_verbose", 1).passes().stderr_has("btl tcp: chosen");
    let listed = tool("ferry-info").args(["--all", "--parsable"]).passes().stdout;
    let parameters: BTreeSet<_> =
        listed.lines().filter_map(|line| line.split_once(":param:")?.1.split(':').next()).collect();
    assert_eq!(outcome.stdout.lines().collect::<BTreeSet<_>>(), parameters);
}

#[test]
fn performance_variables_count_traffic() {
    for transport in [Transport::SHM, Transport::TCP] {
        Program::new("tool/counters.c").job(3).over(transport).passes();
    }
}

#[test]
fn events_reach_their_callbacks_or_are_counted_as_dropped() {
    Program::new("tool/events.c").job(1).passes();
}
