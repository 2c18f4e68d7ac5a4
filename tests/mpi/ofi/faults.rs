//! Broken connections, absent peers and bad buffers.

use std::time::Duration;

use ferry_tests::{Job, Outcome, Program, Transport};

pub fn program() -> Program {
    Program::new("ofi/faults.c")
}

pub fn case(name: &str) -> Job {
    program().job(2).arg(name)
}

/// Runs the cases over both releases' `tcp`, all at once since they mostly wait.
fn over_tcp(names: &[&str]) -> Vec<Outcome> {
    let start = |transport, name| case(name).over(transport).timeout(Duration::from_secs(30)).spawn();
    let transports = Transport::ofi_tcp();
    let jobs: Vec<_> = names.iter().flat_map(|name| transports.iter().map(|&it| start(it, *name))).collect();
    jobs.into_iter().map(|job| job.wait()).collect()
}

#[test]
fn a_message_that_a_reset_swallows_ends_the_job() {
    for outcome in over_tcp(&["reset", "reset_at_the_end"]) {
        outcome
            .failed()
            .stderr_has("btl ofi: the connection to rank ")
            .stderr_has("messages to it were lost");
    }
}

#[test]
fn resets_at_any_moment_are_survived_or_name_the_peer() {
    for outcome in over_tcp(&["resets"]) {
        let names_peer =
            ["cannot send to rank", "the connection to rank"].iter().any(|it| outcome.stderr.contains(it));
        assert!(outcome.status.success() || names_peer && !outcome.stderr.contains("not so"), "{outcome}");
    }
}

#[test]
fn a_peer_that_computes_or_is_stopped_is_waited_for() {
    for outcome in over_tcp(&["computing", "stopped"]) {
        outcome.exited_with(0).stdout_has("was survived");
    }
}

#[test]
fn a_buffer_with_a_hole_ends_the_job() {
    for transport in Transport::ofi() {
        for (role, quality) in [("send", "readable"), ("receive", "writable")] {
            let outcome = case(&format!("unmapped_{role}")).over(transport).fails();
            let address = outcome.stdout.lines().next().unwrap().to_owned();
            outcome.stderr_has(&format!("the {role} buffer of 5242880 bytes at {address} is not {quality}"));
        }
        case("protected_send").over(transport).fails().stderr_has("signal 11");
    }
}
