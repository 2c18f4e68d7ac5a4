//! `mpirun --check`, and what is said of waits and requests without it.

use std::thread;

use ferry_tests::{Cluster, Job, Outcome, Program, Transport, have, root};
use rustix::process::Signal;

/// A case of a program, and texts that its report holds.
type Case<'a> = (&'a str, &'a [&'a str]);

const OVERLAP: &str = "error: the buffers of two pending operations overlap";
const PENDING: &str = "a request was still pending at MPI_Finalize";
const TYPES: &str = "error: the types that were sent do not match";
const SIZES: &str = "error: the ranks give a collective call different sizes";

#[test]
fn mistakes_with_buffers_requests_and_types() {
    twins(
        "buffers.c",
        &[
            (
                "same_buffer",
                &[
                    OVERLAP,
                    PENDING,
                    PENDING,
                    "MPI_Isend at",
                    "MPI_Sendrecv_replace",
                    "The same on ranks 1-2.",
                ],
            ),
            ("strided", &[OVERLAP]),
            ("reused_by_collective", &[OVERLAP, "MPI_Iallreduce at"]),
            ("changed", &["error: a send buffer was changed", "MPI_Wait at"]),
            (
                "never_completed",
                &[PENDING, "a receive from rank 2 with tag 9 on MPI_COMM_WORLD", "missing MPI_Wait"],
            ),
            (
                "never_received",
                &["error: a message was never received", r"to world rank 1 with tag 5 on halo\n\u{1b}[2J"],
            ),
            (
                "long_forgotten",
                &["error: a message was never received", "to world rank 1 with tag 5 on early"],
            ),
            ("types", &[TYPES, "a send of 4 x MPI_INT", "a receive of 4 x MPI_FLOAT"]),
            ("field_order", &[TYPES, "of 28 bytes of mixed types"]),
        ],
    );
}

#[test]
fn collective_calls_that_differ() {
    twins(
        "collectives.c",
        &[
            ("order", &["error: the ranks make different collective calls", "rank 2, MPI_Barrier at"]),
            ("roots", &["error: the ranks give a collective call different roots", "root 0", "root 1"]),
            ("operations", &["error: the ranks give a reduction different operations", "MPI_SUM", "MPI_MAX"]),
            ("sizes", &[SIZES, "2 x MPI_INT", "3 x MPI_INT"]),
            ("whole_count", &[SIZES, "sends a block of 2 x MPI_INT", "expects a block of 6 x MPI_INT"]),
            ("varying", &[SIZES, "rank 2, MPI_Gatherv at", "sends a block of 1 x MPI_INT"]),
            ("element_types", &[TYPES, "MPI_FLOAT"]),
        ],
    );
}

#[test]
fn deadlocks_and_reliance_on_buffering() {
    twins(
        "stalls.c",
        &[
            (
                "ring",
                &[
                    "error: deadlock: rank 0 -> rank 2 -> rank 1 -> rank 0",
                    "from rank 2 with tag 42 on MPI_COMM_WORLD",
                ],
            ),
            (
                "beside_a_slow_rank",
                &["error: deadlock: rank 0 -> rank 1 -> rank 0", "rank 1, MPI_Barrier at"],
            ),
            ("wrong_tag", &["error: deadlock: rank 1 -> rank 0", "ranks 0, 2, MPI_Finalize at"]),
            ("buffered", &["error: the program works only because small sends are buffered", "MPI_Sendrecv"]),
        ],
    );
}

#[test]
fn a_deadlock_is_found_on_every_transport_and_across_hosts() {
    let job = || checked(&Program::new("check/stalls.c"), 2).arg("ring");
    let jobs = Transport::all().into_iter().map(|transport| job().over(transport));
    let jobs: Vec<_> =
        jobs.chain(Cluster::new(2).map(|cluster| job().across(&cluster))).map(Job::spawn).collect();
    for job in jobs {
        job.wait().exited_with(1).stderr_has("deadlock: rank 0 -> rank 1 -> rank 0").stderr_has("stalls.c:");
    }
}

#[test]
fn the_same_buffer_exchange_in_fortran() {
    if have("gfortran", "gfortran") {
        let program = Program::new("check/exchange.f90");
        let report = checked(&program, 2).run().exited_with(1).stderr_has(OVERLAP).stderr_has(PENDING);
        report.stderr_has("exchange.f90:11: a send").stderr_has("exchange.f90:12: a receive");
        is_silent(checked(&program, 2).arg("fixed").passes());
    }
}

#[test]
fn correct_programs_get_no_report_and_the_same_results() {
    let heat = Program::new("../../examples/heat.c");
    let expected = heat.job(3).args(["64", "200"]).passes().stdout;
    for transport in Transport::all() {
        assert_eq!(
            is_silent(checked(&heat, 3).over(transport).args(["64", "200"]).passes()).stdout,
            expected
        );
    }
    for program in ["check/sound.c", "coll/neighbors.c", "comm/intercomm.c"] {
        is_silent(checked(&Program::new(program), 4).passes());
    }
}

#[test]
fn finalize_warns_of_pending_requests_without_check() {
    let program = Program::new("check/buffers.c");
    let warning = program.job(3).arg("never_completed").passes().stderr_has(&format!("warning: {PENDING}"));
    assert_eq!(warning.stderr.matches(PENDING).count(), 1, "{warning}");
    warning.stderr_has("rank 0: a receive from rank 2 with tag 9").stderr_has("ranks 1-2");
    program.alone().arg("never_completed").passes().stderr_has("before a receive from rank 0 with tag 9");
    is_silent(program.job(3).args(["never_completed", "fixed"]).passes());
}

#[test]
fn a_time_limit_or_a_signal_shows_what_each_rank_waits_for() {
    let job = || Program::new("check/stalls.c").job(3).arg("beside_a_slow_rank");
    let (timed, signalled) = (job().flags(["--timeout", "3"]).spawn(), job().spawn());
    let timed = timed.wait().exited_with(110);
    signalled.signal(Signal::INT);
    for outcome in [timed, signalled.wait().exited_with(130)] {
        let outcome = outcome
            .stderr_has("rank 0, MPI_Wait at")
            .stderr_has("rank 1, MPI_Barrier at")
            .stderr_has("stalls.c:");
        outcome
            .stderr_has("waiting for a receive from rank 1 with tag 3 on MPI_COMM_WORLD")
            .stderr_has("rank 2: not waiting");
    }
}

/// Each case fails with its texts, its marked lines and no other report, and its twin gets no report.
fn twins(file: &str, cases: &[Case]) {
    let program = Program::new(format!("check/{file}"));
    let source = std::fs::read_to_string(root().join("tests/programs/check").join(file)).unwrap();
    let run = |&(case, texts): &Case| {
        let twin = checked(&program, 3).args([case, "fixed"]).spawn();
        let marks = (1..).zip(source.lines()).filter(|(_, line)| line.contains(&format!("AT:{case} ")));
        let lines: Vec<_> = marks.map(|(number, _)| format!("{file}:{number}")).collect();
        assert!(!lines.is_empty(), "{case} marks no line");
        let report = checked(&program, 3).arg(case).run().exited_with(1);
        let report =
            texts.iter().copied().chain(lines.iter().map(String::as_str)).fold(report, Outcome::stderr_has);
        let headings = texts.iter().filter(|&&text| text.starts_with("error: ") || text == PENDING).count();
        assert_eq!(report.stderr.matches("mpirun: error: ").count(), headings, "{report}");
        is_silent(twin.wait().exited_with(0));
    };
    thread::scope(|threads| cases.iter().for_each(|case| drop(threads.spawn(|| run(case)))));
}

fn checked(program: &Program, ranks: usize) -> Job {
    program.job(ranks).flags(["--check"])
}

#[track_caller]
fn is_silent(outcome: Outcome) -> Outcome {
    assert!(outcome.stderr.is_empty(), "expected no report\n{outcome}");
    outcome
}

#[test]
fn without_lines_a_site_is_named_as_its_source_has_it_and_counted_once() {
    let check = |source| Program::with_flags(source, &["-g0"]).job(1).flags(["--check"]).fails();
    if have("g++", "g++") {
        check("check/names.cpp")
            .stderr_has(">::receive(")
            .stderr_has("in grid::Halo<")
            .stderr_has("found 1 mistake");
    }
    if have("gfortran", "gfortran") {
        check("check/names.f90").stderr_has("in grid::post: ").stderr_has("found 1 mistake");
        // Fortran's runtime has a handler, and keeps it.
        let crashed =
            Program::new("check/names.f90").job(1).arg("crash").fails().stderr_has("Program received signal");
        assert!(crashed.stderr.ends_with("(Segmentation fault)\n"), "{crashed}");
    }
}
